package autoscaler

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// refusalRetry is how long deletes are done without once one has been refused.
	refusalRetry = time.Minute
	// unwrittenFor is how long after its last try a failed write keeps more pods from being deleted.
	unwrittenFor = 10 * time.Minute
)

// deleter gives victims time to finish. A grace period can be set only by the first
// delete of a pod, so it deletes them itself, just before the size is written.
type deleter struct {
	busy.Finisher
	// unwritten is set from the deletes until the write. Meanwhile no more pods are deleted.
	unwritten *v1alpha1.UnwrittenScaleDown
	// uncounted means that the history does not have those pods yet.
	uncounted bool
	refusedAt time.Time
	// skipped is why the last scale-down's victims were left to the workload.
	skipped skip
}

type skip int

const (
	notSkipped skip = iota
	skippedForKind
	skippedForBudget
	skippedInRollout
	skippedAfterFailure
)

// mayDelete reports whether so many victims among the surveyed pods can be deleted.
func (d *deleter) mayDelete(s *survey, in observation, victims int32) bool {
	if !s.Target.CountsDeletedPods() || !in.replacementsFit(victims) {
		return false
	}
	if busy.Refused(s.err) {
		d.Known.DeleteRefused = true
	}
	if u := d.unwritten; u != nil && slices.ContainsFunc(s.Pods, func(pod busy.Pod) bool { return string(pod.UID) == u.Victim }) {
		d.unwritten = nil // The last leader died before its deletes.
	}
	return d.unwritten == nil && !in.contested && in.now.Sub(d.refusedAt) >= refusalRetry && slices.ContainsFunc(s.Pods, busy.Pod.Deletable)
}

// replacementsFit reports whether the pods that a ReplicaSet makes in place of deleted ones would keep within the budget.
func (in *observation) replacementsFit(deleted int32) bool {
	return in.Budget == nil || in.target.Kind == "StatefulSet" || deleted <= in.Budget.Spare
}

// intend returns what must be stored before a cut.
func (d *deleter) intend(c cut, in observation) *v1alpha1.UnwrittenScaleDown {
	if c.deletes {
		return unwrittenOf(c.victims[slices.IndexFunc(c.victims, busy.Pod.Deletable)], in, c.Decision.Replicas)
	}
	if d.unwritten != nil {
		again := *d.unwritten
		again.Time = metav1.NewTime(in.now.Truncate(time.Second))
		d.unwritten = &again
	}
	return d.unwritten
}

func unwrittenOf(victim busy.Pod, in observation, to int32) *v1alpha1.UnwrittenScaleDown {
	return &v1alpha1.UnwrittenScaleDown{From: in.Replicas, To: to, Victim: string(victim.UID), Time: metav1.NewTime(in.now.Truncate(time.Second))}
}

func (d *deleter) grace(in observation) time.Duration {
	return busy.Grace(d.Known, in.target.TemplateHash, in.def.maxBusyWait())
}

// delete returns nil if the size should be written now. If only some pods could be
// deleted, the next plan is the smaller step that those make.
func (d *deleter) delete(term context.Context, client typedcorev1.PodsGetter, in observation, victims []busy.Pod, to int32) error {
	victims = slices.DeleteFunc(slices.Clone(victims), func(pod busy.Pod) bool { return !pod.Deletable() })
	grace := d.grace(in)
	deleted, err := busy.Delete(term, client, victims, grace)
	if err != nil {
		to = in.Replicas - int32(len(deleted))
	}
	if len(deleted) > 0 {
		d.Deleted(*in.target, deleted, grace, in.now)
		d.unwritten, d.uncounted = unwrittenOf(deleted[0], in, to), true
	}
	if busy.Refused(err) {
		d.Known.DeleteRefused, d.refusedAt = true, in.now
	}
	if busy.Refused(err) || err != nil && len(deleted) > 0 {
		return errReplan
	}
	return err
}

// written notes that the size has been lowered, after deletes or without.
func (d *deleter) written(in observation, wanted int32, deleted bool, victims []busy.Pod, rollingOut bool) {
	switch {
	case deleted:
		d.skipped = notSkipped
	case !in.target.CountsDeletedPods():
		d.skipped = skippedForKind
	case !slices.ContainsFunc(victims, busy.Pod.Deletable):
	case !in.replacementsFit(in.Replicas - wanted):
		d.skipped = skippedForBudget
	case d.unwritten != nil:
		d.skipped = skippedAfterFailure
	case rollingOut:
		d.skipped = skippedInRollout
	}
	d.unwritten, d.uncounted = nil, false
	if deleted {
		d.Chosen(victims)
	}
}

// abandon is for a scale-down that is no longer wanted. If its pods were deleted, they count against maxDisruption all the same.
func (d *deleter) abandon(before past, in observation) past {
	if d.unwritten == nil || !d.uncounted || in.blocked != nil {
		return before
	}
	d.uncounted = false
	before.History = before.Scaled(d.unwritten.To, d.unwritten.To, in.now)
	return before
}

// follow learns from the pods that were removed, and returns when to look again.
func (d *deleter) follow(term context.Context, client typedcorev1.PodsGetter, in observation, decision policy.Decision) time.Duration {
	if in.target == nil {
		return 0
	}
	if u := d.unwritten; u != nil && (in.Replicas <= u.To || in.now.Sub(u.Time.Time) > unwrittenFor) {
		d.unwritten, d.uncounted = nil, false
	}
	work := busy.Work{Redelivered: in.Redelivered, LongestJob: time.Duration(decision.LongJobSeconds.Or(0) * float64(time.Second))}
	if slices.ContainsFunc(in.readings, func(r reading.Reading) bool { return r.Prefetch.Or(0) > int64(max(decision.Concurrency, 1)) }) {
		// What a pod has only prefetched comes back too, and a JVM exits with an error after any SIGTERM.
		work.Redelivered = reading.Value[int64]{}
	}
	if in.Ready.IsKnown() && !in.Partial {
		work.Unfinished = reading.Known(in.Ready.Or(0) + max(in.InFlight.Or(0), in.Running.Or(0)))
	}
	var recheck time.Duration
	if in.pods.current {
		recheck = d.Observe(*in.target, in.pods.all, work, in.now)
		d.StopReplacements(term, client, *in.target, in.pods.all, in.now)
	} else {
		d.Unwatched(in.pods.err, in.now)
	}
	d.ObserveWork(*in.target, work, in.now)
	return recheck
}

// condition has no type until there is something to say.
func (d *deleter) condition(in observation) metav1.Condition {
	const lost = " A job that outlasts terminationGracePeriodSeconds is then killed."
	ownPeriod := func(message string) metav1.Condition {
		return runtime.Condition(v1alpha1.ConditionTimeToFinish, false, ReasonOwnGracePeriod, message+lost)
	}
	c := d.Condition(d.grace(in), in.now)
	switch {
	case c.Status == metav1.ConditionFalse:
	case d.skipped == skippedForBudget:
		c = ownPeriod("At the last scale-down the budget had no room for the replacements of deleted pods, so Weir deleted none, and a removed pod got only its own grace period.")
	case d.skipped == skippedForKind:
		c = ownPeriod("Weir does not know how a " + in.target.Kind + " treats a deleted pod, so it deletes none, and a removed pod gets only its own grace period.")
		c.Status = metav1.ConditionUnknown
	case c.Type == "" && d.skipped == notSkipped:
	case in.contested:
		c = ownPeriod("While another writer resets the size Weir deletes no pod, so a removed one gets only its own grace period.")
	case d.skipped == skippedInRollout:
		c = ownPeriod("The last scale-down could not wait for a rollout to end, so the Deployment picked its pods, and gave them their own grace period.")
	case d.skipped == skippedAfterFailure:
		c = ownPeriod("The last scale-down was written some time after its pods were deleted. Their replacements got only their own grace period.")
	case in.def.maxBusyWait() == 0:
		return metav1.Condition{}
	}
	return c
}
