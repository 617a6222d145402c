package history

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/shared/reading"
)

// State summarizes an autoscaler's conditions and mode.
type State string

// The states.
const (
	Failing   State = "Failing"
	Warning   State = "Warning"
	Starting  State = "Starting"
	Active    State = "Active"
	Asleep    State = "Asleep"
	Paused    State = "Paused"
	DryRun    State = "Dry run"
	Suspended State = "Suspended"
	// Standby means that this scaler does not lead, and has no stored status to show.
	Standby State = "Standby"
)

// Severity is above zero for a state that needs attention, and highest for the worst.
func (s State) Severity() int { return slices.Index([]State{Warning, Failing}, s) + 1 }

// Summary is one row of the list of autoscalers.
type Summary struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Target is kind/name.
	Target string              `json:"target"`
	Queues []v1alpha1.QueueRef `json:"queues"`
	State  State               `json:"state"`
	// Modes are Paused and DryRun, where they apply. Trouble does not hide them.
	Modes []State `json:"modes,omitempty"`

	Backlog         reading.Value[int64] `json:"backlog,omitzero"`
	Replicas        reading.Value[int32] `json:"replicas,omitzero"`
	ReadyReplicas   reading.Value[int32] `json:"readyReplicas,omitzero"`
	DesiredReplicas reading.Value[int32] `json:"desiredReplicas,omitzero"`

	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Trouble is the message of the first condition that needs attention.
	Trouble string `json:"trouble,omitempty"`
}

// States is State, and then the modes that it does not name.
func (s Summary) States() []State {
	return append([]State{s.State}, slices.DeleteFunc(slices.Clone(s.Modes), func(mode State) bool { return mode == s.State })...)
}

// Key names the autoscaler.
func (s Summary) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
}

// Explanation is everything behind an autoscaler's present size.
type Explanation struct {
	Summary
	At time.Time `json:"at"`
	// Leading is false on a standby, which has only readings and the stored status.
	Leading  bool                         `json:"leading"`
	Spec     v1alpha1.QueueAutoscalerSpec `json:"spec"`
	Readings []reading.Reading            `json:"readings"`
	// PausedBy is the field manager that paused it, if known.
	PausedBy   string             `json:"pausedBy,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Learned    *v1alpha1.Learned  `json:"learned,omitempty"`

	// Latest is absent where the last reconcile had nothing to decide.
	Latest *Evaluation `json:"latest,omitempty"`
	// LastScaling is absent until this scaler has changed the target's size.
	LastScaling *Evaluation `json:"lastScaling,omitempty"`
	// Changes are the latest decisions that differed from the one before, newest first.
	Changes []Change `json:"changes,omitempty"`
}

// Evaluation is a decision with its inputs.
type Evaluation struct {
	At          time.Time          `json:"at"`
	Observation policy.Observation `json:"observation"`
	Decision    policy.Decision    `json:"decision"`
}

func evaluationOf(report *autoscaler.Report) *Evaluation {
	return &Evaluation{At: report.At, Observation: report.Observation, Decision: report.Decision}
}

func (e *entry) explain() Explanation {
	last := &e.last
	explanation := Explanation{
		Summary: summarize(last), At: last.At, Leading: last.Leading, Spec: *last.Spec,
		Readings: slices.Clone(last.Readings), Conditions: last.Status.Conditions, Learned: last.Status.Learned,
		PausedBy: last.PausedBy, LastScaling: e.scaling, Changes: slices.Clone(e.changes),
	}
	for i := range explanation.Readings {
		// The page must not show workers' addresses or other tenants' namespaces.
		explanation.Readings[i].Workers, explanation.Readings[i].Heartbeats, explanation.Readings[i].Namespaces = nil, nil, nil
	}
	slices.Reverse(explanation.Changes)
	if last.Decided {
		explanation.Latest = evaluationOf(last)
	}
	return explanation
}

func summarize(report *autoscaler.Report) Summary {
	status := report.Status
	s := Summary{
		Namespace: report.Key.Namespace, Name: report.Key.Name, Target: report.Target, Queues: report.Spec.Queues,
		Replicas: optional(status.CurrentReplicas), ReadyReplicas: optional(status.ReadyReplicas), DesiredReplicas: optional(status.DesiredReplicas),
		Reason: status.Reason, Message: status.Message,
	}
	s.Backlog, _ = counts(report.Readings)
	s.State, s.Trouble = stateOf(report)
	if report.Spec.Paused || report.Spec.PausedReplicas != nil {
		s.Modes = append(s.Modes, Paused)
	}
	if report.Spec.DryRun {
		s.Modes = append(s.Modes, DryRun)
	}
	return s
}

func stateOf(report *autoscaler.Report) (state State, trouble string) {
	status, spec := report.Status, report.Spec
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	troubled := slices.IndexFunc(status.Conditions, runtime.Troubled)
	switch {
	case ready == nil && !report.Leading:
		return Standby, ""
	case ready == nil || ready.Status == metav1.ConditionUnknown:
		return Starting, ""
	case runtime.Troubled(*ready):
		return Failing, ready.Message
	case troubled >= 0:
		return Warning, status.Conditions[troubled].Message
	case ready.Reason == ownership.ReasonSuspended:
		return Suspended, ""
	case spec.Paused || spec.PausedReplicas != nil:
		return Paused, ""
	case spec.DryRun:
		return DryRun, ""
	case optional(status.CurrentReplicas) == reading.Known[int32](0) && optional(status.DesiredReplicas).Or(0) == 0:
		return Asleep, ""
	}
	return Active, ""
}

// counts sums the queues. The sums are unknown while any count is.
func counts(readings []reading.Reading) (backlog, inFlight reading.Value[int64]) {
	for i := range readings {
		r := &readings[i]
		ready, known := r.Ready.Get()
		if !known || !r.Whole() {
			return reading.Value[int64]{}, reading.Value[int64]{}
		}
		backlog = reading.Known(backlog.Or(0) + ready + r.InFlight.Or(0))
		if r.InFlight.IsKnown() {
			inFlight = reading.Known(inFlight.Or(0) + r.InFlight.Or(0))
		}
	}
	return backlog, inFlight
}

func optional[T reading.Number](number *T) reading.Value[T] {
	if number == nil {
		return reading.Value[T]{}
	}
	return reading.Known(*number)
}

// TargetWait is the wait rule's target, and zero under the backlog rule or a bad spec.
func (e Explanation) TargetWait() time.Duration {
	p, _ := policy.New(e.Spec)
	return p.TargetWait()
}

// Rule says what sets demand, with its one setting.
func (e Explanation) Rule() string {
	switch perWorker := e.Spec.TargetMessagesPerWorker; {
	case e.Spec.ScaleTargetRef.IsCronJob():
		return "starting Jobs for the messages that wait"
	case hasQueueTargets(&e.Spec):
		return "a target for each queue"
	case perWorker != nil:
		return fmt.Sprintf("the backlog rule (targetMessagesPerWorker %d)", *perWorker)
	case e.TargetWait() > 0:
		return fmt.Sprintf("the wait rule (targetWait %s)", e.TargetWait())
	}
	return "the wait rule"
}
