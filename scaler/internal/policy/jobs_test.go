package policy

import (
	"testing"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

const startsJobs = "scaleTargetRef: {apiVersion: batch/v1, kind: CronJob, name: encode}, maxReplicas: 100"

func playJobs(t *testing.T) *timeline {
	tl := play(t, startsJobs)
	tl.slowPods, tl.in.ReadyReplicas = true, reading.Known[int32](0)
	return tl
}

func TestJobsThatStayPendingAreNotStartedAgain(t *testing.T) {
	playJobs(t).see(0, "ready: 3, inFlight: 0").want(3, step.Backlog).
		until(300).want(3, "").restart().want(3, "").
		see(301, "readyReplicas: 3, jobs: {booting: 3}").want(3, "").restart().want(3, "").
		see(302, "ready: 4").want(4, step.Backlog)
}

func TestNewMessagesGetJobsAtOnceWheneverWorkersAcknowledge(t *testing.T) {
	for _, inFlight := range []int{0, 20} {
		for _, arrived := range [][2]string{{"20", "30"}, {"null", "null"}} {
			playJobs(t).see(0, "ready: 20, inFlight: 0, arrived: %s", arrived[0]).want(20, "").
				see(3, "readyReplicas: 20, jobs: {booting: 20}").want(20, "").
				see(4, "ready: 0, inFlight: %d", inFlight).want(20, step.RunningJobs).
				see(5, "ready: 10, arrived: %s", arrived[1]).want(30, step.Backlog).
				edit(startsJobs+", schedules: [{start: '0 0 * * *', end: '0 9 * * *', maxReplicas: 1}]").want(30, step.RunningJobs).
				edit(startsJobs+", pausedReplicas: 0").want(30, step.RunningJobs)
		}
	}
}

func TestAJobThatEndsBeforeTheNextReadingIsNotStartedAgain(t *testing.T) {
	playJobs(t).see(0, "ready: 1, inFlight: 0").want(1, "").
		see(2, "replicas: 0, jobs: {finished: 1, sound: 1}").want(0, "").
		see(3, "ready: 0").until(60).want(0, step.Idle).
		see(61, "ready: 1").want(1, "")
}

func TestFailingJobsBackOffUntilOneIsSound(t *testing.T) {
	tl := playJobs(t).see(0, "ready: 5, inFlight: 0")
	var failed int32
	for second := 1; second <= 600; second++ {
		failed += tl.in.Replicas
		tl.see(float64(second), "replicas: 0, jobs: {finished: %d, failed: %[1]d}", failed)
	}
	if failed != 30 {
		t.Errorf("%d Jobs failed in ten minutes, want six waves of five", failed)
	}
	tl.want(0, step.JobsFailing).finds(v1alpha1.ConditionWorkersHealthy, string(step.JobsFailing)).
		see(601, "jobs: {sound: 1}").want(5, step.Backlog)
}
