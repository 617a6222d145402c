package autoscaler

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/targets"
)

const (
	// contestedAfter resets make a fight. One or two may be a person or a release.
	contestedAfter = 3
	// contestMemory outlasts the ten minutes between two rounds of a GitOps tool.
	contestMemory   = 15 * time.Minute
	maxContestPause = time.Minute
)

// contest notices another writer that keeps undoing this autoscaler's writes,
// and slows them down so that the two do not spin.
type contest struct {
	// written is the last size written, until somebody changes it.
	written   *int32
	writtenAt time.Time

	resets  int
	resetAt time.Time
	writer  string
}

func (c *contest) wrote(replicas int32, now time.Time) { c.written, c.writtenAt = &replicas, now }

func (c *contest) observe(target targets.Target, now time.Time) {
	if now.Sub(c.resetAt) >= contestMemory {
		c.resets, c.writer = 0, ""
	}
	if c.written == nil || *c.written == target.Replicas {
		return
	}
	c.written, c.resets, c.resetAt = nil, c.resets+1, now
	if target.Writer != kube.FieldManager {
		c.writer = cmp.Or(target.Writer, c.writer)
	}
}

func (c *contest) contested() bool { return c.resets >= contestedAfter }

// pause is how long the next write must still wait. Only one that answers a
// reset does: once a write stands, the next may follow at once.
func (c *contest) pause(now time.Time) time.Duration {
	if !c.contested() || c.written != nil {
		return 0
	}
	gap := min(2*time.Second<<min(c.resets-contestedAfter, 8), maxContestPause)
	return c.writtenAt.Add(gap).Sub(now)
}

func (c *contest) endsIn(now time.Time) time.Duration {
	if !c.contested() {
		return 0
	}
	return c.resetAt.Add(contestMemory).Sub(now)
}

func (c *contest) condition() metav1.Condition {
	if !c.contested() {
		return condition(v1alpha1.ConditionSoleWriter, true, ReasonNoOtherWriter, "Nothing else keeps changing the target's replicas.")
	}
	writer := "Another writer"
	if c.writer != "" {
		writer = fmt.Sprintf("The field manager %q", c.writer)
	}
	return condition(v1alpha1.ConditionSoleWriter, false, ReasonOtherWriter,
		writer+" keeps resetting the target's replicas, so Weir writes less often. Leave spec.replicas out of the manifest, or have that tool ignore it.")
}
