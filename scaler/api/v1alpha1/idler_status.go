package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionOnTime is false while an Idler's idling or waking is past its
// deadline. An Idler's other condition is ConditionReady.
const ConditionOnTime = "OnTime"

// IdlerFinalizer keeps an Idler until its targets are restored.
const IdlerFinalizer = "weir.dev/restore-targets"

// IdlerPhase is where a group is between awake and idle.
//
// +kubebuilder:validation:Enum=Awake;Idling;Idle;Waking
type IdlerPhase string

// The phases, in the order of one sleep.
const (
	PhaseAwake  IdlerPhase = "Awake"
	PhaseIdling IdlerPhase = "Idling"
	PhaseIdle   IdlerPhase = "Idle"
	PhaseWaking IdlerPhase = "Waking"
)

// Asleep reports whether the group is idle or on its way there.
func (p IdlerPhase) Asleep() bool { return p == PhaseIdling || p == PhaseIdle }

// IdlerStatus is where the group is, and all that is needed to wake it.
type IdlerStatus struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Release is the namespace and name of the scaler that runs it.
	// +optional
	Release string `json:"release,omitempty"`

	// Phase is Awake, Idling, Idle or Waking.
	// +optional
	Phase IdlerPhase `json:"phase,omitempty"`

	// PhaseSince is when the phase began.
	// +optional
	PhaseSince *metav1.Time `json:"phaseSince,omitempty"`

	// Reason says why the group is in this phase.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Message gives the reason in a sentence, with whatever is being waited for.
	// +optional
	Message string `json:"message,omitempty"`

	// Records hold what each target had before it was put to sleep.
	// +listType=atomic
	// +optional
	Records []IdlerRecord `json:"records,omitempty"`

	// Terminations hold what is known of how each workload's removed pods end.
	// +listType=atomic
	// +optional
	Terminations []TargetTermination `json:"terminations,omitempty"`

	// UnreadyServices are the trigger Services that have no ready endpoint.
	// +listType=atomic
	// +optional
	UnreadyServices []string `json:"unreadyServices,omitempty"`

	// Requests are the callers of each wakeOnRequest Service.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Requests []RequestStatus `json:"requests,omitempty"`

	// WindowStart is when the group became Awake or the spec was last edited,
	// whichever is later. idleWhen waits its longest window from then.
	// +optional
	WindowStart *metav1.MicroTime `json:"windowStart,omitempty"`

	// AutoscalersResumed means that the members' autoscalers run although the
	// group is Waking: it is late, or it was not asleep and lacks an endpoint.
	// +optional
	AutoscalersResumed bool `json:"autoscalersResumed,omitempty"`

	// LastScaleEvent is the last time that the group began to idle or to wake.
	// +optional
	LastScaleEvent *IdlerEvent `json:"lastScaleEvent,omitempty"`

	// Conditions are Ready, OnTime and TimeToFinish. True is the good state of each.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RequestStatus is the callers that Weir holds for one Service.
type RequestStatus struct {
	// Service is its name.
	Service string `json:"service"`

	// Waiting is how many are held, as of at most a second ago.
	// +optional
	Waiting int32 `json:"waiting,omitempty"`

	// WaitingSince is when the first of them came.
	// +optional
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`

	// LastWait is the longest that a caller waited, the last time that any did.
	// +optional
	LastWait *Duration `json:"lastWait,omitempty"`
}

// RecordedReplicas is how many replicas a wake-up would restore.
func (s *IdlerStatus) RecordedReplicas() (total int64) {
	for _, record := range s.Records {
		total += int64(record.Replicas)
	}
	return total
}

// IdlerRecord is what to give back to one target.
type IdlerRecord struct {
	TargetRef `json:",inline"`

	// Replicas is the size that a workload had.
	// +kubebuilder:validation:Minimum=1
	// +optional
	Replicas int32 `json:"replicas,omitempty"`

	// Field is what a field target had.
	// +optional
	Field *FieldRecord `json:"field,omitempty"`
}

// FieldRecord is what a field held before it was given its idle value.
type FieldRecord struct {
	// Path is the field's JSON pointer.
	Path string `json:"path"`

	// Idle is the value that it was given.
	Idle apiextensionsv1.JSON `json:"idle"`

	// Value is what it held, unless it was absent.
	// +optional
	Value *apiextensionsv1.JSON `json:"value,omitempty"`

	// Absent is the outermost part of the path that did not exist.
	// +optional
	Absent string `json:"absent,omitempty"`
}

// IdlerEvent is one turn towards idle or towards awake.
type IdlerEvent struct {
	// Type is Idling or Waking.
	Type IdlerPhase `json:"type"`

	// Time is when it began.
	Time metav1.Time `json:"time"`

	// Reason says what caused it.
	Reason string `json:"reason"`

	// Message gives the cause in a sentence.
	// +optional
	Message string `json:"message,omitempty"`
}
