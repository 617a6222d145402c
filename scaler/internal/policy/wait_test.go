package policy

import (
	"strings"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	waitSpec   = "targetWait: 30s, maxReplicas: 500"
	waitTarget = v1alpha1.ConditionWaitTargetMet
	asleep     = "replicas: 0, readyReplicas: 0, ready: 0, inFlight: 0, arrived: 0, completed: 0"
)

// knowing starts a timeline from what an earlier run learned.
func knowing(t *testing.T, spec string, jobSeconds, podStartSeconds float64) *timeline {
	t.Helper()
	tl := play(t, spec)
	tl.slowPods = true
	tl.history = Restore(v1alpha1.Record{Learned: &v1alpha1.Learned{JobSeconds: &jobSeconds, PodStartSeconds: &podStartSeconds}}, epoch)
	return tl
}

func TestOneMessageWakesTheWorkloadAtOnce(t *testing.T) {
	for _, spec := range []string{waitSpec, "targetWait: 24h, maxReplicas: 9, concurrency: 100"} {
		play(t, spec).see(0, "replicas: 0, ready: 1").want(1, step.WaitTarget)
		play(t, spec).see(0, asleep).see(9000, "ready: 1, arrived: 1").want(1, step.WaitTarget)
	}
}

// This is the worked example of docs/wait-rule.md.
func TestABurstGetsItsPodsInOneStep(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 10).see(0, asleep).see(100, "ready: 400, arrived: 400").want(40, step.WaitTarget)
	if want := "400 messages must start within 30s. In the next 28.5s, 400 are due, present pods will start 0, and each new pod 10.2"; !strings.Contains(tl.last.Message, want) {
		t.Errorf("got %q, want %q in it", tl.last.Message, want)
	}
	tl.until(109).want(40, "") // Pods on their way count.
	tl.see(110, "readyReplicas: 40, ready: 360, inFlight: 40").want(40, "").finds(waitTarget, diagnose.OnTarget)
}

func TestPrefetchedMessagesWaitButNewPodsCannotTakeThem(t *testing.T) {
	tl := knowing(t, waitSpec, 5, 10).see(0, "replicas: 2, readyReplicas: 2, ready: 0, inFlight: 200, arrived: 200, completed: 0")
	tl.want(2, "").finds(waitTarget, diagnose.Prefetch)
	if !tl.last.WaitSeconds.IsKnown() {
		t.Error("no message counts as waiting")
	}
}

func TestAnOldBacklogAtStartUpIsUrgent(t *testing.T) {
	const backlog = "replicas: 0, readyReplicas: 0, ready: 400, inFlight: 0, oldestAgeSeconds: %d"
	fresh, old := knowing(t, waitSpec, 2, 10).see(0, backlog, 0), knowing(t, waitSpec, 2, 10).see(0, backlog, 600)
	if old.last.Replicas < 2*fresh.last.Replicas {
		t.Errorf("%s\n%s", fresh.last.Message, old.last.Message)
	}
}

func TestTheWaitRuleHoldsAFleetThatKeepsUp(t *testing.T) {
	// Workers that acknowledge on delivery never show a message in flight.
	for _, inFlight := range []int{20, 0} {
		tl := play(t, waitSpec+", secondsToProcessOneJob: 0.01").see(0, "replicas: 20, ready: 0, inFlight: %d, arrived: 0, completed: 0", inFlight)
		for second := 1; second <= 600; second++ {
			tl.see(float64(second), "arrived: %d, completed: %[1]d", 2000*second)
			if tl.last.Replicas < 19 || tl.last.Replicas > 20 {
				t.Fatalf("%d in flight, second %d: %s", inFlight, second, tl.last.Message)
			}
		}
		if tl.last.VelocityMinimum < 19 {
			t.Errorf("%d in flight: the velocity minimum is %d", inFlight, tl.last.VelocityMinimum)
		}
	}
}

func TestTheWaitRuleObeysTheLimits(t *testing.T) {
	tl := knowing(t, waitSpec+", maxScaleUp: 5", 2, 10).see(0, asleep).see(1, "ready: 9000, arrived: 9000").want(5, step.MaxScaleUp)
	tl.see(11, "readyReplicas: 5, inFlight: 5").until(40).finds(waitTarget, diagnose.MaxScaleUp)

	tl = play(t, waitSpec+", maxDisruption: 5, idleAfter: 0s").see(0, "replicas: 20, ready: 0, inFlight: 0").want(15, step.MaxDisruption)
	tl.until(29).want(15, "").until(90).want(0, step.Idle).atRest()
}

func TestATargetThatCannotBeMetSaysWhy(t *testing.T) {
	tl := knowing(t, "targetWait: 30s, maxReplicas: 3", 2, 10).see(0, asleep).see(1, "ready: 400, arrived: 400").want(3, step.MaxReplicas)
	tl.see(11, "readyReplicas: 3, inFlight: 3").until(35).finds(waitTarget, diagnose.MaxReplicas)
	tl.see(40, "ready: 0, inFlight: 0, completed: 400").until(300).finds(waitTarget, diagnose.Late).until(500).finds(waitTarget, diagnose.OnTarget).atRest()

	knowing(t, waitSpec, 2, 45).see(0, asleep).finds(waitTarget, diagnose.SlowColdStart).until(15).atRest()
	knowing(t, waitSpec+", minReplicas: 1", 2, 45).see(0, asleep).finds(waitTarget, diagnose.OnTarget)
}

func TestAWorkloadAtItsMinimumComesToRest(t *testing.T) {
	tl := play(t, waitSpec+", minReplicas: 2").see(0, "replicas: 2, ready: 90, inFlight: 2, arrived: 92, completed: 0, oldestAgeSeconds: 0")
	tl.see(10, "ready: 0, inFlight: 0, completed: 92").until(200).want(2, step.MinReplicas).atRest()
}

func TestLearnedDiffers(t *testing.T) {
	job := func(seconds float64) *v1alpha1.Learned { return &v1alpha1.Learned{JobSeconds: &seconds} }
	if LearnedDiffers(nil, nil) || LearnedDiffers(job(5), job(6)) {
		t.Error("a small change is worth a write")
	}
	if !LearnedDiffers(nil, job(5)) || !LearnedDiffers(job(5), job(10)) || !LearnedDiffers(job(5), job(2)) {
		t.Error("a first value, or a large change, is not worth a write")
	}
}

func TestStuckMessagesDoNotSpoilTheJobTime(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5).see(0, asleep)
	tl.slowPods = false
	tl.see(10, "replicas: 2, inFlight: 2, arrived: 2").until(500)
	if job := tl.last.JobSeconds.Or(0); job != 2 {
		t.Errorf("a job takes %v s", job)
	}
	if tl.see(501, "ready: 30, arrived: 32"); tl.last.Replicas > 4 {
		t.Error(tl.last.Message)
	}
}

func TestMessagesThatOnlyComeBackKeepOneWorkerAndAreReported(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5).see(0, asleep+", redelivered: 0")
	tl.slowPods = false
	tl.see(10, "replicas: 2, inFlight: 2, arrived: 2")
	for again := 1; again < 40; again++ {
		tl.see(float64(10+5*again), "redelivered: %d", 2*again)
	}
	tl.want(1, "").finds(v1alpha1.ConditionWorkersHealthy, diagnose.Redelivering)
	if tl.see(210, "ready: 300, arrived: 302"); tl.last.Replicas < 10 {
		t.Errorf("new work got no pods: %s", tl.last.Message)
	}
}

func TestAKindThatOmitsItsReadyPodsAtZeroIsNotStalled(t *testing.T) {
	size := func(ready string) int32 {
		tl := knowing(t, waitSpec, 2, 60).see(0, asleep+", readyReplicas: %s", ready)
		for second := 1; second < 60; second++ {
			tl.see(float64(100+second), "ready: %d, arrived: %[1]d", 20*second)
		}
		return tl.finds(v1alpha1.ConditionWorkersHealthy, diagnose.Working).last.Replicas
	}
	if omitted, told := size("null"), size("0"); omitted != told {
		t.Errorf("%d replicas, and %d for a Deployment", omitted, told)
	}
}

func TestPodsThatAreNeverIdleGoIfTheirJobsFitTheGracePeriod(t *testing.T) {
	const spec = "maxReplicas: 9, targetMessagesPerWorker: 4, concurrency: 4, secondsToProcessOneJob: 10"
	const held = "replicas: 5, ready: 0, inFlight: 10, removable: 0, "
	play(t, spec).see(0, held+"graceSeconds: 30").until(19).want(5, step.BusyPods).until(21).want(3, "")
	for _, unsafe := range []string{"graceSeconds: 15", "graceSeconds: 30, running: 10", "graceSeconds: 30, acksEarly: true"} {
		play(t, spec).see(0, held+"%s", unsafe).until(600).want(5, step.BusyPods)
	}
}

func TestWaitsThatCannotBeSeenAreNotCalledMet(t *testing.T) {
	for _, blind := range []string{"acksEarly: true", "inFlight: null"} {
		knowing(t, waitSpec, 2, 5).see(0, asleep+", %s", blind).finds(waitTarget, diagnose.WaitUnseen)
	}
	knowing(t, waitSpec, 2, 5).see(0, asleep+", partial: true").finds(waitTarget, diagnose.NoReading).finds(v1alpha1.ConditionWorkersHealthy, diagnose.NoReading)
}

func TestLatenessAtALimitIsReportedButIsNoReasonForCaution(t *testing.T) {
	tl := knowing(t, "targetWait: 30s, maxReplicas: 1", 1, 5).see(0, "replicas: 1, readyReplicas: 1, ready: 0, inFlight: 0, arrived: 0, completed: 0")
	for done := range 300 {
		tl.see(float64(1+done), "ready: %d, inFlight: 1, arrived: 300, completed: %d", 299-done, done)
	}
	record := tl.history.Record(tl.policy, epoch.Add(300*time.Second))
	if late := record.Learned.LatePercent; late == nil || *late < 88 || *late > 92 {
		t.Errorf("270 of 300 messages were late, but the record is %+v", record.Learned)
	}
	// Caution would bring the deadline of the worked example forward.
	record.Learned.JobSeconds, record.Learned.PodStartSeconds = new(2.0), new(10.0)
	tl = knowing(t, waitSpec, 2, 10)
	tl.history = Restore(record, epoch)
	tl.see(0, asleep).see(100, "ready: 400, arrived: 400").want(40, step.WaitTarget)
}

func TestOneLongJobIsNoShiftInTheJobTime(t *testing.T) {
	for _, running := range []string{"inFlight: %d", "inFlight: %d, running: %[1]d", "inFlight: 0, running: %d"} {
		tl := knowing(t, waitSpec, 2, 5).see(0, asleep+", replicas: 1, readyReplicas: 1")
		tl.slowPods = false
		for job := range 200 {
			tl.see(float64(2*job), running+", arrived: %[2]d, completed: %[3]d", 1, job+1, job)
		}
		tl.until(550).see(550, running+", completed: 200", 0).until(560)
		if job := tl.last.JobSeconds.Or(0); job < 2.2 || job > 4 {
			t.Errorf("with %q, 199 jobs of 2 s and one of 150 s give a mean of %v s", running, job)
		}
	}
}

func TestAJobThatARemovedPodFinishesWakesNothing(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5)
	for job := range 100 {
		tl.see(float64(job), "replicas: 3, readyReplicas: 3, ready: 0, inFlight: 0, running: 2, arrived: %d, completed: %[1]d", job)
	}
	tl.see(100, "replicas: 0, readyReplicas: 0, running: 1").want(0, step.Idle)
}

func TestMessagesThatRemovedPodsHandBackAreNoTrouble(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5).see(0, "replicas: 9, readyReplicas: 9, ready: 0, inFlight: 40, arrived: 40, completed: 0, redelivered: 0")
	tl.see(1, "replicas: 1, readyReplicas: 1").see(6, "redelivered: 36").finds(v1alpha1.ConditionWorkersHealthy, diagnose.Working)
}

func TestParkedMessagesThatARemovedPodHandsBackAreStillParked(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 15).see(0, "replicas: 4, readyReplicas: 4, ready: 0, inFlight: 40, arrived: 40, completed: 0")
	tl.slowPods = false
	for second := 1.0; tl.last.Replicas > 1 && second < 200; second++ {
		tl.until(second)
	}
	now := tl.want(1, step.Parked).now.Sub(epoch).Seconds()
	tl.see(now+6, "ready: 14, inFlight: 26").until(now+7).want(1, "").see(now+7.5, "ready: 0, inFlight: 40")
	for second := now + 8; second < now+60; second++ {
		tl.until(second).want(1, step.Parked)
	}
}

// The queue holds 31 messages that have waited up to a minute, and four pods each take 8 s for a job.
func TestTheRuleCanJoinABusyQueueMidway(t *testing.T) {
	const pinned = "targetWait: 30s, minReplicas: 4, maxReplicas: 4"
	busy := func(tl *timeline, from, to int) *timeline {
		for second := from; second < to; second += 2 {
			tl.see(float64(second), "replicas: 4, ready: 31, inFlight: 4, arrived: %d, completed: %d, oldestAgeSeconds: 62, epoch: 1", 35+second/2, second/2)
		}
		return tl
	}
	starts := map[string]func(*testing.T) *timeline{
		"from the backlog rule": func(t *testing.T) *timeline {
			return busy(play(t, "targetMessagesPerWorker: 10, maxReplicas: 4"), 0, 100).edit(pinned)
		},
		"from another queue": func(t *testing.T) *timeline {
			return play(t, pinned).see(0, "replicas: 4, ready: 0, inFlight: 0, arrived: 0, completed: 0")
		},
		"from fewer queues": func(t *testing.T) *timeline {
			return play(t, pinned).see(99, "replicas: 4, ready: 2, inFlight: 0, arrived: 2, completed: 0, oldestAgeSeconds: 0")
		},
	}
	for name, start := range starts {
		t.Run(name, func(t *testing.T) {
			tl := busy(start(t), 100, 102).finds(waitTarget, diagnose.MaxReplicas)
			if job := busy(tl, 102, 160).last.JobSeconds.Or(0); job < 7 || job > 9 {
				t.Errorf("a job takes %.1f s, want 8", job)
			}
		})
	}
}

// Four pods do 4 messages a second, and as many come.
func TestABacklogOfUnknownAgeIsNotCalledOnTime(t *testing.T) {
	found := func(backlog, seconds int) *timeline {
		tl := play(t, "targetWait: 30s, minReplicas: 4, maxReplicas: 50, concurrency: 1")
		tl.dryRun = true
		for second := range seconds {
			ready := backlog * max(20-second, 0) / 20
			tl.see(float64(second), "replicas: 4, ready: %d, inFlight: 4, arrived: %d, completed: %d", ready, backlog+4*second, backlog-ready+4*second)
		}
		return tl
	}
	found(400, 60).finds(waitTarget, diagnose.WaitUnseen)
	found(400, 600).finds(waitTarget, diagnose.OnTarget)
	// So few come in 5 s.
	found(20, 60).finds(waitTarget, diagnose.OnTarget)
}

func TestADryRunBesideAStandingBacklogBlamesNoSlowStart(t *testing.T) {
	tl := knowing(t, waitSpec+", dryRun: true", 1, 45)
	tl.dryRun = true
	for second := range 120 {
		tl.see(float64(second), "replicas: 4, readyReplicas: 4, ready: 8, inFlight: 4, arrived: %d, completed: %d, oldestAgeSeconds: 2", 12+4*second, 4*second)
	}
	tl.finds(waitTarget, diagnose.OnTarget)
}

func TestMessagesThatAreDroppedInADryRunEarnNoReserve(t *testing.T) {
	tl := knowing(t, waitSpec+", dryRun: true", 1, 5)
	tl.dryRun = true
	for second := range 120 {
		tl.see(float64(second), "replicas: 4, readyReplicas: 4, ready: 20, maxReady: 20, inFlight: 4, arrived: %d, completed: %d", 24+8*second, 4*second)
	}
	if learned := tl.history.Record(tl.policy, tl.now).Learned; *learned.LatePercent < 40 || ptr.Deref(learned.AvoidableLatePercent, 100) > 0 {
		t.Errorf("%v%% were late, and %v%% earn a reserve", *learned.LatePercent, ptr.Deref(learned.AvoidableLatePercent, 100))
	}
}
