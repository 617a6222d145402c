package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultMaxBusyWait is the most that a busy pod is waited for, or given to finish, unless the spec says otherwise.
const DefaultMaxBusyWait = time.Hour

// ConditionTimeToFinish is true while removed pods get a grace period that lets
// their jobs end. It is absent until a pod has been removed.
const ConditionTimeToFinish = "TimeToFinish"

// BusySource is how idle pods are told from busy ones.
type BusySource string

// The sources, best first.
const (
	SourceProbe       BusySource = "Probe"
	SourceHeartbeats  BusySource = "Heartbeats"
	SourceRunningJobs BusySource = "RunningJobs"
	SourceChannels    BusySource = "Channels"
	// SourceCount tells only how many pods may be busy.
	SourceCount BusySource = "Count"
)

// Removal is what an autoscaler remembers of its scale-downs.
type Removal struct {
	// BusySource is what told idle pods from busy ones at the last look, if it worked.
	// +optional
	BusySource BusySource `json:"busySource,omitempty"`

	// Unwritten is a scale-down whose pods may have been deleted, and whose size has not been written.
	// +optional
	Unwritten *UnwrittenScaleDown `json:"unwritten,omitempty"`

	Termination `json:",inline"`
}

// UnwrittenScaleDown keeps a scale-down that is tried again from deleting more pods.
type UnwrittenScaleDown struct {
	// From is the size before.
	From int32 `json:"from"`
	// To is the size that was to be written.
	To int32 `json:"to"`
	// Victim is the UID of one of the pods. While that one runs, the deletion has not begun.
	// +optional
	Victim string `json:"victim,omitempty"`
	// Time is that of the last try.
	Time metav1.Time `json:"time"`
}

// SIGTERMResponse is what a workload's pods were seen to do on SIGTERM.
type SIGTERMResponse string

// The responses that can be seen.
const (
	// SIGTERMExits means that a pod ended within its time.
	SIGTERMExits SIGTERMResponse = "Exits"
	// SIGTERMAbandonsJob means that one did so, and left a message for the broker to hand out again.
	SIGTERMAbandonsJob SIGTERMResponse = "AbandonsJob"
	// SIGTERMIgnored means that every pod ran until it was killed, with no job to keep it.
	SIGTERMIgnored SIGTERMResponse = "Ignored"
)

// Termination is what is known of how a workload's removed pods end.
type Termination struct {
	// TemplateHash identifies the pod template that onSIGTERM, killedAfterSeconds and longestFinishSeconds are about.
	// +optional
	TemplateHash string `json:"templateHash,omitempty"`

	// TemplateSince is when that template was seen to replace another. Pods that were removed before then do not count.
	// +optional
	TemplateSince *metav1.Time `json:"templateSince,omitempty"`

	// OnSIGTERM is Exits, AbandonsJob or Ignored, once that has been seen.
	// +optional
	OnSIGTERM SIGTERMResponse `json:"onSIGTERM,omitempty"`

	// KilledAfterSeconds is the longest grace period that a pod used up.
	// +optional
	KilledAfterSeconds int64 `json:"killedAfterSeconds,omitempty"`

	// LongestFinishSeconds is the longest that a pod took to end by itself, where that was over its own grace period.
	// +optional
	LongestFinishSeconds int64 `json:"longestFinishSeconds,omitempty"`

	// GraceSeconds is the grace period that the longest jobs call for, where that is over ten minutes.
	// +optional
	GraceSeconds int64 `json:"graceSeconds,omitempty"`

	// FinishingUntil is when the last removed pod's time runs out, while one may still be running.
	// +optional
	FinishingUntil *metav1.Time `json:"finishingUntil,omitempty"`

	// DeleteRefused means that Weir was not allowed to list or delete the pods at the last try.
	// +optional
	DeleteRefused bool `json:"deleteRefused,omitempty"`
}

// TargetTermination is the Termination of one of an Idler's targets.
type TargetTermination struct {
	TargetRef   `json:",inline"`
	Termination `json:",inline"`
}
