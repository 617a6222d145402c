package policy

import "math"

// pace is the throughput that a number of busy slots gave under a backlog.
type pace struct{ slots, perSecond, jobs float64 }

// ceiling notices when more workers stop raising throughput.
//
// Slower jobs look the same at first, so the limit tests itself: it is set well
// below the size that revealed it, and goes if throughput then moves either way.
type ceiling struct {
	sample  work
	seconds float64
	// base is the fewest slots that gave the present throughput.
	base pace
	// falling means that the last growth lowered throughput.
	falling bool
	// slots is the limit, and zero without one.
	slots float64
}

func (c *ceiling) observe(done work, span, jobSeconds, poll float64, backlogged bool) {
	if !backlogged {
		*c = ceiling{}
		return
	}
	c.sample.add(done, 0)
	c.seconds += span
	enough := c.sample.jobs >= 200 || c.sample.jobs >= 50 && c.seconds >= 60
	if !enough || done.jobs == 0 || c.seconds < max(5, 3*poll, jobSeconds) {
		return
	}
	now := pace{slots: c.sample.seconds / c.seconds, perSecond: c.sample.jobs / c.seconds, jobs: c.sample.jobs}
	c.sample, c.seconds = work{}, 0
	if c.base.jobs == 0 {
		c.base = now
		return
	}
	noise := 0.1 + math.Sqrt(1/now.jobs+1/c.base.jobs)
	gain := now.perSecond/c.base.perSecond - 1
	grown := now.slots >= 2*c.base.slots
	switch {
	case grown && (math.Abs(gain) <= noise || gain < 0 && c.falling):
		c.slots = 1.5 * c.base.slots
	case math.Abs(gain) > noise:
		c.falling = gain < 0 && now.slots >= 1.5*c.base.slots
		c.base, c.slots = now, 0
	case c.slots == 0 && now.slots < c.base.slots:
		c.base = now
	}
}
