package simulate

import (
	"math"
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/trace"
)

func fixed(replicas int32) Scaler { return func(int, policy.Observation) int32 { return replicas } }

func TestARunThatCanBeWorkedOutOnPaper(t *testing.T) {
	// Two pods are ready at 10 s. The messages start at 10, 10, 14 and 14 s. One
	// pod is removed at 15 s and paid until its job ends at 18 s; the other goes at 20 s.
	s := Scenario{Arrivals: []float64{0, 1, 2, 6}, Workload: Workload{Job: 4 * time.Second, PodStart: 10 * time.Second}, Target: 9 * time.Second}
	got := Run(s, func(second int, _ policy.Observation) int32 { return int32(min(max(4-second/5, 0), 2)) })
	if got.OnTimeShare != 0.5 || got.WaitSeconds != (Percentiles{P50: 9, P95: 12, P99: 12, Max: 12}) ||
		got.PodSeconds != 38 || got.Cost != 38.0/16 || got.PodStarts != 2 {
		got.Timeline = nil
		t.Errorf("got %+v", got)
	}
}

func TestWeirPaysForTheReplacementOfAPodThatMayBeBusy(t *testing.T) {
	// As above: the first pod is removed in mid-job, the second when nothing runs.
	s := Scenario{Arrivals: []float64{0, 1, 2, 6}, Workload: Workload{Job: 4 * time.Second, PodStart: 10 * time.Second}}
	got := Run(s.UnderWeir(), func(second int, _ policy.Observation) int32 { return int32(min(max(4-second/5, 0), 2)) })
	if got.Cost != 40.5/16 {
		t.Errorf("paid for %v s", got.Cost*16)
	}
}

func TestOneWorkerAgreesWithQueueingTheory(t *testing.T) {
	// At half load, half of all random arrivals find the worker busy.
	arrivals, err := trace.Trace{{Length: 80_000, Messages: 40_000}}.Arrivals(1, 1)
	if err != nil {
		t.Fatal(err)
	}
	got := Run(Scenario{Arrivals: arrivals, Workload: Workload{Job: time.Second, Sigma: 0.5}, Seed: 1}, fixed(1))
	if math.Abs(got.OnTimeShare-0.5) > 0.015 || math.Abs(got.Cost-2.015) > 0.02 {
		t.Errorf("%.3f did not wait, at a cost of %.3f", got.OnTimeShare, got.Cost)
	}
}

func TestMessagesThatNeverStartAreLate(t *testing.T) {
	got := Run(Scenario{Arrivals: []float64{1, 2}, Workload: Workload{Job: time.Second}, Target: time.Hour}, fixed(0))
	if got.Unstarted != 2 || got.OnTimeShare != 0 || got.WaitSeconds.Max != 4201 {
		t.Errorf("%d unstarted, %v on time, waits %+v", got.Unstarted, got.OnTimeShare, got.WaitSeconds)
	}
}

func TestPrefetchShowsAsInFlightAndReturnsOnRemoval(t *testing.T) {
	s := Scenario{Arrivals: make([]float64, 30), Workload: Workload{Job: 10 * time.Second, Concurrency: 2, Prefetch: 5}}
	var seen [][2]int64
	got := Run(s, func(second int, in policy.Observation) int32 {
		seen = append(seen, [2]int64{in.Ready.Or(-1), in.InFlight.Or(-1)})
		return int32(max(2-second, 1))
	})
	if seen[1] != [2]int64{20, 10} || seen[2] != [2]int64{23, 7} || got.Unstarted != 0 {
		t.Errorf("saw %v, and %d never started", seen[:3], got.Unstarted)
	}
}

func TestStockKEDAWakesOnItsPollDoublesAndWaitsOutItsWindow(t *testing.T) {
	keda, sizes := StockKEDA(0, 200).Scaler(), map[int]int32{}
	s := Scenario{Arrivals: make([]float64, 100), Workload: Workload{Job: time.Millisecond, PodStart: 70 * time.Second}}
	for i := range s.Arrivals {
		s.Arrivals[i] = 1
	}
	Run(s, func(second int, in policy.Observation) int32 {
		sizes[second] = keda(second, in)
		return sizes[second]
	})
	for second, want := range map[int]int32{29: 0, 30: 1, 45: 4, 60: 8, 75: 16, 90: 20, 389: 20, 390: 1, 405: 0} {
		if sizes[second] != want {
			t.Errorf("%d replicas at second %d, want %d", sizes[second], second, want)
		}
	}
}

func TestAnHPAsPoliciesLimitEachPeriod(t *testing.T) {
	twoAMinute, half := RatePolicy{Amount: 2, PeriodSeconds: 60}, RatePolicy{Amount: 50, Percent: true, PeriodSeconds: 15}
	for _, c := range []struct {
		rate            Rate
		sizes           []float64
		direction, want float64
	}{
		{Rate{Policies: []RatePolicy{twoAMinute}}, []float64{10, 10, 11}, 1, 12},
		{Rate{Policies: []RatePolicy{twoAMinute}}, []float64{10, 12, 12, 12, 12}, 1, 14},
		{Rate{Policies: []RatePolicy{twoAMinute, half}}, []float64{10}, -1, 5},
		{Rate{Policies: []RatePolicy{twoAMinute, half}, Slowest: true}, []float64{10}, -1, 8},
		{Rate{Disabled: true}, []float64{10}, -1, 10},
		{Rate{}, []float64{10}, 1, math.Inf(1)},
	} {
		if got := c.rate.limit(c.sizes, c.direction); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
