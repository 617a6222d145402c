package worlds

import (
	"cmp"
	"time"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/trace"
)

// named is a fixed scenario.
type named struct {
	name        string
	source      source
	from, hours int
	factor      float64
	// shape replaces the source's own stand-in, and shapeFactor goes with either.
	shape       string
	shapeFactor float64

	target      time.Duration
	maxReplicas int32
	workload    simulate.Workload
	bursts      simulate.Bursts
}

const second = time.Second

var allNamed = []named{
	{name: "steady", source: chat, hours: 1, factor: 1, shapeFactor: 1, target: 30 * second,
		workload: simulate.Workload{Job: 5 * second, PodStart: 15 * second}},
	{name: "on-off", source: code, hours: 1, factor: 1, shapeFactor: 1, target: 45 * second,
		workload: simulate.Workload{Job: 4 * second, PodStart: 10 * second}},
	{name: "spike", source: tweets, from: 112, hours: 12, factor: 2, shapeFactor: 1, target: 60 * second, maxReplicas: 400,
		workload: simulate.Workload{Job: 10 * second, PodStart: 20 * second}},
	{name: "fast-jobs", source: loadBalancer, from: 24, hours: 6, factor: 150, shapeFactor: 15, target: 10 * second,
		workload: simulate.Workload{Job: second / 2, PodStart: 20 * second}},
	{name: "long-jobs", source: loadBalancer, from: 48, hours: 24, factor: 0.05, shape: "daily", shapeFactor: 0.01, target: 300 * second,
		workload: simulate.Workload{Job: 600 * second, PodStart: 90 * second}},
	{name: "celery", source: chat, hours: 1, factor: 1, shapeFactor: 1, target: 30 * second,
		workload: simulate.Workload{Job: 5 * second, PodStart: 15 * second, Concurrency: 4, Prefetch: 16, AcksEarly: true}},
	{name: "threads", source: tweets, from: 112, hours: 12, factor: 4, shapeFactor: 2, target: 30 * second,
		workload: simulate.Workload{Job: 20 * second, PodStart: 20 * second, Concurrency: 10}},
	{name: "large-prefetch", source: code, hours: 1, factor: 1, shapeFactor: 1, target: 60 * second,
		workload: simulate.Workload{Job: second, PodStart: 10 * second, Prefetch: 250}},
	{name: "eta-tasks", source: loadBalancer, from: 24, hours: 6, factor: 5, shapeFactor: 0.5, target: 30 * second,
		workload: simulate.Workload{Job: 3 * second, PodStart: 15 * second, Parked: 200}},
	{name: "new-nodes", source: loadBalancer, from: 100, hours: 12, factor: 20, shapeFactor: 2, target: 60 * second,
		workload: simulate.Workload{Job: 4 * second, PodStart: 8 * second, NodeStart: 120 * second}},
	{name: "cron", source: loadBalancer, hours: 24, factor: 0.5, shape: "daily", shapeFactor: 0.1, target: 30 * second,
		workload: simulate.Workload{Job: 5 * second, PodStart: 45 * second},
		bursts:   simulate.Bursts{Messages: 400, Every: 900 * second, Late: 7 * second}},
}

// Named returns eleven fixed scenarios, which show when a change to the rule moves a familiar case.
func Named(traces Traces) ([]World, error) {
	const seed = 1
	var worlds []World
	for _, n := range allNamed {
		intervals, factor := traces[n.source.file].Window(time.Duration(n.from)*time.Hour, time.Duration(n.from+n.hours)*time.Hour), n.factor
		if traces == nil {
			intervals, _ = trace.Shape(cmp.Or(n.shape, n.source.shape), seed)
			factor = n.shapeFactor
		}
		arrivals, err := intervals.Arrivals(factor, seed)
		if err != nil {
			return nil, err
		}
		n.workload.Sigma = 0.5
		w := World{Name: n.name, MaxReplicas: cmp.Or(n.maxReplicas, 200),
			Scenario: simulate.Scenario{Arrivals: arrivals, Bursts: n.bursts, Workload: n.workload, Target: n.target, Seed: seed}}
		if err := w.AddBursts(); err != nil {
			return nil, err
		}
		worlds = append(worlds, w)
	}
	return worlds, nil
}
