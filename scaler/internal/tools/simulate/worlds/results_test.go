package worlds

import (
	"math"
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/trace"
)

// overloaded plays a spike against too low a maximum, so that a good part of it is late.
func overloaded(t *testing.T, workload simulate.Workload, readings simulate.Readings) (got Outcome, late float64) {
	t.Helper()
	shape, _ := trace.Shape("spike", 3)
	arrivals, err := shape.Arrivals(0.3, 3)
	if err != nil {
		t.Fatal(err)
	}
	workload.Job, workload.Sigma, workload.PodStart = 4*time.Second, 0.5, 12*time.Second
	got, err = Play(World{MaxReplicas: 20, Scenario: simulate.Scenario{Arrivals: arrivals, Workload: workload, Readings: readings, Target: 30 * time.Second, Seed: 3}})
	if late = 1 - got.OnTimeShare; err != nil || late < 0.1 || late > 0.9 {
		t.Fatalf("%.2f were late, error %v", late, err)
	}
	return got, late
}

func TestTheResultsOfAPlainWorkerAreTheTruth(t *testing.T) {
	got, late := overloaded(t, simulate.Workload{}, simulate.Readings{})
	c, all := got.Counted, got.Counted.All()
	if math.Abs(all/float64(got.Messages)-1) > 0.01 || math.Abs(c.Late/all-late) > 0.03 || c.Unknown/all > 0.05 {
		t.Errorf("counted %+v of %d, of which %.3f were late", c, got.Messages, late)
	}
	if worked := got.PodSeconds / got.Cost; math.Abs(got.BusySeconds/worked-1) > 0.03 {
		t.Errorf("counted %.0f s of work, want %.0f", got.BusySeconds, worked)
	}
}

func TestAHiddenWaitIsNeverOnTime(t *testing.T) {
	got, late := overloaded(t, simulate.Workload{Prefetch: 8}, simulate.Readings{})
	if c := got.Counted; c.OnTime/c.All() > 1-late || c.Late/c.All() > late+0.03 {
		t.Errorf("with prefetch: counted %+v, and %.3f were late", c, late)
	}
	for _, readings := range []simulate.Readings{{Throughput: simulate.NoThroughput}, {Throughput: simulate.NoThroughput, ReadyOnly: true}} {
		if got, _ := overloaded(t, simulate.Workload{}, readings); got.Counted.OnTime > 0 || got.Counted.Unknown == 0 {
			t.Errorf("with %+v: counted %+v", readings, got.Counted)
		}
	}
}
