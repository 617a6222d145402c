package policy

import (
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

func TestScaleDownDelayFollowsAnyScaling(t *testing.T) {
	tl := play(t, tenEach).see(0, "replicas: 0, ready: 90, inFlight: 1").want(10, step.Backlog)
	tl.see(30, "ready: 20").want(10, step.ScaleDownDelay).until(60).want(3, step.Backlog)
	tl.see(200, "replicas: 8").want(8, step.ScaleDownDelay) // Another writer.
	tl.until(259).want(8, "").until(260).want(3, step.Backlog).until(300).atRest()
}

func TestMaxDisruptionHoldsForTheWindowAndAcrossARestart(t *testing.T) {
	tl := play(t, prompt+", maxDisruption: 10%").see(0, "replicas: 50, ready: 0, inFlight: 1").want(45, step.MaxDisruption)
	for tick := range 100 {
		tl.see(float64(tick)/10, "").want(45, step.MaxDisruption)
	}
	tl.restart().until(29.9).want(45, step.MaxDisruption).until(30).want(40, step.MaxDisruption).until(60).want(36, "")
}

func TestMaxScaleUp(t *testing.T) {
	tl := play(t, prompt+", maxScaleUp: 100%").see(0, "replicas: 0, ready: 900, inFlight: 1").want(1, step.MaxScaleUp)
	tl.until(29).want(1, "").until(30).want(2, "").restart().want(2, "").until(90).want(8, step.MaxScaleUp)
}

func TestMaxScaleUpCanHaveItsOwnWindow(t *testing.T) {
	tl := play(t, prompt+", maxScaleUp: 2, scaleUpWindow: 15s, maxScaleDown: 1, disruptionWindow: 10m")
	tl.see(0, "replicas: 1, ready: 900, inFlight: 1").want(3, step.MaxScaleUp).until(14).want(3, "").until(15).want(5, "").restart().until(30).want(7, "")
	tl.see(31, "ready: 0").want(6, step.MaxScaleDown).until(630).want(6, "").until(631).want(5, "")
}

func TestSchedulesAloneSizeAWorkload(t *testing.T) {
	tl := play(t, `scaleTargetRef: {name: app}, maxReplicas: 9, schedules: [{start: "0 8 * * *", end: "0 9 * * *", minReplicas: 5}]`)
	tl.see(0, "replicas: 2, templateAgeSeconds: 0").want(0, step.Idle).until(8*3600).want(5, step.MinReplicas).until(9*3600).want(0, step.Idle)
}

func TestARestartRemovesNothingUntilReadingsSpanTheDelay(t *testing.T) {
	tl := play(t, tenEach).see(0, "replicas: 9").restart().see(100, "ready: 0, inFlight: 1").want(9, step.RestartHold)
	tl.see(150, "ready: null").see(155, "ready: 0").until(214).want(9, step.RestartHold).until(215).want(1, step.Backlog)
}

func TestADryRunUsesUpNoLimit(t *testing.T) {
	tl := play(t, tenEach+", maxDisruption: 2")
	tl.dryRun = true
	for second := range 5 {
		tl.see(float64(second), "replicas: 9, ready: 0, inFlight: 1").want(7, step.MaxDisruption)
	}
}

func TestAnAnnouncedChangeIsRecordedAndCountsOnce(t *testing.T) {
	tl := play(t, prompt+", maxDisruption: 4")
	tl.dryRun = true
	tl.see(0, "replicas: 9, ready: 59, inFlight: 1").want(6, step.Backlog)
	tl.history = tl.history.Scaled(9, 6, tl.now)
	if changes := tl.history.Record(tl.policy, tl.now).RecentChanges; len(changes) != 1 || changes[0].To != 6 {
		t.Fatalf("recorded %+v", changes)
	}
	tl.see(1, "").want(6, step.Backlog) // The write failed, and may be tried again.
	tl.history = tl.history.Scaled(9, 6, tl.now)
	tl.see(2, "replicas: 6, ready: 0").want(5, step.MaxDisruption)
}

func TestFallbackWaitsAndThenIsSteady(t *testing.T) {
	bothRules(t, "fallback: {replicas: 6}", func(tl *timeline) {
		tl.see(0, "replicas: 1, ready: 0, inFlight: 1").see(5, "ready: null").see(10, "ready: 0").want(1, "")
		tl.see(20, "ready: null").until(79).want(1, step.NoReading).until(80).want(6, step.Fallback)
		tl.until(9000).want(6, step.Fallback).see(9000, "replicas: 8").want(8, step.NoReading).atRest()
	})
}

func TestEachReleaseGetsToRunOnce(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 0, templateAgeSeconds: 0").want(1, step.WarmUp) // The queue does not exist yet.
		tl.see(10, "ready: 0, inFlight: 0").until(119).want(1, step.WarmUp).until(120).want(0, step.Idle)
		tl.see(900, "templateAgeSeconds: 0").want(1, step.WarmUp).until(1020).want(0, step.Idle).atRest()
	})
}

func TestPauseEndsAtTheLastSetting(t *testing.T) {
	tl := play(t, prompt+", paused: true").see(0, "replicas: 3, ready: 79, inFlight: 1").want(3, step.Paused)
	tl.edit(prompt+", pausedReplicas: 1").want(1, step.Pinned).edit(prompt).want(8, step.Backlog)
	tl.edit(prompt+", paused: true").see(1, "ready: 0").want(8, step.Paused).atRest()
}

func TestBusyPodsHoldAScaleDownForAtMostMaxBusyWait(t *testing.T) {
	const protected = v1alpha1.ConditionBusyPodsProtected
	tl := play(t, tenEach+", maxBusyWait: 10m").see(0, "replicas: 5, ready: 0, inFlight: 5, removable: 0").want(5, step.BusyPods)
	tl.see(100, "removable: 1").want(4, step.BusyPods).see(100, "removable: 0").until(300).restart()
	tl.until(599).want(4, step.BusyPods).finds(protected, "")
	tl.until(600).want(1, step.Backlog).finds(protected, diagnose.MaxBusyWait).until(660).finds(protected, "").atRest()
}

func TestBusyClockOutlastsAFailedReading(t *testing.T) {
	tl := play(t, tenEach+", maxBusyWait: 10m").see(0, "replicas: 5, ready: 0, inFlight: 5, removable: 0")
	tl.see(300, "ready: null").restart().see(310, "ready: 0").until(599).want(5, step.BusyPods)
	tl.until(600).want(1, step.Backlog)
}

func TestDemandRestartsTheBusyClockAndTheMaximumBeatsIt(t *testing.T) {
	tl := play(t, tenEach+", maxBusyWait: 10m").see(0, "replicas: 5, ready: 0, inFlight: 5, removable: 0")
	tl.see(500, "ready: 45").see(510, "ready: 0").until(1100).want(5, step.BusyPods)
	tl.edit("targetMessagesPerWorker: 10, maxReplicas: 2").want(2, step.MaxReplicas)
}

func TestSignals(t *testing.T) {
	const spec = prompt + ", signals: [{query: a, setpoint: 10}, {query: b, setpoint: 10, slope: -0.5}]"
	for signals, want := range map[string]int32{
		"[20, 1000]":   20, // One can scale out.
		"[1, 2.5]":     20,
		"[5, 1000]":    5, // All agree to scale in.
		"[1, 10]":      10,
		"[1, null]":    10, // No data proposes no change.
		"[1]":          10,
		"[-1, 1000]":   10,
		"[null, 0]":    100,
		"[1e300, 1e9]": 100,
	} {
		play(t, spec).see(0, "replicas: 10, ready: 0, inFlight: 1, signals: %s", signals).want(want, "")
	}
	play(t, spec).see(0, "replicas: 10, ready: 79, inFlight: 1, signals: [1, 1000]").want(8, step.Backlog)
	play(t, spec).see(0, "replicas: 10, signals: [1, 1000]").want(10, step.NoReading)
}

func TestASignalDoesNotCompoundBeforeItCanRespond(t *testing.T) {
	tl := play(t, prompt+", signals: [{query: a, setpoint: 10}]").see(0, "replicas: 4, ready: 0, signals: [20]").want(8, step.Signal)
	tl.see(15, "signals: [19]").want(8, step.Signal).see(29, "signals: [15]").want(8, "").until(30).want(12, step.Signal)
}

func TestSchedules(t *testing.T) {
	const (
		office = `{start: "0 8 * * 1-5", end: "0 18 * * *", timeZone: Europe/Berlin, minReplicas: 5}`
		lunch  = `{start: "0 12 * * *", end: "0 13 * * *", timeZone: Europe/Berlin, minReplicas: 7}`
		freeze = `{start: "30 11 * * 2", end: "0 15 * * 2", maxReplicas: 2}`
		// New York skips 02:00 to 03:00 on 8 March 2026, and repeats 01:00 to 02:00 on 1 November.
		skipped  = `{start: "30 2 * * *", end: "0 4 * * *", timeZone: America/New_York, minReplicas: 5}`
		repeated = `{start: "15 1 * * *", end: "45 1 * * *", timeZone: America/New_York, minReplicas: 5}`
		leap     = `{start: "0 0 29 2 *", end: "0 0 1 1 *", minReplicas: 5}`
	)
	type size struct {
		utc  string
		want int32
	}
	for schedules, sizes := range map[string][]size{
		office: {
			{"2026-01-05 06:59", 0}, {"2026-01-05 07:00", 5}, {"2026-01-05 16:59", 5}, {"2026-01-05 17:00", 0},
			{"2026-01-10 10:00", 0}, {"2026-03-30 05:59", 0}, {"2026-03-30 06:00", 5},
		},
		office + "," + lunch + "," + freeze: {{"2026-01-05 11:00", 7}, {"2026-01-05 12:00", 5}, {"2026-01-06 11:30", 2}, {"2026-01-06 15:00", 5}},
		skipped:                             {{"2026-03-08 06:59", 0}, {"2026-03-08 07:00", 5}, {"2026-03-08 08:00", 0}},
		repeated:                            {{"2026-11-01 05:15", 5}, {"2026-11-01 05:45", 0}, {"2026-11-01 06:20", 0}, {"2026-11-02 06:15", 5}},
		leap:                                {{"2028-02-28 23:59", 0}, {"2028-12-31 23:59", 5}, {"2029-01-01 00:00", 0}},
	} {
		spec := prompt + ", schedules: [" + schedules + "]"
		running := play(t, spec).see(0, "replicas: 0, ready: 0")
		for _, s := range sizes {
			at, err := time.Parse("2006-01-02 15:04", s.utc)
			if err != nil {
				t.Fatal(err)
			}
			running.until(at.Sub(epoch).Seconds()).want(s.want, "")
			play(t, spec).see(at.Sub(epoch).Seconds(), "replicas: 0, ready: 0").want(s.want, "")
		}
	}
}

func TestAnEditedScheduleAppliesAtOnce(t *testing.T) {
	tl := play(t, prompt+`, schedules: [{start: "0 8 * * *", end: "0 9 * * *", minReplicas: 5}]`).see(0, "replicas: 0, ready: 0").want(0, "")
	tl.edit(prompt+`, schedules: [{start: "0 23 * * *", end: "0 9 * * *", minReplicas: 5}]`).want(5, step.MinReplicas)
}

func TestDaySevenIsSunday(t *testing.T) {
	const day = 24 * 3600
	for days, want := range map[string]string{"7": "0000001", "5-7": "0000111", "1-7/2": "1010101", "2-7/2": "0101010", "0-7": "1111111", "2,7": "0100001"} {
		tl := play(t, prompt+`, schedules: [{start: "0 8 * * `+days+`", end: "0 9 * * *", minReplicas: 1}]`).see(0, "replicas: 0, ready: 0")
		for i, on := range want {
			tl.until(float64(i*day+8*3600)).want(on-'0', "")
		}
	}
}

func TestTheStabilizationWindowHoldsTheHighestDemand(t *testing.T) {
	tl := play(t, prompt+", stabilizationWindow: 5m").see(0, "replicas: 20, ready: 200, inFlight: 0").want(20, "")
	tl.see(15, "ready: 40").want(20, step.Stabilization).see(30, "ready: 200").want(20, step.Backlog)
	tl.see(100, "ready: 100").see(200, "ready: 40").until(399).want(20, step.Stabilization)
	tl.until(400).want(10, step.Stabilization).see(450, "replicas: 6").want(6, step.Stabilization) // It never adds.
	tl.restart().until(749).want(6, step.Stabilization).until(750).want(4, step.Backlog).atRest()

	bothRules(t, "stabilizationWindow: 5m", func(tl *timeline) {
		tl.see(0, "replicas: 20, ready: 0, inFlight: 0").until(299).want(20, step.Stabilization).until(400).want(0, step.Idle).atRest()
	})
}

func TestALongFallNeverOutrunsTheStabilizationWindow(t *testing.T) {
	tl := play(t, "targetMessagesPerWorker: 1, maxReplicas: 999, scaleDownDelay: 0s, stabilizationWindow: 100s").see(0, "replicas: 400, ready: 300")
	for second := 1; second < 300; second++ {
		tl.see(float64(second), "ready: %d", 300-second)
		if int(tl.last.Replicas) < 400-second-1 {
			t.Fatalf("second %d: %s", second, tl.last.Message)
		}
	}
}

func TestMaxScaleDownHoldsAllTheWayToZero(t *testing.T) {
	bothRules(t, "maxScaleDown: 1, disruptionWindow: 1m, idleAfter: 0s", func(tl *timeline) {
		tl.see(0, "replicas: 5, ready: 0, inFlight: 0, idleWorkers: 5").want(4, step.MaxScaleDown)
		tl.until(59).restart().want(4, "").until(120).want(3, "").until(360).want(0, step.Idle)
	})
	tl := play(t, tenEach+", maxScaleDown: 1, disruptionWindow: 1m").see(0, "replicas: 5, ready: 0, inFlight: 0, idleWorkers: 5")
	for minute := range int32(5) {
		tl.until(float64(60*minute+59)).want(4-minute, "")
	}
}

func TestAQueueThatNeedsAConsumerKeepsOne(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 3, ready: 0, inFlight: 0, deletedWhenUnused: true").until(900).want(1, step.KeepsQueue).atRest()
	})
}

func TestARunningJobIsWorkThoughNoMessageShowsIt(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 1, ready: 0, inFlight: 0, running: 1, acksEarly: true").until(900).want(1, "")
		tl.see(900, "running: 0").until(959).want(1, step.IdleAfter).until(960).want(0, step.Idle)
	})
	play(t, prompt).see(0, "replicas: 1, ready: 10, inFlight: 10, running: 20, acksEarly: true").want(4, step.Backlog)
	play(t, prompt).see(0, "replicas: 1, ready: 10, inFlight: 20, running: 20").want(3, step.Backlog)
}

func TestAMaxBusyWaitOfZeroIsNoCauseForAWarning(t *testing.T) {
	play(t, prompt+", maxBusyWait: 0s").see(0, "replicas: 5, ready: 0, inFlight: 5, removable: 0").
		want(1, step.Backlog).finds(v1alpha1.ConditionBusyPodsProtected, "")
}

func TestSignalsAloneWakeSizeAndIdleAWorkload(t *testing.T) {
	tl := play(t, "maxReplicas: 50, signals: [{query: a, perReplica: 100}], fallback: {replicas: 9}")
	tl.see(0, "replicas: 0, signals: [0]").want(0, step.Idle).finds(waitTarget, "").finds(v1alpha1.ConditionThroughputKnown, "")
	tl.see(100, "signals: [0.5]").want(1, step.Signal).see(110, "signals: [701]").want(8, step.Signal)
	tl.see(200, "signals: [null]").want(8, step.Signal).until(260).want(9, step.Fallback)
	tl.see(300, "signals: [250]").want(3, step.Signal)
	tl.see(400, "signals: [0]").until(459).want(1, step.IdleAfter).until(460).want(0, step.Idle).until(490).atRest()

	const beside = prompt + ", queues: [{name: q}], signals: [{query: a, perReplica: 100}]"
	play(t, beside).see(0, "replicas: 7, signals: [100]").want(7, step.NoReading)
	play(t, beside).see(0, "replicas: 0, ready: 20, signals: [500]").want(5, step.Signal)
}
