// Package metrics presents readings to Prometheus.
package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/weirscale/weir/exporter/internal/poll"
	"github.com/weirscale/weir/shared/reading"
)

// series is one time series that each queue may have.
type series struct {
	// state is the value of the label of that name, if the family has it.
	state string
	value func(s *poll.State, now time.Time) (float64, bool)
}

type family struct {
	name, help string
	kind       dto.MetricType
	series     []series
}

func count(state string, field func(*poll.State) reading.Value[int64]) series {
	return series{state, func(s *poll.State, _ time.Time) (float64, bool) {
		number, known := field(s).Get()
		return float64(number), known
	}}
}

var families = []family{
	{
		"weir_queue_up", "1 if the last read of the queue worked and is fresh, else 0.", dto.MetricType_GAUGE,
		[]series{{value: up}},
	},
	{
		"weir_queue_messages", "Messages that are delayed, in flight (delivered and not settled) or ready for a worker.", dto.MetricType_GAUGE,
		[]series{
			count("delayed", func(s *poll.State) reading.Value[int64] { return s.Delayed }),
			count("in_flight", func(s *poll.State) reading.Value[int64] { return s.InFlight }),
			count("ready", func(s *poll.State) reading.Value[int64] { return s.Ready }),
		},
	},
	{
		"weir_queue_arrivals_total", "Messages that have entered the queue.", dto.MetricType_COUNTER,
		[]series{count("", func(s *poll.State) reading.Value[int64] { return s.Arrivals })},
	},
	{
		"weir_queue_completions_total", "Messages that workers have settled.", dto.MetricType_COUNTER,
		[]series{count("", func(s *poll.State) reading.Value[int64] { return s.Completions })},
	},
	{
		"weir_queue_consumers", "Consumers attached to the queue.", dto.MetricType_GAUGE,
		[]series{count("", func(s *poll.State) reading.Value[int64] { return s.Consumers })},
	},
	{
		"weir_queue_idle_workers", "Estimated workers that hold no message.", dto.MetricType_GAUGE,
		[]series{count("", func(s *poll.State) reading.Value[int64] { return s.IdleWorkers })},
	},
	{
		"weir_queue_oldest_message_age_seconds", "Estimated age of the oldest ready message; 0 if none is ready.", dto.MetricType_GAUGE,
		[]series{{value: age}},
	},
	{
		"weir_queue_last_success_timestamp_seconds", "When the last read that worked began, in Unix time.", dto.MetricType_GAUGE,
		[]series{{value: lastSuccess}},
	},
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

// Gatherer returns the metrics of registry and of every queue, from memory.
//
// The queues bypass the registry. Their names are unique and in order already,
// and its checking and sorting would take most of a large scrape's time.
func Gatherer(registry *prometheus.Registry, memory Memory) prometheus.Gatherer {
	registry.MustRegister(discoveryCollector{memory})
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		gathered, err := registry.Gather()
		gathered = append(gathered, gatherQueues(memory.States(), time.Now())...)
		slices.SortFunc(gathered, func(a, b *dto.MetricFamily) int { return cmp.Compare(a.GetName(), b.GetName()) })
		return gathered, err
	})
}

func gatherQueues(states []poll.State, now time.Time) []*dto.MetricFamily {
	queueLabel, stateLabel, systemLabel := "queue", "state", "system"
	labels := make([][]*dto.LabelPair, len(states))
	for i := range states {
		labels[i] = []*dto.LabelPair{
			{Name: &queueLabel, Value: &states[i].Queue},
			{Name: &systemLabel, Value: (*string)(&states[i].System)},
		}
	}
	var gathered []*dto.MetricFamily
	for _, f := range families {
		statePairs := make([]*dto.LabelPair, len(f.series))
		for j := range f.series {
			statePairs[j] = &dto.LabelPair{Name: &stateLabel, Value: &f.series[j].state}
		}
		out := &dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind}
		for i := range states {
			for j, s := range f.series {
				value, known := s.value(&states[i], now)
				if !known {
					continue
				}
				metric := &dto.Metric{Label: labels[i]}
				if s.state != "" {
					metric.Label = []*dto.LabelPair{labels[i][0], statePairs[j], labels[i][1]}
				}
				if f.kind == dto.MetricType_COUNTER {
					metric.Counter = &dto.Counter{Value: &value}
				} else {
					metric.Gauge = &dto.Gauge{Value: &value}
				}
				out.Metric = append(out.Metric, metric)
			}
		}
		if len(out.Metric) > 0 {
			gathered = append(gathered, out)
		}
	}
	return gathered
}
