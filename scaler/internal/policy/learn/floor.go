package learn

// A floor takes floorJobs to show. One reading can leave the count as it was by chance, but not floorReadings in a row.
const floorJobs, floorReadings = 30, 10

// floor notices a count in flight that jobs pass over without wearing it down. Were it made of
// those jobs, it would wander as they come and go.
type floor struct {
	// Over so many seconds with nothing ready, the count had this sum, sum of squares and least value.
	seconds, sum, squares, least float64
	// steps is the sum of its squared changes, and jobs how many were seen to pass.
	steps, jobs float64
	// unmoved is the latest completions that left the count exactly as it was, with no new pod to make them. So many readings showed those.
	unmoved, readings float64
}

// observe returns the floor once there is evidence of one, and else zero.
func (f *floor) observe(s *span, parked float64, w *Worker, longestWait float64) float64 {
	held, change := inFlight(s.in)-parked, inFlight(s.in)-inFlight(s.last)
	if f.seconds == 0 {
		*f, change = floor{least: held}, 0
	}
	*f = floor{f.seconds + s.seconds, f.sum + held*s.seconds, f.squares + held*held*s.seconds, min(f.least, held), f.steps + change*change, f.jobs + s.completed.Or(max(-change, 0)), f.unmoved + s.completed.Or(0), f.readings + min(s.completed.Or(0), 1)}
	if change != 0 || pods(s.in) > pods(s.last) {
		f.unmoved, f.readings = 0, 0
	}
	mean := f.sum / max(f.seconds, epsilon)
	variance := f.squares/max(f.seconds, epsilon) - mean*mean
	standing := f.least - float64(s.in.Replicas)*w.Slots
	// Running jobs vary by about their count, and seldom by under a quarter of it. A count that wanders varies by a sixth
	// of its squared steps, and seldom by under a fourteenth of that. Clockwork hardly varies.
	switch least := f.least; {
	case ready(s.last) > 0 || least < 10 || variance > max(least/8, least*least/100) || f.seconds > 60*patience:
		f.seconds = 0
	case (w.Acks == AcksEarly || w.Prefetched() > 0) && f.unmoved >= max(floorJobs, held) && f.readings >= floorReadings:
		// Had those messages waited for a slot, they would have had one by now, or jobs would have queued behind them.
		f.seconds = 0
		return held
	case w.Prefetched() > 0 && f.seconds >= 3*(patience+w.JobSeconds) && f.jobs >= max(floorJobs, standing/2) && standing > longestWait*f.jobs/f.seconds && variance < f.steps/6/2:
		// Pods were added to drain such a queue, have had time to, and it has not moved.
		f.seconds = 0
		return least
	case f.seconds >= patience && f.jobs >= floorJobs && f.steps >= f.jobs/2 && variance > 0.5 && variance < min(f.steps/6/14, least/4):
		f.seconds = 0
		return least
	}
	return 0
}
