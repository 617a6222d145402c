package kube

import "time"

const (
	// contestedAfter resets make a fight. One or two may be a person or a release.
	contestedAfter = 3
	// contestMemory outlasts the ten minutes between two rounds of a GitOps tool.
	contestMemory   = 15 * time.Minute
	maxContestPause = time.Minute
)

// Contest notices another writer that keeps undoing Weir's writes to one
// setting, and slows them down so that the two do not spin.
type Contest struct {
	// standing is true from a write until somebody undoes it.
	standing  bool
	writtenAt time.Time

	resets  int
	resetAt time.Time
}

// Wrote notes a write that worked.
func (c *Contest) Wrote(now time.Time) { c.standing, c.writtenAt = true, now }

// Observe notes whether the setting is still as last written. For a reset that
// is news it returns the count in a row, from 1, and otherwise 0.
func (c *Contest) Observe(intact bool, now time.Time) int {
	if now.Sub(c.resetAt) >= contestMemory {
		c.resets = 0
	}
	if intact || !c.standing {
		return 0
	}
	c.standing, c.resets, c.resetAt = false, c.resets+1, now
	return c.resets
}

// Contested reports whether there is a fight.
func (c *Contest) Contested() bool { return c.resets >= contestedAfter }

// Pause is how long the next write must still wait. Only one that answers a
// reset does: once a write stands, the next may follow at once.
func (c *Contest) Pause(now time.Time) time.Duration {
	if !c.Contested() || c.standing {
		return 0
	}
	gap := min(2*time.Second<<min(c.resets-contestedAfter, 8), maxContestPause)
	return c.writtenAt.Add(gap).Sub(now)
}

// EndsIn is how long until a fight is forgotten, and zero without one.
func (c *Contest) EndsIn(now time.Time) time.Duration {
	if !c.Contested() {
		return 0
	}
	return c.resetAt.Add(contestMemory).Sub(now)
}
