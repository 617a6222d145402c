package learn

// inherited is a backlog that was found beside running pods, before anything was known of the traffic.
// Another scaler let it build up, and unless the broker tells its age, it may be of any.
type inherited struct {
	// Of size messages of unknown age, left have yet to start.
	size, left float64
	// The last of them started at startedAt, with so many seconds to spare by its date.
	startedAt, spare float64
}

// observe reports whether the span found such a backlog, of so many messages.
func (b *inherited) observe(s *span, messages, peakPerSecond float64) bool {
	if s.comparable || peakPerSecond > 0 || pods(s.in) == 0 {
		return false
	}
	if !tellsAge(s.in) {
		*b = inherited{size: messages, left: messages}
	}
	return true
}

// start takes in messages that have started.
func (b *inherited) start(messages, spare, clock float64) {
	if b.left > 0 {
		b.left, b.startedAt, b.spare = max(b.left-messages, 0), clock, spare
	}
}

// doubtful returns how many may have been late. None was if the arrivals bring such a backlog within the time to spare.
func (b *inherited) doubtful(perSecond, clock float64) float64 {
	if b.left == 0 && (b.size <= b.spare*perSecond || clock-b.startedAt > 60*doubtMinutes) {
		*b = inherited{}
	}
	return b.size - b.left
}
