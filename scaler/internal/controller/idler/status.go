package idler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
)

const defaultTimeout = 5 * time.Minute

// nextStatus returns the status that follows the stored one.
func nextStatus(idler *v1alpha1.Idler, in observation, desired desiredState, s syncResult, now time.Time) v1alpha1.IdlerStatus {
	before := idler.Status
	second := metav1.NewTime(now.Truncate(time.Second))
	next := *before.DeepCopy()
	next.ObservedGeneration, next.Records, next.Requests = idler.Generation, s.records, in.requests
	if in.servicesErr == nil {
		next.UnreadyServices = in.unready
	}

	var pending []string
	next.Phase, pending = phaseOf(before.Phase, in, desired, s)
	if next.Phase != before.Phase {
		next.PhaseSince = &second
	}
	if desired.idle != before.Phase.Asleep() {
		next.LastScaleEvent = &v1alpha1.IdlerEvent{Type: v1alpha1.PhaseWaking, Time: second, Reason: desired.reason, Message: desired.message}
		if desired.idle {
			next.LastScaleEvent.Type = v1alpha1.PhaseIdling
		}
	}
	switch {
	case next.Phase != v1alpha1.PhaseAwake:
		next.WindowStart = nil
	case next.WindowStart == nil || next.ObservedGeneration != before.ObservedGeneration:
		next.WindowStart = new(metav1.NewMicroTime(now.Truncate(time.Microsecond)))
	}

	deadline, timeout := deadlineOf(idler.Spec, next)
	late := !deadline.IsZero() && !now.Before(deadline)
	// An autoscaler may be just what a late or a failing group needs to get ready.
	fromSleep := before.Phase.Asleep() || before.Phase == v1alpha1.PhaseWaking && !before.AutoscalersResumed
	next.AutoscalersResumed = next.Phase == v1alpha1.PhaseWaking && (late || !fromSleep)

	next.Reason, next.Message = explain(idler, in, desired, next, pending)
	onTime := runtime.Condition(v1alpha1.ConditionOnTime, true, ReasonOnTime, "nothing is late.")
	if late {
		reason, goal := ReasonWakingLate, "awake"
		if desired.idle {
			reason, goal = ReasonIdlingLate, "idle"
		}
		onTime = runtime.Condition(onTime.Type, false, reason, sentence(fmt.Sprintf("not %s after %s: %s", goal, timeout, strings.Join(pending, "; "))))
	}
	ready := readyCondition(idler, slices.Concat(s.problems, in.problems), in.unsure)
	conditions := []metav1.Condition{ready, onTime}
	if in.timeToFinish.Type != "" {
		conditions = append(conditions, in.timeToFinish)
	}
	next.Terminations = in.terminations
	next.Conditions = runtime.NextConditions(before.Conditions, conditions, idler.Generation, now)
	return next
}

// phaseOf returns the phase, and what keeps it from the next. What merely
// cannot be seen just now does not take a group out of Idle or Awake.
func phaseOf(before v1alpha1.IdlerPhase, in observation, desired desiredState, s syncResult) (v1alpha1.IdlerPhase, []string) {
	pending := slices.Concat(s.waiting, s.failed)
	if desired.idle {
		if len(pending) == 0 || before == v1alpha1.PhaseIdle && len(s.waiting) == 0 {
			return v1alpha1.PhaseIdle, nil
		}
		return v1alpha1.PhaseIdling, pending
	}
	for _, name := range in.unready {
		pending = append(pending, "service/"+name+" has no ready endpoint")
	}
	if in.servicesErr != nil && before != v1alpha1.PhaseAwake {
		pending = append(pending, "the endpoints of the trigger Services are not known")
	}
	if len(pending) == 0 {
		return v1alpha1.PhaseAwake, nil
	}
	return v1alpha1.PhaseWaking, pending
}

// deadlineOf returns when the phase is late, or zero for one that may last.
func deadlineOf(spec v1alpha1.IdlerSpec, status v1alpha1.IdlerStatus) (time.Time, time.Duration) {
	var timeout time.Duration
	switch {
	case status.PhaseSince == nil:
		return time.Time{}, 0
	case status.Phase == v1alpha1.PhaseIdling:
		timeout = spec.IdleTimeout.Or(defaultTimeout)
	case status.Phase == v1alpha1.PhaseWaking:
		timeout = spec.WakeTimeout.Or(defaultTimeout)
	default:
		return time.Time{}, 0
	}
	// PhaseSince is rounded down to a second.
	return status.PhaseSince.Add(timeout + time.Second), timeout
}

func explain(idler *v1alpha1.Idler, in observation, desired desiredState, next v1alpha1.IdlerStatus, pending []string) (reason, message string) {
	reason, message = desired.reason, desired.message
	before, event := idler.Status, next.LastScaleEvent
	switch {
	case !automatic(idler):
	case next.Phase == v1alpha1.PhaseWaking && event != nil && event.Type == next.Phase && event.Time.Equal(next.PhaseSince):
		reason, message = event.Reason, event.Message
	case next.Phase == v1alpha1.PhaseWaking:
		reason, message = ReasonNotReady, "The group is not asleep, and not ready either."
	case reason == ReasonUseUnknown && in.asking && len(in.problems) == 0 && next.Phase == before.Phase:
		return before.Reason, before.Message // The answer is moments away.
	}
	if len(pending) > 0 {
		message += " Waiting: " + sentence(strings.Join(pending, "; "))
	}
	return reason, runtime.Clip(message)
}

func readyCondition(idler *v1alpha1.Idler, problems []error, unsure bool) metav1.Condition {
	if len(problems) > 0 {
		var texts []string
		for _, problem := range problems {
			texts = append(texts, sentence(problem.Error()))
		}
		return runtime.Condition(v1alpha1.ConditionReady, false, kube.ReasonOf(problems[0]), strings.Join(texts, " "))
	}
	// A restart must not make a known problem blink.
	if was := meta.FindStatusCondition(idler.Status.Conditions, v1alpha1.ConditionReady); unsure && was != nil && was.ObservedGeneration == idler.Generation {
		return *was
	}
	return runtime.Condition(v1alpha1.ConditionReady, true, ReasonActive, "nothing is wrong with a target, a queue or a rule.")
}

func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }
