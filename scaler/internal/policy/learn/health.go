package learn

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// Messages are being redelivered if at least fewestEvents have come back within about
	// recentEvents, and more than were completed. As many completions make a rough job time.
	fewestEvents = 5
	recentEvents = time.Minute
)

// Health is the signs of trouble with the workers. Each time is the start of a state, and zero outside it.
type Health struct {
	// Redelivering means that more messages come back than are completed, and OnlyRedelivering that nothing else has moved of late.
	Redelivering, OnlyRedelivering bool
	// UnreadySince is since when no starting pod has become ready.
	UnreadySince time.Time
	// SilentSince is since when there has been work, and no sign of a job's end.
	SilentSince time.Time
	// SilentFromStart means that the silence was there at the first reading, and so may be older.
	SilentFromStart bool
	// UsualJobSeconds is the job time as of then, if one was known.
	UsualJobSeconds float64
	// BusySeconds is the longest that work went on without a break, which no job has outlasted.
	BusySeconds float64
	// Booting means that some ready pod does not consume yet.
	Booting bool
	// RoughJobSeconds is a job time that errs on the long side, for the backlog rule.
	RoughJobSeconds reading.Value[float64]
}

type health struct {
	unreadySince, silentSince, busySince time.Time
	busySeconds, usualJobSeconds         float64
	// interrupted means that there has been a reading with no silence.
	interrupted bool
	// progressAt is when a message last arrived or was completed.
	progressAt time.Time
	// These are fading counts. Removed pods may yet hand back so many messages, which is no fault of the workers.
	redelivered, completed, handedBack float64
	// firstJobs is how many completions new pods may yet make with no job ending.
	firstJobs float64
}

func (h *health) observe(s *span, known *Estimates, clock *step.Clock) Health {
	last, in, keep := s.last, s.in, 1-s.weight(recentEvents.Seconds())
	h.handedBack *= keep
	if in.Replicas < last.Replicas {
		h.handedBack += inFlight(last)
	}
	again := s.redelivered.Or(0)
	h.redelivered = h.redelivered*keep + max(again-h.handedBack, 0)
	h.handedBack = max(h.handedBack-again, 0)
	h.completed = h.completed*keep + s.completed.Or(0)
	if last.Arrived != in.Arrived || last.Completed != in.Completed || !in.Completed.IsKnown() {
		h.progressAt = clock.Now
	}

	if in.ReadyPods() > last.ReadyPods() {
		h.unreadySince = time.Time{}
	}
	clock.Track(&h.unreadySince, in.ReadyPods() < in.Replicas)
	// Workers that acknowledge early complete a message for each slot of a new pod, though no job has ended.
	// One that only seems to prefetch may be such a worker, but is not waited for as long.
	if w, added := &known.Worker, max(pods(in)-pods(last), 0); w.Acks == AcksEarly {
		h.firstJobs += added * max(w.Slots, w.Holds/2)
	} else if h.firstJobs *= keep; w.Prefetched() > 0 {
		h.firstJobs += added * 2 * w.Slots
	}
	h.firstJobs -= s.completed.Or(0)
	if finished(s, h.firstJobs >= 0) {
		h.silentSince, h.interrupted = time.Time{}, true
	}
	if h.silentSince.IsZero() && known.Worker.Timed {
		h.usualJobSeconds = known.Worker.JobSeconds
	}
	h.firstJobs = max(h.firstJobs, 0)
	clock.Track(&h.silentSince, in.Whole() && in.Unfinished() > known.Parked && in.ReadyPods() > 0)
	h.interrupted = h.interrupted || in.Whole() && h.silentSince.IsZero()
	if s.redeployed {
		h.busySeconds = 0
	}
	if !h.busySince.IsZero() {
		h.busySeconds = max(h.busySeconds, clock.Now.Sub(h.busySince).Seconds())
	}
	clock.Track(&h.busySince, in.InFlight.Or(0)+in.AcknowledgedJobs() > known.Parked)

	found := Health{UnreadySince: h.unreadySince, SilentSince: h.silentSince, SilentFromStart: !h.interrupted, UsualJobSeconds: h.usualJobSeconds, BusySeconds: h.busySeconds}
	found.Redelivering = in.Backlog() > 0 && h.redelivered >= fewestEvents && h.redelivered > h.completed
	found.OnlyRedelivering = found.Redelivering && clock.Elapsed(h.progressAt, recentEvents)
	if h.completed >= fewestEvents {
		// Little's law, over a count that is still filling up, errs on the long side.
		found.RoughJobSeconds = reading.Known(float64(in.InFlight.Or(0)+in.AcknowledgedJobs()) * recentEvents.Seconds() / h.completed)
	}
	return found
}

// finished reports whether the span shows that a job has ended.
func finished(s *span, onlyBegun bool) bool {
	switch {
	case s.in.Running.Or(0) < s.last.Running.Or(0):
		return true
	case s.in.Completed.IsKnown():
		return moved(s.last.Completed, s.in.Completed) && (!onlyBegun || !s.completed.IsKnown())
	}
	return s.rise < 0 || s.in.CompletionsPerMinute.Or(0) > 0
}
