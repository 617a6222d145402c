// Package reading defines what the exporter knows about one queue.
package reading

import (
	"slices"
	"time"
)

// System is a kind of broker.
type System string

// The brokers that Weir reads.
const (
	SQS      System = "sqs"
	RabbitMQ System = "rabbitmq"
	NATS     System = "nats"
	// Redis is Valkey too.
	Redis      System = "redis"
	Beanstalkd System = "beanstalkd"
	Kafka      System = "kafka"
	Postgres   System = "postgres"
	// HTTP is a number at a URL.
	HTTP System = "http"
	// Prometheus is no broker: the scaler makes such a reading from queries.
	Prometheus System = "prometheus"
)

// Reading is the latest state of one queue. With a Problem it has no Measures.
type Reading struct {
	// Queue is "orders" for a queue of its own, "main/orders" for a broker's.
	Queue  string `json:"queue"`
	System System `json:"system,omitempty"`
	// At is when the read began.
	At time.Time `json:"at,omitzero"`
	Measures
	Problem Problem `json:"problem,omitzero"`
	// Note says what is missing from a read that worked, why, and what would help.
	Note string `json:"note,omitempty"`
	// Workers lists the consumers, where the broker tells and a scaler asked.
	Workers []Worker `json:"workers,omitempty"`
	// Heartbeats are those of the broker's live workers, by hostname.
	Heartbeats []Heartbeat `json:"heartbeats,omitempty"`
	// Roster is the same for the readings that share their Heartbeats, which the stream then carries once.
	Roster int64 `json:"roster,omitempty"`
	// Namespaces limits whose autoscalers may use the queue. Empty means all.
	Namespaces []string `json:"namespaces,omitempty"`
}

// Measures are the numbers of a reading. One that could not be read is unknown.
type Measures struct {
	// Ready is unknown in a read that worked only where messages may wait that cannot be counted.
	Ready    Value[int64] `json:"ready,omitzero"`
	InFlight Value[int64] `json:"inFlight,omitzero"`
	Delayed  Value[int64] `json:"delayed,omitzero"`
	// ReadyOnly marks a source that never tells InFlight. From any other, an
	// unknown InFlight is a count that could not be read.
	ReadyOnly bool `json:"readyOnly,omitempty"`
	// ReadyUntilDone marks such a source whose Ready includes the messages being worked on.
	ReadyUntilDone bool `json:"readyUntilDone,omitempty"`
	// LongDelays means that a message may be delayed for days, so that no worker should wait for it.
	LongDelays bool `json:"longDelays,omitempty"`

	// Arrivals and Completions only grow for as long as the exporter runs.
	Arrivals    Value[int64] `json:"arrivals,omitzero"`
	Completions Value[int64] `json:"completions,omitzero"`
	// Redeliveries is such a counter too: messages that were handed out again.
	Redeliveries Value[int64] `json:"redeliveries,omitzero"`
	// Falls is the sum of the falls in Ready, where no completions are counted. At least so many messages have left.
	Falls int64 `json:"falls,omitempty"`

	// Approximate marks a broker whose counts take a while to settle and whose
	// counters come minutes late. Its throughput is in the two rates below.
	Approximate          bool           `json:"approximate,omitempty"`
	ArrivalsPerMinute    Value[float64] `json:"arrivalsPerMinute,omitzero"`
	CompletionsPerMinute Value[float64] `json:"completionsPerMinute,omitzero"`

	Consumers   Value[int64] `json:"consumers,omitzero"`
	IdleWorkers Value[int64] `json:"idleWorkers,omitzero"`
	// ListsWorkers marks a source that fills Reading.Workers when a scaler asks.
	ListsWorkers bool `json:"listsWorkers,omitempty"`
	// ListsJobs means that the list comes from the framework's own record of running jobs.
	ListsJobs bool `json:"listsJobs,omitempty"`
	// OldestUnixMilli is when the oldest waiting message arrived. It is a time
	// and not an age so that a queue at rest gives the same reading every time.
	OldestUnixMilli Value[int64] `json:"oldestUnixMilli,omitzero"`

	// Prefetch is how many messages one consumer may hold, and Concurrency how many jobs one
	// worker process runs at once. Each is known only where all of them say the same.
	Prefetch    Value[int64] `json:"prefetch,omitzero"`
	Concurrency Value[int64] `json:"concurrency,omitzero"`

	// MaxInFlight is the most messages that the broker hands out at once.
	MaxInFlight Value[int64] `json:"maxInFlight,omitzero"`
	// MaxConsumers is how many consumers the broker feeds at once.
	MaxConsumers Value[int64] `json:"maxConsumers,omitzero"`
	// Partitions is zero unless each partition goes to one member.
	Partitions Partitions `json:"partitions,omitzero"`
	// Grouped means that a message in flight blocks the others of its group, and that the groups cannot be counted.
	Grouped bool `json:"grouped,omitempty"`
	// MaxReady is the length past which the broker drops or refuses messages.
	MaxReady Value[int64] `json:"maxReady,omitzero"`

	// HearsWorkers marks a source that fills Reading.Heartbeats.
	HearsWorkers bool `json:"hearsWorkers,omitempty"`
	// AcksEarly means that a job can run while the broker holds no message for it,
	// so that InFlight says nothing of running jobs.
	AcksEarly bool `json:"acksEarly,omitempty"`
	// NoPrefetch means that the framework takes a message only to run it at once.
	NoPrefetch bool `json:"noPrefetch,omitempty"`
	// DeletedWhenUnused means that the broker deletes the queue, with its messages,
	// once it has no consumer.
	DeletedWhenUnused bool `json:"deletedWhenUnused,omitempty"`
	// KeepAwake says why messages would be lost unless a consumer runs now.
	KeepAwake AwakeReason `json:"keepAwake,omitempty"`
	// Paused means that the broker delivers nothing for now.
	Paused bool `json:"paused,omitempty"`
}

// AwakeReason is why a queue with no work needs a consumer.
type AwakeReason string

// A consumer that finds no commit starts after the newest message.
const (
	// NoCommit: a partition has none, so the message that woke a consumer would be skipped.
	NoCommit AwakeReason = "NoCommit"
	// CommitsExpire: the broker drops the commits of a group that stays empty.
	CommitsExpire AwakeReason = "CommitsExpire"
)

// Worker is one consumer of a queue, with whatever might identify its pod.
type Worker struct {
	// Host is the address that the broker sees it connect from.
	Host string `json:"host,omitempty"`
	// Tag and ConnectionName are chosen by the worker and often hold its hostname.
	Tag            string `json:"tag,omitempty"`
	ConnectionName string `json:"connectionName,omitempty"`
	// Idle is true only where the broker shows that it holds no message.
	Idle bool `json:"idle,omitempty"`
	// Held is how many messages its channel has not acknowledged.
	Held int64 `json:"held,omitempty"`
}

// Heartbeat is what a live worker last said of itself. It names no queue.
type Heartbeat struct {
	Hostname string `json:"hostname"`
	// Running is how many jobs it runs, whether or not they are acknowledged.
	Running int64 `json:"running,omitempty"`
}

// Up reports whether the read worked.
func (r Reading) Up() bool { return r.Problem.Reason == "" }

// Whole reports whether r has every count that its source can give.
func (r Reading) Whole() bool {
	return r.Up() && r.Ready.IsKnown() && (r.InFlight.IsKnown() || r.ReadyOnly)
}

// Waiting is Ready, or one message where some may wait that cannot be counted.
func (r Reading) Waiting() int64 {
	if !r.Up() {
		return 0
	}
	return r.Ready.Or(1)
}

// SameAs reports whether other differs from r in nothing but its time.
func (r Reading) SameAs(other Reading) bool {
	return r.Queue == other.Queue && r.System == other.System && r.Roster == other.Roster &&
		r.Measures == other.Measures && r.Problem == other.Problem && r.Note == other.Note &&
		slices.Equal(r.Workers, other.Workers) && slices.Equal(r.Heartbeats, other.Heartbeats) && slices.Equal(r.Namespaces, other.Namespaces)
}

// Serves reports whether autoscalers in namespace may use the queue.
func (r Reading) Serves(namespace string) bool {
	return len(r.Namespaces) == 0 || slices.Contains(r.Namespaces, namespace)
}

// StaleAfter is how long a reading holds when its queue is polled at interval.
func StaleAfter(interval time.Duration) time.Duration {
	return max(3*interval, 15*time.Second)
}
