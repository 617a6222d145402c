package idler

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/kube"
)

const (
	// freeRaises may be a person or a release. More make a fight.
	freeRaises = 3
	// raiseMemory outlasts the ten minutes between two rounds of a GitOps tool.
	raiseMemory  = 15 * time.Minute
	longestPause = time.Minute
)

// contest counts how often a member was woken behind the Idler's back.
type contest struct {
	asleep  bool
	sleptAt time.Time
	raises  int
}

func (c *contest) slept(now time.Time) { c.asleep, c.sleptAt = true, now }

// contested notes that a member is awake, and reports whether to leave it so
// for a while, so that Weir and another controller do not spin.
func (g *group) contested(t *task, now time.Time) bool {
	c := g.contests[t.memberKey]
	if c == nil || now.Sub(c.sleptAt) > raiseMemory {
		c = &contest{}
		g.contests[t.memberKey] = c
	}
	if c.asleep {
		c.asleep, c.raises = false, c.raises+1
	}
	if c.raises <= freeRaises || now.Sub(c.sleptAt) >= min(time.Second<<min(c.raises-freeRaises, 8), longestPause) {
		return false
	}
	t.problem = kube.Problemf(ReasonOtherWriter, "something keeps waking it, so Weir writes less often; have that tool leave it alone, or take it off the list")
	return true
}
