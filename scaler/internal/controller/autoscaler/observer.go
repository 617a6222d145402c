package autoscaler

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

// Observer hears of every reconcile of every autoscaler. Calls for different
// autoscalers are concurrent, and none may block.
type Observer interface {
	Observe(Report)
	Forget(key types.NamespacedName)
}

// Report is one reconcile of one autoscaler. Nothing that it points to changes later.
type Report struct {
	// Key's name starts with v1alpha1.DeclaredPrefix for an autoscaler from the environment.
	Key  types.NamespacedName
	Spec *v1alpha1.QueueAutoscalerSpec
	// Target is kind/name.
	Target string
	// TargetWait is zero under the backlog rule.
	TargetWait time.Duration
	// PausedBy is the field manager that paused it, if known.
	PausedBy string
	At       time.Time
	// Leading is false on a standby, which has only Readings and the stored Status.
	Leading bool

	Status   *v1alpha1.QueueAutoscalerStatus
	Readings []reading.Reading

	// Decided is false where the spec, the target or its owner left nothing to decide.
	Decided     bool
	Observation policy.Observation
	Decision    policy.Decision
	// Results are since the previous report, and Pods is how many are paid for now.
	Results policy.Results
	Pods    int32
	// Scaled means that the decision was written to the target.
	Scaled bool
	// Removed are the pods that this was to remove, where they are known.
	Removed []busy.Pod
	// Reaction is the time from the reading to that write, if a reading caused it.
	Reaction time.Duration
	// Errors are the reasons of whatever newly went wrong.
	Errors []string
}

func (r *reconciler) publish(report Report) {
	report.Key, report.Spec, report.Target = r.Key, &r.def.Spec, r.def.target().String()
	report.PausedBy, report.TargetWait = r.def.pausedBy, r.policy.TargetWait()
	for _, observer := range r.controller.observers {
		observer.Observe(report)
	}
}
