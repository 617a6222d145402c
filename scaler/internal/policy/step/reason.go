package step

// Reason names the step that settled a decision.
type Reason string

// The steps of a decision, in the order in which they apply.
const (
	Pinned Reason = "Pinned"
	Paused Reason = "Paused"

	NoReading       Reason = "NoReading"
	Backlog         Reason = "Backlog"
	Tolerance       Reason = "WithinTolerance"
	WaitTarget      Reason = "WaitTarget"
	RecentDemand    Reason = "RecentDemand"
	Trial           Reason = "Trial"
	PodsStarting    Reason = "PodsStarting"
	Reserve         Reason = "Reserve"
	Forecast        Reason = "Forecast"
	Parked          Reason = "ParkedMessages"
	QueueFull       Reason = "QueueFull"
	Redelivering    Reason = "Redelivering"
	Idle            Reason = "Idle"
	ThroughputLimit Reason = "ThroughputLimit"
	Stalled         Reason = "Stalled"
	MaxInFlight     Reason = "MaxInFlight"
	MaxConsumers    Reason = "MaxConsumers"
	Partitions      Reason = "Partitions"
	MessageGroups   Reason = "MessageGroups"
	ConsumerPaused  Reason = "ConsumerPaused"
	Signal          Reason = "Signal"
	Fallback        Reason = "Fallback"

	Budget         Reason = "Budget"
	Stabilization  Reason = "StabilizationWindow"
	PartialReading Reason = "PartialReading"
	Delayed        Reason = "DelayedMessages"
	RunningJobs    Reason = "RunningJobs"
	UnseenJobs     Reason = "UnseenJobs"
	IdleAfter      Reason = "IdleAfter"
	Rebalance      Reason = "Rebalance"
	ScaleDownDelay Reason = "ScaleDownDelay"
	RestartHold    Reason = "RestartHold"
	MaxScaleUp     Reason = "MaxScaleUp"
	MaxDisruption  Reason = "MaxDisruption"
	MaxScaleDown   Reason = "MaxScaleDown"

	VelocityMinimum Reason = "VelocityMinimum"
	MinReplicas     Reason = "MinReplicas"
	KeepsQueue      Reason = "KeepsQueue"
	KeepsOffsets    Reason = "KeepsOffsets"
	WarmUp          Reason = "WarmUp"
	BusyPods        Reason = "BusyPods"
	MaxReplicas     Reason = "MaxReplicas"
	JobsFailing     Reason = "JobsFailing"
	JobsTakeNothing Reason = "JobsTakeNothing"
)
