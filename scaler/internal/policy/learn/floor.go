package learn

import (
	"cmp"
	"math"
)

const (
	// A floor is at least lowestFloor messages. It takes floorJobs to show, over floorReadings, since a few can mislead by chance.
	lowestFloor, floorJobs, floorReadings = 10, 30, 10
	// Traffic must follow the count floorSteepness times as steeply as it would if all were work, beyond floorDeviations standard errors.
	floorSteepness, floorDeviations = 2.5, 2.5
	// With under walkEvents for each unit of its variance the count may be a random walk, whose slope misleads by one error more (Dickey and Fuller).
	walkEvents = 20
	// A count with under leastVariance has hardly moved, and shows no slope.
	leastVariance = 0.05
	// floorMemory is in seconds. Parked messages come and go, so older readings say little.
	floorMemory = 3600
)

// floor notices messages in flight that jobs pass over. With none ready, Little's law gives
//
//	messages a second = (in flight - parked) / job time
//
// So a tenth more in flight goes with at most a tenth more traffic, unless much of it is parked. That must show in the arrivals
// before a count and in the completions after it. Where jobs all take as long, either alone can mislead.
type floor struct {
	arrivals, completions line
	// least is the fewest in flight since the lines began. Very long jobs stay too, but are under half of the recent peak.
	least, peak float64
	// next is the open passage, and earlier the opening of the one before it.
	next    passage
	earlier float64
	// unmoved is the latest completions that left the count exactly as it was. So many readings showed those.
	unmoved, readings float64
}

// passage is what came and went in some seconds, since so many were in flight.
type passage struct{ seconds, arrived, completed, opening float64 }

// observe returns how many more messages are parked, once there is evidence of any.
func (f *floor) observe(s *span, t *intake, w *Worker) float64 {
	before, held := inFlight(s.last)-t.parked, inFlight(s.in)-t.parked
	if f.least < max(lowestFloor, f.arrivals.mean()/2) || f.arrivals.seconds > floorMemory {
		f.arrivals, f.completions, f.least = line{}, line{}, held
	}
	f.least, f.peak = min(f.least, held), max(f.peak*(1-s.weight(peakMemory)), held)
	if !s.comparable || s.lastBacklog > 0 || f.least < lowestFloor {
		f.next, f.earlier, f.unmoved, f.readings = passage{}, 0, 0, 0
		return 0
	}
	done := s.completed.Or(max(before-held, 0))
	if f.unmoved, f.readings = f.unmoved+done, f.readings+min(done, 1); held != before {
		f.unmoved, f.readings = 0, 0
	}
	f.pass(passage{s.seconds, s.arrived.Or(max(held-before, 0)), done, before}, held, s.poll)
	// So many completions may be only the starts in idle slots, beside pods that hang. A worker that is known can wait for all of them.
	idle := min(held, pods(s.in)*w.Slots)
	if t.proven && w.Acks == AcksEarly {
		idle = surplusFactor * pods(s.in) * w.Slots
	}
	switch {
	case (w.Acks == AcksEarly || w.Prefetched() > 0) && f.unmoved >= max(floorJobs, idle) && f.readings >= floorReadings:
		// Had those messages waited for a slot, some would have had one by now, or jobs would have queued behind them.
		return held
	case !s.counted && f.arrivals.variance() > f.least/4:
		// A count's steps show only some of the traffic, so it must also vary far less than running jobs do.
	case f.least > f.peak/2 && f.arrivals.steep() && f.completions.steep():
		return f.least
	}
	return 0
}

// pass takes in a span that ended with so many in flight. The lines get a point with each new reading, or when one is overdue.
func (f *floor) pass(more passage, held, poll float64) {
	next := &f.next
	if next.seconds > 0 {
		more = passage{next.seconds + more.seconds, next.arrived + more.arrived, next.completed + more.completed, next.opening}
	}
	if *next = more; next.seconds > 0 && (next.arrived+next.completed > 0 || next.seconds >= 2*poll) {
		f.arrivals.add(held, next.arrived, next.seconds)
		before := next.opening
		if held-before != next.arrived-next.completed {
			before = cmp.Or(f.earlier, before) // The counters lag, so some of those jobs had ended by the opening.
		}
		f.completions.add(before, next.completed, next.seconds)
		f.earlier, *next = next.opening, passage{}
	}
}

// line fits some events a second to the messages in flight, by least squares.
type line struct{ points, seconds, held, heldSquares, events, eventSquares, products float64 }

func (l *line) add(held, events, seconds float64) {
	l.points, l.seconds = l.points+1, l.seconds+seconds
	l.held, l.heldSquares = l.held+held*seconds, l.heldSquares+held*held*seconds
	l.events, l.eventSquares, l.products = l.events+events, l.eventSquares+events*events/seconds, l.products+held*events
}

func (l *line) mean() float64 { return l.held / max(l.seconds, epsilon) }

func (l *line) variance() float64 { return l.heldSquares/max(l.seconds, epsilon) - l.mean()*l.mean() }

// steep reports whether the line surely misses the origin by far.
func (l *line) steep() bool {
	variance := l.variance()
	if l.seconds < patience || l.events < floorJobs || l.points < floorReadings || variance < leastVariance {
		return false
	}
	perSecond := l.events / l.seconds
	slope := (l.products/l.seconds - l.mean()*perSecond) / variance
	// A few points can lie on a line by chance, so the noise is at least that of random events.
	noise := max((l.eventSquares/l.seconds-perSecond*perSecond-slope*slope*variance)/l.points, perSecond/l.seconds)
	deviations := floorDeviations + min(walkEvents*variance/l.events, 1)
	return (slope-deviations*math.Sqrt(noise/variance))*l.mean() > floorSteepness*perSecond
}
