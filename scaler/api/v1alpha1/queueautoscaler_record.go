package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Record is the part of an autoscaler's history that survives a restart.
type Record struct {
	// LastScaleTime is when the target's size last changed.
	// +optional
	LastScaleTime *metav1.Time `json:"lastScaleTime,omitempty"`

	// RecentChanges are the changes that still count against maxDisruption,
	// maxScaleDown or maxScaleUp, oldest first.
	// +listType=atomic
	// +optional
	RecentChanges []ScaleChange `json:"recentChanges,omitempty"`

	// BlockedSince is since when busy pods have held up a scale-down.
	// +optional
	BlockedSince *metav1.Time `json:"blockedSince,omitempty"`

	// SilentSince is since when there has been work and no job was seen to finish.
	// It is set once that is unusually long.
	// +optional
	SilentSince *metav1.Time `json:"silentSince,omitempty"`

	// Learned is what the wait rule has measured.
	// +optional
	Learned *Learned `json:"learned,omitempty"`

	// Bursts are those that recur, and then the latest ones that have not.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=12
	// +optional
	Bursts []Burst `json:"bursts,omitempty"`
}

// Burst is many messages that came at about once.
type Burst struct {
	// Time is when it came or, if it recurs, a time at which it is due.
	Time metav1.Time `json:"time"`

	// Messages is how many it brings.
	Messages int64 `json:"messages"`

	// Seconds is how long it lasts.
	// +optional
	Seconds int32 `json:"seconds,omitempty"`

	// PeriodSeconds is the time from one to the next, if it recurs.
	// +optional
	PeriodSeconds float64 `json:"periodSeconds,omitempty"`

	// Seen is how many bursts the period rests on.
	// +optional
	Seen int32 `json:"seen,omitempty"`
}

// ScaleChange is one change of the target's size.
type ScaleChange struct {
	// Time of the change.
	Time metav1.MicroTime `json:"time"`
	// From is the size before.
	From int32 `json:"from"`
	// To is the size after.
	To int32 `json:"to"`
	// Undone counts replicas that were both added and removed, where this entry
	// stands for several changes.
	// +optional
	Undone int32 `json:"undone,omitempty"`
}

// Acknowledges is Early, as a job starts, or Late, as it ends.
// +kubebuilder:validation:Enum=Early;Late
type Acknowledges string

// The times at which workers acknowledge.
const (
	AcknowledgesEarly Acknowledges = "Early"
	AcknowledgesLate  Acknowledges = "Late"
)

// Learned is what the wait rule has measured. An absent value is not known yet.
type Learned struct {
	// JobSeconds is the mean time that one job takes.
	// +optional
	JobSeconds *float64 `json:"jobSeconds,omitempty"`

	// MaxJobSeconds is set where the broker counts no completions. The mean
	// job time is at most this.
	// +optional
	MaxJobSeconds *float64 `json:"maxJobSeconds,omitempty"`

	// LongestJobSeconds is the longest that a job was seen to take.
	// +optional
	LongestJobSeconds *float64 `json:"longestJobSeconds,omitempty"`

	// Concurrency is how many jobs one pod runs at once, or the most that it may run.
	// +optional
	Concurrency *float64 `json:"concurrency,omitempty"`

	// MinConcurrency is the fewest jobs that one pod may run at once.
	// +optional
	MinConcurrency *float64 `json:"minConcurrency,omitempty"`

	// Prefetch is the most messages in flight that one pod was seen to hold.
	// +optional
	Prefetch *float64 `json:"prefetch,omitempty"`

	// PrefetchIsLimit means that a pod has been seen to take no more than that.
	// +optional
	PrefetchIsLimit bool `json:"prefetchIsLimit,omitempty"`

	// PrefetchIsProven means that added pods took as many, so none of those are parked.
	// +optional
	PrefetchIsProven bool `json:"prefetchIsProven,omitempty"`

	// Acknowledges is when the workers acknowledge a message.
	// +optional
	Acknowledges Acknowledges `json:"acknowledges,omitempty"`

	// Told names those of these fields that the spec, the broker or the
	// framework has told. The others are inferred.
	// +listType=atomic
	// +optional
	Told []string `json:"told,omitempty"`

	// Parked is how many of the messages in flight are held for later.
	// +optional
	Parked int64 `json:"parked,omitempty"`

	// SleepSeconds is for how long a worker that found the queue empty may leave a message waiting.
	// +optional
	SleepSeconds int32 `json:"sleepSeconds,omitempty"`

	// MaxCompletionsPerSecond is set once a trial has shown that more pods
	// complete no more than this, as when they share a database.
	// +optional
	MaxCompletionsPerSecond *float64 `json:"maxCompletionsPerSecond,omitempty"`

	// EnoughPods is how many pods reached maxCompletionsPerSecond.
	// +optional
	EnoughPods *float64 `json:"enoughPods,omitempty"`

	// FedPods is set once a trial has shown that only so many pods get work,
	// as with a single active consumer or a few message groups.
	// +optional
	FedPods int32 `json:"fedPods,omitempty"`

	// PodStartSeconds is the time from ordering a pod until it is ready.
	// +optional
	PodStartSeconds *float64 `json:"podStartSeconds,omitempty"`

	// NewNodeStartSeconds is that time for a pod that needs a new node, where it is far longer.
	// +optional
	NewNodeStartSeconds *float64 `json:"newNodeStartSeconds,omitempty"`

	// ArrivalsPerSecond is the mean arrival rate.
	// +optional
	ArrivalsPerSecond *float64 `json:"arrivalsPerSecond,omitempty"`

	// LatePercent is the share of recent messages that waited longer than
	// targetWait, as estimated from the readings.
	// +optional
	LatePercent *float64 `json:"latePercent,omitempty"`

	// AvoidableLatePercent is latePercent without the messages that met a limit,
	// or came in a burst that is now forecast. It is set where those are the most.
	// +optional
	AvoidableLatePercent *float64 `json:"avoidableLatePercent,omitempty"`
}
