package learn

import "math"

// findParked needs evidence, since a pod that runs long jobs looks the same.
func (t *intake) findParked(s *span, w *Worker, longestWait float64) {
	in, held, all := s.in, inFlight(s.in), float64(s.in.Replicas)
	if t.returning > 0 {
		t.parked = min(t.parked, held+ready(in))
	} else {
		t.parked = min(t.parked, held)
	}
	t.mayWait = t.mayWait && t.parked > 0 && !t.proven
	t.silence += s.seconds
	if s.completed.Or(0) > 0 || !s.completed.IsKnown() && s.rise < 0 {
		t.usual, t.pause, t.silence = t.holds, t.silence-s.seconds, 0
	} else if held <= t.parked && in.Running.Or(0) == 0 {
		t.silence = 0
	}

	if least := t.floor.observe(s, t.parked, w, longestWait); least > 0 && all > 0 && !t.proven {
		t.parked, t.mayWait = t.parked+least, t.mayWait || w.Prefetched() > 0
		t.holds, t.usual, t.full = 0, 0, false
	}

	// room is the most messages in flight that could be work.
	room := math.Inf(1)
	switch running, told := in.Running.Get(); {
	case all == 0 || ready(s.last) > 0:
	case told && running < int64(in.ReadyPods()) && s.completed.Or(0) == 0:
		// A worker with nothing to run would start what it holds, if it could.
		room = float64(running) * max(t.usual, 1)
	case w.Timed && t.silence > stillJobs*w.JobSeconds && held-t.parked > max(t.usual, w.Slots, 1)*all:
		room = 0
	case t.proven:
		if limit := t.holds*all + t.lingering; held-t.parked > limit+max(2, limit/4) {
			room = limit
		}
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

// floorJobs are the fewest that show a floor.
const floorJobs = 30

// floor notices a count in flight that jobs pass over without wearing it down. Were it made of
// those jobs, it would wander as they come and go.
type floor struct {
	// Over so many seconds with nothing ready, the count had this sum, sum of squares and least value.
	seconds, sum, squares, least float64
	// steps is the sum of its squared changes, and jobs how many were seen to pass.
	steps, jobs float64
	// unmoved is the latest completions that left the count exactly as it was, with no new pod to make them.
	unmoved float64
}

// observe returns the floor once there is evidence of one, and else zero.
func (f *floor) observe(s *span, parked float64, w *Worker, longestWait float64) float64 {
	held, change := inFlight(s.in)-parked, inFlight(s.in)-inFlight(s.last)
	if f.seconds == 0 {
		*f, change = floor{least: held}, 0
	}
	*f = floor{f.seconds + s.seconds, f.sum + held*s.seconds, f.squares + held*held*s.seconds, min(f.least, held), f.steps + change*change, f.jobs + s.completed.Or(max(-change, 0)), f.unmoved + s.completed.Or(0)}
	if change != 0 || pods(s.in) > pods(s.last) {
		f.unmoved = 0
	}
	mean := f.sum / max(f.seconds, epsilon)
	variance := f.squares/max(f.seconds, epsilon) - mean*mean
	standing := f.least - float64(s.in.Replicas)*w.Slots
	// Running jobs vary by about their count. A count that wanders varies by a sixth of its
	// squared steps, and by under a fourteenth of that once in 50,000. Clockwork hardly varies.
	switch least := f.least; {
	case ready(s.last) > 0 || least < 10 || variance > max(least/8, least*least/100) || f.seconds > 60*patience:
		f.seconds = 0
	case (w.Acks == AcksEarly || w.Prefetched() > 0) && f.unmoved >= max(floorJobs, held):
		// Had those messages waited for a slot, they would have had one by now, or jobs would have queued behind them.
		f.seconds = 0
		return held
	case w.Prefetched() > 0 && f.jobs >= max(floorJobs, standing/2) && standing > longestWait*f.jobs/f.seconds && variance < f.steps/6/2:
		// Pods were added to drain such a queue, and it has not moved.
		f.seconds = 0
		return least
	case f.seconds >= patience && f.jobs >= floorJobs && f.steps >= f.jobs/2 && variance > 0.5 && variance < f.steps/6/14:
		f.seconds = 0
		return least
	}
	return 0
}
