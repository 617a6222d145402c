package simulate

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
)

// These tests are about how many of its messages a pod runs at once.

// poisson is arrivals at so many a second between two times.
func poisson(perSecond, from, until float64, seed uint64) (arrivals []float64) {
	random := rand.New(rand.NewPCG(seed, uint64(from)))
	for at := from; at < until; at += random.ExpFloat64() / perSecond {
		arrivals = append(arrivals, at)
	}
	return arrivals
}

func (w watched) mostPodsAfter(second int) int32 {
	return slices.MaxFunc(w.decisions[second:], func(a, b policy.Decision) int { return int(a.Replicas - b.Replicas) }).Replicas
}

func TestABurstThatDrainsEvenlyIsNoPrefetch(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		s := Scenario{
			Arrivals: slices.Concat(atOnce(180, 5), poisson(1.2, 6, 50, seed), poisson(5.4, 50, 150, seed), atOnce(240, 150), poisson(1.8, 151, 225, seed)),
			Workload: Workload{Job: 10 * time.Second, Even: true, PodStart: time.Duration(2+seed%6) * time.Second, Concurrency: 25},
			Readings: Readings{Tick: 5 * time.Second, Consumers: true}, Target: 30 * time.Second, Seed: seed,
		}
		got, told := untuned(t, s), watch(t, s, v1alpha1.QueueAutoscalerSpec{Concurrency: new(int32(25))}, nil)
		// The first order is a guess, and is over by then.
		if mine, its := got.podSecondsAfter(60), told.podSecondsAfter(60); got.OnTimeShare < 0.95 || mine > 1.5*its {
			t.Errorf("seed %d: %s on time with %v pod-seconds, and %v with concurrency set", seed, Percent(got.OnTimeShare), mine, its)
		}
	}
}

func TestAPodThatStartsAsTheFirstJobsEndShowsNoEarlyAcknowledgement(t *testing.T) {
	t.Parallel()
	for seed := range uint64(18) {
		at := float64(1 + seed%9)
		s := Scenario{
			Arrivals: slices.Concat(atOnce(180, at), poisson(1.2, at+1, at+45, seed)),
			Workload: Workload{Job: 10500 * time.Millisecond, Even: true, PodStart: time.Duration(1+seed%4) * time.Second, Concurrency: 25},
			Readings: Readings{Tick: 5 * time.Second, Consumers: true}, Target: 30 * time.Second, Seed: seed,
		}
		got := watch(t, s, v1alpha1.QueueAutoscalerSpec{Concurrency: new(int32(25))}, nil)
		if second := slices.IndexFunc(got.decisions, func(d policy.Decision) bool { return d.JobsUnseen }); second >= 0 {
			t.Errorf("seed %d: the jobs are taken to be unseen from second %d", seed, second)
		}
	}
}

func deepPrefetch(seed uint64) Scenario {
	return Scenario{
		Arrivals: poisson(2, 0, 3600, seed), Target: 45 * time.Second, Seed: seed,
		Workload: Workload{Job: 30 * time.Second, Sigma: 0.5, PodStart: 20 * time.Second, Concurrency: 8, Prefetch: 64},
	}
}

func TestJobsAreTimedThoughPodsHoldUnevenShares(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		s := deepPrefetch(seed)
		got := watch(t, s, v1alpha1.QueueAutoscalerSpec{Concurrency: new(int32(8))}, nil)
		for second := 600; second < 3600; second += 600 {
			got.wantJob(t, second, s.Workload.Job)
		}
		wantResult(t, got.Result, 1.6)
	}
}

func TestADeepPrefetchIsFoundUnderAnEvenLoad(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		got := untuned(t, deepPrefetch(seed))
		late := slices.ContainsFunc(got.Timeline, func(at Sample) bool { return at.Second > 1500 && at.WaitSeconds > 45 })
		if slots := got.decisions[1200].Concurrency; slots < 6 || slots > 12 || late {
			t.Errorf("seed %d: after 20 minutes a pod runs %d jobs, and late messages after 25 is %t", seed, slots, late)
		}
	}
}

func TestJobsThatAllTakeAsLongAreNotTakenToBeAcknowledgedEarly(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		s := Scenario{
			Arrivals: poisson(23, 0, 900, seed), Target: 25 * time.Second, Seed: seed,
			Workload: Workload{Job: time.Duration(7800+100*seed) * time.Millisecond, Sigma: 0.05, PodStart: 5 * time.Second, Concurrency: 25, Prefetch: 50},
		}
		if got := untuned(t, s); got.OnTimeShare < 0.95 || got.mostPodsAfter(600) > 16 {
			t.Errorf("seed %d: %s on time, and %d pods for the work of 8", seed, Percent(got.OnTimeShare), got.mostPodsAfter(600))
		}
	}
}

func TestPodsThatTheQueueDoesNotFeedChangeNothingThatIsKnown(t *testing.T) {
	t.Parallel()
	s := Scenario{
		Arrivals: poisson(4.3, 0, 1200, 1), Target: 30 * time.Second, Seed: 1,
		Workload: Workload{Job: 4 * time.Second, Sigma: 0.5, PodStart: 5 * time.Second, Concurrency: 4, Prefetch: 8, MaxConsumers: 4},
	}
	got := untuned(t, s)
	if holds := *got.history.Record(waitPolicy(t, s), start).Learned.Prefetch; holds != 8 {
		t.Errorf("a pod takes %v messages", holds)
	}

	s.Arrivals = slices.Concat(poisson(0.5, 0, 600, 1), poisson(1.3, 600, 900, 1))
	s.Workload = Workload{Job: 1700 * time.Millisecond, Sigma: 0.5, PodStart: 7 * time.Second, Prefetch: 4, AcksEarly: true, MaxConsumers: 2}
	s.Target = 13 * time.Second
	if got := untuned(t, s); got.PeakReplicas > 30 {
		t.Errorf("%d pods for a queue that feeds 2", got.PeakReplicas)
	}
}

func TestARushIsNoLargerThanWhatCame(t *testing.T) {
	s := Scenario{
		Arrivals: slices.Concat(atOnce(1, 0), atOnce(242, 20), poisson(0.2, 21, 300, 1)), Target: 20 * time.Second, Seed: 1,
		Workload: Workload{Job: time.Second, PodStart: 5 * time.Second, Prefetch: 250},
	}
	rush, largest := regexp.MustCompile(`a rush \D*(\d+) messages`), 0
	for _, d := range untuned(t, s).decisions {
		for _, step := range d.Steps {
			if found := rush.FindStringSubmatch(step.Working); found != nil {
				messages, _ := strconv.Atoi(found[1])
				largest = max(largest, messages)
			}
		}
	}
	if largest < 200 || largest > 245 {
		t.Errorf("pods were kept for a rush of %d, after one of 242", largest)
	}
}

func TestTheFirstOrderGrowsWhenItsPodsAreSlowerThanTheTarget(t *testing.T) {
	s := Scenario{
		Arrivals: poisson(3, 0, 600, 1), Target: 30 * time.Second, Seed: 1,
		Workload: Workload{Job: 4 * time.Second, Sigma: 0.5, PodStart: 10 * time.Second, NodeStart: 150 * time.Second},
	}
	if pods := untuned(t, s).decisions[100].Replicas; pods < 12 {
		t.Errorf("%d pods are on their way to 300 late messages and the work of 12", pods)
	}
}
