package policy

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/size"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

// What goes into Decide and comes out of it. The steps share these types, so they are declared below them.
type (
	// Policy is a valid spec with its defaults applied.
	Policy = spec.Policy
	// Observation is everything that one decision may know about the world.
	Observation = observe.Observation
	// Finding becomes a condition in status.
	Finding = observe.Finding
)

// Decision is a size, with the reason and the numbers behind it.
type Decision struct {
	Replicas int32       `json:"replicas"`
	Reason   step.Reason `json:"reason"`
	// Message gives the reason in a sentence, with its numbers.
	Message string `json:"message"`
	// Steps is the arithmetic, from the readings through each limit that applied.
	Steps []step.Step `json:"steps,omitempty"`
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

	// Concurrency is how many jobs a pod runs at once: as told, else as learned, else 1.
	Concurrency int32 `json:"concurrency,omitempty"`
	// JobSeconds is the mean job time. LongJobSeconds is the longest job seen, and at least twice the mean.
	JobSeconds     reading.Value[float64] `json:"jobSeconds,omitzero"`
	LongJobSeconds reading.Value[float64] `json:"longJobSeconds,omitzero"`

	// JobsUnseen means that jobs run with no message in flight, and that neither a
	// probe nor a heartbeat shows them. AcksLate means that every job has been seen to have one.
	JobsUnseen bool `json:"jobsUnseen,omitempty"`
	AcksLate   bool `json:"acksLate,omitempty"`
	// Parked is how many of the messages in flight are no work.
	Parked int64 `json:"parked,omitempty"`
	// StalledBefore, if set, means that the pods created before it took no work while a fresh one did.
	StalledBefore time.Time `json:"stalledBefore,omitzero"`

	// Forecast is the next burst that the wait rule expects, if any.
	Forecast *size.Forecast `json:"forecast,omitempty"`

	Results Results `json:"-"`

	// RecheckAfter is when the same observation could give another answer. Zero
	// means never: only a new observation can.
	RecheckAfter time.Duration `json:"-"`
}
