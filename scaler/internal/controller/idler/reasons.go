package idler

import (
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// Reasons for a group's phase.
const (
	ReasonRequested      = "Requested"
	ReasonDeleted        = "Deleted"
	ReasonUnused         = "Unused"
	ReasonMessageWaiting = "MessageWaiting"
	ReasonRequestWaiting = "RequestWaiting"
	ReasonNoRules        = "NoRules"
	ReasonWindowRunning  = "WindowRunning"
	ReasonInUse          = "InUse"
	ReasonUseUnknown     = "UseUnknown"
	ReasonNotReady       = "NotReady"
	ReasonUninstalled    = "Uninstalled"
)

// Reasons of the Ready condition, beside those of a reading, a target or a call.
const (
	ReasonActive          = "Active"
	ReasonFieldNotAllowed = "FieldNotAllowed"
	ReasonFieldNotKept    = "FieldNotKept"
	ReasonRuleNoData      = "RuleHasNoData"
	ReasonRuleFailed      = "RuleFailed"

	ReasonRequestsOff        = "WakeOnRequestOff"
	ReasonServiceNotFound    = "ServiceNotFound"
	ReasonServiceUnsupported = "ServiceUnsupported"
	ReasonServiceTaken       = "ServiceTaken"
	ReasonCannotListen       = "CannotListen"
)

// Reasons of the OnTime condition.
const (
	ReasonOnTime     = "OnTime"
	ReasonIdlingLate = "IdlingLate"
	ReasonWakingLate = "WakingLate"
)

// Reasons of events, beside the phases and those of the conditions that turn bad.
const (
	EventRecorded       = "Recorded"
	EventRestored       = "Restored"
	EventRecordDropped  = "RecordDropped"
	EventRequestsPassed = "RequestsPassed"
	EventRequestsFailed = "RequestsFailed"
)

// gone reports whether err says that a target, or its very kind, does not exist.
func gone(err error) bool {
	return kube.ReasonOf(err) == workload.ReasonNotFound || kube.ReasonOf(err) == workload.ReasonKindUnknown
}
