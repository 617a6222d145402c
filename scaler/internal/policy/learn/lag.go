package learn

import "github.com/weirscale/weir/shared/reading"

// lag makes up for counters that are older than the counts beside them, as RabbitMQ's are.
type lag struct {
	arrivals, completions advance
	// ended is the completions that the last span proved. They count a span later, since the worker is never learned from the newest backlog.
	ended float64
}

// correct counts what the span's counts prove, without waiting for the counters.
func (l *lag) correct(s span) span {
	if counted, known := s.arrived.Get(); known {
		fresh, early := l.arrivals.observe(counted, s.rise, s.seconds)
		s.arrived = reading.Known(fresh + early)
	}
	if counted, known := s.completed.Get(); known {
		// Ready messages can expire, so only those that left the workers prove completions.
		fresh, early := l.completions.observe(counted, min(-s.rise, inFlight(s.last)-inFlight(s.in)), s.seconds)
		s.completed, l.ended = reading.Known(fresh+l.ended), early
	}
	return s
}

// advance is the events that were counted before the broker's counter showed them.
type advance struct {
	// overdue is the part of ahead that is more than age seconds old.
	ahead, overdue, age float64
}

// observe returns the counted events that are new, and the proven ones that the counter has yet to show.
func (a *advance) observe(counted, proven, seconds float64) (fresh, early float64) {
	fresh = max(counted-a.ahead, 0)
	early = max(proven-fresh, 0)
	a.ahead, a.overdue = max(a.ahead-counted, 0)+early, max(a.overdue-counted, 0)
	// The counter never shows some, such as delayed messages that have fallen due.
	if a.age += seconds; a.age >= counterLag.Seconds() {
		*a = advance{ahead: a.ahead - a.overdue, overdue: a.ahead - a.overdue}
	}
	return fresh, early
}
