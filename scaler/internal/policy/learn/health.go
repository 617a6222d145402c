package learn

import (
	"cmp"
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
	// SilentSince is since when there has been work, and no sign of a job's end. Since MaybeSilentSince there has been no sure one.
	SilentSince, MaybeSilentSince time.Time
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
	unreadySince, busySince time.Time
	// grewAt is when a pod last became ready.
	grewAt                       time.Time
	silence, doubt               silence
	busySeconds, usualJobSeconds float64
	// working means that the pods had work at the last whole reading. A silence goes on through a gap.
	working bool
	// interrupted means that there has been a reading with no silence.
	interrupted bool
	// wereFinishing means that a rate, which is minutes old, showed completions. When it
	// falls to zero, the silence may have begun at the counts' last sign of life.
	wereFinishing bool
	// progressAt is when a message last arrived or was completed.
	progressAt time.Time
	// These are fading counts. Removed pods may yet hand back so many messages, which is no fault of the workers.
	redelivered, completed, handedBack float64
}

func (h *health) observe(s *span, known *Estimates, holds float64, clock *step.Clock) Health {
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
		h.unreadySince, h.grewAt = time.Time{}, clock.Now
	}
	clock.Track(&h.unreadySince, s.starting())
	w, earlyAcks := &known.Worker, 0.0
	if w.Acks == AcksEarly {
		earlyAcks = w.Slots
	}
	if in.Whole() {
		h.working = in.Unfinished() > known.Parked && in.ReadyPods() > 0
	}
	noneIdle := noSlotIdle(s, holds)
	h.wereFinishing = !in.Completed.IsKnown() && in.CompletionsPerMinute.Or(0) > 0
	if h.silence.observe(s, earlyAcks, noneIdle, h.working && !h.wereFinishing, clock) && in.Whole() {
		h.interrupted = true
	}
	// Unless it was told otherwise, any pod may acknowledge early, with a slot for each message that it holds or, where none shows, with many.
	if !w.Told.Acks || w.Acks == AcksEarly && !w.Told.Slots {
		earlyAcks = max(earlyAcks, cmp.Or(holds, manyJobs))
	}
	if sure := h.doubt.observe(s, earlyAcks, noneIdle, h.working, clock); w.Timed && (sure || h.wereFinishing) {
		h.usualJobSeconds = w.JobSeconds
	}
	if s.redeployed {
		h.busySeconds = 0
	}
	if !h.busySince.IsZero() {
		h.busySeconds = max(h.busySeconds, clock.Now.Sub(h.busySince).Seconds())
	}
	clock.Track(&h.busySince, in.InFlight.Or(0)+in.AcknowledgedJobs() > known.Parked)

	found := Health{UnreadySince: h.unreadySince, SilentSince: h.silence.since, MaybeSilentSince: h.maybeSilentSince(), SilentFromStart: !h.interrupted, UsualJobSeconds: h.usualJobSeconds, BusySeconds: h.busySeconds}
	found.Redelivering = in.Backlog() > 0 && h.redelivered >= fewestEvents && h.redelivered > h.completed
	found.OnlyRedelivering = found.Redelivering && clock.Elapsed(h.progressAt, recentEvents)
	if h.completed >= fewestEvents {
		// Little's law, over a count that is still filling up, errs on the long side.
		found.RoughJobSeconds = reading.Known(float64(in.InFlight.Or(0)+in.AcknowledgedJobs()) * recentEvents.Seconds() / h.completed)
	}
	return found
}

// maybeSilentSince takes a late rate for a sign of life, unless it may be only the first acknowledgements of new pods.
func (h *health) maybeSilentSince() time.Time {
	if h.wereFinishing && h.grewAt.Before(h.doubt.since) {
		return time.Time{}
	}
	return h.doubt.since
}
