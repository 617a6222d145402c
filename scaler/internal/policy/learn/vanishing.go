package learn

// vanishWindow is how many seconds messages must be missing, which is longer than counters lag.
const vanishWindow = 12

// vanishing finds messages that arrived, and are neither completed nor in the queue.
// It is slower than overflow, but needs no reading that catches the queue full.
type vanishing struct {
	// missing is how many have not been reported yet. In this window least were the fewest, and the backlog fell by fall.
	missing, least, fall, seconds float64
	// waited is whether messages were ready in this window and in the one before. Only those can have gone unstarted.
	waited [2]bool
}

// observe returns how many have newly been found.
func (v *vanishing) observe(s *span) (vanished float64) {
	more, known := s.unaccounted()
	if !known {
		*v = vanishing{}
		return 0
	}
	v.missing, v.fall = v.missing+more, v.fall-s.rise
	// Some brokers count a delayed message as it is sent.
	v.least, v.waited[0] = min(v.least, v.missing-float64(s.in.Delayed.Or(0))), v.waited[0] || ready(s.in) > 0
	if v.seconds += s.seconds; v.seconds < vanishWindow {
		return 0
	}
	// Counters that lag have yet to show the completions of a fall.
	gone := max(v.least-max(v.fall, 0), 0)
	if v.waited[0] || v.waited[1] {
		vanished = gone
	}
	*v = vanishing{missing: v.missing - gone, least: v.missing - gone, waited: [2]bool{1: v.waited[0]}}
	return vanished
}
