package history

import (
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/shared/reading"
)

const (
	maxChanges = 50
	// changeBytes is a Change with a message of the usual length.
	changeBytes = 240
	// minReasonAge is how long a reason must last to stay in the log. Reasons
	// flicker on a busy queue, and would push out the scalings.
	minReasonAge = 10 * time.Second
)

// Change is a decision that differed from the one before it, or an Idler's new phase.
type Change struct {
	At      time.Time            `json:"at"`
	From    reading.Value[int32] `json:"from,omitzero"`
	To      reading.Value[int32] `json:"to,omitzero"`
	Reason  string               `json:"reason"`
	Message string               `json:"message"`
	// Scaled means that the target was given the size To.
	Scaled bool `json:"scaled,omitempty"`
	// Failing means that the autoscaler was not ready, for the reason given.
	Failing bool `json:"failing,omitempty"`
	// Phase is set for an Idler, which has no From and To.
	Phase v1alpha1.IdlerPhase `json:"phase,omitempty"`
}

func (c Change) keepsSize() bool { return !c.Failing && (c.From == c.To || !c.To.IsKnown()) }

// changeLog is the latest changes, oldest first.
type changeLog []Change

func (l *changeLog) record(report *autoscaler.Report, limit int) {
	if !report.Leading {
		return
	}
	status := report.Status
	next := Change{
		At: report.At, From: optional(status.CurrentReplicas), To: optional(status.DesiredReplicas),
		Reason: status.Reason, Message: status.Message, Scaled: report.Scaled,
	}
	if state, trouble := stateOf(report); state == Failing && !report.Scaled {
		next.Failing, next.Reason, next.Message = true, status.Conditions[0].Reason, trouble // Ready is the first condition.
	}
	if l.endsWith(next) {
		return
	}
	if n := len(*l); n > 0 && (*l)[n-1].keepsSize() && next.At.Sub((*l)[n-1].At) < minReasonAge {
		if *l = (*l)[:n-1]; l.endsWith(next) {
			return
		}
	}
	l.push(next, limit)
}

func (l *changeLog) push(next Change, limit int) {
	if len(*l) == limit {
		*l = slices.Delete(*l, 0, 1)
	}
	if *l == nil {
		*l = make(changeLog, 0, limit)
	}
	*l = append(*l, next)
}

// endsWith reports whether next repeats the last change.
func (l changeLog) endsWith(next Change) bool {
	if len(l) == 0 || next.Scaled {
		return false
	}
	last := l[len(l)-1]
	return !last.Scaled && last.Reason == next.Reason && last.Failing == next.Failing &&
		(next.Failing || last.From == next.From && last.To == next.To)
}

func (l *changeLog) trim(limit int) {
	if *l != nil && cap(*l) != limit {
		*l = append(make(changeLog, 0, limit), (*l)[max(len(*l)-limit, 0):]...)
	}
}
