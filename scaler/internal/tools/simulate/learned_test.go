package simulate

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// These tests hold what was learned against the truth, since a wrong belief can go unnoticed in the waits and the cost.

func wantNoneParked(t *testing.T, s Scenario, decisions []policy.Decision) {
	t.Helper()
	if second := slices.IndexFunc(decisions, func(d policy.Decision) bool { return d.Parked > 0 }); second >= 0 {
		t.Errorf("seed %d, jobs of %s: messages are taken to be parked at second %d", s.Seed, s.Workload.Job, second)
	}
}

func TestMessagesThatWaitInPodsAreNotTakenForParked(t *testing.T) {
	t.Parallel()
	quick := func(seed uint64) Scenario {
		return Scenario{
			Arrivals: poisson(100, 0, 600, seed), Target: 20 * time.Second, Seed: seed,
			Workload: Workload{Job: time.Second, Sigma: 0.5, PodStart: 10 * time.Second, Concurrency: 8, Prefetch: 32, AcksEarly: true},
		}
	}
	for seed := range uint64(12) {
		for _, s := range []Scenario{deepPrefetch(seed), quick(seed)} {
			wantNoneParked(t, s, untuned(t, s).decisions)
		}
	}
}

func TestMessagesThatStayWhenTrafficFallsAreParked(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		s := Scenario{
			Arrivals: slices.Concat(poisson(2, 0, 300, seed), poisson(0.05, 300, 1200, seed)), Target: time.Minute, Seed: seed,
			Workload: Workload{Job: time.Minute, Sigma: 0.5, PodStart: 10 * time.Second, Concurrency: 25, Parked: 800},
		}
		if d := untuned(t, s).decisions[720]; d.Parked < 750 || d.Replicas > 3 {
			t.Errorf("seed %d: after 7 quiet minutes, %d of 800 are parked and there are %d pods for 3 jobs", seed, d.Parked, d.Replicas)
		}
	}
}

func TestJobsThatComeLikeClockworkAreNotTakenForParked(t *testing.T) {
	t.Parallel()
	for _, job := range []time.Duration{20 * time.Second, time.Minute, 150 * time.Second} {
		for _, together := range []int{1, 25} {
			s := Scenario{Target: time.Minute, Workload: Workload{Job: job, Sigma: 0.2, PodStart: 10 * time.Second, Concurrency: 25}}
			for i := range 3000 {
				s.Arrivals = append(s.Arrivals, float64(i/together*together)/2.5)
			}
			wantNoneParked(t, s, resumed(s, policyFor(t, s, v1alpha1.QueueAutoscalerSpec{MinReplicas: 30}), policy.History{}, nil).decisions)
		}
	}
}

func TestParkedMessagesAreFoundUnderAnEvenLoad(t *testing.T) {
	t.Parallel()
	for name, readings := range map[string]Readings{"fresh": {}, "lagging": {Tick: 5 * time.Second}, "uneven": {Poll: 3 * time.Second, Uneven: true}} {
		for seed := range uint64(6) {
			s := Scenario{
				Arrivals: poisson(1, 0, 1800, seed), Target: time.Minute, Seed: seed, Readings: readings,
				Workload: Workload{Job: 20 * time.Second, Sigma: 0.5, PodStart: 10 * time.Second, Concurrency: 16, Parked: 800},
			}
			if parked := untuned(t, s).decisions[1500].Parked; parked < 780 || parked > 820 {
				t.Errorf("%s readings, seed %d: %d of 800 are parked", name, seed, parked)
			}
		}
	}
}

func TestAPodIsMostlyMeasuredAnewOnceParkedMessagesAreFound(t *testing.T) {
	t.Parallel()
	const seeds = 20
	missed := 0
	for seed := range uint64(seeds) {
		s := Scenario{
			Arrivals: slices.Concat(poisson(2, 0, 400, seed), poisson(0.3, 400, 1200, seed), poisson(1, 1200, 1600, seed)), Target: 8 * time.Second, Seed: seed,
			Workload: Workload{Job: 15 * time.Second, Sigma: 0.5, PodStart: 6 * time.Second, Concurrency: 4, Parked: 200},
		}
		learned := v1alpha1.Learned{JobSeconds: new(100.0), Concurrency: new(30.0), Prefetch: new(30.0), PrefetchIsLimit: true}
		got := resumed(s, policyFor(t, s, v1alpha1.QueueAutoscalerSpec{}), policy.Restore(v1alpha1.Record{Learned: &learned}, start), nil)
		// The load rises again at second 1,200, and fills the pods.
		if d := got.decisions[1500]; d.Parked < 190 || d.Concurrency < 3 || d.Concurrency > 5 {
			t.Logf("seed %d: %d of 200 are parked, and a pod that runs 4 jobs is taken to run %d", seed, d.Parked, d.Concurrency)
			missed++
		}
	}
	// Running jobs can pass for parked ones at first, which leaves a pod too small in about one run of seven.
	if missed > seeds/4 {
		t.Errorf("%d of %d runs missed", missed, seeds)
	}
}

func TestAReadingThatIsOlderThanANewPodShowsNoParkedMessages(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		s := Scenario{
			Arrivals: poisson(5, 0, 600, seed), Target: 6 * time.Minute, Seed: seed, Readings: Readings{Poll: 5 * time.Second, Throughput: LateRates},
			Workload: Workload{Job: time.Minute, Sigma: 0.5, PodStart: 8 * time.Second, Concurrency: 16, Prefetch: 64, AcksEarly: true},
		}
		wantNoneParked(t, s, untuned(t, s).decisions)
	}
}

func TestPodsThatAGuessOrderedGoOnceTheLoadIsKnown(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		s := Scenario{
			Arrivals: slices.Concat(make([]float64, 600), poisson(5, 0, 600, seed)), Target: 2 * time.Minute, Seed: seed,
			Workload: Workload{Job: time.Second, Sigma: 0.5, PodStart: time.Minute, Concurrency: 25},
		}
		if got := untuned(t, s); got.PeakReplicas < 50 || got.decisions[80].Replicas > 5 || got.OnTimeShare < 1 {
			t.Errorf("seed %d: 20 s after %d pods started for the work of one, %d are left; %.3f on time", seed, got.PeakReplicas, got.decisions[80].Replicas, got.OnTimeShare)
		}
	}
}

func TestBatchesAreTakenNeitherForRushesNorForAPrefetch(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		s := Scenario{
			Arrivals: poisson(13, 0, 1800, seed), Target: 23 * time.Second, Seed: seed,
			Workload: Workload{Job: 12 * time.Second, Sigma: 0.5, PodStart: 18 * time.Second, Concurrency: 10},
		}
		for i, at := range s.Arrivals {
			s.Arrivals[i] = math.Floor(at/15) * 15
		}
		if got := untuned(t, s); got.Cost > 1.4 || got.OnTimeShare < 0.98 || got.decisions[1700].Concurrency != 10 {
			t.Errorf("seed %d: %.2f times the work for %.3f on time, and a pod that runs 10 jobs is taken to run %d", seed, got.Cost, got.OnTimeShare, got.decisions[1700].Concurrency)
		}
	}
}

func TestPodsThatStopConsumingDoNotSeemToTakeLess(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		s := Scenario{
			Arrivals: poisson(1.9, 0, 1800, seed), Target: 40 * time.Second, Seed: seed,
			Workload: Workload{Job: 30 * time.Second, Sigma: 0.5, PodStart: 20 * time.Second, Concurrency: 8, StopAt: 15 * time.Minute},
		}
		if slots := untuned(t, s).decisions[1500].Concurrency; slots < 5 {
			t.Errorf("seed %d: a pod that runs 8 jobs is taken to run %d", seed, slots)
		}
	}
}

func TestTheJobTimeReturnsSoonAfterAHang(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		s := Scenario{
			Arrivals: poisson(12, 0, 1800, seed), Target: 100 * time.Second, Seed: seed,
			Workload: Workload{Job: 4 * time.Second, Sigma: 0.5, PodStart: 14 * time.Second, Concurrency: 50, HangAt: 5 * time.Minute, HangFor: 10 * time.Minute},
		}
		untuned(t, s).wantJob(t, 1020, s.Workload.Job)
	}
}

func TestARestartBesideABacklogNeitherShortensJobsNorMakesMessagesLate(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		s := Scenario{
			Arrivals: slices.Concat(poisson(4, 0, 900, seed), poisson(12, 900, 1500, seed)), Target: 2 * time.Minute, Seed: seed,
			Workload: Workload{Job: 16 * time.Second, Sigma: 0.5, PodStart: 15 * time.Second, Concurrency: 8},
		}
		got := resumed(s, policyFor(t, s, v1alpha1.QueueAutoscalerSpec{}), policy.History{}, func(second int) bool { return second == 1100 })
		var started policy.Starts
		for second := 1100; second < 1200 && !t.Failed(); second++ {
			got.wantJob(t, second, s.Workload.Job)
			started = started.Plus(got.decisions[second].Results.Started)
		}
		if started.Late > 0.01*started.All() {
			t.Errorf("seed %d: counted %+v", seed, started)
		}
	}
}

func TestTheFirstRunningJobsDoNotPassForParkedOnes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(40) {
		s := Scenario{
			Arrivals: poisson(6, 0, 120, seed), Target: 27 * time.Second, Seed: seed,
			Workload: Workload{Job: 30 * time.Second, Sigma: 0.3, PodStart: 10 * time.Second, Concurrency: 100},
		}
		wantNoneParked(t, s, untuned(t, s).decisions)
	}
}

func TestAPrefetchThatWasProvenShowsParkedMessagesAfterARestart(t *testing.T) {
	t.Parallel()
	s := Scenario{
		Arrivals: slices.Concat(poisson(0.5, 0, 200, 1), poisson(3, 200, 400, 1)), Target: 27 * time.Second,
		Workload: Workload{Job: 10 * time.Second, Sigma: 0.5, PodStart: 10 * time.Second, Concurrency: 4},
	}
	p := policyFor(t, s, v1alpha1.QueueAutoscalerSpec{})
	stored := untuned(t, s).history.Record(p, start)

	// These could pass for a pod that takes more than was thought.
	s.Arrivals, s.Workload.Parked = poisson(0.1, 0, 200, 2), 100
	if d := resumed(s, p, policy.Restore(stored, start), nil).decisions[60]; d.Parked < 90 || d.Concurrency != 4 {
		t.Errorf("%d of 100 are parked, and a pod that runs 4 jobs is taken to run %d", d.Parked, d.Concurrency)
	}
}

func TestEarlyAcknowledgementsAreNotTakenForJobsThatEnded(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		s := Scenario{
			Arrivals: slices.Concat(atOnce(6, 0), poisson(0.1, 0, 200, seed)), Target: 6 * time.Minute, Seed: seed,
			Workload: Workload{Job: time.Minute, Sigma: 0.2, PodStart: 15 * time.Second, Concurrency: 2, Prefetch: 8, AcksEarly: true},
		}
		got := untuned(t, s)
		wantNoneParked(t, s, got.decisions)
		for second, d := range got.decisions[:45] {
			if job, timed := d.JobSeconds.Get(); timed {
				t.Fatalf("seed %d, second %d: no job has ended, yet they are timed at %.2g s", seed, second, job)
			}
		}
	}
}

func TestMessagesThatAreParkedMidwayKeepFewPods(t *testing.T) {
	t.Parallel()
	workers := map[string]Workload{"one slot": {Concurrency: 1}, "16 slots": {Concurrency: 16}, "prefetch": {Concurrency: 4, Prefetch: 12}, "early acks": {Concurrency: 4, Prefetch: 16, AcksEarly: true}}
	for name, w := range workers {
		for _, over := range []time.Duration{time.Second, 5 * time.Minute} {
			w.Job, w.Sigma, w.PodStart = 4*time.Second, 0.5, 10*time.Second
			s := Scenario{Arrivals: poisson(float64(w.Concurrency), 0, 2400, 1), Target: 30 * time.Second, Workload: w}
			without := untuned(t, s)
			s.Workload.Parked, s.Workload.ParkedAt, s.Workload.ParkedOver = 800, 10*time.Minute, over
			got := untuned(t, s)
			if cost := got.podSecondsAfter(1200) / without.podSecondsAfter(1200); cost > 2 || got.OnTimeShare < EnoughOnTime {
				t.Errorf("%s, parked over %s: afterwards %.1f times the pods, and %s on time", name, over, cost, Percent(got.OnTimeShare))
			}
		}
	}
}

func TestARestartKeepsTheJobTimeWhereRatesComeLate(t *testing.T) {
	t.Parallel()
	s := Scenario{
		Arrivals: poisson(2, 0, 2400, 1), Target: time.Minute, Readings: Readings{Poll: 5 * time.Second, Throughput: LateRates},
		Workload: Workload{Job: 10 * time.Second, Sigma: 0.5, PodStart: 10 * time.Second, Concurrency: 1},
	}
	got := resumed(s, policyFor(t, s, v1alpha1.QueueAutoscalerSpec{}), policy.History{}, func(second int) bool { return second == 1800 })
	before := step.Duration(got.decisions[1799].JobSeconds.Or(0))
	for second := 1800; second < 2100; second += 30 {
		got.wantJob(t, second, before)
	}
}

func TestAnEvenLoadDoesNotRuleOutAPrefetch(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		s := Scenario{
			Arrivals: poisson(4, 0, 3600, seed), Target: 2 * time.Minute, Seed: seed,
			Workload: Workload{Job: 3 * time.Second, Sigma: 0.5, PodStart: 10 * time.Second, Prefetch: 2},
		}
		got := untuned(t, s)
		if fewest := *got.history.Record(waitPolicy(t, s), start).Learned.MinConcurrency; fewest != 1 {
			t.Errorf("seed %d: a pod that runs 1 job is taken to run at least %v", seed, fewest)
		}
	}
}

func TestAPrefetchThatIsTooHighFallsOnceAddedPodsShowIt(t *testing.T) {
	t.Parallel()
	s := Scenario{
		Arrivals: slices.Concat(poisson(0.15, 0, 600, 1), poisson(0.4, 600, 2400, 1)), Target: 10 * time.Second, Seed: 1,
		Workload: Workload{Job: 2 * time.Minute, Sigma: 0.5, PodStart: 7 * time.Second, Concurrency: 8},
	}
	learned := v1alpha1.Learned{JobSeconds: new(120.0), Concurrency: new(14.0), Prefetch: new(14.0), PrefetchIsLimit: true, Acknowledges: v1alpha1.AcknowledgesLate}
	got := resumed(s, policyFor(t, s, v1alpha1.QueueAutoscalerSpec{}), policy.Restore(v1alpha1.Record{Learned: &learned}, start), nil)
	if last := got.decisions[len(got.decisions)-1]; last.Concurrency != 8 {
		t.Errorf("a pod that runs 8 jobs is taken to run %d", last.Concurrency)
	}
}
