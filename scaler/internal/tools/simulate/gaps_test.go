package simulate

import (
	"math"
	"slices"
	"testing"
	"time"
)

// Nothing can be read from second 540 to 600.
var minuteGap = Readings{GapEvery: 10 * time.Minute, GapFor: time.Minute}

func TestABacklogThatBuiltUpInAGapIsNotTakenForFresh(t *testing.T) {
	t.Parallel()
	s := Scenario{
		Arrivals: slices.Concat(poisson(1, 0, 200, 1), poisson(5, 540, 700, 1)), Target: 30 * time.Second, Readings: minuteGap,
		Workload: Workload{Job: 2 * time.Second, Sigma: 0.5, PodStart: 10 * time.Second},
	}
	if waited := untuned(t, s).decisions[600].WaitSeconds.Or(0); math.Abs(waited-60) > 10 {
		t.Errorf("the oldest message has waited for 60 s, and is taken to have for %.0f s", waited)
	}
}

func TestABacklogThatMovedThroughAGapIsNotTakenForStale(t *testing.T) {
	t.Parallel()
	s := Scenario{
		Arrivals: poisson(20, 0, 700, 1), Target: 30 * time.Second, Readings: minuteGap,
		Workload: Workload{Job: 500 * time.Millisecond, Sigma: 0.5, PodStart: 5 * time.Second},
	}
	got := untuned(t, s)
	before, after := got.decisions[539], got.decisions[600]
	if before.WaitSeconds.Or(0) < 1 || got.OnTimeShare < 1 {
		t.Fatalf("the run should keep a backlog within its target: %s", before.Message)
	}
	if after.WaitSeconds.Or(0) > 30 || after.Replicas > before.Replicas+3 {
		t.Errorf("after the gap, the oldest is taken to have waited for %.0f s: %s", after.WaitSeconds.Or(0), after.Message)
	}
}
