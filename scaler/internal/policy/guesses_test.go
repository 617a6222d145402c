package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// A guess may save pods for a while. It never freezes growth for good, and never makes a condition true.

func (tl *timeline) atLeast(replicas int32) *timeline {
	tl.t.Helper()
	if tl.last.Replicas < replicas {
		tl.t.Fatalf("at %s: want at least %d: %s", tl.now.Sub(epoch), replicas, tl.last.Message)
	}
	return tl
}

func (tl *timeline) finding(condition string) (found Finding) {
	for _, f := range tl.last.Findings {
		if f.Condition == condition {
			found = f
		}
	}
	return found
}

func TestUnknownCompletionsAreNotNone(t *testing.T) {
	for _, inFlight := range []string{"0", "null", "0, approximate: true", "0, consumers: 2"} {
		bothRules(t, "", func(tl *timeline) {
			tl.see(0, "replicas: 2, ready: 10, inFlight: %s", inFlight)
			for second := 1; second <= 300; second++ {
				tl.see(float64(second), "ready: %d", 10+2*second)
			}
			tl.atLeast(40)
		})
	}
}

func TestAWorkerThatRunsAJobIsNotStalled(t *testing.T) {
	for _, counters := range []string{"", ", arrived: 5, completed: 0"} {
		bothRules(t, "", func(tl *timeline) {
			tl.see(0, "replicas: 1, ready: 5, inFlight: 0, running: 1%s", counters).until(30).see(31, "ready: 500").atLeast(40)
		})
	}
}

func TestAWorkerThatLostItsConsumerIsReplacedByAFreshPod(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.slowPods = true
		tl.see(0, "replicas: 1, readyReplicas: 1, ready: 3, inFlight: 0, arrived: 3, completed: 0").until(30)
		tried := tl.want(2, step.Stalled).finds(workers, diagnose.Stalled).now
		// However long the pod takes to start, the trial waits for it.
		tl.until(110).want(2, step.Stalled).see(110, "readyReplicas: 2, ready: 2, inFlight: 1")
		if !tl.last.StalledBefore.Equal(tried) {
			tl.t.Errorf("the pods before %s have stopped, want those before %s", tl.last.StalledBefore, tried)
		}
	})
}

func TestPodsThatARateLimiterLeavesIdleAreNotStalled(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 9, ready: 1000, inFlight: 0, maxInFlight: 1, arrived: 1000, completed: 0").until(200)
		tl.want(1, step.MaxInFlight).finds(workers, diagnose.MaxInFlight)
	})
}

func TestWorkersThatFinishNothingAreNotHealthy(t *testing.T) {
	for _, tl := range []*timeline{play(t, waitSpec), knowing(t, waitSpec, 2, 5), play(t, tenEach)} {
		tl.slowPods = true
		for second := range 1201 {
			pods := min(int(tl.in.Replicas), second)
			tl.see(float64(second), "readyReplicas: %d, inFlight: %[1]d, ready: %d, arrived: %d, completed: 0", pods, 2*second+1-pods, 2*second+1)
			if second > 300 {
				tl.finds(workers, diagnose.NothingFinishes)
			}
		}
		if f := tl.finding(workers); f.OK || f.Unknown {
			t.Errorf("got %+v", f)
		}
	}
	// Without counters a hang cannot be told from long jobs.
	tl := play(t, waitSpec).see(0, "replicas: 2, ready: 0, inFlight: 2").until(300).finds(workers, diagnose.NothingFinishes)
	if !tl.finding(workers).Unknown {
		t.Errorf("got %+v", tl.finding(workers))
	}
}

func TestARestartDoesNotMakeHungWorkersHealthy(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5).see(0, "replicas: 2, readyReplicas: 2, ready: 0, inFlight: 6, arrived: 16, completed: 10")
	tl.see(1, "inFlight: 5, completed: 11").until(200).finds(workers, diagnose.Working)
	if f := tl.restart().until(260).finding(workers); f.OK {
		t.Errorf("after 259 s in which nothing finished: %+v", f)
	}
	tl.see(261, "inFlight: 4, completed: 12").until(400).finds(workers, diagnose.Working)
}

func TestMessagesThatAreParkedAfterThePrefetchIsKnownAreNoWork(t *testing.T) {
	tl := knowing(t, "targetWait: 20s, maxReplicas: 40, minReplicas: 2", 0.1, 5)
	tl.dryRun = true
	done := 0
	for second := range 180 {
		pods, ready, parked := 2, 10, 0
		if second >= 30 {
			pods = 4
		}
		if second >= 60 {
			ready, parked = 0, 500
		}
		done += 10 * pods
		tl.see(float64(second), "replicas: %d, readyReplicas: %[1]d, ready: %d, inFlight: %d, arrived: %d, completed: %d", pods, ready, pods+parked, done+ready+pods+parked, done)
	}
	if tl.finds(waitTarget, diagnose.OnTarget).last.Parked != 500 {
		t.Errorf("%d are parked, want 500", tl.last.Parked)
	}
}

func TestJobsThatAreNeverInFlightAreUnseen(t *testing.T) {
	tl := play(t, waitSpec)
	tl.dryRun = true
	for second := range 60 {
		tl.see(float64(second), "replicas: 2, ready: 50, inFlight: 0, arrived: %d, completed: %d", 50+second, second)
	}
	if !tl.last.JobsUnseen {
		t.Error("jobs that run with nothing in flight count as seen")
	}
}

func TestWorkersThatFetchInBatchesParkNothing(t *testing.T) {
	for phase := range 60 {
		tl := knowing(t, waitSpec, 1, 5)
		tl.dryRun = true
		done := 0
		for second := range 120 {
			pods, held := 1+phase/10+second/(60+phase%10), 0
			for pod := range pods {
				held += 10 - (second+pod*phase/7)%10
			}
			done += pods
			tl.see(float64(second), "replicas: %d, readyReplicas: %[1]d, ready: 50, inFlight: %d, arrived: %d, completed: %d", pods, held, done+held+50, done)
			if tl.last.Parked > 0 {
				t.Fatalf("phase %d, second %d: %d count as parked", phase, second, tl.last.Parked)
			}
		}
	}
}

func TestThroughputThatFallsWithMorePodsIsALimit(t *testing.T) {
	tl := knowing(t, waitSpec, 1, 5)
	tl.dryRun = true
	done := 0
	for second := range 100 {
		stage := second / 40
		done += []int{20, 14, 9}[stage]
		tl.see(float64(second), "replicas: %d, readyReplicas: %[1]d, inFlight: %[1]d, ready: %d, arrived: %d, completed: %d", 20<<stage, 1000+40*second-done-20<<stage, 1000+40*second, done)
	}
	tl.finds(workers, diagnose.ThroughputLimit)
}

func TestParkedMessagesAreFoundWhilePodsKeepStarting(t *testing.T) {
	// Each pod takes 4 beside the 180 that are parked, and one more pod is always on its way.
	tl := play(t, waitSpec)
	tl.slowPods, tl.dryRun = true, true
	for second := range 300 {
		pods := 13 + second/30
		tl.see(float64(second), "replicas: %d, readyReplicas: %d, ready: 100, inFlight: %d, arrived: %d, completed: %d",
			pods+1, pods, 180+4*pods, 280+4*pods+second, second)
	}
	if tl.last.Parked != 180 {
		t.Errorf("%d are parked: %s", tl.last.Parked, tl.last.Message)
	}
}

func TestTheJobsOfPodsThatAreNotReadyAreNotThoseOfTheOthers(t *testing.T) {
	for _, pods := range []string{"replicas: 1, readyReplicas: 0, running: 1", "replicas: 5, readyReplicas: 1, running: 20"} {
		tl := play(t, waitSpec)
		tl.slowPods = true
		for second := range 90 {
			state := "replicas: 1, readyReplicas: 1, running: 4"
			if second >= 30 {
				state = pods
			}
			tl.see(float64(second), "ready: 0, inFlight: 0, arrived: %d, completed: %[1]d, %s", second, state)
		}
		if tl.last.Concurrency != 4 {
			t.Errorf("with %s, a pod runs %d jobs", pods, tl.last.Concurrency)
		}
	}
}

func TestACounterThatCatchesUpDoesNotShortenTheJobs(t *testing.T) {
	tl := play(t, waitSpec)
	see := func(second, done int) {
		tl.see(float64(second), "replicas: 4, readyReplicas: 4, ready: 0, inFlight: 4, arrived: %d, completed: %d", done+4, done)
	}
	for second := range 120 {
		see(second, second)
	}
	if see(120, 420); tl.last.JobSeconds.Or(0) < 3.5 {
		t.Errorf("after one jump, a job of 4 s takes %v", tl.last.JobSeconds)
	}
	for second := 121; second < 130; second++ {
		see(second, 420+300*(second-120))
	}
	if tl.last.JobSeconds.Or(1) > 0.1 {
		t.Errorf("at 300 a second, a job takes %v", tl.last.JobSeconds)
	}
}

func TestFirstJobsThatAreLongAreNotParked(t *testing.T) {
	for _, counters := range []string{"", ", arrived: 20, completed: 0"} {
		tl := play(t, waitSpec).see(0, "replicas: 2, ready: 0, inFlight: 20%s", counters)
		for second := 1; second <= 600; second++ {
			if tl.until(float64(second)).want(2, ""); tl.last.Parked > 0 {
				t.Fatalf("second %d: %s", second, tl.last.Message)
			}
		}
	}
	// A worker with nothing to run would start them, if it could.
	play(t, waitSpec).see(0, "replicas: 2, ready: 0, inFlight: 20, running: 0").until(120).want(1, step.Parked)
}

func TestEachQueueHasItsOwnLimits(t *testing.T) {
	const queues = "queues: [{name: a, ready: 100, inFlight: 1, %s}, {name: b, ready: 0, %s}]"
	knowing(t, waitSpec, 2, 5).see(0, "replicas: 1, readyReplicas: 1, ready: 100, inFlight: 1, "+queues, "maxReady: 100", "maxReady: 10000").
		finds(waitTarget, diagnose.QueueFull)
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 1, ready: 100, inFlight: 1, "+queues, "maxConsumers: 1", "inFlight: 0").want(1, step.MaxConsumers)
	})
}

func TestMessagesThatGoMissingAreNotOnTime(t *testing.T) {
	// Each case gives the ready and delayed messages, and the two counters, at a second. Four are always in flight.
	type counts func(second int) (ready, delayed, arrived, completed int)
	for name, c := range map[string]struct {
		at   counts
		want string
	}{
		"none goes missing":    {func(s int) (int, int, int, int) { return s % 3, 0, 4*s + s%3, 4 * s }, diagnose.OnTarget},
		"one in five expires":  {func(s int) (int, int, int, int) { return s % 3, 0, 5*s + s%3, 4 * s }, diagnose.MessagesMissing},
		"one in five is later": {func(s int) (int, int, int, int) { return s % 3, s, 5*s + s%3, 4 * s }, diagnose.OnTarget},
		"none ever waited":     {func(s int) (int, int, int, int) { return 0, 0, 5 * s, 4 * s }, diagnose.OnTarget},
		"the counters lag a drain": {func(s int) (int, int, int, int) {
			return max(240-4*s, 0), 0, 240, min(4*max(s-10, 0), 240)
		}, diagnose.OnTarget},
	} {
		t.Run(name, func(t *testing.T) {
			tl := play(t, "targetWait: 10m, minReplicas: 4, maxReplicas: 4, secondsToProcessOneJob: 1, concurrency: 1")
			tl.see(0, "replicas: 4, readyReplicas: 4, inFlight: 4, ready: 0, arrived: 0, completed: 0")
			for second := range 80 {
				ready, delayed, arrived, completed := c.at(second)
				tl.see(float64(second), "replicas: 4, readyReplicas: 4, inFlight: 4, ready: %d, delayed: %d, arrived: %d, completed: %d", ready, delayed, arrived, completed)
			}
			tl.finds(waitTarget, c.want)
		})
	}
}

func TestAMeasuredAgeOverrulesTheCounters(t *testing.T) {
	// Duplicates that the queue rejects count as arrivals and as completions.
	tl := play(t, waitSpec)
	for second := range 60 {
		tl.see(float64(second), "ready: 60, inFlight: %d, arrived: %d, completed: %d, oldestAgeSeconds: 330", max(tl.in.Replicas, 1), 61+20*second, 20*second)
	}
	if tl.atLeast(10).finding(waitTarget).OK {
		t.Errorf("got %+v", tl.finding(waitTarget))
	}
}

func TestAWarningClearsWhenItsLimitIsRaised(t *testing.T) {
	tl := knowing(t, "targetWait: 30s, maxReplicas: 2", 2, 10).see(0, "replicas: 2, readyReplicas: 2, ready: 100, inFlight: 2").until(40)
	if tl.finds(waitTarget, diagnose.MaxReplicas).edit("targetWait: 30s, maxReplicas: 50"); strings.Contains(tl.finding(waitTarget).Message, "(2)") {
		t.Errorf("got %+v", tl.finding(waitTarget))
	}
}

func TestNoPodIsRemovedWithinItsOwnStart(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 10).see(0, asleep).see(100, "ready: 400, arrived: 400").want(40, "")
	tl.see(101, "ready: 0").until(109).want(40, step.PodsStarting).see(110, "readyReplicas: 40")
	for second := 111.0; second < 170; second++ {
		tl.see(second, "readyReplicas: %d", tl.in.Replicas)
	}
	tl.want(0, "")
}

func TestTheGracePeriodIsJudgedByTheLongestJobs(t *testing.T) {
	const grace = v1alpha1.ConditionGracePeriodSufficient
	busy := func(more string) *timeline {
		tl := knowing(t, waitSpec, 7, 5)
		for second := range 100 {
			tl.see(float64(second), "replicas: 7, readyReplicas: 7, ready: 0, inFlight: 7, graceSeconds: 30, arrived: %d, completed: %d%s", 7+second, second, more)
		}
		return tl
	}
	busy("").finds(grace, diagnose.LongestJobUnseen)
	busy(", longestJobSeconds: 20").finds(grace, diagnose.JobsFit)
	if f := busy(", longestJobSeconds: 120").finds(grace, diagnose.JobsOutlastGrace).finding(grace); !strings.Contains(f.Message, "Set it to 240") {
		t.Errorf("got %+v", f)
	}
	// No job is longer than the stretch of work that it is part of.
	knowing(t, waitSpec, 7, 5).see(0, "replicas: 1, ready: 0, inFlight: 1, graceSeconds: 30").see(9, "inFlight: 0").finds(grace, diagnose.JobsFit)
}

func TestLatenessInADryRunIsNotBlamedOnBursts(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5)
	tl.dryRun = true
	for second := range 100 {
		tl.see(float64(second), "replicas: 1, readyReplicas: 1, ready: %d, inFlight: 1, arrived: %d, completed: %d", 200-second/2, 201, second/2)
	}
	if f := tl.finds(waitTarget, diagnose.Late).finding(waitTarget); !strings.Contains(f.Message, "dry run") {
		t.Errorf("got %+v", f)
	}
}

func TestAPrefetchThatIsOnlyJustTooLargeKeepsFewPodsForARush(t *testing.T) {
	kept := func(prefetch float64) int32 {
		tl := play(t, waitSpec)
		tl.dryRun = true
		tl.history = Restore(v1alpha1.Record{Learned: &v1alpha1.Learned{
			JobSeconds: new(1.0), PodStartSeconds: new(5.0), Concurrency: new(1.0), MinConcurrency: new(1.0), Prefetch: &prefetch, PrefetchIsLimit: true,
		}}, epoch)
		tl.see(0, "replicas: 20, ready: 0, inFlight: 0, arrived: 0, completed: 0").see(1, "inFlight: 200, arrived: 200")
		for second := 2; second <= 200; second++ {
			left := max(200-20*(second-1), 1)
			tl.see(float64(second), "inFlight: %d, arrived: %d, completed: %d", left, 199+second, 199+second-left)
		}
		return tl.last.Replicas
	}
	if just, far := kept(31), kept(100); just > 4 || far < 10 {
		t.Errorf("a pod starts about 28 in time; a prefetch of 31 kept %d pods, and one of 100 kept %d", just, far)
	}
}

func TestNoJobTimeIsQuotedBeforeAJobHasBegun(t *testing.T) {
	tl := play(t, waitSpec)
	tl.slowPods = true
	tl.see(0, asleep).see(1, "ready: 3, arrived: 3").see(2, "ready: 4, arrived: 4").want(1, "")
	for _, step := range tl.last.Steps {
		if strings.Contains(step.Working, "pods will start") {
			t.Errorf("got %q", step.Working)
		}
	}
}

func TestTheFewPodsThatWereFedCanStallToo(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5)
	tl.dryRun = true
	for second := range 200 {
		pods := min(2+second/20*4, 6)
		tl.see(float64(second), "replicas: %d, readyReplicas: %[1]d, ready: 100, inFlight: 2, arrived: %d, completed: %d", pods, 102+second, second)
	}
	tl.finds(workers, diagnose.MaxConsumers).see(200, "inFlight: 0, completed: 201").until(240).want(7, step.Stalled)
}

func TestARestartTakesNoJobOfARemovedPodForALargerPod(t *testing.T) {
	tl := play(t, waitSpec)
	tl.dryRun = true
	for second := range 60 {
		tl.see(float64(second), "replicas: 10, readyReplicas: 10, ready: 5, inFlight: 40, arrived: %d, completed: %d", 45+2*second, 2*second)
	}
	tl.see(60, "replicas: 5, readyReplicas: 5, ready: 0").restart().see(61, "inFlight: 39, completed: 124")
	if tl.last.Concurrency != 4 {
		t.Errorf("a pod runs %d jobs, want 4", tl.last.Concurrency)
	}
}

func TestARestartDoesNotMakeABacklogFresh(t *testing.T) {
	tl := knowing(t, "targetWait: 2m, maxReplicas: 50", 2, 5)
	tl.dryRun = true
	for second := range 300 {
		tl.see(float64(second), "replicas: 2, readyReplicas: 2, ready: 80, inFlight: 2, arrived: %d, completed: %d", 82+second, second)
	}
	if waited := tl.restart().see(300, "arrived: 382, completed: 300").last.WaitSeconds.Or(0); waited < 70 || waited > 90 {
		t.Errorf("80 messages that came at one a second have waited %v s", waited)
	}
}

func TestAFleetThatHasShownNothingDoublesWhileThereIsTime(t *testing.T) {
	tl := play(t, "targetWait: 5m, maxReplicas: 300")
	tl.history = Restore(v1alpha1.Record{Learned: &v1alpha1.Learned{PodStartSeconds: new(10.0)}}, epoch)
	tl.dryRun = true
	tl.see(0, "replicas: 2, readyReplicas: 2, ready: 0, acksEarly: true").see(20, "ready: 2000").want(5, step.WaitTarget)
	tl.until(295).atLeast(100)
}

func TestAFreshPodIsTriedWhileTheOldOnesOnlyFinishTheirJobs(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5)
	tl.dryRun = true
	for second := range 20 {
		tl.see(float64(second), "replicas: 10, readyReplicas: 10, ready: 6, inFlight: 10, arrived: %d, completed: %d", 16+5*second, 5*second)
	}
	// Ten pods would be more than enough for the six that wait.
	tl.see(20, "inFlight: 1, completed: 104").until(55).want(11, step.Trial)
}

func TestATrialDoesNotBringBackAFleetThatHasGone(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5)
	tl.dryRun = true
	for second := range 40 {
		tl.see(float64(second), "replicas: 25, readyReplicas: 25, ready: 30, inFlight: 5, arrived: %d, completed: %d", 35+2*second, 2*second)
		if second == 4 {
			tl.see(4.5, "inFlight: 25, ready: 10")
		}
	}
	tl.see(41, "replicas: 0, readyReplicas: 0, ready: 0, inFlight: 0, arrived: 115, completed: 115").see(42, "ready: 3, arrived: 118").see(43, "ready: 3")
	if tl.last.Replicas > 3 {
		t.Error(tl.last.Message)
	}
}

func TestPodsThatWereOrderedBeforeAStallShowThatTheOldOnesHaveStopped(t *testing.T) {
	tl := knowing(t, waitSpec, 2, 5)
	tl.dryRun = true
	tl.see(0, "replicas: 12, readyReplicas: 10, ready: 30, inFlight: 0, arrived: 30, completed: 0").until(35).finds(workers, diagnose.Stalled)
	// Two pods cannot start 28 overdue messages soon, though twelve could.
	tl.see(36, "readyReplicas: 12, ready: 28, inFlight: 2").see(37, "ready: 28").atLeast(25)
}

func TestALimitThatATrialUpheldOutlastsTheBacklog(t *testing.T) {
	tl := knowing(t, waitSpec, 1, 5)
	tl.dryRun = true
	see := func(second, pods, ready int) *timeline {
		return tl.see(float64(second), "replicas: %d, readyReplicas: %[1]d, inFlight: %[1]d, ready: %d, arrived: %d, completed: %d", pods, ready, 20*second+pods+ready, 20*second)
	}
	for second := range 90 {
		see(second, 20<<(second/30), 20*(89-second))
	}
	if see(90, 80, 5000).finds(workers, diagnose.ThroughputLimit); tl.last.Replicas > 80 {
		t.Error(tl.last.Message)
	}
}

// limited plays a backlog on a fleet that follows the decisions, and gets through perSecond jobs each second. It returns the sizes.
func limited(t *testing.T, pods, seconds int, perSecond func(second, pods int) int) (sizes []int) {
	t.Helper()
	tl := knowing(t, waitSpec, 1, 5)
	tl.dryRun = true
	done := 0
	for second := range seconds {
		done += perSecond(second, pods)
		tl.see(float64(second), "replicas: %d, readyReplicas: %[1]d, inFlight: %[1]d, ready: 9000, arrived: %d, completed: %d", pods, done+9000+pods, done)
		switch {
		case second == 30:
			pods *= 2
		case second > 60:
			pods = int(tl.last.Replicas)
		}
		sizes = append(sizes, pods)
	}
	return sizes
}

func TestALimitOnAFewPodsIsTestedToo(t *testing.T) {
	sizes := limited(t, 2, 900, func(int, int) int { return 10 })[200:]
	if fewest, most := slices.Min(sizes), slices.Max(sizes); fewest != 5 || most != 9 {
		t.Errorf("the fleet had %d to %d pods, want 5 and trials of 9", fewest, most)
	}
}

func TestADipInThroughputLiftsNoLimitButSlowerJobsDo(t *testing.T) {
	for perSecond, lifts := range map[int]bool{15: false, 5: true} {
		sizes := limited(t, 10, 600, func(second, _ int) int {
			if second >= 300 && second < 330 {
				return perSecond
			}
			return 20
		})
		if most := slices.Max(sizes); most > 34 != lifts {
			t.Errorf("a fall from 20 to %d a second led to %d pods", perSecond, most)
		}
	}
}

func TestPodsThatHaveOnlyJustStartedShowNoLimit(t *testing.T) {
	tl := knowing(t, waitSpec, 4, 5)
	tl.dryRun = true
	for second := range 26 {
		pods := 80
		if second >= 23 {
			pods = 400
		}
		tl.see(float64(second), "replicas: 400, readyReplicas: %d, inFlight: %[1]d, ready: 9000, arrived: %d, completed: %d", pods, 20*second+9000+pods, 20*second)
		if tl.last.Reason == step.ThroughputLimit {
			t.Fatalf("second %d: %s", second, tl.last.Message)
		}
	}
}

func TestNewPodsThatFindNoWorkSayNothingOfWhenTheyAcknowledge(t *testing.T) {
	tl := play(t, waitSpec)
	tl.slowPods, tl.dryRun = true, true
	learned := v1alpha1.Learned{JobSeconds: new(60.0), Prefetch: new(64.0), PrefetchIsLimit: true, Concurrency: new(16.0), Acknowledges: v1alpha1.AcknowledgesEarly}
	tl.history = Restore(v1alpha1.Record{Learned: &learned}, epoch)
	tl.see(0, "replicas: 208, readyReplicas: 8, ready: 30, inFlight: 512, arrived: 542, completed: 0").see(1, "ready: 30")
	for second := 2; second < 20; second++ {
		tl.see(float64(second), "readyReplicas: 208, ready: 0, completed: 30")
	}
	if !tl.last.JobsUnseen || tl.last.Concurrency != 16 {
		t.Errorf("a pod runs %d jobs, and they are unseen: %t; want 16 that are", tl.last.Concurrency, tl.last.JobsUnseen)
	}
}
