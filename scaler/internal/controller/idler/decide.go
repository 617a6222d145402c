package idler

import (
	"fmt"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// desiredState is where a group should be heading, and why.
type desiredState struct {
	idle            bool
	reason, message string
}

// facts are what a decision rests on, beside the Idler itself.
type facts struct {
	now time.Time
	// unready lists trigger Services, unless servicesErr says why it cannot.
	unready     []string
	servicesErr error
	// busyQueue holds work, and unreadQueue lacks a count. Either may be "".
	busyQueue, unreadQueue string
	// request tells of a caller who waits, and unholdable is why callers could not be held.
	request    string
	unholdable error
	// unwakeable is such a cause that will not pass by itself.
	unwakeable error
	// relaying names a Service with a connection that still goes through Weir, or is "".
	relaying string
	// rules is nil until Prometheus has been asked.
	rules *verdict
}

func automatic(idler *v1alpha1.Idler) bool {
	return idler.Spec.WantIdle == nil && idler.DeletionTimestamp == nil
}

// decideKeepingWakeUp is decide, except that a wake-up stands until it is stored.
func decideKeepingWakeUp(idler *v1alpha1.Idler, in facts, woken *desiredState) (desiredState, *desiredState) {
	desired := decide(idler, in)
	switch {
	case !automatic(idler) || !idler.Status.Phase.Asleep():
		woken = nil
	case woken != nil:
		desired = *woken
	case !desired.idle:
		woken = &desired
	}
	return desired, woken
}

// decide returns where a group should be heading.
func decide(idler *v1alpha1.Idler, in facts) desiredState {
	spec, status := idler.Spec, idler.Status
	switch {
	case idler.DeletionTimestamp != nil:
		return desiredState{reason: ReasonDeleted, message: "The Idler is being deleted."}
	case spec.WantIdle != nil:
		return desiredState{idle: *spec.WantIdle, reason: ReasonRequested, message: fmt.Sprintf("wantIdle is %t.", *spec.WantIdle)}
	case !status.Phase.Asleep():
		return decideAwake(idler, in)
	case in.busyQueue != "":
		return messageWaiting(in.busyQueue)
	case in.request != "":
		return desiredState{reason: ReasonRequestWaiting, message: in.request}
	case in.unwakeable != nil:
		return cannotWake(in.unwakeable)
	case len(spec.IdleWhen)+len(spec.WakeOn)+len(spec.WakeOnRequest) == 0:
		return noRules
	}
	waker := "Only wantIdle: false"
	switch queues, services := len(spec.WakeOn) > 0, len(spec.WakeOnRequest) > 0; {
	case queues && services:
		waker = "A request, or a message on a wakeOn queue,"
	case queues:
		waker = "A message on a wakeOn queue"
	case services:
		waker = "A request"
	}
	return desiredState{idle: true, reason: ReasonUnused, message: "Nothing needs the group. " + waker + " wakes it."}
}

var noRules = desiredState{reason: ReasonNoRules, message: "Neither wantIdle nor idleWhen is set."}

func cannotWake(cause error) desiredState {
	return desiredState{reason: ReasonUseUnknown, message: sentence("A request could not wake the group: " + cause.Error())}
}

func messageWaiting(queue string) desiredState {
	return desiredState{reason: ReasonMessageWaiting, message: fmt.Sprintf("Queue %s holds work.", queue)}
}

func decideAwake(idler *v1alpha1.Idler, in facts) desiredState {
	if len(idler.Spec.IdleWhen) == 0 {
		return noRules
	}
	_, longest := windows(idler.Spec.IdleWhen)
	earliest, running := earliestIdle(idler)
	unknown := func(message string) desiredState { return desiredState{reason: ReasonUseUnknown, message: message} }
	switch {
	case !running || in.now.Before(earliest) || len(in.unready) > 0:
		return desiredState{reason: ReasonWindowRunning, message: fmt.Sprintf("The group became ready, or the Idler was edited, less than %s ago.", longest)}
	case in.rules == nil:
		return unknown("Waiting for Prometheus.")
	case in.rules.problem != nil:
		return unknown(sentence(in.rules.problem.Error()))
	case in.rules.objection != "":
		return desiredState{reason: ReasonInUse, message: in.rules.objection}
	case in.busyQueue != "":
		return messageWaiting(in.busyQueue)
	case in.request != "":
		return desiredState{reason: ReasonRequestWaiting, message: in.request}
	case in.unholdable != nil:
		return cannotWake(in.unholdable)
	case in.relaying != "":
		return desiredState{reason: ReasonInUse, message: fmt.Sprintf("A connection that Weir passed on to service/%s is still open.", in.relaying)}
	case in.unreadQueue != "":
		return unknown(fmt.Sprintf("Queue %s may hold work: its messages cannot all be counted.", in.unreadQueue))
	case in.servicesErr != nil:
		return unknown("The endpoints of the trigger Services are not known.")
	case in.rules.asked.Before(earliest) || in.now.After(in.rules.expires):
		return unknown("Waiting for Prometheus.")
	}
	return desiredState{idle: true, reason: ReasonUnused, message: "Every idleWhen rule has held for its whole window."}
}

// earliestIdle returns the end of the longest window, if that has started.
func earliestIdle(idler *v1alpha1.Idler) (time.Time, bool) {
	status := idler.Status
	if status.Phase != v1alpha1.PhaseAwake || status.ObservedGeneration != idler.Generation || status.WindowStart == nil {
		return time.Time{}, false
	}
	_, longest := windows(idler.Spec.IdleWhen)
	return status.WindowStart.Add(longest), true
}
