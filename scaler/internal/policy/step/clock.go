package step

import (
	"math"
	"time"
)

// longest is beyond any setting, and far from overflow.
const longest = 100_000 * time.Hour

// Clock is the time of a decision. It notes when the same observation could give another answer.
type Clock struct {
	Now time.Time
	// Recheck is zero while only a new observation could.
	Recheck time.Duration
}

// Elapsed reports whether a state that began at since has lasted for length.
// If it has not yet, the decision is due again when it will have.
func (c *Clock) Elapsed(since time.Time, length time.Duration) bool {
	if since.IsZero() {
		return false
	}
	c.RecheckAt(since.Add(length))
	return c.Now.Sub(since) >= length
}

// Track keeps *since at the time when a state began, and at zero outside it.
func (c *Clock) Track(since *time.Time, holds bool) {
	switch {
	case !holds:
		*since = time.Time{}
	case since.IsZero():
		*since = c.Now
	}
}

// RecheckAt makes the decision due again by t, unless that is past.
func (c *Clock) RecheckAt(t time.Time) { c.RecheckIn(t.Sub(c.Now)) }

// RecheckIn makes the decision due again within wait.
func (c *Clock) RecheckIn(wait time.Duration) {
	if wait > 0 && (c.Recheck == 0 || wait < c.Recheck) {
		c.Recheck = wait
	}
}

// Duration converts seconds, of any size, without overflow.
func Duration(seconds float64) time.Duration {
	if math.IsNaN(seconds) {
		return 0
	}
	return time.Duration(min(max(seconds, 0), longest.Seconds()) * float64(time.Second))
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
