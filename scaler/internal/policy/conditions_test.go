package policy

import (
	"testing"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
)

func TestWorkersThatMayAcknowledgeEarlyAreNotHealthyForStartingJobs(t *testing.T) {
	// Four pods hang with idle slots. Every other message starts in one of those, and the rest wait in the pods.
	tl := knowing(t, waitSpec, 2, 5)
	tl.dryRun = true
	tl.see(0, "replicas: 4, readyReplicas: 4, ready: 0, inFlight: 120, arrived: 130, completed: 10").see(1, "inFlight: 60, completed: 70")
	for message := range 30 {
		tl.see(float64(10+10*message), "inFlight: %d, arrived: %d, completed: %d", 61+message, 132+2*message, 71+message)
	}
	if f := tl.finds(workers, diagnose.NothingFinishes).finding(workers); !f.Unknown {
		t.Errorf("got %+v", f)
	}
	tl.see(301, "inFlight: 89, completed: 101").finds(workers, diagnose.Working)
}

func TestMessagesInHungPodsAreNotParkedWhileIdlePodsStartOthers(t *testing.T) {
	tl := play(t, waitSpec)
	tl.dryRun = true
	learned := v1alpha1.Learned{JobSeconds: new(60.0), Prefetch: new(40.0), PrefetchIsLimit: true, Concurrency: new(10.0), Acknowledges: v1alpha1.AcknowledgesEarly}
	tl.history = Restore(v1alpha1.Record{Learned: &learned}, epoch)
	for second := range 200 {
		tl.see(float64(second), "replicas: 70, readyReplicas: 70, ready: 0, inFlight: 390, arrived: %d, completed: %d", 390+second, second)
		if tl.last.Parked > 0 {
			t.Fatalf("second %d: %d count as parked", second, tl.last.Parked)
		}
	}
}

func TestSilenceBesideMessagesThatMayWaitIsNotHealthy(t *testing.T) {
	for name, c := range map[string]struct {
		job, fewest    float64
		pods, inFlight int
		want           string
	}{
		"a job time that may be too long":  {180, 3, 2, 6, diagnose.NothingFinishes},
		"pods that may prefetch":           {30, 1, 6, 2, diagnose.NothingFinishes},
		"pods that run all that they hold": {30, 3, 6, 2, diagnose.Working},
		"one message":                      {30, 1, 6, 1, diagnose.Working},
	} {
		t.Run(name, func(t *testing.T) {
			tl := play(t, waitSpec)
			tl.dryRun = true
			learned := v1alpha1.Learned{JobSeconds: &c.job, Prefetch: new(3.0), PrefetchIsLimit: true, Concurrency: new(3.0), MinConcurrency: &c.fewest, Acknowledges: v1alpha1.AcknowledgesLate}
			tl.history = Restore(v1alpha1.Record{Learned: &learned}, epoch)
			tl.see(0, "replicas: %d, readyReplicas: %[1]d, ready: 0, inFlight: %d, arrived: 9, completed: 0", c.pods, c.inFlight)
			tl.see(1, "arrived: 10, completed: 1").until(200).finds(workers, diagnose.Working).until(270).finds(workers, c.want)
			if f := tl.finding(workers); !f.OK && !f.Unknown {
				t.Errorf("got %+v, though the jobs may only be long", f)
			}
		})
	}
}

func TestWaitsInAStandingBacklogAreUnknownWithoutCounters(t *testing.T) {
	for age, want := range map[string]string{"null": diagnose.WaitUnseen, "8": diagnose.OnTarget} {
		tl := play(t, "targetWait: 30s, maxReplicas: 50, concurrency: 1, secondsToProcessOneJob: 1")
		tl.dryRun = true
		for second := range 120 {
			tl.see(float64(second), "replicas: 2, readyReplicas: 2, ready: %d, inFlight: 2, oldestAgeSeconds: %s", 10+second%2, age)
		}
		tl.finds(waitTarget, want)
	}
}

func TestLongJobsThatEndOneByOneAreHealthy(t *testing.T) {
	for name, at := range map[string]func(second int) (pods, ready, inFlight, completed int){
		"the fleet shrinks": func(s int) (int, int, int, int) { return 200 - s/3, 0, 500 - s/10, s / 10 },
		"the counter lags":  func(s int) (int, int, int, int) { return 10, 0, 500 - s/10, max(s-4, 0) / 10 },
		"the fleet grows":   func(s int) (int, int, int, int) { return 1 + s/20, 99, 50 * (1 + s/20), s / 10 },
	} {
		t.Run(name, func(t *testing.T) {
			tl := play(t, waitSpec)
			tl.dryRun = true
			tl.history = Restore(v1alpha1.Record{Learned: &v1alpha1.Learned{JobSeconds: new(20.0), Concurrency: new(50.0), Prefetch: new(50.0), PrefetchIsLimit: true}}, epoch)
			for second := range 400 {
				pods, ready, inFlight, completed := at(second)
				tl.see(float64(second), "replicas: %d, readyReplicas: %[1]d, ready: %d, inFlight: %d, completed: %d", pods, ready, inFlight, completed)
			}
			tl.finds(workers, diagnose.Working)
		})
	}
}

func TestMessagesThatStayInPrefetchingPodsMayBeWaiting(t *testing.T) {
	tl := play(t, "targetWait: 10m, maxReplicas: 50")
	tl.dryRun = true
	tl.history = Restore(v1alpha1.Record{Learned: &v1alpha1.Learned{
		JobSeconds: new(1.0), Concurrency: new(4.0), Prefetch: new(16.0), PrefetchIsLimit: true, Acknowledges: v1alpha1.AcknowledgesEarly,
	}}, epoch)
	for second := range 200 {
		tl.see(float64(second), "replicas: 4, readyReplicas: 4, ready: 0, inFlight: 16, arrived: %d, completed: %d", 16+second, second)
	}
	if tl.finds(waitTarget, diagnose.WaitUnseen).last.Parked != 16 {
		t.Errorf("%d are parked, want 16", tl.last.Parked)
	}
}

func TestAJobThatARemovedPodHandsBackIsNotManyLateMessages(t *testing.T) {
	tl := knowing(t, "targetWait: 30s, maxReplicas: 50", 1, 3)
	tl.dryRun = true
	for second := range 60 {
		tl.see(float64(second), "replicas: 2, readyReplicas: 2, ready: 10, inFlight: 2, oldestAgeSeconds: 5, arrived: %d, completed: %d", 12+2*second, 2*second)
	}
	tl.see(60, "oldestAgeSeconds: 80, arrived: 132, completed: 120").finds(waitTarget, diagnose.OnTarget)
}

func TestJobsThatReplacedPodsFinishAreNotParked(t *testing.T) {
	for age, want := range map[int]int64{20: 0, 5000: 100} {
		tl := knowing(t, waitSpec, 100, 5)
		tl.dryRun = true
		for second := range 60 {
			tl.see(float64(second), "replicas: 10, readyReplicas: 10, consumers: 10, prefetch: 10, ready: 50, inFlight: %d, arrived: 250, completed: 0, templateAgeSeconds: %d",
				100+100*min(second/30, 1), age+second)
		}
		if tl.last.Parked != want {
			t.Errorf("with a template of %d s, %d are parked, want %d", age, tl.last.Parked, want)
		}
	}
}

func TestABurstThatQuickPodsTakeIsNotParked(t *testing.T) {
	tl := knowing(t, waitSpec, 10, 20)
	tl.dryRun = true
	for second := range 60 {
		tl.see(float64(second), "replicas: 2, readyReplicas: 2, consumers: 2, prefetch: 16, ready: 1, inFlight: 32, arrived: %d, completed: %d", 33+second, second)
	}
	// Three more pods consume within a second, long before they usually do and before they show as ready.
	tl.see(60, "replicas: 5, ready: 48, arrived: 140, completed: 60").see(61, "ready: 0, inFlight: 80").until(66)
	if tl.last.Parked > 0 {
		t.Errorf("%d are parked", tl.last.Parked)
	}
}

func TestNoJobIsParkedWhereAllInFlightAreToldToRun(t *testing.T) {
	for _, told := range []string{"noPrefetch: true", "concurrency: 4, prefetch: 4"} {
		tl := knowing(t, waitSpec, 10, 1)
		tl.dryRun = true
		// The third pod's heartbeat shows only one of its four jobs for a while.
		for second := range 40 {
			pods := 2 + min(second/15, 1)
			tl.see(float64(second), "replicas: %d, readyReplicas: %[1]d, ready: 20, inFlight: %d, arrived: %d, completed: %d, %s", pods, 6+pods, 26+pods+second, second, told)
			if tl.last.Parked > 0 {
				t.Fatalf("%s, second %d: %d are parked", told, second, tl.last.Parked)
			}
		}
	}
}
