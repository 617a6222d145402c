package learn

import "cmp"

// Losses are real from this many messages, and this share of the arrivals.
const fewestLost, leastLostShare = 10, 0.05

// Overflow is what is known of the queues' maximum lengths.
type Overflow struct {
	// Length is the shortest, and zero where none is known.
	Length float64
	// Dropping means that a queue loses messages now. Refusing means that it does not
	// count those, and is still full now that the last pods have had their effect.
	Dropping, Refusing bool
}

// overflow notices a queue that is at its maximum length. Unless that is told, more
// arrive than are completed, yet the count of ready ones stands still.
type overflow struct {
	// length is the count at which messages were last dropped, until more are ready.
	length  float64
	arrived float64
	// lost is negative while the queue is ahead of its counters.
	lost float64
}

func (o *overflow) observe(s *span, job float64) Overflow {
	keep := 1 - s.weight(patience)
	o.arrived = o.arrived*keep + s.arrived.Or(0)
	// Messages that the counters have yet to show are remembered far longer than counters lag.
	o.lost = min(o.lost*keep, o.lost*(1-s.weight(20*patience)))
	if more, known := s.unaccounted(); known {
		lost := o.lost + more
		if ready(s.in) == 0 || ready(s.in) != ready(s.last) {
			lost = min(lost, max(o.lost, 0))
		}
		o.lost = lost
	}
	if ready(s.in) > o.length {
		o.length = 0
	}
	dropping := ready(s.in) > 0 && o.lost >= max(fewestLost, leastLostShare*o.arrived)
	if dropping {
		o.length = max(o.length, ready(s.in))
	}
	full, length := false, 0.0
	for _, q := range s.in.EachQueue() {
		if most := q.MaxReady.Or(0); most > 0 {
			full = full || q.Ready >= most
			length = min(cmp.Or(length, float64(most)), float64(most))
		}
	}
	return Overflow{Length: cmp.Or(length, o.length), Dropping: dropping || full, Refusing: full && !dropping && !s.starting() && s.steady > job+s.settle()}
}
