package policy

import (
	"testing"

	"github.com/weirscale/weir/scaler/internal/policy/step"
)

func TestABudgetTakesBackByAnOrdinaryScaleDown(t *testing.T) {
	tl := play(t, "minReplicas: 2, maxReplicas: 100, targetMessagesPerWorker: 1, maxDisruption: 5, budget: {name: db}")
	tl.see(0, "ready: 50, inFlight: 0, budget: {share: 20, room: 12}").want(12, step.Budget)
	if tl.last.Wanted != 50 || tl.last.Least != 2 {
		t.Errorf("it asks for %d, and at least %d", tl.last.Wanted, tl.last.Least)
	}
	tl.see(1, "budget: {share: 20, room: 20}").want(20, step.Budget).
		see(2, "budget: {share: 0, room: 0}").want(20, step.ScaleDownDelay).
		until(61).want(15, step.MaxDisruption).
		until(600).want(2, step.Budget).
		edit("maxReplicas: 100, pausedReplicas: 30, budget: {name: db}").want(2, step.Budget)
}

func TestBusyPodsGoForABudgetOnlyIfTheirJobsFitTheGracePeriod(t *testing.T) {
	for grace, want := range map[int]int32{30: 4, 3: 10} {
		tl := play(t, "maxReplicas: 100, targetMessagesPerWorker: 1, scaleDownDelay: 0s, budget: {name: db}")
		tl.see(0, "replicas: 10, ready: 500, inFlight: 10, removable: 0, graceSeconds: %d, completed: 0, budget: {share: 4, room: 4}", grace).want(10, step.BusyPods)
		for second := 1; second < 90 && tl.last.Replicas == 10; second++ {
			tl.see(float64(second), "completed: %d", 2*second) // Ten pods on jobs of 5 s.
		}
		tl.want(want, "")
	}
}
