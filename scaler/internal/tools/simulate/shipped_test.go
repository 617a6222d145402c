package simulate

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/trace"
	"github.com/weirscale/weir/shared/reading"
)

// These tests tell the wait rule nothing of the workers.

// watched is a run with every decision that was made in it.
type watched struct {
	Result
	decisions []policy.Decision
	entry     Entry
	history   policy.History
}

func policyFor(t *testing.T, s Scenario, spec v1alpha1.QueueAutoscalerSpec) policy.Policy {
	t.Helper()
	spec.TargetWait, spec.MaxReplicas = v1alpha1.NewDuration(s.Target), 200
	p, err := policy.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// resumed is a run that begins from history. Weir goes on from its status alone at each second that restarts picks, if that is set.
func resumed(s Scenario, p policy.Policy, history policy.History, restarts func(second int) bool) watched {
	w := watched{history: history}
	w.Result = Run(s, func(second int, in policy.Observation) int32 {
		now := start.Add(time.Duration(second) * time.Second)
		if restarts != nil && restarts(second) {
			w.history = policy.Restore(w.history.Record(p, now), now)
		}
		var d policy.Decision
		d, w.history = policy.Decide(p, w.history, in, now)
		w.decisions = append(w.decisions, d)
		return d.Replicas
	})
	return w
}

func watch(t *testing.T, s Scenario, spec v1alpha1.QueueAutoscalerSpec, tell func(*policy.Observation)) watched {
	t.Helper()
	var w watched
	weir := Weir(policyFor(t, s, spec), start, func(d policy.Decision, h policy.History) {
		w.decisions, w.history = append(w.decisions, d), h
		w.entry.noteTroubles(d, h)
	})
	w.Result = Run(s, func(second int, in policy.Observation) int32 {
		if tell != nil {
			tell(&in)
		}
		return weir(second, in)
	})
	return w
}

func untuned(t *testing.T, s Scenario) watched {
	t.Helper()
	return watch(t, s, v1alpha1.QueueAutoscalerSpec{}, nil)
}

func (w watched) trouble(reason string) (policy.Finding, bool) {
	i := slices.IndexFunc(w.entry.Troubles, func(f policy.Finding) bool { return f.Reason == reason })
	if i < 0 {
		return policy.Finding{}, false
	}
	return w.entry.Troubles[i], true
}

func (w watched) wantTrouble(t *testing.T, reason, advice string) {
	t.Helper()
	if f, found := w.trouble(reason); !found || !strings.Contains(f.Message, advice) {
		t.Errorf("reported %+v, want %s with %q", w.entry.Troubles, reason, advice)
	}
}

func (w watched) wantJob(t *testing.T, second int, want time.Duration) {
	t.Helper()
	if got := w.decisions[second].JobSeconds.Or(0); math.Abs(got/want.Seconds()-1) > 0.25 {
		t.Errorf("at second %d a job takes %v s, want about %s", second, got, want)
	}
}

func (w watched) podSecondsAfter(second int) (sum float64) {
	for _, d := range w.decisions[second:] {
		sum += float64(d.Replicas)
	}
	return sum
}

func atOnce(messages int, second float64) []float64 {
	return slices.Repeat([]float64{second}, messages)
}

func TestConcurrencyIsLearned(t *testing.T) {
	for _, slots := range []int{3, 10, 25} {
		s := shaped(t, "spike", 2, 10*time.Second, 15*time.Second, 30*time.Second)
		s.Workload.Concurrency = slots
		got := untuned(t, s)
		told := watch(t, s, v1alpha1.QueueAutoscalerSpec{Concurrency: new(int32(slots))}, nil)
		const learning = 600
		if mine, its := got.podSecondsAfter(learning), told.podSecondsAfter(learning); got.OnTimeShare < 0.95 || mine > 1.05*its {
			t.Errorf("%d slots: %s on time with %v pod-seconds, and %v with concurrency set", slots, Percent(got.OnTimeShare), mine, its)
		}
		last := int(s.Arrivals[len(s.Arrivals)-1])
		if got.wantJob(t, last, s.Workload.Job); int(got.decisions[last].Concurrency) != slots {
			t.Errorf("learned a concurrency of %d, want %d", got.decisions[last].Concurrency, slots)
		}
	}
}

func TestAConcurrencyThatIsSetDoesNoHarmEvenIfWrong(t *testing.T) {
	for name, w := range map[string]Workload{
		"plain":    {},
		"threads":  {Concurrency: 4},
		"prefetch": {Prefetch: 4},
		"celery":   {Concurrency: 4, Prefetch: 16, AcksEarly: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := steady(t)
			s.Workload.Concurrency, s.Workload.Prefetch, s.Workload.AcksEarly = w.Concurrency, w.Prefetch, w.AcksEarly
			none := untuned(t, s)
			wantResult(t, none.Result, 1.3)
			for _, set := range []int32{1, 4, 16} {
				wantResult(t, watch(t, s, v1alpha1.QueueAutoscalerSpec{Concurrency: &set}, nil).Result, 1.1*none.Cost)
			}
		})
	}
}

func TestLearningThatJobsWaitInPodsOrdersNoCrowd(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{11, 14} {
		s := steady(t)
		s.Seed, s.Workload.Concurrency, s.Workload.Prefetch, s.Workload.AcksEarly = seed, 4, 16, true
		if most := watch(t, s, v1alpha1.QueueAutoscalerSpec{Concurrency: new(int32(16))}, nil).mostPodsAfter(0); most > 20 {
			t.Errorf("seed %d: %d pods for a load that needs about 5", seed, most)
		}
	}
}

func TestMessagesThatWaitInAPodAreOnTimeOrReported(t *testing.T) {
	s := Scenario{Arrivals: atOnce(70, 10), Target: 15 * time.Second, Seed: 1,
		Workload: Workload{Job: 5 * time.Second, PodStart: 3 * time.Second, Concurrency: 4, Prefetch: 16, AcksEarly: true}}
	got := watch(t, s, v1alpha1.QueueAutoscalerSpec{Concurrency: new(int32(4))}, nil)
	_, late := got.trouble(diagnose.Late)
	if _, prefetch := got.trouble(diagnose.Prefetch); got.OnTimeShare < 0.95 && !late && !prefetch {
		t.Errorf("%s on time, and reported %+v", Percent(got.OnTimeShare), got.entry.Troubles)
	}
}

func TestPodsWithALargePrefetchAreKeptForTheNextRush(t *testing.T) {
	s := shaped(t, "on-off", 1, time.Second, 10*time.Second, time.Minute)
	s.Workload.Prefetch = 250
	wantResult(t, untuned(t, s).Result, 4)
}

func TestAPrefetchThatPutsTheTargetOutOfReachIsNamed(t *testing.T) {
	s := Scenario{Arrivals: append(atOnce(1, 0), atOnce(300, 20)...), Target: 20 * time.Second, Seed: 1, Workload: Workload{Job: time.Second, PodStart: 5 * time.Second, Prefetch: 250}}
	untuned(t, s).wantTrouble(t, diagnose.Prefetch, "Lower their prefetch to 9 a pod")
}

func TestParkedMessagesKeepOnePodAndSpoilNothing(t *testing.T) {
	for _, throughput := range []Throughput{Counters, NoThroughput} {
		// Nothing shows them to be parked until jobs have passed them by.
		trickle, err := trace.Trace{{Length: 250, Messages: 120}}.Arrivals(1, 1)
		if err != nil {
			t.Fatal(err)
		}
		s := Scenario{Arrivals: append(trickle, atOnce(30, 600)...), Target: 30 * time.Second, Seed: 1, Readings: Readings{Throughput: throughput},
			Workload: Workload{Job: 2 * time.Second, Sigma: 0.1, PodStart: 5 * time.Second, Parked: 200}}
		got := untuned(t, s)
		if d := got.decisions[400]; d.Replicas != 1 || d.Reason != step.Parked || d.Parked != 200 {
			t.Errorf("%s: %s", throughput, d.Message)
		}
		if _, late := got.trouble(diagnose.Late); late {
			t.Errorf("%s: parked messages were reported late", throughput)
		}
		if throughput == NoThroughput {
			continue // A first burst without counters errs on the side of many pods.
		}
		got.wantJob(t, 700, s.Workload.Job)
		if d := slices.MaxFunc(got.decisions[600:], func(a, b policy.Decision) int { return int(a.Replicas - b.Replicas) }); d.Replicas > 6 || got.OnTimeShare < 1 {
			t.Errorf("%s on time, with: %s", Percent(got.OnTimeShare), d.Message)
		}
	}
}

// The workers of these are told nothing but the target.
func TestPodsThatRunManyJobsCostLittleMoreThanTheWork(t *testing.T) {
	s := shaped(t, "steady", 0.4, 48*time.Second, 9*time.Second, 30*time.Second)
	s.Workload.Concurrency = 16
	got := untuned(t, s)
	if wantResult(t, got.Result, 1.35); got.PodStarts > 100 {
		t.Errorf("%d pod starts", got.PodStarts)
	}
}

func TestAWorkerThatPrefetchesIsLearnedAndGetsNoPodsWithoutWork(t *testing.T) {
	for seed := range uint64(3) {
		s := shaped(t, "on-off", 0.3, 10*time.Second, 3*time.Second, time.Minute)
		s.Seed, s.Workload.Concurrency, s.Workload.Prefetch, s.Workload.LongJobs = seed, 4, 10, 0.02
		got := untuned(t, s)
		arrived := 0
		for second, d := range got.decisions[1:] {
			for arrived < len(s.Arrivals) && s.Arrivals[arrived] <= float64(second+1) {
				arrived++
			}
			if arrived > 0 && float64(second)-s.Arrivals[arrived-1] > 50 && d.Replicas > got.decisions[second].Replicas && d.Forecast == nil {
				t.Errorf("seed %d, second %d, with nothing sent for 50 s: %s", seed, second, d.Message)
			}
		}

		// How many it runs shows only where the load is sometimes light.
		s.Arrivals = shaped(t, "steps", 0.3, 0, 0, 0).Arrivals
		var slots []int32
		for _, d := range untuned(t, s).decisions {
			slots = append(slots, d.Concurrency)
		}
		if slices.Sort(slots); slots[len(slots)/2] < 3 || slots[len(slots)/2] > 6 {
			t.Errorf("seed %d: a median concurrency of %d, want about 4", seed, slots[len(slots)/2])
		}
	}
}

func TestTasksThatWaitBehindLongOnesAreNotCalledOnTime(t *testing.T) {
	s := shaped(t, "steady", 0.3, 8*time.Second, 3*time.Second, 30*time.Second)
	s.Workload.Concurrency, s.Workload.Prefetch, s.Workload.AcksEarly, s.Workload.LongJobs = 2, 8, true, 0.02
	got := untuned(t, s)
	for second, d := range got.decisions[600:3600] {
		i := slices.IndexFunc(d.Findings, func(f policy.Finding) bool { return f.Condition == v1alpha1.ConditionWaitTargetMet })
		if f := d.Findings[i]; got.OnTimeShare < 0.95 && (f.OK || f.Unknown && !strings.Contains(f.Message, "prefetch")) {
			t.Fatalf("%s on time, and at second %d: %+v", Percent(got.OnTimeShare), 600+second, f)
		}
	}
}

func TestABacklogThatLastsOnAPlainListAddsPodsUntilItDoesNot(t *testing.T) {
	for _, factor := range []float64{0.06, 0.2, 1} {
		s := shaped(t, "steady", factor, 7600*time.Millisecond, 3*time.Second, 15*time.Second)
		s.Readings = Readings{ReadyOnly: true, Throughput: NoThroughput}
		wantResult(t, untuned(t, s).Result, 1.8)
	}
}

func TestARestartKeepsAllThatIsKnownOfTheWorker(t *testing.T) {
	s := steady(t)
	s.Workload.Concurrency, s.Workload.Prefetch, s.Workload.AcksEarly = 4, 16, true
	s.Arrivals = s.Arrivals[:3000]
	p, err := policy.New(v1alpha1.QueueAutoscalerSpec{MaxReplicas: 200})
	if err != nil {
		t.Fatal(err)
	}
	got := untuned(t, s)
	before, now := got.decisions[len(got.decisions)-1], start.Add(time.Duration(len(got.decisions))*time.Second)
	asleep := policy.Observation{Ready: reading.Known[int64](0), InFlight: reading.Known[int64](0), Completed: reading.Known[int64](0)}
	after, _ := policy.Decide(p, policy.Restore(got.history.Record(p, now), now), asleep, now)
	if !before.JobsUnseen || !after.JobsUnseen || after.Concurrency != before.Concurrency || math.Abs(after.JobSeconds.Or(0)/before.JobSeconds.Or(0)-1) > 0.05 {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestRealWorkIsNeverTakenForParked(t *testing.T) {
	for name, w := range map[string]Workload{
		"threads":   {Job: 40 * time.Second, Concurrency: 20},
		"prefetch":  {Job: time.Second, Prefetch: 40},
		"long jobs": {Job: 10 * time.Minute},
	} {
		s := steady(t)
		s.Workload.Job, s.Workload.Concurrency, s.Workload.Prefetch = w.Job, w.Concurrency, w.Prefetch
		if i := slices.IndexFunc(untuned(t, s).decisions, func(d policy.Decision) bool { return d.Parked > 0 }); i >= 0 {
			t.Errorf("%s: messages were parked at second %d", name, i)
		}
	}
}

func TestAQueueThatFeedsOneWorkerGetsNoMore(t *testing.T) {
	for _, throughput := range []Throughput{Counters, NoThroughput} {
		s := Scenario{Arrivals: atOnce(200, 10), Target: 30 * time.Second, Seed: 1, Readings: Readings{Poll: 5 * time.Second, Throughput: throughput},
			Workload: Workload{Job: 2 * time.Second, Sigma: 0.3, PodStart: 5 * time.Second, MaxConsumers: 1}}
		learned := untuned(t, s)
		learned.wantTrouble(t, diagnose.MaxConsumers, "single active consumer")
		// One is fed, one stands by, and now and then a fresh one is tried.
		seconds := map[int32]int{}
		for _, d := range learned.decisions[120:350] {
			seconds[d.Replicas]++
		}
		if len(seconds) != 2 || seconds[3] == 0 || seconds[2] < 2*seconds[3] {
			t.Errorf("%s: seconds at each size: %v", throughput, seconds)
		}
		told := watch(t, s, v1alpha1.QueueAutoscalerSpec{}, func(in *policy.Observation) { in.MaxConsumers = reading.Known(int64(1)) })
		if told.wantTrouble(t, diagnose.MaxConsumers, ""); told.PeakReplicas != 1 {
			t.Errorf("%s: grew to %d", throughput, told.PeakReplicas)
		}
	}
}

func TestAFullQueueGetsItsPodsWithinTheTarget(t *testing.T) {
	s := shaped(t, "steady", 1.6, time.Second, 5*time.Second, 30*time.Second)
	s.Workload.MaxLength = 5
	for name, tell := range map[string]func(*policy.Observation){
		"learned": nil,
		"told":    func(in *policy.Observation) { in.MaxReady = reading.Known(int64(5)) },
	} {
		got := watch(t, s, v1alpha1.QueueAutoscalerSpec{}, tell)
		if got.wantTrouble(t, diagnose.QueueFull, "drops"); got.decisions[30].Replicas < 8 {
			t.Errorf("%s: %s", name, got.decisions[30].Message)
		}
		wantResult(t, got.Result, 2)
	}
}

func TestAPodStartsWhenItConsumes(t *testing.T) {
	s := shaped(t, "steady", 1, 2*time.Second, 5*time.Second, 2*time.Minute)
	s.Workload.Boot = 45 * time.Second
	noProbe := func(in *policy.Observation) { in.NoReadinessProbe = true }
	watch(t, s, v1alpha1.QueueAutoscalerSpec{}, noProbe).wantTrouble(t, diagnose.Stalled, "readiness probe")

	s.Readings.Consumers = true
	got := watch(t, s, v1alpha1.QueueAutoscalerSpec{}, noProbe)
	wantResult(t, got.Result, 1.3)
	if seconds := *got.history.Record(waitPolicy(t, s), start).Learned.PodStartSeconds; seconds != 50 || len(got.entry.Troubles) > 0 {
		t.Errorf("a pod starts in %v s, and reported %+v", seconds, got.entry.Troubles)
	}
}

func TestSlowNewNodesArePlannedFor(t *testing.T) {
	s := shaped(t, "steps", 2, 4*time.Second, 8*time.Second, time.Minute)
	s.Workload.NodeStart = 2 * time.Minute
	wantResult(t, untuned(t, s).Result, 1.7)
}

func TestHeavyTailsAndDrift(t *testing.T) {
	for name, w := range map[string]Workload{"pareto": {Tail: 1.5}, "drift": {Sigma: 1, Drift: 2}} {
		for _, slots := range []int{1, 8} {
			s := steady(t)
			s.Workload.Tail, s.Workload.Sigma, s.Workload.Drift, s.Workload.Concurrency = w.Tail, w.Sigma, w.Drift, slots
			t.Run(name, func(t *testing.T) { wantResult(t, untuned(t, s).Result, 1.7) })
		}
	}
}

func TestARunLastsAsLongAsItsMessagesMayWait(t *testing.T) {
	s := Scenario{Arrivals: atOnce(1000, 0), Target: time.Hour, Seed: 1, Workload: Workload{Job: 10 * time.Second, PodStart: 15 * time.Second}}
	if got := untuned(t, s); got.OnTimeShare < 0.99 || got.Unstarted > 0 {
		t.Errorf("%s on time, and %d never started", Percent(got.OnTimeShare), got.Unstarted)
	}
}
