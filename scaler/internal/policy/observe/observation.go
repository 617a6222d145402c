// Package observe is what one decision may know about the world.
package observe

import (
	"math"

	"github.com/weirscale/weir/shared/reading"
)

// Observation is everything that one decision may know about the world. Its
// JSON form is a line of `weir-scaler decide`.
type Observation struct {
	// Replicas is the target's spec.replicas.
	Replicas      int32                `json:"replicas"`
	ReadyReplicas reading.Value[int32] `json:"readyReplicas,omitzero"`

	// Ready is unknown when no queue could be read. InFlight alone is unknown
	// when the broker cannot tell it.
	Ready    reading.Value[int64] `json:"ready,omitzero"`
	InFlight reading.Value[int64] `json:"inFlight,omitzero"`
	Delayed  reading.Value[int64] `json:"delayed,omitzero"`
	// Partial means that the sums leave out a queue that could not be read.
	Partial bool `json:"partial,omitempty"`

	// Arrived and Completed are counters, comparable only within one Epoch.
	Arrived   reading.Value[int64] `json:"arrived,omitzero"`
	Completed reading.Value[int64] `json:"completed,omitzero"`
	Epoch     int64                `json:"epoch,omitempty"`

	// Approximate marks counts that take a while to settle and rates that are
	// minutes old.
	Approximate          bool                   `json:"approximate,omitempty"`
	ArrivalsPerMinute    reading.Value[float64] `json:"arrivalsPerMinute,omitzero"`
	CompletionsPerMinute reading.Value[float64] `json:"completionsPerMinute,omitzero"`

	IdleWorkers      reading.Value[int64]   `json:"idleWorkers,omitzero"`
	OldestAgeSeconds reading.Value[float64] `json:"oldestAgeSeconds,omitzero"`
	// Limits are those of the only queue. Several have theirs in Queues.
	Limits
	// Consumers is how many are connected.
	Consumers reading.Value[int64] `json:"consumers,omitzero"`
	// Redelivered is a counter, like Arrived and Completed.
	Redelivered reading.Value[int64] `json:"redelivered,omitzero"`
	// Running is how many jobs the workers themselves say that they run, and MostRunning the most in one pod.
	Running     reading.Value[int64] `json:"running,omitzero"`
	MostRunning int64                `json:"mostRunning,omitempty"`
	// Prefetch is how many messages a consumer may hold, and Concurrency how many
	// jobs it runs at once, where the broker or the framework tells.
	Prefetch    reading.Value[int64] `json:"prefetch,omitzero"`
	Concurrency reading.Value[int64] `json:"concurrency,omitzero"`
	// LongestJobSeconds is the longest job that was seen outside the counts, as on a pod that finished.
	LongestJobSeconds reading.Value[float64] `json:"longestJobSeconds,omitzero"`
	// AcksEarly means that jobs are known to run with no message in flight.
	AcksEarly bool `json:"acksEarly,omitempty"`
	// NoPrefetch means that every message in flight is a job that runs.
	NoPrefetch bool `json:"noPrefetch,omitempty"`
	// GraceSeconds is how long a removed pod has to finish its jobs.
	GraceSeconds reading.Value[int64] `json:"graceSeconds,omitzero"`
	// NoReadinessProbe means that the pods are ready before they can consume.
	NoReadinessProbe bool `json:"noReadinessProbe,omitempty"`
	// DeletedWhenUnused means that a queue would not outlive the last pod.
	DeletedWhenUnused bool `json:"deletedWhenUnused,omitempty"`
	// KeepAwake says why a queue would lose messages unless a consumer runs.
	KeepAwake reading.AwakeReason `json:"keepAwake,omitempty"`
	// ConsumerPaused means that no queue delivers anything for now.
	ConsumerPaused bool `json:"consumerPaused,omitempty"`
	// Grouped means that every queue hands out one message of a group at a time.
	Grouped bool `json:"grouped,omitempty"`

	// Partitions are those of the only queue. Of several, only a rebalance is told.
	Partitions reading.Partitions `json:"partitions,omitzero"`

	// Queues are the parts of the sums, where there are several.
	Queues []QueueCounts `json:"queues,omitempty"`
	// Jobs is for a CronJob's, and Budget for an autoscaler that names one.
	Jobs   JobCounts  `json:"jobs,omitzero"`
	Budget *Allowance `json:"budget,omitempty"`

	// Signals holds a value for each of the spec's signals, in order.
	Signals []reading.Value[float64] `json:"signals,omitempty"`
	// TemplateAgeSeconds is the time since the target was created or its pod
	// template changed. Unknown means no warm-up.
	TemplateAgeSeconds reading.Value[float64] `json:"templateAgeSeconds,omitzero"`
	// Removable is how many replicas can go without cutting a job short.
	// Unknown means that nobody looked, and holds nothing back.
	Removable reading.Value[int32] `json:"removable,omitzero"`
}

// largestAmount keeps sums and products of readings far from overflow.
const largestAmount = 1 << 53

// Sane turns numbers that no reading can have, such as negative ones, into unknowns.
func (o Observation) Sane() Observation {
	o.Replicas = max(o.Replicas, 0)
	o.ReadyReplicas, o.Removable = amount(o.ReadyReplicas), amount(o.Removable)
	o.Partial = o.Partial || o.InFlight.Or(0) < 0 || o.Delayed.Or(0) < 0
	o.Ready, o.InFlight, o.Delayed = amount(o.Ready), amount(o.InFlight), amount(o.Delayed)
	o.Arrived, o.Completed = amount(o.Arrived), amount(o.Completed)
	o.ArrivalsPerMinute, o.CompletionsPerMinute = amount(o.ArrivalsPerMinute), amount(o.CompletionsPerMinute)
	o.IdleWorkers, o.MaxInFlight = amount(o.IdleWorkers), amount(o.MaxInFlight)
	o.MaxConsumers, o.MaxReady = amount(o.MaxConsumers), amount(o.MaxReady)
	o.Consumers, o.GraceSeconds = amount(o.Consumers), amount(o.GraceSeconds)
	o.Redelivered, o.Running = amount(o.Redelivered), amount(o.Running)
	o.MostRunning = min(max(o.MostRunning, 0), o.Running.Or(0))
	o.Prefetch, o.Concurrency = amount(o.Prefetch), amount(o.Concurrency)
	o.OldestAgeSeconds, o.LongestJobSeconds = amount(o.OldestAgeSeconds), amount(o.LongestJobSeconds)
	return o
}

func amount[T reading.Number](v reading.Value[T]) reading.Value[T] {
	x := float64(v.Or(0))
	if !IsAmount(x) {
		return reading.Value[T]{}
	}
	if limit := float64(largestAmount); x > limit {
		return reading.Known(T(limit))
	}
	return v
}

// SplitUnfinished is for queues whose ready messages include those being worked on, as a
// Kafka group's lag does. Of so many, as many as the ready pods have room for count as in flight.
func (o Observation) SplitUnfinished(unfinished int64, concurrency int32) Observation {
	running := min(unfinished, max(int64(o.ReadyPods())*int64(concurrency)-o.InFlight.Or(0), 0))
	o.Ready, o.InFlight = o.Ready.Plus(reading.Known(-running)), reading.Known(o.InFlight.Or(0)+running)
	return o
}

// Whole reports whether every queue was read.
func (o *Observation) Whole() bool { return o.Ready.IsKnown() && !o.Partial }

// Backlog is the ready and in-flight messages that are known of.
func (o *Observation) Backlog() int64 { return o.Ready.Or(0) + o.InFlight.Or(0) }

// AcknowledgedJobs is the jobs that run with no message in flight.
func (o *Observation) AcknowledgedJobs() int64 {
	if o.AcksEarly {
		return o.Running.Or(0)
	}
	return max(o.Running.Or(0)-o.InFlight.Or(0), 0)
}

// Unfinished is all the work that is known of.
func (o *Observation) Unfinished() int64 { return o.Backlog() + o.AcknowledgedJobs() }

// ReadyPods leaves out a rolling update's surge, and assumes the best when unknown.
func (o *Observation) ReadyPods() int32 { return min(o.ReadyReplicas.Or(o.Replicas), o.Replicas) }

// Signal is NaN where a signal has no value.
func (o *Observation) Signal(i int) float64 {
	if i >= len(o.Signals) {
		return math.NaN()
	}
	return o.Signals[i].Or(math.NaN())
}

// WithoutQueues stands an empty queue in for none. A signal without a value is
// then what a queue that cannot be read would be, so the fallback applies.
func (o Observation) WithoutQueues(signals int) Observation {
	o.Ready, o.InFlight = reading.Known[int64](0), reading.Known[int64](0)
	for i := range signals {
		o.Partial = o.Partial || !IsAmount(o.Signal(i))
	}
	return o
}

// IsAmount reports whether x is finite and not negative.
func IsAmount(x float64) bool { return x >= 0 && !math.IsInf(x, 1) }
