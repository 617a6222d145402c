package learn

import "math"

// Messages are parked if the traffic falls ebbFactor times while stayingShare of them stay in flight.
// Very long jobs stay too, but are a far smaller share.
const ebbFactor, stayingShare = 3, 0.75

// traffic is the messages that came and went in some time with none ready, and what was in flight meanwhile.
type traffic struct{ seconds, heldSeconds, podSeconds, arrived, completed, least float64 }

func (t traffic) held() float64 { return t.heldSeconds / max(t.seconds, epsilon) }

// passed is the messages that surely went through.
func (t traffic) passed() float64 { return min(t.arrived, t.completed) }

// ebb notices messages that stay in flight when the traffic falls. By Little's law, work would have fallen with it.
// It needs no job time, which such messages make too long.
type ebb struct {
	// busiest had the most traffic for each message in flight. Its least is the fewest since it began.
	open, busiest traffic
}

// observe returns how many more messages are parked, once there is evidence of any.
func (e *ebb) observe(s *span, parked float64) float64 {
	now, busy, held := &e.open, &e.busiest, inFlight(s.in)-parked
	busy.least = min(busy.least, held)
	if ready(s.last) > 0 || !s.arrived.IsKnown() || !s.completed.IsKnown() {
		*now = traffic{}
		return 0
	}
	if now.seconds == 0 {
		now.least = held
	}
	*now = traffic{
		now.seconds + s.seconds, now.heldSeconds + held*s.seconds, now.podSeconds + pods(s.in)*s.seconds,
		now.arrived + s.arrived.Or(0), now.completed + s.completed.Or(0), min(now.least, held),
	}
	stayed := busy.least >= max(stayingShare*busy.held(), floorJobs)
	switch {
	case now.seconds < max(patience, s.settle()):
	case now.passed() >= floorJobs && (!stayed || now.passed()*busy.heldSeconds >= busy.passed()*now.heldSeconds):
		*e = ebb{busiest: *now}
	case stayed:
		return e.compare()
	}
	return 0
}

// compare ends the open traffic once enough jobs were due in it.
func (e *ebb) compare() (parked float64) {
	now, busy := e.open, e.busiest
	due, seen := busy.passed()*min(now.heldSeconds/busy.heldSeconds, now.podSeconds/busy.podSeconds), max(now.arrived, now.completed)
	if due < floorJobs {
		return 0
	}
	e.open = traffic{}
	if ebbFactor*(seen+math.Sqrt(seen)) > due {
		return 0
	}
	// The line through both gives what would be in flight with no traffic at all.
	rate, busyRate := seen/now.seconds, busy.passed()/busy.seconds
	return math.Floor(min(busy.least, now.held()-rate*(busy.held()-now.held())/(busyRate-rate)))
}
