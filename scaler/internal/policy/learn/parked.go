package learn

import (
	"math"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
)

// allRun reports whether every message in flight is told to be a job that runs, so that none is parked.
func allRun(in *observe.Observation) bool {
	return in.NoPrefetch || in.Prefetch.IsKnown() && in.Prefetch == in.Concurrency
}

// findParked needs evidence, since a pod that runs long jobs looks the same.
func (t *intake) findParked(s *span, w *Worker) {
	in, held, all := s.in, inFlight(s.in), float64(s.in.Replicas)
	switch {
	case allRun(in):
		t.parked = 0
	case t.returning > 0:
		t.parked = min(t.parked, held+ready(in))
	default:
		t.parked = min(t.parked, held)
	}
	t.mayWait = t.parked > 0 && (t.mayWait && !t.proven || w.Prefetched() > 0)
	t.silence += s.seconds
	if s.completed.Or(0) > 0 || !s.completed.IsKnown() && s.rise < 0 {
		t.usual, t.pause, t.silence = t.holds, t.silence-s.seconds, 0
	} else if held <= t.parked && in.Running.Or(0) == 0 {
		t.silence = 0
	}

	// room is the most messages in flight that could be work.
	room := math.Inf(1)
	switch running, told := in.Running.Get(); {
	case all == 0 || s.lastBacklog > 0 || allRun(in):
	case told && running < int64(in.ReadyPods()) && s.completed.Or(0) == 0:
		// A worker with nothing to run would start what it holds, if it could.
		room = float64(running) * max(t.usual, 1)
	case w.Timed && t.silence > stillJobs*w.JobSeconds && held-t.parked > max(t.usual, w.Slots, 1)*all:
		room = 0
	}
	excess := held - t.parked - room
	if excess < 1 || t.excessFor == 0 {
		t.excess, t.excessFor = excess, 0
	}
	if excess < 1 {
		return
	}
	t.excess, t.excessFor = min(t.excess, excess), t.excessFor+s.seconds
	if t.excessFor >= patience {
		t.parked, t.excessFor = t.parked+math.Floor(t.excess), 0
		if !t.proven {
			t.holds, t.full = t.usual, false
		}
	}
}

// park takes so many more messages to be parked, beside pods that take holds each. That is zero if it is no longer known.
func (t *intake) park(s *span, messages, holds float64, w *Worker) {
	t.parked, t.mayWait = t.parked+messages, t.mayWait || w.Prefetched() > 0
	t.know(holds)
	t.usual, t.most = holds, holds
	if holds > 0 {
		t.lingering, t.base, t.latest = 0, point{}, point{}
	} else {
		t.raiseHolds(s)
	}
}
