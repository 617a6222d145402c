package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions of a QueueAutoscaler. True is the good state of each.
const (
	// ConditionReady: the queues can be read and the target can be scaled.
	ConditionReady = "Ready"
	// ConditionWaitTargetMet: the wait rule can keep targetWait.
	ConditionWaitTargetMet = "WaitTargetMet"
	// ConditionWorkersHealthy: pods start, and workers get through messages.
	ConditionWorkersHealthy = "WorkersHealthy"
	// ConditionThroughputKnown: the brokers tell arrivals and completions.
	ConditionThroughputKnown = "ThroughputKnown"
	// ConditionBusyPodsProtected: a scale-down picks idle pods.
	ConditionBusyPodsProtected = "BusyPodsProtected"
	// ConditionSoleWriter: nothing else keeps changing the target's replicas.
	ConditionSoleWriter = "SoleWriter"
	// ConditionGracePeriodSufficient is false when jobs often outlast the pods' terminationGracePeriodSeconds.
	ConditionGracePeriodSufficient = "GracePeriodSufficient"
	// ConditionSignalsAvailable: every signal has a value.
	ConditionSignalsAvailable = "SignalsAvailable"
	// ConditionBudgetAvailable: the budget exists, and all that its members hold is known.
	ConditionBudgetAvailable = "BudgetAvailable"
)

// QueueAutoscalerStatus is what the scaler last saw and decided.
type QueueAutoscalerStatus struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// CurrentReplicas is the target's spec.replicas.
	// +optional
	CurrentReplicas *int32 `json:"currentReplicas,omitempty"`

	// ReadyReplicas is how many of the target's pods are ready.
	// +optional
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`

	// Pods is the ready pods and the current replicas, such as 0/7.
	// +optional
	Pods string `json:"pods,omitempty"`

	// Trouble is the reason of the first condition that needs attention.
	// +optional
	Trouble string `json:"trouble,omitempty"`

	// DesiredReplicas is the size that the last decision chose.
	// +optional
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`

	// Backlog is the ready and in-flight messages when status was last written.
	// It is absent while a queue cannot be read.
	// +optional
	Backlog *int64 `json:"backlog,omitempty"`

	// Reason names the step that settled the last decision.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Message gives the last decision in a sentence.
	// +optional
	Message string `json:"message,omitempty"`

	// DrivingQueue is the one of several queues that the size is for.
	// +optional
	DrivingQueue string `json:"drivingQueue,omitempty"`

	Record `json:",inline"`

	// PodsMarked means that some pods may have a deletion cost that is to be put back.
	// +optional
	PodsMarked bool `json:"podsMarked,omitempty"`

	// Removal is what scale-downs have shown of the pods, and what is left of the last one.
	// +optional
	Removal *Removal `json:"removal,omitempty"`

	// Template tracks the target's pod template, for warmUp.
	// +optional
	Template *TemplateRecord `json:"template,omitempty"`

	// Conditions are led by Ready. True is the good state of each.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// TemplateRecord says which pod template the target has, and since when.
type TemplateRecord struct {
	// Hash identifies the pod template.
	Hash string `json:"hash"`

	// Since is when the target was created or its template last changed.
	Since metav1.Time `json:"since"`
}
