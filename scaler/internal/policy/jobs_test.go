package policy

import (
	"testing"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

const (
	startsJobs = "scaleTargetRef: {apiVersion: batch/v1, kind: CronJob, name: encode}, maxReplicas: 100"
	counters   = "inFlight: 0, arrived: 0, completed: 0"
)

// jobTimeline is a timeline whose pods run and end when the test says so.
type jobTimeline struct {
	*timeline
	runs int64
}

func playJobs(t *testing.T, first string) *jobTimeline {
	t.Helper()
	tl := play(t, startsJobs)
	tl.slowPods, tl.in.ReadyReplicas = true, reading.Known[int32](0)
	return &jobTimeline{timeline: tl.see(0, "%s", first)}
}

// run has every pending Job's pod run.
func (tl *jobTimeline) run(second float64) *jobTimeline {
	tl.t.Helper()
	tl.until(second)
	for range tl.in.Replicas - tl.in.ReadyPods() {
		tl.runs++
		tl.in.Jobs.Recent = append(tl.in.Jobs.Recent, observe.JobRun{ID: tl.runs})
	}
	tl.in.ReadyReplicas = reading.Known(tl.in.Replicas)
	tl.decide()
	return tl
}

// end ends so many of the running Jobs, oldest first.
func (tl *jobTimeline) end(second float64, count int32, failed bool) *jobTimeline {
	tl.t.Helper()
	tl.until(second)
	tl.in.Replicas, tl.in.ReadyReplicas = tl.in.Replicas-count, reading.Known(tl.in.ReadyPods()-count)
	for i := range tl.in.Jobs.Recent {
		if run := &tl.in.Jobs.Recent[i]; count > 0 && !run.EndedSeconds.IsKnown() {
			run.EndedSeconds, run.Failed = reading.Known(0.0), failed
			count--
		}
	}
	tl.decide()
	return tl
}

func TestJobsThatStayPendingAreNotStartedAgain(t *testing.T) {
	tl := playJobs(t, "ready: 3, inFlight: 0")
	tl.want(3, step.Backlog).until(300).want(3, "").restart().want(3, "")
	tl.run(301).want(3, "").restart().want(3, "").see(302, "ready: 4").want(4, step.Backlog)
}

func TestCountersThatLagTheCountStartNoMoreJobs(t *testing.T) {
	tl := playJobs(t, "ready: 0, "+counters)
	tl.see(1, "ready: 6").want(6, step.Backlog)
	tl.run(3).see(5, "arrived: 6").want(6, "").until(60).want(6, "").
		see(61, "ready: 3").want(6, "").see(65, "inFlight: 3").want(6, "").
		see(66, "ready: 4").want(7, "")
}

// A classic RabbitMQ queue has a live count in flight, so its sum with the completions dips as Jobs end.
func TestCompletionsThatAreCountedLateAreNoNewTakes(t *testing.T) {
	tl := playJobs(t, "ready: 7, inFlight: 0, arrived: 7, completed: 0")
	tl.run(1).see(5, "ready: 2, inFlight: 5").see(7, "inFlight: 0")
	tl.end(9, 5, false).want(2, "").see(16, "completed: 5").want(2, "")
}

func TestNewMessagesGetJobsAtOnceWheneverWorkersAcknowledge(t *testing.T) {
	for _, taken := range []string{"inFlight: 20", "inFlight: 0", "inFlight: null", "completed: 20"} {
		playJobs(t, "ready: 20, "+counters).run(3).want(20, "").
			see(4, "ready: 0, %s", taken).want(20, step.RunningJobs).
			see(5, "ready: 10").want(30, step.Backlog).
			edit(startsJobs+", schedules: [{start: '0 0 * * *', end: '0 9 * * *', maxReplicas: 1}]").want(30, step.RunningJobs).
			edit(startsJobs+", pausedReplicas: 0").want(30, step.RunningJobs)
	}
}

func TestAJobThatEndsBeforeTheNextReadingIsNotStartedAgain(t *testing.T) {
	playJobs(t, "ready: 1, inFlight: 0").run(1).end(2, 1, false).want(0, "").
		see(3, "ready: 0").until(60).want(0, step.Idle).
		see(61, "ready: 1").want(1, "")
}

// The count stands still, as each message comes just when one is taken.
func TestArrivalsThatHideEveryTakeStillGetJobs(t *testing.T) {
	tl := playJobs(t, "ready: 1")
	tl.run(2).see(3, "ready: 0").see(10, "ready: 1").want(2, "")
	tl.run(12).until(16).want(3, step.Backlog)
}

func TestATrickleHidesNoBurstsTakes(t *testing.T) {
	tl := playJobs(t, "ready: 1")
	tl.run(1).see(21, "ready: 0").see(30, "ready: 50").want(51, step.Backlog)
	tl.run(31).see(40, "ready: 51").see(42, "ready: 52").see(44, "ready: 53").until(50)
	if started := tl.in.Replicas - 1; started > 53*13/10 {
		t.Errorf("53 messages have %d Jobs", started)
	}
}

func TestTakesBetweenTwoDecisionsAreNotHiddenByArrivals(t *testing.T) {
	playJobs(t, "ready: 5").want(5, step.Backlog).see(2, "ready: 5, jobs: {falls: 3}").want(8, step.Backlog)
}

func TestAPurgeHidesNoLaterTake(t *testing.T) {
	tl := playJobs(t, "ready: 0, "+counters)
	tl.edit(startsJobs+", paused: true").see(1, "ready: 10000, arrived: 10000").see(2, "ready: 0").edit(startsJobs).
		see(30, "ready: 1, arrived: 10001").want(1, "")
	tl.run(32).see(33, "arrived: 10002, inFlight: 1").want(2, step.Backlog)
}

func TestAJobThatTakesSeveralMessages(t *testing.T) {
	tl := playJobs(t, "ready: 0, "+counters)
	tl.edit(startsJobs+", targetMessagesPerWorker: 5").see(1, "ready: 12").want(3, "")
	tl.run(3).see(4, "ready: 7, inFlight: 5").want(3, "").see(5, "ready: 0, inFlight: 12").want(3, "").
		see(20, "ready: 1").want(4, "")
}

func TestADeadJobsMessageGetsAnotherJob(t *testing.T) {
	for _, told := range []string{"", ", " + counters, ", redelivered: 0, " + counters} {
		tl := playJobs(t, "ready: 1"+told)
		tl.run(2).see(3, "ready: 0, inFlight: 1")
		tl.end(10, 1, true).until(22).want(1, step.Backlog)
		tl.run(24).until(100).want(1, "")
	}
	// SQS brings the message back by itself.
	tl := playJobs(t, "ready: 1, inFlight: 0, approximate: true")
	tl.run(2).see(3, "ready: 0, inFlight: 1")
	tl.end(10, 1, true).until(100).want(0, "").see(101, "ready: 1, inFlight: 0").want(1, "")
}

// churn ends every Job a second after it was made, for ten minutes, and returns how many there were.
func (tl *jobTimeline) churn(failed bool) int64 {
	tl.t.Helper()
	for second := 1.0; second <= 600; second++ {
		tl.run(second).end(second+0.5, tl.in.ReadyPods(), failed)
	}
	return tl.runs
}

func TestMessagesThatOthersHoldGetFewJobs(t *testing.T) {
	if jobs := playJobs(t, "ready: 0, inFlight: 50, arrived: 50, completed: 0").churn(false); jobs == 0 || jobs > 7 {
		t.Errorf("there were %d Jobs in ten minutes, want one after each pause", jobs)
	}
}

func TestFailingJobsBackOffUntilOneSucceeds(t *testing.T) {
	tl := playJobs(t, "ready: 5, inFlight: 0")
	if failed := tl.churn(true); failed != 30 {
		t.Errorf("%d Jobs failed in ten minutes, want six waves of five", failed)
	}
	tl.want(0, step.JobsFailing).finds(v1alpha1.ConditionWorkersHealthy, diagnose.JobsFailing).until(700).want(5, "")
	tl.run(701).see(702, "ready: 0, inFlight: 5")
	tl.end(703, 1, false).see(704, "ready: 1, inFlight: 4").want(5, step.Backlog).
		until(770).finds(v1alpha1.ConditionWorkersHealthy, diagnose.Working)
}

func TestOneFailureHoldsUpNoMessage(t *testing.T) {
	tl := playJobs(t, "ready: 2, "+counters)
	tl.run(2).see(3, "ready: 0, inFlight: 2")
	tl.end(10, 1, true).see(11, "ready: 1, inFlight: 1").want(2, step.Backlog).finds(v1alpha1.ConditionWorkersHealthy, diagnose.Working)
}

func TestJobsThatTakeNothingBackOff(t *testing.T) {
	for _, told := range []string{"", ", " + counters, ", inFlight: 0, approximate: true"} {
		t.Run(told, func(t *testing.T) {
			tl := playJobs(t, "ready: 0"+told)
			tl.see(0.5, "ready: 5")
			if jobs := tl.churn(false); jobs > 30 {
				t.Errorf("5 messages had %d Jobs in ten minutes", jobs)
			}
			tl.want(0, step.JobsTakeNothing).finds(v1alpha1.ConditionWorkersHealthy, diagnose.JobsTakeNothing).
				see(601, "ready: 4").want(4, step.Backlog)
		})
	}
}

func TestOneJobIsTriedAfterJobsThatTookNothing(t *testing.T) {
	paused := func() *jobTimeline {
		tl := playJobs(t, "ready: 0")
		tl.see(0.5, "ready: 50")
		tl.run(2).end(3, 50, false).until(10).want(0, step.JobsTakeNothing).until(20).want(1, step.JobsTakeNothing)
		return tl
	}
	paused().run(21).see(22, "ready: 49").want(50, step.Backlog)
	// An arrival may have hidden its take.
	paused().run(21).see(22, "ready: 51").want(51, step.Backlog)
}

// A RabbitMQ consumer is sent the next message as it acknowledges its own, and hands that back as it exits.
func TestAMessageThatWasHandedBackIsTakenOnce(t *testing.T) {
	tl := playJobs(t, "ready: 0, redelivered: 0, "+counters)
	tl.see(20, "ready: 2, arrived: 2")
	tl.run(21).see(22, "ready: 4, arrived: 4").see(23, "ready: 2, inFlight: 2").want(4, "").
		see(25, "inFlight: 0, completed: 2, redelivered: 1").want(4, "")
}

func TestJobsThatTakeNothingBackOffWhileMessagesArrive(t *testing.T) {
	tl := playJobs(t, "ready: 0")
	for second := 1; second <= 600; second++ {
		tl.see(float64(second), "ready: %d", 5+second/5)
		tl.run(float64(second)).end(float64(second)+0.5, tl.in.ReadyPods(), false)
	}
	tl.want(0, step.JobsTakeNothing)
}

func TestOneMessageGroupIsDoneOneAfterAnother(t *testing.T) {
	tl := playJobs(t, "ready: 10, inFlight: 0, approximate: true, grouped: true")
	tl.want(2, step.MessageGroups)
	for left, second := 9, 2.0; left >= 0; left, second = left-1, second+15 {
		if tl.in.Replicas == 0 {
			t.Fatalf("no Job for %d messages: %s", left+1, tl.last.Message)
		}
		tl.run(second).see(second+1, "ready: %d, inFlight: 1", left)
		tl.see(second+9, "inFlight: 0")
		tl.end(second+10, tl.in.ReadyPods(), false).until(second + 15)
	}
	if tl.runs > 13 {
		t.Errorf("10 messages had %d Jobs", tl.runs)
	}
}

func TestManyMessageGroupsGetMoreJobs(t *testing.T) {
	const grouped = "ready: 50, inFlight: 0, approximate: true, grouped: true"
	tl := playJobs(t, grouped)
	for i, want := range []int32{6, 18, 50} {
		second, held := float64(5*i+2), tl.in.Replicas
		tl.run(second).see(second+1, "ready: %d, inFlight: %d", 50-held, held).want(want, "")
	}
	playJobs(t, grouped+", maxConsumers: 30").want(30, step.MaxConsumers)
}
