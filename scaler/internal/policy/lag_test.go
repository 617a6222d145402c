package policy

import (
	"fmt"
	"testing"

	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
)

func TestACounterThatLagsCountsNoMessageTwiceAndNoneAsLate(t *testing.T) {
	tl := knowing(t, waitSpec, 10, 3).see(0, asleep)
	tl.dryRun = true
	var started Starts
	for second := 1; second <= 60; second++ {
		// 200 messages come at once and all run. The counters are renewed every 8 s.
		left := func(second int) int { return max(200-max(second-4, 0)*10, 0) }
		counted := second / 8 * 8
		tl.see(float64(second), "replicas: 200, readyReplicas: 200, ready: 0, inFlight: %d, arrived: %d, completed: %d", left(second), min(counted, 1)*200, 200-left(counted))
		started = started.Plus(tl.finds(waitTarget, diagnose.OnTarget).last.Results.Started)
	}
	if started != (Starts{OnTime: 200}) {
		t.Errorf("got %+v", started)
	}
}

func TestEarlyAcknowledgementIsForgottenOnceTheReadingsStopTellingIt(t *testing.T) {
	for consumers, want := range map[string]bool{"null": false, "0": true} {
		tl := play(t, waitSpec).see(0, "replicas: 0, ready: 0, acksEarly: true")
		if tl.see(1, "inFlight: 0, acksEarly: false, consumers: %s", consumers); tl.last.JobsUnseen != want {
			t.Errorf("with %s consumers, JobsUnseen is %t", consumers, !want)
		}
	}
}

func TestAFrameworksOwnFiguresSettleTheConcurrency(t *testing.T) {
	for told, want := range map[string]string{
		"inFlight: 8, noPrefetch: true":            "4 4 Late",
		"inFlight: 20, running: 5, mostRunning: 4": "4 4 Early",
	} {
		tl := play(t, waitSpec)
		tl.dryRun = true
		tl.see(0, "replicas: 2, ready: 0, arrived: 30, completed: 0, %s", told).until(10)
		learned := *tl.history.Record(tl.policy, tl.now).Learned
		if got := fmt.Sprint(*learned.MinConcurrency, *learned.Concurrency, " ", learned.Acknowledges); got != want {
			t.Errorf("%s: got %s, want %s", told, got, want)
		}
	}
}

func TestJobsOfPodsThatAreNotYetReadyDoNotCountAsWaiting(t *testing.T) {
	tl := knowing(t, waitSpec, 60, 3)
	tl.dryRun = true
	tl.see(0, "replicas: 20, readyReplicas: 5, consumers: 5, prefetch: 1, concurrency: 1, ready: 0, inFlight: 5, arrived: 5, completed: 0")
	var started Starts
	for second := 1; second <= 50; second++ {
		tl.see(float64(second), "readyReplicas: %d, consumers: 20, inFlight: 20, arrived: 20", 5+second/45*15)
		started = started.Plus(tl.last.Results.Started)
	}
	if started != (Starts{OnTime: 15}) {
		t.Errorf("got %+v", started)
	}
}
