package learn

import (
	"github.com/weirscale/weir/shared/reading"
)

// gap is a time without whole readings, and how far the counters rose in it.
type gap struct {
	seconds            float64
	arrived, completed reading.Value[float64]
}

// gaps keeps the counters of the last whole reading, since they go on counting while nobody can read them.
type gaps struct {
	seen               bool
	seconds            float64
	epoch              int64
	arrived, completed reading.Value[int64]
}

// observe gives the span the gap that it ends, if any.
func (g *gaps) observe(s *span) {
	if g.seconds += s.seconds; !s.in.Whole() {
		return
	}
	if g.seen && !s.last.Whole() {
		s.ended.seconds = g.seconds
		if g.epoch == s.in.Epoch {
			s.ended.arrived, s.ended.completed = growth(g.arrived, s.in.Arrived), growth(g.completed, s.in.Completed)
		}
	}
	*g = gaps{seen: true, epoch: s.in.Epoch, arrived: s.in.Arrived, completed: s.in.Completed}
}
