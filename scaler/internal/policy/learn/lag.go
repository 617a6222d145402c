package learn

// advance counts arrivals that the backlog shows before the broker's counter does, and only once.
type advance struct {
	// ahead is how many the counter has yet to show, and overdue those of them that are age seconds old or more.
	ahead, overdue, age float64
}

// observe returns the span's arrivals, given the counter's growth.
func (a *advance) observe(s *span, counted float64) float64 {
	a.ahead, a.overdue = a.ahead-counted, max(a.overdue-counted, 0)
	arrived := max(-a.ahead, s.rise, 0)
	a.ahead += arrived
	// The counter never shows some, such as delayed messages that have fallen due.
	if a.age += s.seconds; a.age >= counterLag.Seconds() {
		*a = advance{ahead: a.ahead - a.overdue, overdue: a.ahead - a.overdue}
	}
	return arrived
}
