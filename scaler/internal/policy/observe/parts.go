package observe

import (
	"time"

	"github.com/weirscale/weir/shared/reading"
)

// QueueCounts is one queue's part of an observation.
type QueueCounts struct {
	Name              string                 `json:"name"`
	Ready             int64                  `json:"ready"`
	InFlight          int64                  `json:"inFlight,omitempty"`
	Arrived           reading.Value[int64]   `json:"arrived,omitzero"`
	ArrivalsPerMinute reading.Value[float64] `json:"arrivalsPerMinute,omitzero"`
	OldestAgeSeconds  reading.Value[float64] `json:"oldestAgeSeconds,omitzero"`
	Limits
}

// HasWork reports whether the queue holds messages, or passes them on between its readings.
func (q *QueueCounts) HasWork() bool { return q.Ready+q.InFlight > 0 || q.ArrivalsPerMinute.Or(0) > 0 }

// Limits are those that a broker tells. They are of one queue, and make no sum.
type Limits struct {
	// MaxInFlight is the most messages that it hands out at once.
	MaxInFlight reading.Value[int64] `json:"maxInFlight,omitzero"`
	// MaxConsumers is how many pods it can feed at once.
	MaxConsumers reading.Value[int64] `json:"maxConsumers,omitzero"`
	// MaxReady is the length past which it drops or refuses messages.
	MaxReady reading.Value[int64] `json:"maxReady,omitzero"`
}

// EachQueue returns the queues apart. Where none is listed, the sums are the only one.
func (o *Observation) EachQueue() []QueueCounts {
	if len(o.Queues) > 0 {
		return o.Queues
	}
	return []QueueCounts{o.Sum()}
}

// Sum returns all the queues as one.
func (o *Observation) Sum() QueueCounts {
	return QueueCounts{Ready: o.Ready.Or(0), InFlight: o.InFlight.Or(0), Arrived: o.Arrived, OldestAgeSeconds: o.OldestAgeSeconds, Limits: o.Limits}
}

// LongestJobBoot is how long a Job's pod may run before it asks for a message.
const LongestJobBoot = 2 * time.Minute

// JobCounts is what is known of a CronJob's Jobs. Replicas are the unfinished
// ones, and ready replicas those whose pod runs.
type JobCounts struct {
	// Recent are those whose pod began to run, or that ended, within LongestJobBoot.
	Recent []JobRun `json:"recent,omitempty"`
	// ReadingAgeSeconds is the time since the read that last changed the counts.
	ReadingAgeSeconds float64 `json:"readingAgeSeconds,omitempty"`
	// Falls is a counter of the falls in the ready count, with those between two decisions.
	Falls int64 `json:"falls,omitempty"`
	// Scraped means that the counts come through Prometheus, and so may be a minute old.
	Scraped bool `json:"scraped,omitempty"`
}

// JobRun is one try of a Job.
type JobRun struct {
	ID int64 `json:"id"`
	// AgeSeconds is the time since its pod began to run, and EndedSeconds that since it ended, if it has.
	AgeSeconds   float64                `json:"ageSeconds"`
	EndedSeconds reading.Value[float64] `json:"endedSeconds,omitzero"`
	// PendingSeconds is how long it had existed by then. A busy cluster tells late that a pod runs.
	PendingSeconds float64 `json:"pendingSeconds,omitempty"`
	Failed         bool    `json:"failed,omitempty"`
}

// Allowance is what a ReplicaBudget leaves to one autoscaler.
type Allowance struct {
	// Share is the size to go to. Room is the largest size that fits now, since
	// others may still have to give up theirs.
	Share int32 `json:"share"`
	Room  int32 `json:"room"`
	// Spare is how many more of its pods would fit in what no member holds or wants.
	Spare int32 `json:"spare,omitempty"`
	// Trouble is why the budget cannot be divided, if it cannot. The size then only falls with demand.
	Trouble Finding `json:"trouble,omitzero"`
}

// Finding is something that has been noticed about the workload.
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
