package learn

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// The pods run lightly for trialJobs job times.
	trialJobs = 1.5
	// They are then between these many times as many as the load needs: more, the likelier a deep prefetch is.
	leastLightness, mostLightness = 2, 4
	// A hidden wait is worth a trial from this share of targetWait, since one long job can make it many times as long.
	worthTrial = 0.15
	// Up to fewHeld messages in a pod are no sign of a prefetch.
	fewHeld = 25
)

// lightRun tests whether the messages that pods hold run or wait. More pods shorten a wait, but not a job.
type lightRun struct {
	trial trial
	since time.Time
}

// observe returns how many pods should run, and zero outside a trial. Trials come at
// growing intervals, while a wait that the pods may hide could make messages late.
func (r *lightRun) observe(p *spec.Policy, s *span, w *workerLearner, known *Flow, clock *step.Clock) float64 {
	matters := w.HiddenSeconds() > worthTrial*p.Wait.Seconds() || w.HiddenSeconds() > 0 && known.Lateness.AtWorst > cautiousLateShare
	// Pods that hold few and were never full are first tried fuller, which also shows parked messages.
	matters = matters && (w.Full || w.Holds > fewHeld)
	// There must be an earlier stretch to compare with.
	clock.Track(&r.since, matters && w.Timed && s.counted && w.fit.stretches > 0 && (!r.since.IsZero() || r.trial.open(clock)))
	if clock.Elapsed(r.since, step.Duration(known.PodStart+trialJobs*w.JobSeconds)) {
		r.trial.upheld(clock)
		r.trial.dueAt = r.trial.dueAt.Add(step.Duration(trialJobs * w.JobSeconds))
		r.since = time.Time{}
	}
	if r.since.IsZero() {
		return 0
	}
	// The mean job time lags while pods fill. Either may be wrong, so no more count as busy than the messages explain.
	holds, job := max(w.Holds, 1), max(w.JobSeconds, w.fit.jobSeconds(w.Slots))
	busy := min(known.Arrivals.Lasting*job/known.Room, 2*float64(s.in.Unfinished())/holds)
	return busy * min(max(known.Room/w.fit.likely(holds), leastLightness), mostLightness)
}
