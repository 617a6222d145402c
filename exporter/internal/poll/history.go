package poll

import (
	"time"

	"github.com/weirscale/weir/shared/reading"
)

// history derives from a queue's samples what no single one can tell.
type history struct {
	arrivals, completions, redeliveries counter
	fifo                                fifo
	// ready is the last count, and falls the sum of its falls.
	ready, falls int64
}

func (h *history) add(measures reading.Measures, now time.Time) reading.Measures {
	measures.Arrivals = h.arrivals.add(measures.Arrivals)
	measures.Completions = h.completions.add(measures.Completions)
	measures.Redeliveries = h.redeliveries.add(measures.Redeliveries)
	if ready, known := measures.Ready.Get(); known && !measures.Completions.IsKnown() && !measures.Approximate {
		h.falls += max(h.ready-ready, 0)
		h.ready, measures.Falls = ready, h.falls
	}
	// Approximate counters are minutes behind their backlog.
	if measures.Approximate || !measures.Ready.IsKnown() {
		h.fifo.counting = false
		return measures
	}
	// The fifo is updated even while the counter is unknown, as it is for a new queue.
	h.fifo.counting = h.fifo.counting && measures.Arrivals.IsKnown()
	seen := h.fifo.head(h.arrivals.total, measures.Ready.Or(0), now)
	h.fifo.counting = measures.Arrivals.IsKnown()
	if !measures.OldestUnixMilli.IsKnown() && measures.Arrivals.IsKnown() {
		measures.OldestUnixMilli = seen
	}
	return measures
}

// moved says that the next sample is of another queue, whose counters start elsewhere.
func (h *history) moved() {
	h.arrivals.rebase, h.completions.rebase, h.redeliveries.rebase = true, true, true
	h.fifo.checkpoints, h.fifo.counting = nil, false
}

// counter makes a broker's counter monotonic. A fall may be a restart or a purge,
// and nothing tells by how much it rose meanwhile, so it adds nothing.
type counter struct {
	total, last int64
	rebase      bool
}

func (c *counter) add(raw reading.Value[int64]) reading.Value[int64] {
	value, known := raw.Get()
	if !known {
		return raw
	}
	if !c.rebase {
		c.total += max(0, value-c.last)
	}
	c.last, c.rebase = value, false
	return reading.Known(c.total)
}
