package history

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

var (
	start  = time.Unix(1_800_000_000, 0)
	orders = key("orders")
)

func key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "shop", Name: name}
}

// healthy is a report of 3 replicas and so many ready messages.
func healthy(name string, after time.Duration, ready int64) autoscaler.Report {
	return autoscaler.Report{
		Key: key(name), Spec: &v1alpha1.QueueAutoscalerSpec{MaxReplicas: 9}, Target: "deployment/" + name, At: start.Add(after),
		Leading: true, Decided: true,
		Readings:    []reading.Reading{{Queue: name, Measures: reading.Measures{Ready: reading.Known(ready), ReadyOnly: true}}},
		Observation: policy.Observation{Replicas: 3, Ready: reading.Known(ready)},
		Decision:    policy.Decision{Replicas: 3},
		Status: &v1alpha1.QueueAutoscalerStatus{
			CurrentReplicas: new(int32(3)), DesiredReplicas: new(int32(3)), Reason: "Backlog",
			Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}},
		},
	}
}

func unreadable(name string, after time.Duration) autoscaler.Report {
	report := healthy(name, after, 0)
	report.Readings[0] = reading.Reading{Queue: name, Problem: reading.Problem{Reason: reading.ReasonUnreachable}}
	report.Observation.Ready = reading.Value[int64]{}
	report.Status.Conditions[0] = metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: "BrokerUnreachable", Message: "refused"}
	return report
}

// busy is the nth report, one a second, of a queue on which everything moves.
func busy(name string, n int) autoscaler.Report {
	report := healthy(name, time.Duration(n)*(time.Second+137*time.Microsecond), int64(n*7%90))
	in := &report.Observation
	in.InFlight, in.Arrived, in.Completed = reading.Known(int64(n%9)), reading.Known(int64(20*n)), reading.Known(int64(19*n))
	in.OldestAgeSeconds, in.TemplateAgeSeconds = reading.Known(float64(n%13)*0.731), reading.Known(report.At.Sub(start).Seconds())
	report.Scaled = n%10 == 0
	report.Status.Message = strings.Repeat("m", 150)
	report.Decision.Message, report.Decision.Steps = report.Status.Message, []step.Step{{Working: strings.Repeat("a", 100)}, {Working: strings.Repeat("b", 100)}}
	return report
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func series(history Series, measure Measure) string {
	var values []float32
	for _, point := range history.Points {
		values = append(values, point[measure])
	}
	return fmt.Sprint(values)
}

func lines(b *Store, key types.NamespacedName) []Line {
	recording, _ := b.Recording(key)
	return slices.Collect(recording.Lines())
}

func TestTroubleComesFirst(t *testing.T) {
	b := New()
	observe := func(name string, edit func(*autoscaler.Report)) {
		report := healthy(name, 0, 1)
		edit(&report)
		b.Observe(report)
	}
	with := func(kind string) func(*autoscaler.Report) {
		return func(r *autoscaler.Report) {
			r.Status.Conditions = append(r.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionFalse})
		}
	}
	observe("a", with(v1alpha1.ConditionThroughputKnown))
	observe("b", func(r *autoscaler.Report) {
		r.Status.CurrentReplicas, r.Status.DesiredReplicas = new(int32), new(int32)
	})
	observe("c", func(r *autoscaler.Report) { r.Spec.Paused = true })
	observe("d", func(r *autoscaler.Report) { r.Spec.DryRun = true })
	observe("e", func(r *autoscaler.Report) { r.Status.Conditions[0].Status = metav1.ConditionUnknown })
	observe("f", func(r *autoscaler.Report) { r.Leading, r.Status = false, &v1alpha1.QueueAutoscalerStatus{} })
	observe("g", func(r *autoscaler.Report) {
		r.Status.Conditions[0].Status, r.Status.Conditions[0].Reason = metav1.ConditionFalse, ownership.ReasonSuspended
	})
	observe("y", with(v1alpha1.ConditionWorkersHealthy))
	b.Observe(unreadable("z", 0))
	b.Observe(unreadable("gone", 0))
	b.Forget(key("gone"))

	var got []string
	for _, s := range b.List() {
		got = append(got, s.Name+" "+string(s.State))
	}
	equal(t, "the list", got, []string{"z Failing", "y Warning", "a Active", "b Asleep", "c Paused", "d Dry run", "e Starting", "f Standby", "g Suspended"})
}

func TestAPartialSumIsNoBacklog(t *testing.T) {
	for what, other := range map[string]reading.Reading{
		"a queue":            unreadable("other", 0).Readings[0],
		"an in-flight count": {Queue: "other", Measures: reading.Measures{Ready: reading.Known[int64](0)}},
	} {
		b, report := New(), healthy("orders", 0, 5)
		report.Readings = append(report.Readings, other)
		b.Observe(report)
		if backlog := b.List()[0].Backlog; backlog.IsKnown() {
			t.Errorf("without %s the backlog is %v", what, backlog)
		}
	}
}

func TestHistoryHoldsBetweenReconcilesAndLeavesGaps(t *testing.T) {
	b := New()
	waiting := healthy("orders", 0, 5)
	waiting.Decision.WaitSeconds = reading.Known(10.0)
	b.Observe(waiting)
	equal(t, "the wait on a stalled queue", b.Series(orders, start.Add(time.Minute)).Latest[WaitSeconds], 70)
	b.Observe(unreadable("orders", 2*time.Second))
	b.Observe(healthy("orders", 5*time.Second, 0))
	history := b.Series(orders, start.Add(6*time.Second))
	equal(t, "backlog", series(history, Backlog), "[5 5 5 NaN NaN 0 0]")
	equal(t, "wait", series(history, WaitSeconds), "[10 10 10 NaN NaN 0 0]")
	equal(t, "arrivals", series(history, Arrivals), "[NaN NaN NaN NaN NaN NaN NaN]")
}

func TestRatesComeFromCountersOfOneEpoch(t *testing.T) {
	b := New()
	for second, counter := range []int64{100, 104, 110, 9000, 9001} {
		report := healthy("orders", time.Duration(second)*time.Second, 1)
		report.Observation.Arrived, report.Observation.Epoch = reading.Known(counter), counter/9000
		report.Observation.CompletionsPerMinute = reading.Known(120.0)
		b.Observe(report)
	}
	history := b.Series(orders, start.Add(5*time.Second))
	equal(t, "arrivals", series(history, Arrivals), "[0 4 6 0 1 0]")
	equal(t, "completions", series(history, Completions), "[2 2 2 2 2 2]")
}

func TestFiveAutoscalersKeepAnHour(t *testing.T) {
	const reconciles = 7200
	b := New()
	for _, name := range []string{"b", "c", "d", "e"} {
		b.Observe(busy(name, 0))
	}
	for n := range reconciles {
		report := busy("orders", n)
		if n == reconciles-3000 {
			report.Readings[0].Ready = reading.Known[int64](5000)
		}
		b.Observe(report)
	}
	history := b.Series(orders, start.Add(reconciles*time.Second))
	equal(t, "the span", time.Duration(len(history.Points))*history.Step, time.Hour)
	if !slices.ContainsFunc(history.Points, func(p Point) bool { return p[Backlog] == 5000 }) {
		t.Error("a peak of one second was lost")
	}
	equal(t, "the arrival rate", history.Points[100][Arrivals], 20)
	equal(t, "the observations", len(lines(b, orders)), reconciles)

	idle := b.Series(orders, start.Add(1000*time.Hour))
	equal(t, "the span after weeks of rest", time.Duration(len(idle.Points))*idle.Step, time.Hour)
}

func withinBudget(t *testing.T, b *Store) {
	t.Helper()
	used := 0
	for _, e := range b.entries {
		used += cap(e.timeline.Points)*pointBytes + cap(e.changes)*changeBytes + cap(e.observations.open)
		for _, block := range e.observations.blocks {
			used += cap(block)
		}
	}
	if used > budget {
		t.Errorf("history takes %d bytes of %d", used, budget)
	}
}

func TestHistoryStaysWithinTheBudget(t *testing.T) {
	b := New()
	for n := range 20_000 {
		b.Observe(busy("orders", n)) // It then rests, and must still give its memory back.
	}
	for n := range 100 {
		report := busy("0", n)
		for i := range 999 {
			report.Key = key(strconv.Itoa(i))
			b.Observe(report)
		}
	}
	withinBudget(t, b)
	kept := lines(b, key("7"))
	if len(kept) < 30 {
		t.Fatalf("only %d observations are kept", len(kept))
	}
	equal(t, "the newest", kept[len(kept)-1].Arrived, busy("7", 99).Observation.Arrived)
}

func TestTheObservationLogIsFitForDecide(t *testing.T) {
	b := New()
	first, aside := healthy("orders", time.Second, 5), healthy("orders", 2*time.Second, 6)
	first.Observation.Signals, aside.Decided = []reading.Value[float64]{{}}, false
	for _, report := range []autoscaler.Report{aside, first, aside, aside, healthy("orders", 0, 7)} {
		b.Observe(report)
	}
	var got []string
	for _, line := range lines(b, orders) {
		text, err := json.Marshal(line)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(text))
	}
	equal(t, "the lines", got, []string{
		`{"spec":{"maxReplicas":9},"second":1800000001,"replicas":3,"ready":5,"signals":[null],"decided":3}`,
		`{"second":1800000002,"replicas":3}`,
		`{"second":1800000002,"replicas":3,"ready":7,"decided":3}`,
	})
}

func TestFlickeringReasonsDoNotPushOutScalings(t *testing.T) {
	b := New()
	scaled := healthy("orders", 0, 9)
	scaled.Scaled, scaled.Status.Reason, scaled.Status.CurrentReplicas = true, "Up", new(int32(1))
	b.Observe(scaled)
	for n := range 200 {
		report := healthy("orders", time.Duration(n)*time.Second, 9)
		report.Status.Reason = []string{"Load", "WaitTarget"}[n%2]
		b.Observe(report)
	}
	b.Observe(unreadable("orders", 300*time.Second))
	b.Observe(unreadable("orders", 301*time.Second))
	explanation, _ := b.Explain(orders)
	var got []string
	for _, change := range explanation.Changes {
		got = append(got, change.Reason)
	}
	equal(t, "the changes", got, []string{"BrokerUnreachable", "WaitTarget", "Up"})

	moved := healthy("orders", 302*time.Second, 1)
	moved.Target = "deployment/other"
	b.Observe(moved)
	if explanation, _ = b.Explain(orders); explanation.LastScaling != nil || len(explanation.Changes) != 1 || len(lines(b, orders)) != 1 {
		t.Errorf("another target inherited the history: %+v", explanation)
	}
}

func TestReadersAndWritersShareTheStore(t *testing.T) {
	b := New()
	var working sync.WaitGroup
	for i := range 9 {
		working.Go(func() {
			for n := range 300 {
				b.Observe(busy(fmt.Sprint(i), n))
				other := key(fmt.Sprint(n % 9))
				b.Series(other, start)
				b.Explain(other)
				if n%20 == 0 {
					b.List()
					lines(b, other)
				}
			}
		})
	}
	working.Wait()
	equal(t, "the observations", len(lines(b, key("4"))), 300)
}

// BenchmarkObserve also reports what a full store keeps alive, last reports included.
func BenchmarkObserve(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for _, count := range []int{5, 100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			before, store, reconciles := heap(), New(), max(250_000/count, 1500)
			for n := range reconciles {
				for i := range count {
					store.Observe(busy(fmt.Sprint(i), n))
				}
			}
			live, report := heap()-before, busy("0", reconciles+1)
			history, kept := store.Series(report.Key, report.At), len(lines(store, report.Key))
			b.ReportAllocs()
			for b.Loop() {
				report.At = report.At.Add(time.Second)
				store.Observe(report)
			}
			b.ReportMetric(live, "MiB")
			b.ReportMetric(float64(kept), "observations")
			b.ReportMetric(float64(len(history.Points))*history.Step.Minutes(), "minutes")
		})
	}
}
