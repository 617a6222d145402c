package policy

import (
	"testing"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	tenEach = "targetMessagesPerWorker: 10, maxReplicas: 100"
	// prompt takes the delays out of the way.
	prompt = tenEach + ", scaleDownDelay: 0s, idleAfter: 0s"

	workers = v1alpha1.ConditionWorkersHealthy
)

func TestBacklogRule(t *testing.T) {
	for name, c := range map[string]struct {
		spec, in string
		want     int32
		why      step.Reason
	}{
		"in flight counts":           {"", "replicas: 1, ready: 28, inFlight: 3", 4, step.Backlog},
		"from zero in one step":      {"", "replicas: 0, ready: 700", 70, step.Backlog},
		"to zero in one step":        {"", "replicas: 70, ready: 0, inFlight: 0", 0, step.Idle},
		"10% more is tolerated":      {"", "replicas: 20, ready: 220", 20, step.Tolerance},
		"10% fewer is tolerated":     {"", "replicas: 20, ready: 171", 20, step.Tolerance},
		"over 10% is not":            {"", "replicas: 20, ready: 221", 23, step.Backlog},
		"a share is rounded up":      {"maxDisruption: 10%", "replicas: 31, ready: 1", 27, step.MaxDisruption},
		"all idle waives it":         {"maxDisruption: 1", "replicas: 9, ready: 0, idleWorkers: 9", 0, step.Idle},
		"one busy does not":          {"maxDisruption: 1", "replicas: 9, ready: 0, idleWorkers: 7", 8, step.MaxDisruption},
		"nor do arrivals":            {"maxDisruption: 1, secondsToProcessOneJob: 1", "replicas: 9, ready: 0, idleWorkers: 9, arrivalsPerMinute: 6", 8, step.MaxDisruption},
		"velocity over concurrency":  {"secondsToProcessOneJob: 3, concurrency: 4", "replicas: 1, ready: 0, arrivalsPerMinute: 600", 8, step.VelocityMinimum},
		"velocity is exact":          {"secondsToProcessOneJob: 0.07", "replicas: 1, ready: 0, arrivalsPerMinute: 6000", 7, step.VelocityMinimum},
		"maximum beats velocity":     {"secondsToProcessOneJob: 60", "replicas: 1, ready: 0, arrivalsPerMinute: 600", 100, step.MaxReplicas},
		"minimum beats maxScaleUp":   {"minReplicas: 5, maxScaleUp: 1", "replicas: 0, ready: 0", 5, step.MinReplicas},
		"maximum beats the window":   {"maxDisruption: 0", "replicas: 300, ready: 0", 100, step.MaxReplicas},
		"unknown is not empty":       {"", "replicas: 7", 7, step.NoReading},
		"nor is a negative count":    {"", "replicas: 7, ready: -1", 7, step.NoReading},
		"a partial sum cannot lower": {"", "replicas: 7, ready: 0, partial: true", 7, step.PartialReading},
		"a partial sum can add":      {"", "replicas: 7, ready: 90, partial: true", 9, step.Backlog},
		"pinned beats everything":    {"pausedReplicas: 0, minReplicas: 2", "replicas: 7, ready: 900, removable: 0", 0, step.Pinned},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, prompt+", "+c.spec).see(0, "%s", c.in).want(c.want, c.why)
		})
	}
}

func TestMessageShowsTheArithmetic(t *testing.T) {
	got := play(t, tenEach).see(0, "replicas: 1, ready: 32, inFlight: 3").last.Message
	if want := "Up from 1 to 4 replicas: ceil((32 ready + 3 in flight) / 10 a worker)."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestVelocityHoldsAFleetThatKeepsUp(t *testing.T) {
	tl := play(t, tenEach+", secondsToProcessOneJob: 0.01").see(0, "replicas: 20, ready: 0, inFlight: 0, arrivalsPerMinute: 120000")
	for second := 5; second <= 300; second += 5 {
		tl.see(float64(second), "arrived: %d, completed: %[1]d", 2000*second)
		if second == 10 {
			tl.see(10, "arrivalsPerMinute: null")
		}
		tl.want(20, step.VelocityMinimum)
	}
	tl.see(305, "arrived: 0, completed: 0").want(20, step.VelocityMinimum) // A counter reset.
	tl.until(500).want(0, step.Idle).atRest()
}

func TestTheSameReadingGivesTheSameAnswer(t *testing.T) {
	tl := play(t, "targetMessagesPerWorker: 1, maxReplicas: 9").see(0, "replicas: 1, ready: 0, inFlight: 1").want(1, step.Backlog)
	for second := range 20 {
		tl.see(float64(1+second), "ready: 1").want(2, step.Backlog)
	}
}

func TestARollingUpdateChangesNothing(t *testing.T) {
	tl := play(t, prompt)
	tl.slowPods = true
	tl.see(0, "replicas: 10, readyReplicas: 10, ready: 90, inFlight: 10").see(5, "readyReplicas: 11").want(10, step.Backlog)
}

// Both rules share what follows.
func bothRules(t *testing.T, limits string, test func(*timeline)) {
	t.Helper()
	for name, rule := range map[string]string{"backlog": "targetMessagesPerWorker: 10", "wait": "targetWait: 30s"} {
		t.Run(name, func(t *testing.T) { test(play(t, rule+", maxReplicas: 100, "+limits)) })
	}
}

func TestPendingPodsAreNotOrderedAgain(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.slowPods = true
		ordered := tl.see(0, "replicas: 0, readyReplicas: 0, ready: 300, inFlight: 0, arrived: 300, completed: 0").last.Replicas
		tl.until(119).want(ordered, "").finds(workers, diagnose.Working)
		tl.until(900).want(ordered, "").finds(workers, diagnose.PodsStuck)
	})
}

func TestAJobThatOutlastsIdleAfterKeepsItsPod(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 1, ready: 0, inFlight: 1").until(3600).want(1, "")
		tl.see(3600, "inFlight: 0").until(3659).want(1, "").until(3660).want(0, step.Idle).atRest()
	})
}

func TestDelayedMessagesKeepTheLastPod(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 1, ready: 0, inFlight: 0, delayed: 1").until(3600).want(1, step.IdleAfter)
	})
}

func TestDelayedMessagesWakeAPodToMoveThem(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 0, ready: 0, inFlight: 0, delayed: 1").want(1, step.Delayed).until(3600).see(3600, "").want(1, step.IdleAfter)
	})
}

func TestMovingCountersResetTheIdleClock(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 1, ready: 0, inFlight: 0, arrived: 0, completed: 0").see(50, "arrived: 1, completed: 1")
		tl.until(109).want(1, "").until(110).want(0, step.Idle).atRest()
	})
}

func TestAnOutageResetsTheIdleClock(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 1, ready: 0").see(50, "ready: null").until(500).want(1, step.NoReading)
		tl.see(500, "ready: 0").until(559).want(1, "").until(560).want(0, step.Idle)
	})
}

func TestALostInFlightCountRemovesNothing(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 5, ready: 0, inFlight: 50").see(1, "inFlight: null").until(900)
		if tl.last.Replicas < 5 {
			tl.t.Fatal(tl.last.Message)
		}
	})
}

func TestLateRatesResetTheIdleClockButNeverWake(t *testing.T) {
	bothRules(t, "secondsToProcessOneJob: 1", func(tl *timeline) {
		tl.see(0, "replicas: 1, ready: 0, inFlight: 0, approximate: true, arrivalsPerMinute: 60").until(900).want(1, "")
		tl.see(900, "arrivalsPerMinute: 0").until(1199).want(1, "")
		tl.until(1200).want(0, step.Idle).see(1300, "arrivalsPerMinute: 6000").want(0, step.Idle).atRest()
	})
}

func TestRateThatGoesMissingKeepsWhatItHeld(t *testing.T) {
	const spec = tenEach + ", secondsToProcessOneJob: 0.5"
	tl := play(t, spec).see(0, "replicas: 20, ready: 0, inFlight: 5, arrivalsPerMinute: 2400").want(20, step.VelocityMinimum)
	tl.see(100, "arrivalsPerMinute: null").until(999).want(20, step.PartialReading)
	tl.until(1000).want(1, step.Backlog).atRest()

	tl = play(t, spec).see(0, "replicas: 20, ready: 0, inFlight: 5, arrived: 0")
	for second := 1; second <= 60; second++ {
		tl.see(float64(second), "arrived: %d", 40*second)
	}
	size := tl.last.Replicas
	tl.see(61, "ready: null, arrived: null").see(120, "ready: 0, arrived: 7, epoch: 1")
	if size < 20 || tl.last.Replicas != size {
		t.Errorf("%d replicas before an outage, and then: %s", size, tl.last.Message)
	}
}

func TestStalledWorkDoesNotRunToTheMaximum(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 2, ready: 0, inFlight: 0, arrived: 0, completed: 0")
		var stalledAt int32
		var trials []int
		for second := 1; second <= 900; second++ {
			before := tl.in.Replicas
			tl.see(float64(second), "ready: %d, arrived: %[1]d", 2*second)
			switch {
			case second == 31:
				stalledAt = before
			case second > 31 && tl.last.Replicas > stalledAt+1:
				tl.t.Fatalf("second %d: %s", second, tl.last.Message)
			}
			if second >= 31 && tl.last.Replicas > before {
				trials = append(trials, second)
			}
		}
		tl.want(stalledAt, step.Stalled).finds(workers, diagnose.Stalled)
		if len(trials) != 4 || trials[2]-trials[1] <= trials[1]-trials[0] || trials[3]-trials[2] <= trials[2]-trials[1] {
			tl.t.Errorf("fresh pods were tried at seconds %v, want four at growing intervals", trials)
		}
		if stalledAt > 10 {
			tl.t.Errorf("grew to %d before the stall was noticed", stalledAt)
		}
		if tl.see(901, "inFlight: %d, completed: 5", stalledAt).last.Replicas <= stalledAt {
			tl.t.Errorf("after the stall: %s", tl.last.Message)
		}
	})
}

func TestNoMoreWorkersThanCanBeFed(t *testing.T) {
	bothRules(t, "secondsToProcessOneJob: 5", func(tl *timeline) {
		tl.see(0, "replicas: 0, ready: 900, inFlight: 0, arrivalsPerMinute: 600, consumerPaused: true")
		tl.want(0, step.ConsumerPaused).finds(workers, diagnose.ConsumerPaused)
		tl.see(10, "consumerPaused: false, maxInFlight: 2, inFlight: 2").want(2, step.MaxInFlight)
		tl.until(70).finds(workers, diagnose.MaxInFlight)
	})
}

func TestAFindingDoesNotFlap(t *testing.T) {
	tl := play(t, prompt).see(0, "replicas: 2, inFlight: 2, maxInFlight: 2")
	for second := 0.0; second < 300; second += 10 {
		tl.see(second, "ready: 90").see(second+5, "ready: 0").finds(workers, diagnose.MaxInFlight)
	}
	tl.until(360).finds(workers, diagnose.Working).see(360, "inFlight: 0").atRest()
}

func TestThroughputKnown(t *testing.T) {
	const condition = v1alpha1.ConditionThroughputKnown
	tl := play(t, tenEach).see(0, "replicas: 1").finds(condition, "")
	tl.see(1, "ready: 0").finds(condition, diagnose.NoCounters).see(2, "arrived: 0, completed: 0").finds(condition, diagnose.Counters)
	tl.see(3, "arrived: null").until(62).finds(condition, diagnose.Counters).until(63).finds(condition, diagnose.NoCounters)
}
