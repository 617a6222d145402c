package simulate

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/shared/reading"
)

// Throughput is what a broker tells of arrivals and completions.
type Throughput string

// The kinds of throughput.
const (
	// Counters are exact, as on NATS.
	Counters Throughput = "counters"
	// LateRates are one minute's rates, three minutes late, as on SQS.
	LateRates Throughput = "late-rates"
	// NoThroughput is SQS without CloudWatch.
	NoThroughput Throughput = "none"
)

const lateRatesLag = 180

// Readings is how a scaler sees the queue. The zero value is exact and fresh
// every second.
type Readings struct {
	// Poll is the mean time between readings. Uneven makes each gap anything
	// from a second to twice that.
	Poll   time.Duration
	Uneven bool
	// Age is how old a reading is when it is taken.
	Age time.Duration
	// The queue cannot be read for the last GapFor of each GapEvery.
	GapEvery, GapFor time.Duration
	// ResetEvery sends the counters back to zero.
	ResetEvery time.Duration
	Throughput Throughput
	// Tick, if set, is how often the counters and the consumers are renewed, each time half a tick
	// behind the counts. Consumers tells how many pods consume, and their prefetch. RabbitMQ does both.
	Tick      time.Duration
	Consumers bool
	// Heartbeats tells how many jobs run, as Celery's workers do.
	Heartbeats bool
	// Ages tells how long the oldest ready message has waited, and Limits the queue's own limits.
	Ages, Limits bool
	// ReadyOnly hides the messages in flight, as a plain Redis list does. With Lag they
	// count as ready instead, as in a Kafka group's lag.
	ReadyOnly, Lag bool
}

// snapshot is the truth at one second.
type snapshot struct {
	ready, inFlight, arrived, completed, consumers, running, mostRunning int32
	oldestAge                                                            float32
}

// sensor turns the truth into observations.
type sensor struct {
	Readings
	random   *rand.Rand
	past     []snapshot
	nextPoll int
	latest   policy.Observation
}

// observe must be called once for each second, in order.
func (s *sensor) observe(f *fleet) policy.Observation {
	second := len(s.past)
	ready, inFlight := f.counts()
	var running, mostRunning int32
	if s.Heartbeats {
		running, mostRunning = f.heartbeats()
	}
	s.past = append(s.past, snapshot{int32(ready), int32(inFlight), int32(f.arrived + f.parked()), int32(f.completed), int32(f.consumers()), running, mostRunning, float32(f.oldestAge())})
	if second >= s.nextPoll {
		s.latest = s.read(max(second-int(s.Age.Seconds()), 0))
		gap := max(int(s.Poll.Seconds()), 1)
		if s.Uneven {
			gap = 1 + s.random.IntN(2*gap-1)
		}
		s.nextPoll = second + gap
	}
	in := s.latest
	if every := int(s.GapEvery.Seconds()); every > 0 && every-second%every <= int(s.GapFor.Seconds()) {
		in = policy.Observation{}
	}
	if at := f.workload.RolloutAt.Seconds(); at > 0 && f.now >= at {
		in.TemplateAgeSeconds = reading.Known(f.now - at)
	} else if at > 0 {
		in.TemplateAgeSeconds = reading.Known(f.now + (24 * time.Hour).Seconds())
	}
	in.Replicas, in.ReadyReplicas = int32(len(f.pods)), reading.Known(int32(f.readyPods()))
	if most := f.workload.MaxLength; s.Limits && most > 0 {
		in.MaxReady = reading.Known(int64(most))
	}
	if most := f.workload.MaxConsumers; s.Limits && most > 0 {
		in.MaxConsumers = reading.Known(int64(most))
	}
	if s.Consumers {
		in.Prefetch = reading.Known(int64(cmp.Or(f.workload.Prefetch, f.workload.Concurrency)))
	}
	if s.Lag && in.Ready.IsKnown() {
		in = in.SplitUnfinished(in.Ready.Or(0), 1)
	}
	return in
}

func (s *sensor) read(second int) policy.Observation {
	then := s.past[second]
	if tick := int(s.Tick.Seconds()); tick > 0 {
		stats := s.past[max(second/tick*tick-tick/2, 0)]
		then.arrived, then.completed, then.consumers = stats.arrived, stats.completed, stats.consumers
	}
	in := policy.Observation{Ready: reading.Known(int64(then.ready)), InFlight: reading.Known(int64(then.inFlight))}
	if s.Consumers {
		in.Consumers = reading.Known(int64(then.consumers))
	}
	if s.Heartbeats {
		in.Running, in.MostRunning = reading.Known(int64(then.running)), int64(then.mostRunning)
	}
	if s.Ages && then.oldestAge > 0 {
		in.OldestAgeSeconds = reading.Known(float64(then.oldestAge))
	}
	if s.Lag {
		in.Ready = in.Ready.Plus(in.InFlight)
	}
	if in.AcksEarly = s.ReadyOnly; s.ReadyOnly || s.Lag {
		in.InFlight = reading.Value[int64]{}
	}
	switch s.Throughput {
	case NoThroughput:
		in.Approximate = in.InFlight.IsKnown()
	case LateRates:
		in.Approximate = true
		if end := (second - lateRatesLag) / 60 * 60; end >= 60 {
			from, to := s.past[end-60], s.past[end]
			in.ArrivalsPerMinute = reading.Known(float64(to.arrived - from.arrived))
			in.CompletionsPerMinute = reading.Known(float64(to.completed - from.completed))
		}
	default:
		var reset snapshot
		if every := int(s.ResetEvery.Seconds()); every > 0 {
			reset = s.past[second/every*every]
		}
		in.Arrived = reading.Known(int64(then.arrived - reset.arrived))
		in.Completed = reading.Known(int64(then.completed - reset.completed))
	}
	return in
}
