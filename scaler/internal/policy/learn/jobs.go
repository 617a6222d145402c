package learn

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// Failing Jobs are started after a pause that doubles between these.
const (
	FirstJobPause   = 10 * time.Second
	LongestJobPause = 5 * time.Minute
)

const (
	// readingLag is how long after a Job has ended the readings may still show its message.
	readingLag            = 5 * time.Second
	approximateReadingLag = time.Minute
)

// Jobs follows which Jobs have yet to take a message, and whether Jobs fail.
type Jobs struct {
	// Unfed Jobs have been started and have taken nothing. They will take what is ready.
	Unfed float64
	// Waves is how many times in a row Jobs have failed, each time followed by a pause.
	Waves       int
	PausedUntil time.Time

	started bool
	// ended Jobs finished shortly before endedAt.
	ended   int64
	endedAt time.Time
}

// observe balances the Jobs started against the messages taken. That works
// whenever the workers acknowledge, since either way a message stops being ready.
func (j *Jobs) observe(p *spec.Policy, s *span, clock *step.Clock) {
	last, in, perJob := s.last, s.in, float64(p.PerWorker)
	if !j.started || !last.Ready.IsKnown() {
		j.Unfed = float64(in.Replicas) // The bounds below say all that is known.
	}
	if !j.started {
		j.started, last = true, in
	}
	finished := max(in.Jobs.Finished-last.Jobs.Finished, 0)
	if finished > 0 {
		j.ended, j.endedAt = j.ended+finished, clock.Now
	}
	lag := readingLag
	if in.Approximate {
		lag = approximateReadingLag
	}
	if clock.Elapsed(j.endedAt, lag) {
		j.ended, j.endedAt = 0, time.Time{}
	}
	taken := 0.0
	if s.comparable {
		taken = s.arrived.Or(0) + s.growth(last.Redelivered, in.Redelivered).Or(0) + ready(last) - ready(in)
	}
	j.Unfed += max(float64(in.Replicas-last.Replicas)+float64(finished), 0) - max(taken, 0)/perJob
	pending := float64(in.Replicas - in.ReadyPods())
	most := pending + float64(in.Jobs.Booting) + float64(j.ended)
	if in.Ready.Or(1) == 0 {
		most = pending // A Job that runs beside an empty queue has had its chance.
	}
	j.Unfed = max(min(max(j.Unfed, pending), most, float64(in.Replicas)+float64(j.ended)-min(inFlight(in)/perJob, pods(in))), 0)

	switch {
	case in.Jobs.Sound > last.Jobs.Sound:
		j.Waves, j.PausedUntil = 0, time.Time{}
	case in.Jobs.Failed > last.Jobs.Failed && !clock.Now.Before(j.PausedUntil):
		j.PausedUntil = clock.Now.Add(min(FirstJobPause<<min(j.Waves, 8), LongestJobPause))
		j.Waves++
	}
}
