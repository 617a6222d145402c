package learn

const (
	// A wait of up to longestSleep seconds can be a pod's pause between polls. One that is not seen again fades over sleepMemory.
	longestSleep, sleepMemory = 15, 900
	// A message seldom comes just as the pause begins, so that is taken to be sleepMargin times its wait.
	sleepMargin = 1.5
)

// sleep learns how long workers pause when they find the queue empty.
// Messages that have waited for less than that are no sign that the pods are full.
type sleep struct {
	seconds float64
	// waited is how long the oldest ready message has, and backlog the ready ones if that is longer than the pause.
	waited, backlog float64
}

// observe sets the span's backlogs. It reports whether pods that seemed full were only asleep.
func (z *sleep) observe(s *span) (misjudged bool) {
	z.seconds *= 1 - s.weight(sleepMemory)
	z.waited += s.seconds
	allTaken := s.comparable && s.seconds > 0 && ready(s.in) <= s.arrived.Or(0)
	// The same pods took more than they completed, so they had room while those messages waited.
	hadRoom := ready(s.last)-ready(s.in) > s.completed.Or(0) && inFlight(s.in) > inFlight(s.last) && !s.starting() && s.steady > s.settle()
	if allTaken && hadRoom && z.waited <= longestSleep {
		misjudged, z.backlog = z.backlog > 0, 0
		z.seconds = max(z.seconds, sleepMargin*z.waited)
	}
	if allTaken || ready(s.last) == 0 {
		z.waited = 0
	}
	s.lastBacklog, z.backlog = z.backlog, 0
	if z.waited >= z.seconds-0.5 {
		z.backlog = ready(s.in)
	}
	s.backlog = z.backlog
	return misjudged
}
