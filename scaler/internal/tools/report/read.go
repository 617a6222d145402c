// Package report tells from Prometheus what autoscalers achieved, and what Weir would have in place of a dry run.
package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/input/promql"
)

const (
	prefix = "weir_autoscaler_"
	// maxAutoscalers bounds the queries, of which each autoscaler takes two.
	maxAutoscalers = 200
	// Prometheus gives a series at most 11,000 points. Several autoscalers get a tenth of that.
	stepsForOne, stepsForSeveral = 10_500, 1_050
)

// Options say what to report on.
type Options struct {
	// Namespace and Name are empty for all.
	Namespace, Name string
	From, To        time.Time
	// Step is the finest that the period is cut into.
	Step time.Duration
}

// Read asks Prometheus, and returns a Report for each autoscaler that it has heard of in the period.
func Read(ctx context.Context, prometheus promql.Tenant, o Options) ([]Report, error) {
	names, err := list(ctx, prometheus, o)
	if err != nil {
		return nil, err
	}
	steps := int64(stepsForSeveral)
	if len(names) == 1 {
		steps = stepsForOne
	}
	// A multiple of the step holds the same number of scrapes each time.
	step := o.Step * time.Duration(int64(o.To.Sub(o.From)/o.Step)/steps+1)
	start := o.To.Add(-o.To.Sub(o.From).Truncate(step))

	reports := make([]Report, len(names))
	for i, name := range names {
		labels := fmt.Sprintf("namespace=%q,name=%q", name["namespace"], name["name"])
		matrix, err := prometheus.Query(fmt.Sprintf(`{__name__=~"%s(.*_seconds_total|messages_started_total|condition_reason|m.._replicas|dry_run_.*)",%s}`, prefix, labels)).Matrix(ctx, start, o.To, step)
		if err != nil {
			return nil, err
		}
		peak, err := prometheus.Query(fmt.Sprintf("max(max_over_time(%scurrent_replicas{%s}[%s]))", prefix, labels, o.window())).Vector(ctx, o.To)
		if err != nil {
			return nil, err
		}
		reports[i] = Report{Namespace: string(name["namespace"]), Name: string(name["name"])}
		for _, sample := range peak {
			reports[i].PeakReplicas = float64(sample.Value)
		}
		reports[i].summarise(timeline{start, o.To, step, matrix})
	}
	return reports, nil
}

func (o Options) window() model.Duration { return model.Duration(o.To.Sub(o.From)) }

func list(ctx context.Context, prometheus promql.Tenant, o Options) (names []model.Metric, err error) {
	all, err := prometheus.Query(fmt.Sprintf("count by (namespace, name) (last_over_time(%spod_seconds_total[%s]))", prefix, o.window())).Vector(ctx, o.To)
	for _, sample := range all {
		namespace, name := string(sample.Metric["namespace"]), string(sample.Metric["name"])
		if cmp.Or(o.Namespace, namespace) == namespace && (o.Name == "" || o.Name == name || o.Name == strings.TrimPrefix(name, v1alpha1.DeclaredPrefix)) {
			names = append(names, sample.Metric)
		}
	}
	slices.SortFunc(names, func(a, b model.Metric) int {
		return cmp.Or(cmp.Compare(a["namespace"], b["namespace"]), cmp.Compare(a["name"], b["name"]))
	})
	switch {
	case err != nil:
		return nil, err
	case len(all) == 0:
		return nil, fmt.Errorf("no %spod_seconds_total in the last %s: check that Prometheus scrapes the scaler's port", prefix, o.window())
	case len(names) == 0:
		return nil, fmt.Errorf("no such autoscaler among the %d of the last %s: leave out the name and the namespace to list them", len(all), o.window())
	case len(names) > maxAutoscalers:
		return nil, fmt.Errorf("%d autoscalers match, and a report takes at most %d: give a name or --namespace", len(names), maxAutoscalers)
	}
	return names, nil
}

// timeline is one autoscaler's series, sampled at the edges of even steps.
type timeline struct {
	Start, End time.Time
	Step       time.Duration
	series     model.Matrix
}

func (t timeline) steps() int           { return int(t.End.Sub(t.Start) / t.Step) }
func (t timeline) edge(i int) time.Time { return t.Start.Add(time.Duration(i) * t.Step) }

// edgeOf is the inverse of edge.
func (t timeline) edgeOf(p model.SamplePair) int {
	return int(math.Round(p.Timestamp.Time().Sub(t.Start).Seconds() / t.Step.Seconds()))
}

// matching returns a metric's series, or with a label and a value those that have it.
func (t timeline) matching(metric string, label ...string) model.Matrix {
	return slices.DeleteFunc(slices.Clone(t.series), func(s *model.SampleStream) bool {
		return string(s.Metric[model.MetricNameLabel]) != prefix+metric || len(label) > 0 && string(s.Metric[model.LabelName(label[0])]) != label[1]
	})
}

// growth is a counter's rise in each step, and NaN in a step that no series spans.
// Of several series it takes the highest, since one leader may be scraped twice.
func (t timeline) growth(metric string, label ...string) []float64 {
	rises := slices.Repeat([]float64{math.NaN()}, t.steps())
	for _, s := range t.matching(metric, label...) {
		for i := 1; i < len(s.Values); i++ {
			before, after := s.Values[i-1], s.Values[i]
			rise, step := float64(after.Value-before.Value), t.edgeOf(before)
			if rise < 0 {
				rise = float64(after.Value) // The counter began again.
			}
			if t.edgeOf(after) == step+1 && step >= 0 && step < len(rises) && (math.IsNaN(rises[step]) || rise > rises[step]) {
				rises[step] = rise
			}
		}
	}
	return rises
}

// latest is a gauge's last value, and zero if it has none.
func (t timeline) latest(metric string, label ...string) float64 {
	var last model.SamplePair
	for _, s := range t.matching(metric, label...) {
		if n := len(s.Values); n > 0 && s.Values[n-1].Timestamp > last.Timestamp {
			last = s.Values[n-1]
		}
	}
	return float64(last.Value)
}

// troubles returns the reasons of the conditions that were false at some edge from first to last.
func (t timeline) troubles(first, last int) []string {
	reasons := []string{}
	for _, s := range t.matching("condition_reason", "status", "false") {
		if slices.ContainsFunc(s.Values, func(p model.SamplePair) bool { return t.edgeOf(p) >= first && t.edgeOf(p) <= last }) {
			reasons = append(reasons, string(s.Metric["reason"]))
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}
