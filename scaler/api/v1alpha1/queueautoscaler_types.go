package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// QueueAutoscaler sizes a workload by the queues that it consumes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=qas,categories=weir
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.spec.scaleTargetRef.name`
// +kubebuilder:printcolumn:name=Backlog,type=integer,JSONPath=`.status.backlog`
// +kubebuilder:printcolumn:name=Current,type=integer,JSONPath=`.status.currentReplicas`
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name=Max,type=integer,JSONPath=`.spec.maxReplicas`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=Pods,type=string,JSONPath=`.status.pods`
// +kubebuilder:printcolumn:name=Trouble,type=string,JSONPath=`.status.trouble`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`,priority=1
type QueueAutoscaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec QueueAutoscalerSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={reason: NotPickedUp, message: "No Weir release has picked this up. Check that one runs, and that its namespaces and selector include this object."}
	Status QueueAutoscalerStatus `json:"status,omitzero"`
}

// QueueAutoscalerList is a list of QueueAutoscalers.
//
// +kubebuilder:object:root=true
type QueueAutoscalerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []QueueAutoscaler `json:"items"`
}

// QueueAutoscalerSpec says what to scale, by which queues, and within which limits.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || self.minReplicas <= self.maxReplicas",message="minReplicas must not exceed maxReplicas"
// +kubebuilder:validation:XValidation:rule="!(has(self.targetWait) && has(self.targetMessagesPerWorker))",message="set targetWait or targetMessagesPerWorker, not both"
// +kubebuilder:validation:XValidation:rule="has(self.queues) || has(self.signals) && size(self.signals) > 0 || has(self.schedules) && size(self.schedules) > 0",message="set queues, signals or schedules"
// +kubebuilder:validation:XValidation:rule="!has(self.excludeInFlight) || !self.excludeInFlight || has(self.targetMessagesPerWorker) || has(self.queues) && self.queues.exists(q, has(q.targetMessagesPerWorker))",message="excludeInFlight needs targetMessagesPerWorker"
// +kubebuilder:validation:XValidation:rule="!has(self.replicasOnDelete) || self.scaleTargetRef.kind != 'CronJob'",message="replicasOnDelete does not apply to Jobs"
type QueueAutoscalerSpec struct {
	// ScaleTargetRef is the workload to scale. It needs a /scale subresource, or
	// is a suspended batch/v1 CronJob to start Jobs from.
	// +required
	ScaleTargetRef TargetRef `json:"scaleTargetRef,omitzero"`

	// Queues that the workload consumes. Their demand is summed. They may be left
	// out where there is a signal.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Queues []QueueRef `json:"queues,omitempty"`

	// MinReplicas is the lowest size. The default, 0, lets the workload sleep.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MinReplicas int32 `json:"minReplicas,omitempty"`

	// MaxReplicas is the highest size. It beats every floor.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	MaxReplicas int32 `json:"maxReplicas"`

	// TargetWait is the time within which 95% of messages should start. The
	// default is 30s, unless targetMessagesPerWorker is set.
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(0+([.]0+)?(ms|s|m|h))+$')",message="must be more than zero"
	// +optional
	TargetWait *Duration `json:"targetWait,omitempty"`

	// TargetMessagesPerWorker picks the backlog rule: one replica for this many
	// ready and in-flight messages.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	TargetMessagesPerWorker *int32 `json:"targetMessagesPerWorker,omitempty"`

	// ExcludeInFlight has the backlog rule count only ready messages. Those in
	// flight still keep the last replica.
	// +optional
	ExcludeInFlight bool `json:"excludeInFlight,omitempty"`

	// SecondsToProcessOneJob sets the velocity minimum. The wait rule learns it
	// and takes this as a first guess.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=31536000
	// +optional
	SecondsToProcessOneJob *float64 `json:"secondsToProcessOneJob,omitempty"`

	// Concurrency is how many jobs one pod runs at once. The wait rule learns
	// it where it is unset; the backlog rule takes 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Concurrency *int32 `json:"concurrency,omitempty"`

	// MaxDisruption is the most replicas removed in one disruptionWindow: a
	// count, or a share that is rounded up. The default is 100%.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(100|[0-9]{1,2})%$')",message="must be a count such as 3, or a share from 0% to 100%"
	// +optional
	MaxDisruption *intstr.IntOrString `json:"maxDisruption,omitempty"`

	// MaxScaleDown is such a limit too, but it also holds when every worker is
	// idle, all the way to zero. The default is no limit.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(100|[0-9]{1,2})%$')",message="must be a count such as 3, or a share from 0% to 100%"
	// +optional
	MaxScaleDown *intstr.IntOrString `json:"maxScaleDown,omitempty"`

	// DisruptionWindow is the sliding window of maxDisruption and maxScaleDown.
	// The default is 30s.
	// +optional
	DisruptionWindow *Duration `json:"disruptionWindow,omitempty"`

	// MaxScaleUp is the most replicas added in one scaleUpWindow: a count or
	// a share, and at least one replica. The default is no limit.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 2147483647 : self.matches('^[1-9][0-9]{0,4}%$')",message="must be a count of at least 1, or a share such as 50%"
	// +optional
	MaxScaleUp *intstr.IntOrString `json:"maxScaleUp,omitempty"`

	// ScaleUpWindow is the sliding window of maxScaleUp. The default is disruptionWindow.
	// +optional
	ScaleUpWindow *Duration `json:"scaleUpWindow,omitempty"`

	// ScaleDownDelay is how long after any scaling nothing is removed. The
	// default is 60s; the wait rule picks its own.
	// +optional
	ScaleDownDelay *Duration `json:"scaleDownDelay,omitempty"`

	// StabilizationWindow holds the highest demand of this long a time, as an
	// HPA does before it scales down. The default is none.
	// +optional
	StabilizationWindow *Duration `json:"stabilizationWindow,omitempty"`

	// IdleAfter is how long the queues must be empty and still before the last
	// replica goes. The default is 60s, and 5m on SQS.
	// +optional
	IdleAfter *Duration `json:"idleAfter,omitempty"`

	// WarmUp is how long after the target is created, or its pod template
	// changes, at least one replica is kept. The default is 2m.
	// +optional
	WarmUp *Duration `json:"warmUp,omitempty"`

	// Fallback raises the size when readings stay away. The default is to hold.
	// +optional
	Fallback *Fallback `json:"fallback,omitempty"`

	// Paused leaves the target alone.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// PausedReplicas pins the target to this size, whether or not paused is set.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	PausedReplicas *int32 `json:"pausedReplicas,omitempty"`

	// DryRun decides and reports, but never writes to the target.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`

	// BusyProbe asks each pod whether it is working, so that idle ones go first.
	// +optional
	BusyProbe *BusyProbe `json:"busyProbe,omitempty"`

	// MaxBusyWait is how long busy pods can block a scale-down or an eviction, and the
	// most time that a removed pod is given to finish. The default is 1h.
	// +optional
	MaxBusyWait *Duration `json:"maxBusyWait,omitempty"`

	// Budget is a limit that is shared with other autoscalers.
	// +optional
	Budget *BudgetRef `json:"budget,omitempty"`

	// ReplicasOnDelete is the least size to leave when the autoscaler is deleted.
	// The default is 1, except for Jobs.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	ReplicasOnDelete *int32 `json:"replicasOnDelete,omitempty"`

	// Schedules set other bounds between two cron times.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Schedules []Schedule `json:"schedules,omitempty"`

	// Signals are PromQL values that propose a size beside the queues.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	Signals []Signal `json:"signals,omitempty"`
}

// Fallback is the size to keep while there are no readings.
type Fallback struct {
	// Replicas is the least size while readings are away.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Replicas int32 `json:"replicas"`

	// After is how long readings must have been away. The default is 1m.
	// +optional
	After *Duration `json:"after,omitempty"`
}

// BusyProbe is an HTTP endpoint of each pod that answers 200 with
// {"busy": true} or {"busy": false}. The last request before a pod is removed
// has the header Weir-Hold: the seconds for which an idle pod should start no job.
type BusyProbe struct {
	// Path of the endpoint.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/[!-~]*$`
	Path string `json:"path"`

	// Port is a number, or the name of a container port.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 65535 : self.matches('^[a-z0-9-]{0,14}[a-z][a-z0-9-]{0,14}$')",message="must be a port from 1 to 65535, or a container port's name"
	Port intstr.IntOrString `json:"port"`

	// Metric names a gauge that the endpoint serves in Prometheus's text format.
	// The pod is then busy while the gauge's series sum to more than 0.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-zA-Z_:][a-zA-Z0-9_:]*$`
	// +optional
	Metric string `json:"metric,omitempty"`
}

// Schedule replaces the bounds from one cron time until another.
//
// +kubebuilder:validation:XValidation:rule="has(self.minReplicas) || has(self.maxReplicas)",message="set minReplicas, maxReplicas or both"
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",message="minReplicas must not exceed maxReplicas"
// +kubebuilder:validation:XValidation:rule="self.start != self.end",message="start and end must differ"
type Schedule struct {
	// Start is a cron expression of five fields, such as "0 8 * * 1-5".
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *([0-9A-Za-z*?,/-]+ +){4}[0-9A-Za-z*?,/-]+ *$')",message="must be five cron fields, such as '0 8 * * 1-5'"
	Start string `json:"start"`

	// End is a cron expression of five fields.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *([0-9A-Za-z*?,/-]+ +){4}[0-9A-Za-z*?,/-]+ *$')",message="must be five cron fields, such as '0 18 * * 1-5'"
	End string `json:"end"`

	// TimeZone is an IANA name such as Europe/Berlin. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// MinReplicas while the schedule is on.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// MaxReplicas while the schedule is on.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// Signal proposes ceil(replicas × (value / setpoint)^slope), or else
// ceil(value / perReplica).
// +kubebuilder:validation:XValidation:rule="has(self.setpoint) != has(self.perReplica)",message="must have either setpoint or perReplica"
// +kubebuilder:validation:XValidation:rule="!has(self.slope) || has(self.setpoint)",message="slope needs setpoint"
type Signal struct {
	// Query is PromQL that gives one value.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`

	// Setpoint is the value at which the size is right.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:ExclusiveMinimum=true
	// +optional
	Setpoint float64 `json:"setpoint,omitempty"`

	// PerReplica is how much of the value one replica handles. Unlike a setpoint,
	// it can wake a workload from zero.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:ExclusiveMinimum=true
	// +optional
	PerReplica *float64 `json:"perReplica,omitempty"`

	// Slope is how strongly the size follows the value. The default is 1; a
	// negative slope suits a value that falls under load.
	// +kubebuilder:validation:Minimum=-10
	// +kubebuilder:validation:Maximum=10
	// +optional
	Slope *float64 `json:"slope,omitempty"`
}
