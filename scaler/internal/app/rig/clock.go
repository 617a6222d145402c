package rig

import (
	"cmp"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Clock runs as the real one does, and can also be stepped ahead.
type Clock struct {
	clock.RealClock
	mu      sync.Mutex
	skipped time.Duration
	timers  []clock.Timer
	frozen  time.Time
}

// Now returns the real time plus every step so far.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.frozen, time.Now()).Add(c.skipped)
}

// Freeze has only steps move the clock from now on, however slow the machine is.
func (c *Clock) Freeze() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen = time.Now()
}

// Since goes by Now.
func (c *Clock) Since(then time.Time) time.Duration { return c.Now().Sub(then) }

// AfterFunc calls f after wait, or at the next Step.
func (c *Clock) AfterFunc(wait time.Duration, f func()) clock.Timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timers = append(c.timers, c.RealClock.AfterFunc(wait, f))
	return c.timers[len(c.timers)-1]
}

// Step skips some time, and has every reconcile that waits look at the clock again.
func (c *Clock) Step(length time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += length
	for _, timer := range c.timers {
		if timer.Stop() {
			timer.Reset(0)
		}
	}
	c.timers = nil
}
