package policy

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPodsThatConsumeBeforeTheyAreReadyHoldTheirOwnMessages(t *testing.T) {
	for _, waiting := range []int{0, 100} {
		tl := play(t, waitSpec+", minReplicas: 8")
		tl.slowPods = true
		for second := range 40 {
			tl.see(float64(second), "replicas: 8, consumers: 8, readyReplicas: %d, ready: %d, inFlight: 80, arrived: %d, completed: %d",
				min(1+second/15*4, 8), waiting, 80+waiting+8*second, 8*second)
			if tl.last.Concurrency > 10 {
				t.Fatalf("with %d waiting, a pod runs %d jobs at second %d", waiting, tl.last.Concurrency, second)
			}
		}
	}
}

// Only some brokers count the consumers. Elsewhere a busy node's late status makes the first pods seem to hold more.
func TestWhatAPodHoldsIsRightOnceAllAreReady(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		pods, holds := 2+random.IntN(10), []int{1, 2, 4, 10}[random.IntN(4)]
		consumesAt, readyAt := make([]int, pods), make([]int, pods)
		for i := range pods {
			consumesAt[i] = 5 + random.IntN(10)
			readyAt[i] = consumesAt[i] + random.IntN(8)
		}
		tl := play(t, waitSpec)
		tl.slowPods, tl.dryRun = true, true
		for second := range slices.Max(readyAt) + 10 {
			by := func(times []int) int {
				return len(slices.DeleteFunc(slices.Clone(times), func(at int) bool { return at > second }))
			}
			held := holds * by(consumesAt)
			tl.see(float64(second), "replicas: %d, readyReplicas: %d, ready: %d, inFlight: %d", pods, by(readyAt), 200-held, held)
		}
		if int(tl.last.Concurrency) != holds || tl.last.Parked != 0 {
			t.Errorf("pods that hold %d consume at %v and are ready at %v: a pod runs %d jobs, and %d are parked",
				holds, consumesAt, readyAt, tl.last.Concurrency, tl.last.Parked)
		}
	}
}

func TestAPodHoldsNoMoreThanItsToldPrefetch(t *testing.T) {
	tl := play(t, waitSpec)
	for second := range 8 {
		tl.see(float64(second), "replicas: 2, readyReplicas: 2, consumers: 2, prefetch: 10, ready: 20, inFlight: 36, arrived: %d, completed: %d", 56+second, second)
		if tl.last.Concurrency != 10 {
			t.Fatalf("at second %d, a pod runs %d jobs", second, tl.last.Concurrency)
		}
	}
}

func TestWhatWasToldStaysToldWhileConsumersAreMiscounted(t *testing.T) {
	tl := play(t, waitSpec)
	tl.dryRun = true
	tl.see(0, "replicas: 2, consumers: 2, prefetch: 1, concurrency: 1, noPrefetch: true, ready: 9, inFlight: 2, arrived: 11, completed: 0").until(10)
	// Two removed pods are still connected.
	for _, consumers := range []int{2, 4} {
		tl.see(float64(10+consumers), "consumers: %d", consumers)
		if told := tl.history.Record(tl.policy, tl.now).Learned.Told; len(told) != 3 {
			t.Errorf("with %d consumers, %q are told", consumers, told)
		}
	}
}

func TestConsumersOfRemovedPodsDoNotMakeTheOthersLarger(t *testing.T) {
	for _, perPod := range []int{1, 4} {
		tl := play(t, waitSpec)
		tl.dryRun = true
		// The consumers are counted late, and those of removed pods stay until their jobs end.
		for i, at := range []struct{ pods, consuming int }{{10, 10}, {5, 10}, {1, 10}, {1, 4}, {1, 4}, {1, 4}, {6, 4}, {6, 9}, {6, 6}, {6, 6}, {2, 6}} {
			tl.see(float64(20*i), "replicas: %d, readyReplicas: %[1]d, consumers: %d, concurrency: 8, prefetch: 16, ready: 0, inFlight: 8, arrived: %d, completed: %d",
				at.pods, perPod*at.consuming, 8+16*i, 16*i)
			if int(tl.last.Concurrency) != 8*perPod {
				t.Errorf("%d processes a pod, at %+v: a pod runs %d jobs", perPod, at, tl.last.Concurrency)
			}
		}
		// New pods have one process each.
		for second := 220; second <= 260; second += 20 {
			tl.see(float64(second), "consumers: 2, arrived: %d, completed: %d", 8+second, second)
		}
		if tl.last.Concurrency != 8 {
			t.Errorf("after %d processes a pod became 1, it runs %d jobs", perPod, tl.last.Concurrency)
		}
	}
}

func TestConsumersThatAreFirstCountedAfterAScaleDown(t *testing.T) {
	const told = "concurrency: 8, prefetch: 16, ready: 0, inFlight: 4, "
	tl := play(t, waitSpec)
	tl.dryRun = true
	tl.see(0, told+"replicas: 10, readyReplicas: 10, consumers: 0").see(10, "replicas: 4, readyReplicas: 4").see(12, "consumers: 10").until(120)
	if tl.last.Concurrency != 8 {
		t.Errorf("beside six pods that may be finishing, a pod runs %d jobs", tl.last.Concurrency)
	}
	// By now they have gone, so those that stay have more processes than it seemed.
	if tl.see(121, "consumers: 12").until(700).last.Concurrency != 24 {
		t.Errorf("a pod with three processes runs %d jobs", tl.last.Concurrency)
	}
}

func TestConsumersBesideNoPodMakeNoPodLarger(t *testing.T) {
	tl := play(t, waitSpec)
	tl.dryRun = true
	tl.see(0, "replicas: 0, ready: 0, inFlight: 0, consumers: 2").see(3, "consumers: 0")
	tl.see(10, "replicas: 10, consumers: 10, concurrency: 8, prefetch: 16, inFlight: 45")
	if tl.last.Concurrency != 8 {
		t.Errorf("a pod runs %d jobs, want 8", tl.last.Concurrency)
	}
}

func TestWhatConsumersToldOutlastsThem(t *testing.T) {
	tl := play(t, waitSpec)
	tl.dryRun = true
	for second := range 60 {
		tl.see(float64(second), "replicas: 2, consumers: 2, concurrency: 8, prefetch: 16, ready: 50, inFlight: 32, arrived: %d, completed: %d", 82+2*second, 2*second)
	}
	awake := *tl.history.Record(tl.policy, tl.now).Learned
	tl.see(60, "replicas: 0, consumers: 0, concurrency: null, prefetch: null, inFlight: 0, ready: 82").restart().until(120)
	asleep := *tl.history.Record(tl.policy, tl.now).Learned
	if *asleep.Concurrency != 8 || *asleep.JobSeconds > 1.1**awake.JobSeconds || !slices.Equal(asleep.Told, awake.Told) {
		t.Errorf("%v jobs of %v s, with %q told; want 8 of %v s, with %q", *asleep.Concurrency, *asleep.JobSeconds, asleep.Told, *awake.JobSeconds, awake.Told)
	}
}

func TestAPodThatWasFullDoesNotGrowAsOthersStartToConsume(t *testing.T) {
	tl := play(t, waitSpec)
	tl.slowPods, tl.dryRun = true, true
	for second := range 60 {
		// Six more pods are ordered, and take their five messages each well before they are ready.
		replicas, holding := 2+min(second/20, 1)*6, 2+second/40*6
		tl.see(float64(second), "replicas: %d, readyReplicas: 2, ready: 100, inFlight: %d, arrived: %d, completed: %d", replicas, 5*holding, 100+5*holding+second, second)
		if tl.last.Concurrency != 5 {
			t.Fatalf("at second %d, a pod runs %d jobs", second, tl.last.Concurrency)
		}
	}
}
