package diagnose

import (
	"fmt"
	"math"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/limit"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/size"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// allowedLate is the share of messages that may miss targetWait.
	allowedLate = 0.05
	// rareJobFactor is how many times the mean a rare job may take, and hold up the messages behind it.
	rareJobFactor = 20

	lateMessage = "More than 5% of recent messages waited longer than targetWait. "
)

// waitFinding says whether targetWait is kept, and if not, what would help.
func waitFinding(p *spec.Policy, in *observe.Observation, known *learn.Estimates, r *limit.Result, troubled bool, lateCause string, clock *step.Clock) observe.Finding {
	const condition = v1alpha1.ConditionWaitTargetMet
	w, f, target := &known.Worker, known.Flow, p.Wait.Seconds()
	oldest := f.OldestWait(p)
	if !in.Approximate && len(f.Queues) == 1 {
		// A message that a removed pod handed back is old, but has not waited. An age that lasts dates the backlog anew.
		oldest = max(oldest, min(known.WaitSeconds.Or(0), 2*oldest+target/2))
	}
	// Once raised, the finding holds until the share is well back within bounds.
	allowed := allowedLate
	if troubled {
		allowed /= 2
	}
	overdue, missing := oldest > target, f.Lateness.Recent > allowed
	if max(f.Lateness.Recent, f.Lateness.Vanished, f.Lateness.Undated) > allowed || mayBeLate(known) {
		clock.RecheckIn(time.Minute) // The share ages, even at rest.
	}
	slowStart := r.Lowest.Replicas == 0 && f.Starts.Seconds > target && (in.ReadyPods() == 0 || missing || f.Lateness.Avoidable.Or(1) > allowed)
	switch {
	case r.Took(step.MaxReplicas) && (overdue || r.VelocityMinimum > r.Highest.Replicas):
		return trouble(condition, MaxReplicas, fmt.Sprintf("Keeping targetWait needs more than %s allows (%d). Raise it, or targetWait.", r.Highest.Named("maxReplicas"), r.Highest.Replicas))
	case r.Took(step.Budget) && overdue:
		return trouble(condition, Budget, fmt.Sprintf("Keeping targetWait needs more than budget %s leaves. Raise its limit, or targetWait.", p.Budget))
	case r.Took(step.MaxScaleUp) && overdue:
		return trouble(condition, MaxScaleUp, "Keeping targetWait needs faster growth than maxScaleUp allows. Raise it, minReplicas or targetWait.")
	case f.Overflow.Dropping:
		return trouble(condition, QueueFull, "The queue is at its maximum length, so the broker drops or refuses messages. Raise that length, or minReplicas.")
	case w.Timed && w.WaitBehind(f.Deepest) > target:
		return trouble(condition, Prefetch, prefetchAdvice(p, w, f))
	case slowStart:
		return trouble(condition, SlowColdStart, "Pods take longer than targetWait to start, so messages that find none running are late. Set minReplicas, raise targetWait, or make pods start faster.")
	case missing || oldest > 2*target:
		return trouble(condition, Late, lateMessage+lateCause)
	case !in.Whole():
		return unknown(condition, NoReading, "A queue cannot be read, so its messages may be late. The Ready condition names the cause.")
	case f.Lateness.Vanished > allowedLate:
		return unknown(condition, MessagesMissing, "More than 5% of recent messages left the queue and were not completed. "+
			"Unless workers rejected them, they never started: the queue was full or was purged, or they expired.")
	}
	if why := blindToWaits(p, in, known); why != "" {
		return unknown(condition, WaitUnseen, why)
	}
	return fine(condition, OnTarget, "Nothing keeps messages from starting within targetWait.")
}

// HidesWaits reports whether any message may have waited too long inside a worker, however empty the pods are.
func HidesWaits(p *spec.Policy, in *observe.Observation, known *learn.Estimates) bool {
	w := &known.Worker
	behindRareJob := max(rareJobFactor*w.JobSeconds, w.LongestJobSeconds) / math.Sqrt(w.Slots)
	inSlowPod := 2 * w.WaitBehind(w.Prefetched())
	longest := max(behindRareJob, inSlowPod)
	if w.Acks == learn.AcksEarly && !in.Running.IsKnown() {
		longest *= 2 // Unseen jobs are timed only roughly.
	}
	return in.AcksEarly || !in.InFlight.IsKnown() || known.ParkedMayWait || w.Prefetched() > 0 && longest > p.Wait.Seconds()
}

// mayBeLate reports whether recent messages may have waited too long in a pod. Once pods are known to run all that they hold, none did.
func mayBeLate(known *learn.Estimates) bool {
	return known.Flow.Lateness.AtWorst > allowedLate && known.Worker.HiddenSeconds()+known.Worker.Prefetched() > 0
}

// blindToWaits says why messages could be late without its showing, if they could.
func blindToWaits(p *spec.Policy, in *observe.Observation, known *learn.Estimates) string {
	w, target := &known.Worker, p.Wait.Seconds()
	switch {
	case in.Partitions.Count > 0:
		return "Each partition waits apart, and its offsets do not show when a job starts."
	case in.AcksEarly || !in.InFlight.IsKnown():
		return "The broker does not show the messages that wait inside workers. Have the workers acknowledge each message, and on RabbitMQ keep the management API on."
	case known.ParkedMayWait:
		return "Some messages stay in flight. They are taken to be held for later, but may be waiting in pods behind long jobs."
	case HidesWaits(p, in, known):
		return fmt.Sprintf("Pods prefetch, so a message can wait unseen behind a long job, and more pods cannot help it. Lower the prefetch to the %s that a pod runs "+
			"(in Celery, worker_prefetch_multiplier=1 with task_acks_late).", step.Count(step.RoundUp(w.Slots), "job"))
	case !in.Completed.IsKnown() && w.FewestSlots < w.Slots:
		return "Pods hold several messages each, and the broker does not show whether those run or wait. If they all run at once, set concurrency."
	case known.Flow.Lateness.Undated > allowedLate:
		return "Some messages may have waited longer than targetWait, and the broker's counts do not show for how long."
	case !mayBeLate(known) && w.HiddenSeconds() <= target:
		return ""
	case w.Prefetched() > 0:
		return "Messages wait in the pods for nearly targetWait, and the broker does not show for how long. Lower the workers' prefetch."
	}
	return "Pods hold several messages each, and it has not been seen yet whether those run or wait. That shows once the load has varied, or at once if concurrency is set."
}

// prefetchAdvice rounds to a power of two, so that the message stays the same.
func prefetchAdvice(p *spec.Policy, w *learn.Worker, f *learn.Flow) string {
	enough := math.Exp2(math.Round(math.Log2(size.StartsInTime(p, w, f) / 2)))
	switch {
	case w.Acks == learn.AcksEarly:
	case w.Told.Slots:
		enough = math.Floor(enough) + w.Slots
	default:
		enough = math.Floor(enough) + 1
	}
	return fmt.Sprintf("Workers hold more messages than they can start within targetWait, and new pods cannot take those. "+
		"Lower their prefetch to %d a pod, or to the jobs that one runs at once if that is more (in Celery, worker_prefetch_multiplier times the concurrency).", max(step.RoundUp(enough), 1))
}
