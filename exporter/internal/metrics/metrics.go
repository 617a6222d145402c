// Package metrics presents readings to Prometheus.
package metrics

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/weirscale/weir/exporter/internal/poll"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/serve"
)

// measure returns one value of a queue, and whether it is known.
type measure func(s *poll.State, now time.Time) (float64, bool)

// family is one metric. It has a series for each of its values' states, where "" means no such label.
type family struct {
	name, help string
	values     map[string]measure
}

func only(value measure) map[string]measure { return map[string]measure{"": value} }

func count(field func(*poll.State) reading.Value[int64]) measure {
	return func(s *poll.State, _ time.Time) (float64, bool) {
		number, known := field(s).Get()
		return float64(number), known
	}
}

var families = []family{
	{"weir_queue_up", "1 if the last read of the queue worked and is fresh, else 0.", only(up)},
	{"weir_queue_messages", "Messages that are delayed, in flight (delivered and not settled) or ready for a worker.", map[string]measure{
		"delayed":   count(func(s *poll.State) reading.Value[int64] { return s.Delayed }),
		"in_flight": count(func(s *poll.State) reading.Value[int64] { return s.InFlight }),
		"ready":     count(func(s *poll.State) reading.Value[int64] { return s.Ready }),
	}},
	{"weir_queue_arrivals_total", "Messages that have entered the queue.", only(count(func(s *poll.State) reading.Value[int64] { return s.Arrivals }))},
	{"weir_queue_completions_total", "Messages that workers have settled.", only(count(func(s *poll.State) reading.Value[int64] { return s.Completions }))},
	{"weir_queue_redeliveries_total", "Messages that were handed to a worker again.", only(count(func(s *poll.State) reading.Value[int64] { return s.Redeliveries }))},
	{"weir_queue_consumers", "Consumers attached to the queue.", only(count(func(s *poll.State) reading.Value[int64] { return s.Consumers }))},
	{"weir_queue_idle_workers", "Estimated workers that hold no message.", only(count(func(s *poll.State) reading.Value[int64] { return s.IdleWorkers }))},
	{"weir_queue_oldest_message_age_seconds", "Estimated age of the oldest ready message; 0 if none is ready.", only(age)},
	{"weir_queue_last_success_timestamp_seconds", "When the last read that worked began, in Unix time.", only(lastSuccess)},
}

func up(s *poll.State, _ time.Time) (float64, bool) {
	if s.Up() {
		return 1, true
	}
	// A queue is not down just because its first read is under way.
	return 0, s.Problem.Reason != reading.ReasonPending
}

func age(s *poll.State, now time.Time) (float64, bool) {
	if oldest, known := s.OldestUnixMilli.Get(); known {
		return float64(max(0, now.UnixMilli()-oldest)) / 1000, true
	}
	return 0, s.Ready == reading.Known[int64](0)
}

func lastSuccess(s *poll.State, _ time.Time) (float64, bool) {
	return float64(s.LastSuccess.UnixMilli()) / 1000, !s.LastSuccess.IsZero()
}

// Memory is what a scrape reads, in place of any broker.
type Memory interface {
	States() []poll.State
	Discoveries() []poll.Discovery
}

// Export adds the discoveries to registry, and returns the metrics of every queue. Both come from memory.
func Export(registry *prometheus.Registry, memory Memory) serve.Families {
	registry.MustRegister(discoveryCollector(memory))
	return func(yield func(*dto.MetricFamily) bool) {
		queues, now := memory.States(), time.Now()
		labels := make([][]*dto.LabelPair, len(queues))
		for i := range queues {
			labels[i] = []*dto.LabelPair{label("queue", queues[i].Queue), label("system", string(queues[i].System))}
		}
		for _, f := range families {
			if !yield(f.gather(queues, labels, now)) {
				return
			}
		}
		yield(gatherWaits(queues, labels))
	}
}

func (f family) gather(queues []poll.State, labels [][]*dto.LabelPair, now time.Time) *dto.MetricFamily {
	out := &dto.MetricFamily{Name: &f.name, Help: &f.help, Type: dto.MetricType_GAUGE.Enum()}
	counter, states := strings.HasSuffix(f.name, "_total"), slices.Sorted(maps.Keys(f.values))
	if counter {
		out.Type = dto.MetricType_COUNTER.Enum()
	}
	stateLabels := map[string]*dto.LabelPair{}
	for _, state := range states {
		stateLabels[state] = label("state", state)
	}
	for i := range queues {
		for _, state := range states {
			value, known := f.values[state](&queues[i], now)
			if !known {
				continue
			}
			metric := &dto.Metric{Label: labels[i]}
			if state != "" {
				metric.Label = []*dto.LabelPair{labels[i][0], stateLabels[state], labels[i][1]}
			}
			if counter {
				metric.Counter = &dto.Counter{Value: new(value)}
			} else {
				metric.Gauge = &dto.Gauge{Value: new(value)}
			}
			out.Metric = append(out.Metric, metric)
		}
	}
	return out
}

func label(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }
