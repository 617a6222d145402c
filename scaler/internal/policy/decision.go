package policy

import (
	"time"

	"github.com/weirscale/weir/shared/reading"
)

// Reason names the step that settled a decision.
type Reason string

// Decision is a size, with the reason and the numbers behind it.
type Decision struct {
	Replicas int32  `json:"replicas"`
	Reason   Reason `json:"reason"`
	// Message gives the reason in a sentence, with its numbers.
	Message string `json:"message"`
	// Steps is the arithmetic, from the readings through each limit that applied.
	Steps []Step `json:"steps,omitempty"`
	// Findings become conditions in status.
	Findings []Finding `json:"findings,omitempty"`

	// Queue is the one of several that the size is for.
	Queue string `json:"queue,omitempty"`
	// Wanted is what it asks of its budget, and Least the part of that which cannot be lent.
	Wanted int32 `json:"wanted,omitempty"`
	Least  int32 `json:"least,omitempty"`

	VelocityMinimum int32 `json:"velocityMinimum"`
	// MinReplicas and MaxReplicas are the bounds in force, after schedules.
	MinReplicas       int32                  `json:"minReplicas"`
	MaxReplicas       int32                  `json:"maxReplicas"`
	ArrivalsPerSecond reading.Value[float64] `json:"arrivalsPerSecond,omitzero"`
	// WaitSeconds is how long the oldest waiting message has waited.
	WaitSeconds reading.Value[float64] `json:"waitSeconds,omitzero"`

	// Concurrency is how many jobs a pod runs at once: as learned, else as set, else 1.
	Concurrency int32 `json:"concurrency,omitempty"`
	// JobSeconds is the mean job time, and LongJobSeconds an estimate of what few jobs outlast.
	JobSeconds     reading.Value[float64] `json:"jobSeconds,omitzero"`
	LongJobSeconds reading.Value[float64] `json:"longJobSeconds,omitzero"`

	// JobsUnseen means that jobs run with no message in flight, and that neither a
	// probe nor a heartbeat shows them.
	JobsUnseen bool `json:"jobsUnseen,omitempty"`
	// Parked is how many of the messages in flight are no work.
	Parked int64 `json:"parked,omitempty"`

	// StalledBefore, if set, means that the pods created before it took no work while a fresh one did.
	StalledBefore time.Time `json:"stalledBefore,omitzero"`

	// Forecast is the next burst that the wait rule expects, if any.
	Forecast *Forecast `json:"forecast,omitempty"`

	// RecheckAfter is when the same observation could give another answer. Zero
	// means never: only a new observation can.
	RecheckAfter time.Duration `json:"-"`
}

// Forecast is a burst that has recurred and is expected again.
type Forecast struct {
	At            time.Time `json:"at"`
	PeriodSeconds float64   `json:"periodSeconds"`
	Messages      int64     `json:"messages"`
	// Replicas is the size that will be ready by then.
	Replicas int32 `json:"replicas"`
}

// Step is one line of a decision's arithmetic.
type Step struct {
	Reason Reason `json:"reason"`
	// Working shows the numbers, such as "ceil(35 messages / 10 a worker)".
	Working string `json:"working"`
	// Replicas is the size after this step.
	Replicas int32 `json:"replicas"`
}

// Finding is something that the policy has noticed about the workload.
type Finding struct {
	// Condition is one of the API's condition types.
	Condition string `json:"condition"`
	OK        bool   `json:"ok"`
	// Unknown means that Weir cannot see whether it holds. OK is then false.
	Unknown bool   `json:"unknown,omitempty"`
	Reason  string `json:"reason"`
	// Message says why, and what would help.
	Message string `json:"message"`
}
