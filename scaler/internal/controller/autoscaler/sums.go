package autoscaler

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/input/feed"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/shared/reading"
)

// sums adds up the readings of an autoscaler's queues.
type sums struct {
	// epoch rises whenever counters stop being comparable with earlier ones.
	epoch       int64
	streamEpoch int64
	summed      string

	last      reading.Measures
	changedAt time.Time
	// exact turns the exact counters into rates, where other queues have only rates.
	exact *minuteRates
}

// observe returns the latest readings, and their part of an observation.
func (s *sums) observe(queues *feed.Subscription, refs []v1alpha1.QueueRef, now time.Time) ([]reading.Reading, policy.Observation) {
	readings, streamEpoch := queues.Readings()
	delivering := slices.ContainsFunc(readings, func(r reading.Reading) bool { return r.Up() && !r.Paused })
	var exact, approximate sum
	var summed []string
	var parts []observe.QueueCounts
	for _, r := range readings {
		measures, name := r.Measures, r.Queue
		if measures.Ready = reading.Known(r.Waiting()); r.LongDelays {
			measures.Delayed = reading.Value[int64]{} // They would keep the last replica.
		}
		if at := slices.IndexFunc(refs, func(ref v1alpha1.QueueRef) bool { return ref.String() == r.Queue && ref.MaxConsumers > 0 }); at >= 0 {
			measures.MaxConsumers = reading.Known(int64(refs[at].MaxConsumers))
		}
		switch {
		case !r.Up():
			continue
		case r.Paused && delivering:
			// Its backlog is nobody's work, but what it has handed out still is.
			exact.inFlight, name = exact.inFlight+r.InFlight.Or(0), name+" paused"
		case r.Approximate:
			approximate.add(measures)
		default:
			exact.add(measures)
		}
		summed = append(summed, name)
		if len(readings) > 1 && (!r.Paused || !delivering) {
			parts = append(parts, countsOf(r.Queue, measures, now))
		}
	}
	if names := strings.Join(summed, "\n"); names != s.summed || streamEpoch != s.streamEpoch {
		s.epoch, s.streamEpoch, s.summed, s.exact = s.epoch+1, streamEpoch, names, nil
	}
	if exact.queues > 0 && approximate.queues > 0 {
		s.exact = cmp.Or(s.exact, &minuteRates{})
		exact.ArrivalsPerMinute, exact.CompletionsPerMinute = s.exact.observe(exact.Measures, now)
	}
	if approximate.queues > 0 {
		exact.add(approximate.Measures)
	}
	total := exact.Measures
	if exact.inFlight > 0 {
		total.InFlight = reading.Known(total.InFlight.Or(0) + exact.inFlight)
	}
	if total != s.last {
		s.last, s.changedAt = total, now
	}

	in := policy.Observation{
		Ready: total.Ready, InFlight: total.InFlight, Delayed: total.Delayed,
		Partial: len(summed) > 0 && slices.ContainsFunc(readings, func(r reading.Reading) bool { return !r.Whole() }),
		Epoch:   s.epoch, Queues: parts, OldestAgeSeconds: oldestAge(total, now),
		Approximate: total.Approximate, ArrivalsPerMinute: total.ArrivalsPerMinute, CompletionsPerMinute: total.CompletionsPerMinute,
		IdleWorkers: total.IdleWorkers, Limits: limitsOf(total), ConsumerPaused: total.Paused,
		Prefetch: total.Prefetch, Concurrency: total.Concurrency, Consumers: total.Consumers, Redelivered: total.Redeliveries,
		NoPrefetch: total.NoPrefetch, AcksEarly: total.AcksEarly, DeletedWhenUnused: total.DeletedWhenUnused, Grouped: total.Grouped,
		KeepAwake: total.KeepAwake, Partitions: total.Partitions,
	}
	if !total.Approximate {
		// Counters that jump once a minute, minutes late, would pass for bursts.
		in.Arrived, in.Completed = total.Arrivals, total.Completions
	}
	return readings, in
}

func countsOf(queue string, m reading.Measures, now time.Time) observe.QueueCounts {
	counts := observe.QueueCounts{Name: queue, Ready: m.Ready.Or(0), InFlight: m.InFlight.Or(0), OldestAgeSeconds: oldestAge(m, now), Limits: limitsOf(m)}
	if m.Approximate {
		counts.ArrivalsPerMinute = m.ArrivalsPerMinute
	} else {
		counts.Arrived = m.Arrivals
	}
	return counts
}

func limitsOf(m reading.Measures) observe.Limits {
	return observe.Limits{MaxInFlight: m.MaxInFlight, MaxConsumers: m.MaxConsumers, MaxReady: m.MaxReady}
}

func oldestAge(m reading.Measures, now time.Time) reading.Value[float64] {
	if oldest, known := m.OldestUnixMilli.Get(); known {
		return reading.Known(max(now.Sub(time.UnixMilli(oldest)).Seconds(), 0))
	}
	return reading.Value[float64]{}
}

// sum is the measures of some queues, and the messages in flight of those left out.
type sum struct {
	reading.Measures
	queues   int
	inFlight int64
}

func (s *sum) add(more reading.Measures) {
	if s.queues++; s.queues == 1 {
		s.Measures = more
	} else {
		s.Measures = add(s.Measures, more)
	}
}

// minuteRates gives counters' rates over the last minute or two.
type minuteRates struct{ older, newer counters }

type counters struct {
	at                    time.Time
	arrivals, completions reading.Value[int64]
}

func (m *minuteRates) observe(measures reading.Measures, now time.Time) (arrivals, completions reading.Value[float64]) {
	latest := counters{now, measures.Arrivals, measures.Completions}
	if now.Sub(m.newer.at) >= time.Minute {
		m.older, m.newer = m.newer, latest
	}
	rate := func(from, to reading.Value[int64]) reading.Value[float64] {
		if !from.IsKnown() || !to.IsKnown() {
			return reading.Value[float64]{}
		}
		return reading.Known(float64(to.Or(0)-from.Or(0)) / m.newer.at.Sub(m.older.at).Minutes())
	}
	return rate(m.older.arrivals, m.newer.arrivals), rate(m.older.completions, m.newer.completions)
}

func add(a, b reading.Measures) reading.Measures {
	return reading.Measures{
		Ready: a.Ready.Plus(b.Ready),
		// What one broker holds must count even if another cannot tell.
		InFlight: either(a.InFlight, b.InFlight, plus),
		Delayed:  either(a.Delayed, b.Delayed, plus),

		Arrivals: a.Arrivals.Plus(b.Arrivals), Completions: a.Completions.Plus(b.Completions),
		Approximate: a.Approximate || b.Approximate,
		// Some of the arrivals are a floor for the load. Some of the completions would make jobs look long.
		ArrivalsPerMinute: either(a.ArrivalsPerMinute, b.ArrivalsPerMinute, plus), CompletionsPerMinute: a.CompletionsPerMinute.Plus(b.CompletionsPerMinute),
		Redeliveries: either(a.Redeliveries, b.Redeliveries, plus), Falls: a.Falls + b.Falls,

		// The same workers consume each queue, and are idle only if idle on all.
		IdleWorkers:     both(a.IdleWorkers, b.IdleWorkers, least),
		OldestUnixMilli: either(a.OldestUnixMilli, b.OldestUnixMilli, least),
		MaxInFlight:     a.MaxInFlight.Plus(b.MaxInFlight),
		MaxConsumers:    a.MaxConsumers.Plus(b.MaxConsumers),
		Prefetch:        a.Prefetch.Plus(b.Prefetch), Concurrency: both(a.Concurrency, b.Concurrency, most),
		Consumers: both(a.Consumers, b.Consumers, most),
		AcksEarly: a.AcksEarly || b.AcksEarly, DeletedWhenUnused: a.DeletedWhenUnused || b.DeletedWhenUnused,
		NoPrefetch: a.NoPrefetch && b.NoPrefetch, Paused: a.Paused && b.Paused, Grouped: a.Grouped && b.Grouped,
		KeepAwake: cmp.Or(a.KeepAwake, b.KeepAwake), Partitions: reading.Partitions{Rebalancing: a.Partitions.Rebalancing || b.Partitions.Rebalancing},
	}
}

func plus[T reading.Number](a, b T) T { return a + b }
func most(a, b int64) int64           { return max(a, b) }
func least(a, b int64) int64          { return min(a, b) }

func both[T reading.Number](a, b reading.Value[T], combine func(a, b T) T) reading.Value[T] {
	if !a.IsKnown() || !b.IsKnown() {
		return reading.Value[T]{}
	}
	return reading.Known(combine(a.Or(0), b.Or(0)))
}

func either[T reading.Number](a, b reading.Value[T], combine func(a, b T) T) reading.Value[T] {
	switch {
	case !a.IsKnown():
		return b
	case !b.IsKnown():
		return a
	}
	return both(a, b, combine)
}
