package learn

const (
	// vanishWindow is how many seconds messages must be missing, which is longer than counters lag.
	vanishWindow = 12
	// A queue that was read at this share of its maximum length may have been full between two readings.
	nearlyFull = 0.7
)

// vanishing finds messages that arrived, and are neither completed nor in the queue.
// It is slower than overflow, but needs no reading that catches the queue full.
type vanishing struct {
	// missing is how many have not been reported yet. In this window least were the fewest, and the backlog fell by fall.
	missing, least, fall, seconds float64
	// most is the most that were ready in this window and in the one before. Only those can have gone unstarted.
	most [2]float64
}

// observe returns how many have newly been found: dropped by a queue of this maximum length, or gone for a cause that does not show.
func (v *vanishing) observe(s *span, length float64) (dropped, vanished float64) {
	more, known := s.unaccounted()
	if !known {
		*v = vanishing{}
		return 0, 0
	}
	v.missing, v.fall = v.missing+more, v.fall-s.rise
	// Some brokers count a delayed message as it is sent.
	v.least, v.most[0] = min(v.least, v.missing-float64(s.in.Delayed.Or(0))), max(v.most[0], ready(s.in))
	if v.seconds += s.seconds; v.seconds < vanishWindow {
		return 0, 0
	}
	// Counters that lag have yet to show the completions of a fall.
	gone := max(v.least-max(v.fall, 0), 0)
	most, next := max(v.most[0], v.most[1]), v.most[0]
	if v.least > gone {
		next = most // Those that the fall may yet explain went missing beside that backlog.
	}
	switch {
	case length > 0 && most >= nearlyFull*length:
		dropped = gone
	case most > 0:
		vanished = gone
	}
	*v = vanishing{missing: v.missing - gone, least: v.missing - gone, most: [2]float64{1: next}}
	return dropped, vanished
}
