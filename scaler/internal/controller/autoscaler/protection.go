package autoscaler

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

// protection is how idle pods were told from busy ones at the last look.
type protection struct {
	// source is empty before the first.
	source v1alpha1.BusySource
	fault  fault
	// err is the cause of unlisted.
	err error
	// errors are reasons for the metrics, until they are taken.
	errors []string
}

// fault is what kept a source from working in full.
type fault int

const (
	noFault fault = iota
	unlisted
	// unmatched means that none of the broker's consumers is in one of the pods.
	unmatched
	// unchosen means that the kind picks its victims itself.
	unchosen
	silent
	silentInMesh
)

func (p *protection) surveyed(s *survey, matched bool) {
	p.source, p.fault, p.err = s.source, noFault, s.err
	isSilent, meshed := s.Silent()
	switch {
	case s.err != nil && (s.source != v1alpha1.SourceCount || !busy.Refused(s.err)):
		p.fault, p.errors = unlisted, append(p.errors, ReasonPodsUnavailable)
	case !matched:
		p.fault = unmatched
	case s.source == v1alpha1.SourceCount:
	case s.Order() == busy.Unchosen:
		p.fault = unchosen
	case fromWorkers(s.source):
	case meshed:
		p.fault = silentInMesh
	case isSilent:
		p.fault = silent
	}
}

// counted notes that there is only the count of messages to go by.
func (p *protection) counted() {
	if p.source != v1alpha1.SourceCount || p.fault == unmatched {
		p.source, p.fault = v1alpha1.SourceCount, noFault
	}
}

// specChanged forgets what was seen of a probe, or without one.
func (p *protection) specChanged(def *definition) {
	if def.Spec.BusyProbe != nil || p.proven() == "" || p.source == v1alpha1.SourceProbe {
		*p = protection{}
	}
}

// proven returns the source, if it tells pods apart and did so without a fault.
func (p *protection) proven() v1alpha1.BusySource {
	if p.fault != noFault || p.source == v1alpha1.SourceCount {
		return ""
	}
	return p.source
}

func (p *protection) takeErrors() (reasons []string) {
	reasons, p.errors = p.errors, nil
	return reasons
}

// conditions returns BusyPodsProtected, and TimeToFinish once there is something to say.
func (d *scaleDown) conditions(in observation, decision policy.Decision) []metav1.Condition {
	if in.target == nil {
		return nil
	}
	spared := d.protection.condition(in, decision)
	if d.marks.failed(in.now) || d.marks.failure != nil && d.phase != resting {
		spared = unprotected(ReasonPodsUnavailable, "Idle pods cannot be marked, so a scale-down waits until all are idle: %v", d.marks.failure)
	}
	if finishing := d.deleter.condition(in); finishing.Type != "" {
		return []metav1.Condition{spared, finishing}
	}
	return []metav1.Condition{spared}
}

func (p *protection) condition(in observation, decision policy.Decision) metav1.Condition {
	probe := in.def.Spec.BusyProbe
	switch {
	case in.def.Spec.ScaleTargetRef.IsCronJob():
		return protected(ReasonJobsNeverStopped, "Weir starts Jobs, and never stops one.")
	case in.pods.unheard && probe == nil:
		return unprotected(ReasonWorkersSilent, "No heartbeat can be matched to a pod, so running jobs are not seen, and Weir guesses from job times. %s %s", heartbeatAdvice, notes(in.readings))
	case decision.JobsUnseen:
		return unknown(ReasonJobsUnseen, "The workers acknowledge a message before its job ends, so a running job cannot be seen, and Weir guesses from job times. Removed pods get time to finish. To have idle ones picked, set busyProbe.")
	case p.fault != noFault:
		return p.faultCondition(in)
	}
	switch source := p.source; {
	case source == v1alpha1.SourceProbe:
		return protected(ReasonBusyProbe, "Before a scale-down each pod is asked whether it is working, and idle ones go. One that does not honour the hold, as with a gauge, can begin a job just before SIGTERM, and must then finish it.")
	case source == v1alpha1.SourceHeartbeats && in.Running.IsKnown():
		return protected(ReasonHeartbeats, "Before a scale-down the workers' heartbeats are matched to pods, and idle ones go. A heartbeat is up to 2 s old, so a pod may have just begun a task, and must then finish it.")
	case source == v1alpha1.SourceRunningJobs && decision.Concurrency > 1:
		return unknown(ReasonRunningJobs, "Idle pods go first, by the framework's own record of running jobs. Pods that run several may never be idle, so the least busy one then goes, and must finish its jobs on SIGTERM. To drain it first, set busyProbe.")
	case source == v1alpha1.SourceRunningJobs && !slices.ContainsFunc(in.readings, listsNoWorkers):
		return protected(ReasonRunningJobs, "Before a scale-down the framework's own record of running jobs is matched to pods, and idle ones go. A pod may have begun a job since the last reading, and must then finish it.")
	case source == v1alpha1.SourceChannels:
		return unknown(ReasonBrokerChannels, "Before a scale-down the broker's channels are matched to pods, and idle ones go. That view is seconds old, and misses a job that was acknowledged as it began. To be sure, set busyProbe.")
	case source == v1alpha1.SourceCount && !in.Running.IsKnown():
	case probe != nil, in.Running.IsKnown(), in.InFlight.IsKnown() && !slices.ContainsFunc(in.readings, listsNoWorkers):
		return unknown(ReasonNotCheckedYet, "Whether idle pods can be told from busy ones will show at the first scale-down.")
	}
	return unprotected(runtime.ReasonVictimsNotChosen, "Idle pods cannot be told from busy ones: enough replicas are kept for the messages in flight, but a busy pod may be among those that go, and must finish its job on SIGTERM. Set busyProbe to remove idle ones.")
}

func listsNoWorkers(r reading.Reading) bool { return r.Up() && !r.ListsWorkers }

const heartbeatAdvice = "Workers must keep the pod's name as their hostname, send events as JSON, and run without --without-heartbeat."

func (p *protection) faultCondition(in observation) metav1.Condition {
	probe := in.def.Spec.BusyProbe
	switch {
	case p.fault == unlisted:
		return unprotected(ReasonPodsUnavailable, "Idle pods cannot be told from busy ones: %v", p.err)
	case p.fault == unmatched:
		return unprotected(runtime.ReasonVictimsNotChosen, "None of the broker's consumers could be matched to a pod, so victims are not chosen. Put the pod's name in the consumer's name, tag or connection name, or set busyProbe.")
	case p.fault == unchosen:
		return unprotected(runtime.ReasonVictimsNotChosen, "No more replicas are removed than are idle, but victims are not chosen: %s picks them itself.", in.target.Kind)
	case probe == nil:
		return unprotected(ReasonWorkersSilent, "Some pods send no heartbeat, and count as busy. The solo pool is silent during a task. %s %s", heartbeatAdvice, notes(in.readings))
	}
	where := fmt.Sprintf("on port %s, path %s, and count as busy", probe.Port.String(), probe.Path)
	switch {
	case p.fault == silentInMesh:
		return unprotected(ReasonProbeUnanswered, "Some pods give no answer %s. They are in a service mesh, and strict mTLS refuses the probe's plain HTTP. Exempt that port from the mesh.", where)
	case probe.Metric != "":
		return unprotected(ReasonProbeUnanswered, "Some pods serve no metric %s %s. Check its name; it must be there within a second.", probe.Metric, where)
	}
	return unprotected(ReasonProbeUnanswered, `Some pods give no answer %s. They must answer 200 with {"busy": true} or {"busy": false} within a second.`, where)
}

func protected(reason, message string) metav1.Condition {
	return runtime.Condition(v1alpha1.ConditionBusyPodsProtected, true, reason, message)
}

func unknown(reason, message string) metav1.Condition {
	return metav1.Condition{Type: v1alpha1.ConditionBusyPodsProtected, Status: metav1.ConditionUnknown, Reason: reason, Message: message}
}

func unprotected(reason, format string, args ...any) metav1.Condition {
	if len(args) > 0 {
		format = fmt.Sprintf(format, args...)
	}
	return runtime.Condition(v1alpha1.ConditionBusyPodsProtected, false, reason, format)
}

// notes is what the sources say is missing from their readings.
func notes(readings []reading.Reading) string {
	if at := slices.IndexFunc(readings, func(r reading.Reading) bool { return r.Note != "" }); at >= 0 {
		return "Queue " + readings[at].Queue + ": " + readings[at].Note + "."
	}
	return ""
}
