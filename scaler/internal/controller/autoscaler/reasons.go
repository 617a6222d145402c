package autoscaler

// Reasons of the Ready condition, beside those of a reading, a target or a call.
const (
	ReasonActive      = "Active"
	ReasonDryRun      = "DryRun"
	ReasonInvalidSpec = "InvalidSpec"
	ReasonNotRecorded = "RecordNotWritten"
)

// Reasons of the BusyPodsProtected condition.
const (
	ReasonBusyProbe        = "BusyProbe"
	ReasonBrokerChannels   = "BrokerChannels"
	ReasonHeartbeats       = "Heartbeats"
	ReasonRunningJobs      = "RunningJobs"
	ReasonJobsNeverStopped = "JobsNeverStopped"
	ReasonWorkersSilent    = "WorkersSilent"
	ReasonJobsUnseen       = "JobsUnseen"
	ReasonNotCheckedYet    = "NotCheckedYet"
	ReasonProbeUnanswered  = "ProbeUnanswered"
	ReasonPodsUnavailable  = "PodsUnavailable"
)

// ReasonOwnGracePeriod is that of the TimeToFinish condition where Weir did not delete
// the victims itself. Package busy has the others.
const ReasonOwnGracePeriod = "OwnGracePeriod"

// Reasons of the SoleWriter and SignalsAvailable conditions.
const (
	ReasonNoOtherWriter = "NoOtherWriter"
	ReasonSignalsRead   = "SignalsRead"
	ReasonSignalMissing = "SignalMissing"
)

// Reasons of events, beside those of the conditions that turn bad.
const (
	EventScaledUp   = "ScaledUp"
	EventScaledDown = "ScaledDown"
	EventWouldScale = "WouldScale"
	EventRestored   = "Restored"
)
