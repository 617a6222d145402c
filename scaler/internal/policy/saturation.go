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
	// A proven limit takes two samples in a row to lift; doubted is after one.
	proven, doubted bool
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
	c.judge(now)
}

func (c *ceiling) judge(now pace) {
	noise := 0.1 + math.Sqrt(1/now.jobs+1/c.base.jobs)
	gain, growth := now.perSecond/c.base.perSecond-1, now.slots/c.base.slots
	moved := math.Abs(gain) > noise
	switch {
	case growth >= 2 && (!moved || gain < 0 && c.falling):
		c.slots, c.proven, c.doubted = 1.5*c.base.slots, true, false
	case moved && c.proven && !c.doubted:
		c.doubted = true
	case moved:
		*c = ceiling{base: now, falling: gain < 0 && growth >= 1.5}
	case c.proven:
		// Further samples at the limit sharpen what it is compared with.
		c.base.perSecond += 0.25 * (now.perSecond - c.base.perSecond)
		c.doubted = false
	case growth >= 1.3 && gain < 0.1:
		// Queueing for a shared resource makes jobs look longer, which asks for
		// more workers yet. Leave only the room that a proof needs.
		c.slots = 2.5 * c.base.slots
	case growth < 1:
		c.base = now
	}
}
