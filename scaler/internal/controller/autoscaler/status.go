package autoscaler

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/shared/reading"
)

// noStatus stands in until one is loaded. No status is changed once it is made, so all that keep one share it.
var noStatus = &v1alpha1.QueueAutoscalerStatus{}

// nextStatus returns the status that follows live. Problem keeps the autoscaler from being ready.
func nextStatus(live *v1alpha1.QueueAutoscalerStatus, in observation, plan plan, problem error) *v1alpha1.QueueAutoscalerStatus {
	next := &v1alpha1.QueueAutoscalerStatus{ObservedGeneration: in.def.Generation, Template: in.template, Record: live.Record, PodsMarked: in.memory.marked, Removal: in.memory.removal}
	if in.valid {
		next.Record = plan.past.Record(in.policy, in.now)
	}
	if in.target != nil {
		next.CurrentReplicas = new(in.target.Replicas)
		if ready, known := in.target.ReadyReplicas.Get(); known {
			next.ReadyReplicas, next.Pods = &ready, fmt.Sprintf("%d/%d", ready, in.target.Replicas)
		}
	}
	if seen := &plan.Observation; seen.Ready.IsKnown() && !seen.Partial {
		next.Backlog = new(seen.Ready.Or(0) + seen.InFlight.Or(0))
	}

	ready := readyCondition(problem, in.def.Spec.DryRun)
	if note := notes(in.readings); problem == nil && note != "" {
		ready.Message = runtime.Clip(ready.Message + " " + note)
	}
	next.Reason, next.Message = ready.Reason, ready.Message
	conditions := append([]metav1.Condition{ready}, in.conditions...)
	if plan.Decided {
		next.DesiredReplicas, next.DrivingQueue = new(plan.Decision.Replicas), plan.Decision.Queue
		// "No reading" is true, but its cause says more.
		if problem == nil || plan.moves() {
			next.Reason, next.Message = string(plan.Decision.Reason), runtime.Clip(plan.Decision.Message)
		}
		if in.def.Spec.DryRun {
			next.Message = "Dry run: " + next.Message
		}
		conditions = append(conditions, in.protection...)
		for _, finding := range plan.Decision.Findings {
			condition := runtime.Condition(finding.Condition, finding.OK, finding.Reason, finding.Message)
			if finding.Unknown {
				condition.Status = metav1.ConditionUnknown
			}
			meta.SetStatusCondition(&conditions, condition)
		}
	}
	next.Conditions = runtime.NextConditions(live.Conditions, conditions, in.def.Generation, in.now)
	if stored := in.def.Status.Conditions; slices.Equal(stored, next.Conditions) {
		next.Conditions = stored // One copy will do.
	}
	if at := slices.IndexFunc(conditions, runtime.Troubled); at >= 0 {
		next.Trouble = conditions[at].Reason
	}
	return next
}

func readyCondition(problem error, dryRun bool) metav1.Condition {
	switch {
	case problem != nil:
		cause := kube.AsProblem(problem)
		ready := runtime.Condition(v1alpha1.ConditionReady, false, cause.Reason, cause.Message)
		if cause.Reason == kube.ReasonSyncing || cause.Reason == string(reading.ReasonPending) {
			ready.Status = metav1.ConditionUnknown
		}
		return ready
	case dryRun:
		return runtime.Condition(v1alpha1.ConditionReady, true, ReasonDryRun, "The queues and the target can be read. Decisions are reported, not applied.")
	}
	return runtime.Condition(v1alpha1.ConditionReady, true, ReasonActive, "The queues and the target can be read.")
}
