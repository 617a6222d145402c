package learn

// inherited is a backlog that was found beside running pods, before anything was known of the traffic.
// Another scaler let it build up, and unless the broker tells its age, it may be of any.
type inherited struct {
	// So many messages of unknown age were found at foundAt.
	size, foundAt float64
	// Of those, doubted have started and may have been late. The last did at startedAt, with so many seconds to spare by its date.
	doubted, startedAt, spare float64
}

// observe reports whether the span found such a backlog, of so many messages.
func (b *inherited) observe(s *span, messages, peakPerSecond, clock float64) bool {
	if s.comparable || peakPerSecond > 0 || pods(s.in) == 0 {
		return false
	}
	if !s.tells(s.in.OldestAgeSeconds) {
		*b = inherited{size: messages, foundAt: clock}
	}
	return true
}

// start takes in messages that have started after so long, which is known to within a poll.
func (b *inherited) start(messages, waited, target, poll, clock float64) {
	if b.size > 0 && clock-waited <= b.foundAt+poll {
		b.doubted, b.startedAt, b.spare = min(b.doubted+messages, b.size), clock, target-waited
	}
}

// doubtful returns how many may lately have been late. None was if the arrivals bring such a backlog within the time to spare.
func (b *inherited) doubtful(perSecond, clock float64) float64 {
	if b.size <= b.spare*perSecond || clock-b.startedAt > 60*doubtMinutes {
		b.doubted = 0
	}
	return b.doubted
}
