package autoscaler

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy"
)

// settleTime is longer than the gap between two readings of a busy queue.
const settleTime = 12 * time.Second

// urgency is how soon a status is to be stored.
type urgency int

const (
	unneeded urgency = iota
	// leisurely writes share a small rate, so that a fleet that learns does not flood the API server.
	leisurely
	prompt
)

// statusDebounce decides when the live status is worth a write. Sizes, the record
// and whatever makes a stored claim untrue are at once. Backlog and reason flicker on
// any busy queue, so they wait until they have settled or have stayed far from what is stored.
type statusDebounce struct{ since time.Time }

// due says how soon to write next, and when to ask again.
func (d *statusDebounce) due(stored, next *v1alpha1.QueueAutoscalerStatus, readingChanged, now time.Time) (urgency, time.Duration) {
	if gap, scale := backlogGap(stored, next); matters(stored, next) || gap >= 4*scale {
		d.since = time.Time{}
		return prompt, 0
	}
	settled, recheck := d.settled(stored, next, readingChanged, now)
	if settled || policy.LearnedDiffers(stored.Learned, next.Learned) || !slices.EqualFunc(stored.Conditions, next.Conditions, sameCondition) {
		return leisurely, recheck
	}
	return unneeded, recheck
}

func (d *statusDebounce) settled(stored, next *v1alpha1.QueueAutoscalerStatus, readingChanged, now time.Time) (bool, time.Duration) {
	gap, scale := backlogGap(stored, next)
	if far := stored.Reason != next.Reason || stored.DrivingQueue != next.DrivingQueue || gap >= scale; !far {
		d.since = time.Time{}
	} else if d.since.IsZero() {
		d.since = now
	}
	if d.since.IsZero() && gap == 0 {
		return false, 0
	}
	stillFor, farFor := now.Sub(readingChanged), time.Duration(0)
	if !d.since.IsZero() {
		farFor = now.Sub(d.since)
	}
	if max(stillFor, farFor) >= settleTime {
		d.since = time.Time{}
		return true, 0
	}
	return false, runtime.Soonest(settleTime-stillFor, settleTime-farFor)
}

// backlogGap returns how far the backlog has moved, and how far counts as far.
func backlogGap(stored, next *v1alpha1.QueueAutoscalerStatus) (gap, scale int64) {
	if stored.Backlog == nil || next.Backlog == nil {
		return 0, 1
	}
	low, high := min(*stored.Backlog, *next.Backlog), max(*stored.Backlog, *next.Backlog)
	scale = max(10, low)
	if next.CurrentReplicas != nil {
		scale = max(scale, 2*int64(*next.CurrentReplicas))
	}
	return high - low, scale
}

func matters(stored, next *v1alpha1.QueueAutoscalerStatus) bool {
	return stored.ObservedGeneration != next.ObservedGeneration ||
		!ptr.Equal(stored.CurrentReplicas, next.CurrentReplicas) ||
		!ptr.Equal(stored.ReadyReplicas, next.ReadyReplicas) ||
		!ptr.Equal(stored.DesiredReplicas, next.DesiredReplicas) ||
		(stored.Backlog == nil) != (next.Backlog == nil) ||
		conditionsMatter(stored.Conditions, next.Conditions) ||
		stored.PodsMarked != next.PodsMarked || !equality.Semantic.DeepEqual(stored.Removal, next.Removal) ||
		!sameTemplate(stored.Template, next.Template) ||
		recordDiffers(stored.Record, next.Record)
}

// conditionsMatter is false where the only news is that an absent or unknown condition now holds,
// or that one has another reason for the same status. Any news of Ready matters.
func conditionsMatter(stored, next []metav1.Condition) bool {
	kept := 0
	for _, c := range next {
		was := meta.FindStatusCondition(stored, c.Type)
		if was != nil {
			kept++
		}
		switch {
		case was != nil && sameCondition(*was, c):
		case c.Type == v1alpha1.ConditionReady:
			return true
		case was != nil && was.Status == c.Status:
		case c.Status != metav1.ConditionTrue, was != nil && was.Status == metav1.ConditionFalse:
			return true
		}
	}
	return kept != len(stored)
}

func sameTemplate(a, b *v1alpha1.TemplateRecord) bool {
	return a == b || a != nil && b != nil && a.Hash == b.Hash && a.Since.Equal(&b.Since)
}

// sameCondition looks at the message only where that names a cause and holds no moving number.
func sameCondition(a, b metav1.Condition) bool {
	namesCause := a.Type == v1alpha1.ConditionReady || a.Type == v1alpha1.ConditionSoleWriter || a.Type == v1alpha1.ConditionSignalsAvailable ||
		a.Type == v1alpha1.ConditionBudgetAvailable
	return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason && (!namesCause || a.Message == b.Message)
}

// recordDiffers ignores old changes that have only left the window.
func recordDiffers(stored, next v1alpha1.Record) bool {
	expired := len(stored.RecentChanges) - len(next.RecentChanges)
	return expired < 0 || expired < len(stored.RecentChanges) && !equality.Semantic.DeepEqual(stored.RecentChanges[expired:], next.RecentChanges) ||
		!stored.LastScaleTime.Equal(next.LastScaleTime) || !stored.BlockedSince.Equal(next.BlockedSince) ||
		!stored.SilentSince.Equal(next.SilentSince) || policy.BurstsDiffer(stored.Bursts, next.Bursts)
}
