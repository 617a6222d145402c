package simulate

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/trace"
)

// These tests close the loop: the wait rule's answers shape its next readings.

var start = time.Unix(0, 0)

func shaped(t *testing.T, shape string, factor float64, job, podStart, target time.Duration) Scenario {
	t.Helper()
	intervals, _ := trace.Shape(shape, 1)
	arrivals, err := intervals.Arrivals(factor, 1)
	if err != nil {
		t.Fatal(err)
	}
	return Scenario{Arrivals: arrivals, Workload: Workload{Job: job, Sigma: 0.5, PodStart: podStart}, Target: target, Seed: 1}
}

func steady(t *testing.T) Scenario {
	t.Helper()
	return shaped(t, "steady", 1, 4*time.Second, 12*time.Second, 30*time.Second)
}

func waitPolicy(t *testing.T, s Scenario) policy.Policy {
	t.Helper()
	p, err := policy.New(v1alpha1.QueueAutoscalerSpec{
		MaxReplicas: 300, TargetWait: v1alpha1.NewDuration(s.Target), Concurrency: new(int32(max(s.Workload.Concurrency, 1))),
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func wantResult(t *testing.T, got Result, highestCost float64) {
	t.Helper()
	if got.OnTimeShare < 0.95 || got.Cost > highestCost {
		t.Errorf("%s on time at a cost of %.2f, want 95%% at %.2f or less", Percent(got.OnTimeShare), got.Cost, highestCost)
	}
}

func TestTheWaitRuleKeepsItsTargetOnRealReadings(t *testing.T) {
	for name, change := range map[string]func(*Scenario){
		"ideal":        func(*Scenario) {},
		"prefetch":     func(s *Scenario) { s.Workload.Prefetch = 3 },
		"concurrency":  func(s *Scenario) { s.Workload.Concurrency = 4 },
		"old":          func(s *Scenario) { s.Readings = Readings{Poll: 5 * time.Second, Age: 5 * time.Second} },
		"uneven":       func(s *Scenario) { s.Readings = Readings{Poll: 4 * time.Second, Uneven: true} },
		"resets":       func(s *Scenario) { s.Readings.ResetEvery = 200 * time.Second },
		"slower jobs":  func(s *Scenario) { s.Workload.Job /= 5; s.Workload.ShiftAt, s.Workload.ShiftBy = 30*time.Minute, 10 },
		"faster jobs":  func(s *Scenario) { s.Workload.ShiftAt, s.Workload.ShiftBy = 30*time.Minute, 0.1 },
		"late rates":   func(s *Scenario) { s.Readings = Readings{Poll: 5 * time.Second, Throughput: LateRates} },
		"counts alone": func(s *Scenario) { s.Readings = Readings{Poll: 5 * time.Second, Throughput: NoThroughput} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := steady(t)
			change(&s)
			var entry Entry
			wantResult(t, Run(s, Weir(waitPolicy(t, s), start, entry.noteTroubles)), 1.3)
			if i := slices.IndexFunc(entry.Troubles, func(f policy.Finding) bool { return f.Condition == v1alpha1.ConditionWorkersHealthy }); i >= 0 {
				t.Errorf("a false alarm: %s", entry.Troubles[i].Message)
			}
		})
	}
}

// onChange asks only when the controller would: on a new observation, or when due.
func onChange(p policy.Policy) Scaler {
	var history policy.History
	var last policy.Observation
	var due time.Time
	return func(second int, in policy.Observation) int32 {
		now := start.Add(time.Duration(second) * time.Second)
		if reflect.DeepEqual(in, last) && (due.IsZero() || now.Before(due)) {
			return in.Replicas
		}
		var d policy.Decision
		d, history = policy.Decide(p, history, in, now)
		if last, due = in, (time.Time{}); d.RecheckAfter > 0 {
			due = now.Add(d.RecheckAfter)
		}
		return d.Replicas
	}
}

func TestTheWaitRuleKeepsItsTargetWhenAskedOnlyOnChange(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		scenario    Scenario
		highestCost float64
	}{
		"bursts":                  {shaped(t, "on-off", 1, 4*second, 10*second, 45*second), 1.7},
		"a spike":                 {shaped(t, "spike", 1, 10*second, 20*second, 60*second), 1.2},
		"pods slower than target": {shaped(t, "steps", 3, 2*second, 20*second, 10*second), 1.8},
		"long jobs":               {shaped(t, "daily", 0.01, 600*second, 90*second, 300*second), 1.3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantResult(t, Run(c.scenario, onChange(waitPolicy(t, c.scenario))), c.highestCost)
		})
	}
}

func TestAFirstBurstGoesFromZeroAndBackInAFewSteps(t *testing.T) {
	s := shaped(t, "burst", 0.6, time.Second, time.Second, 10*time.Second)
	p, err := policy.New(v1alpha1.QueueAutoscalerSpec{MaxReplicas: 200, TargetWait: v1alpha1.NewDuration(s.Target), IdleAfter: v1alpha1.NewDuration(10 * time.Second)})
	if err != nil {
		t.Fatal(err)
	}
	weir, stepsUp, lastAwake := Weir(p, start, nil), 0, 0
	got := Run(s, func(second int, in policy.Observation) int32 {
		replicas := weir(second, in)
		if replicas > in.Replicas {
			stepsUp++
		}
		if replicas > 0 {
			lastAwake = second
		}
		return replicas
	})
	if wantResult(t, got, 3); stepsUp > 2 || lastAwake > 45 {
		t.Errorf("%d steps up, and awake until second %d", stepsUp, lastAwake)
	}
}

func TestASteadyWorkloadIsLearnedAndThenCausesNoStatusWrites(t *testing.T) {
	for _, factor := range []float64{0.05, 1, 10} {
		t.Run(fmt.Sprint(factor), func(t *testing.T) {
			t.Parallel()
			s := shaped(t, "steady", factor, 4*time.Second, 12*time.Second, 30*time.Second)
			p, second := waitPolicy(t, s), -1
			var stored *v1alpha1.Learned
			var findings []policy.Finding
			Run(s, Weir(p, start, func(d policy.Decision, h policy.History) {
				second++
				learned := h.Record(p, start.Add(time.Duration(second)*time.Second)).Learned
				if second == 900 {
					stored, findings = learned, d.Findings
				}
				if second > 900 && second < 3600 && !t.Failed() && (policy.LearnedDiffers(stored, learned) || !slices.Equal(findings, d.Findings)) {
					t.Errorf("second %d: a job of %v s became %v s, or %+v changed", second, *stored.JobSeconds, *learned.JobSeconds, d.Findings)
				}
			}))
			for want, got := range map[float64]float64{4: *stored.JobSeconds, 12: *stored.PodStartSeconds, 5 * factor: *stored.ArrivalsPerSecond} {
				if math.Abs(got/want-1) > 0.15 {
					t.Errorf("learned %v, want about %v", got, want)
				}
			}
		})
	}
}

func TestRestartsCostTheWaitRuleLittle(t *testing.T) {
	s := shaped(t, "spike", 1, 10*time.Second, 20*time.Second, time.Minute)
	got := resumed(s, waitPolicy(t, s), policy.History{}, func(second int) bool { return second%500 == 499 })
	wantResult(t, got.Result, 1.2)
}

func TestWorkersStopBeingAddedWhenThroughputStopsRising(t *testing.T) {
	s := shaped(t, "spike", 1, time.Second, 5*time.Second, 30*time.Second)
	s.Workload.Bottleneck = 10
	var entry Entry
	got := Run(s, Weir(waitPolicy(t, s), start, entry.noteTroubles))
	said := slices.ContainsFunc(entry.Troubles, func(f policy.Finding) bool { return f.Reason == diagnose.ThroughputLimit })
	if !said || got.PeakReplicas > 40 || got.Unstarted > 0 {
		t.Errorf("grew to %d, left %d messages and reported %+v", got.PeakReplicas, got.Unstarted, entry.Troubles)
	}
}

func TestTheWaitRuleKeepsItsTargetOnSourcesThatTellLittle(t *testing.T) {
	for name, readings := range map[string]Readings{
		"a lag, scraped":             {Poll: 15 * time.Second, Lag: true},
		"a lag without counters":     {Poll: 15 * time.Second, Lag: true, Throughput: NoThroughput},
		"a plain list":               {ReadyOnly: true, Throughput: NoThroughput},
		"counts alone, every second": {Throughput: NoThroughput},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shaped(t, "steps", 3, 2*time.Second, 10*time.Second, time.Minute)
			s.Readings = readings
			wantResult(t, Run(s, onChange(waitPolicy(t, s))), 1.3)
		})
	}
}
