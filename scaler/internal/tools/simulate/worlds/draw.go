// Package worlds draws whole workloads from a seed, and judges the wait rule in them.
package worlds

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

const (
	drawnMaxReplicas             = 300
	fewestMessages, mostMessages = 500, 150_000
)

// World is a scenario, and what happens to Weir in it.
type World struct {
	simulate.Scenario
	Name        string
	MaxReplicas int32
	// RestartEvery, if set, has Weir go on from its stored status alone.
	RestartEvery time.Duration
	// Concurrency, if set, is told to Weir.
	Concurrency *int32
}

// Kind changes a drawn world in one way.
type Kind struct {
	Name   string
	change func(*World, dice)
}

type dice struct{ *rand.Rand }

// between is log-uniform.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) seconds(low, high float64) time.Duration {
	return time.Duration(d.between(low, high) * float64(time.Second))
}

func (d dice) wholeSeconds(low, high float64) time.Duration {
	return d.seconds(low, high).Round(time.Second)
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// Draw returns the world of a seed. Every kind starts from the same one.
func Draw(traces Traces, kind Kind, seed uint64) World {
	d := dice{rand.New(rand.NewPCG(seed, 7))}
	for {
		w := World{MaxReplicas: drawnMaxReplicas, Scenario: simulate.Scenario{Workload: drawWorkload(d), Seed: seed}}
		load := &w.Workload
		w.Target = time.Duration(float64(load.PodStart) * d.between(1.2, 8)).Round(time.Second)
		if load.Prefetch > 0 {
			w.Target = max(w.Target, (load.Job * time.Duration(3*load.Prefetch) / time.Duration(2*load.Concurrency)).Round(time.Second))
		}
		source := oneOf(d, sources...)
		window, pods := traces.window(source, d.Float64(), seed), d.between(1, 30)
		var traced float64
		for _, in := range window {
			traced += in.Messages
		}
		messages := pods * float64(load.Concurrency) / load.Job.Seconds() * source.length.Seconds()
		if messages < fewestMessages || messages > mostMessages || traced == 0 {
			continue
		}
		w.Arrivals, _ = window.Arrivals(messages/traced, seed) // Both of its limits are far off.
		kind.change(&w, d)
		w.Name = fmt.Sprintf("%s, seed %d: %s, %.1f pods' worth, job %.2gs, start %s, target %s, %d slots, prefetch %d, early acks %t, long jobs %t",
			kind.Name, seed, source.shape, pods, load.Job.Seconds(), load.PodStart, w.Target, load.Concurrency, load.Prefetch, load.AcksEarly, load.LongJobs > 0)
		return w
	}
}

func drawWorkload(d dice) simulate.Workload {
	w := simulate.Workload{
		Job: d.seconds(0.2, 120), Sigma: 0.5, PodStart: d.wholeSeconds(5, 60),
		Concurrency: oneOf(d, 1, 1, 2, 4, 5, 8, 10, 16, 25, 50, 100),
	}
	switch d.IntN(4) {
	case 0:
		w.Prefetch = oneOf(d, 2, 3) * w.Concurrency
	case 1:
		w.Concurrency = min(w.Concurrency, 16)
		w.Prefetch, w.AcksEarly = 4*w.Concurrency, true
	}
	if d.IntN(3) == 0 {
		w.LongJobs = 0.02
	}
	return w
}

// length is the time of the last arrival.
func (w *World) length() time.Duration {
	return time.Duration(w.Arrivals[len(w.Arrivals)-1]) * time.Second
}

// perSecond is the mean arrival rate.
func (w *World) perSecond() float64 { return float64(len(w.Arrivals)) / w.length().Seconds() }

// podsOfWork is how many pods the mean load keeps busy.
func (w *World) podsOfWork() float64 {
	return w.perSecond() * w.Workload.Job.Seconds() / float64(w.Workload.Concurrency)
}

// midway is some time in the middle of the run.
func (w *World) midway(d dice) time.Duration {
	return d.wholeSeconds(w.length().Seconds()/4, w.length().Seconds()*2/3)
}

// reshapeJobs makes job times even, all but equal, widely spread or heavy-tailed.
func reshapeJobs(w *World, d dice) {
	switch load := &w.Workload; d.IntN(4) {
	case 0:
		load.Even = true
	case 1:
		load.Sigma = 0.05
	case 2:
		load.Sigma = 1
	default:
		load.Tail = 2.5
	}
}

// fetchInBatches has a pod ask for more only once it is empty or, if it runs many jobs, half empty.
func fetchInBatches(w *World, d dice) {
	load := &w.Workload
	if load.Concurrency == 1 && !load.AcksEarly {
		load.Prefetch = oneOf(d, 2, 5, 10)
		w.Target = max(w.Target, (load.Job * time.Duration(3*load.Prefetch) / 2).Round(time.Second))
	}
	if load.Batch = max(load.Prefetch, load.Concurrency); load.Concurrency > 10 || oneOf(d, true, false) {
		load.Batch = (load.Batch + 1) / 2
	}
}

// episode is two bursts, each followed by a trickle, with a steady load between them. Its times are in units of so many seconds.
func episode(perSecond, unit float64, d dice) (arrivals []float64) {
	at := 0.0
	for _, phase := range []struct{ atOnce, load float64 }{{1, 0.25}, {0, 1}, {1.5, 0.3}} {
		for range int(math.Ceil(phase.atOnce * perSecond * unit * d.between(0.5, 2))) {
			arrivals = append(arrivals, at)
		}
		for end := at + unit*d.between(1.5, 4); at < end; at += d.ExpFloat64() / perSecond / phase.load {
			arrivals = append(arrivals, at)
		}
	}
	return arrivals
}

// FindKind returns the first kind whose name starts with prefix. Two prefixes with a plus between them make a Pair.
func FindKind(prefix string) (Kind, error) {
	if one, other, isPair := strings.Cut(prefix, "+"); isPair {
		first, firstErr := FindKind(one)
		second, secondErr := FindKind(other)
		return Pair(first, second), errors.Join(firstErr, secondErr)
	}
	for _, kind := range append([]Kind{Plain}, Widened...) {
		if strings.HasPrefix(kind.Name, prefix) {
			return kind, nil
		}
	}
	return Kind{}, fmt.Errorf("no kind of world starts with %q", prefix)
}

// Plain leaves the world as it was drawn.
var Plain = Kind{"Plain", func(*World, dice) {}}

// Pair is a kind of world that differs in two ways. Faults hide where a worker's trouble meets a broker's or Weir's own.
func Pair(first, second Kind) Kind {
	return Kind{first.Name + "; " + second.Name, func(w *World, d dice) {
		first.change(w, d)
		second.change(w, d)
	}}
}

// AnyPair draws both ways from the world's seed.
var AnyPair = Kind{"Two of those at once", func(w *World, d dice) {
	order := d.Perm(len(Widened))
	Pair(Widened[order[0]], Widened[order[1]]).change(w, d)
}}

// Widened are the ways in which real workers, clusters and readings differ from plain ones.
var Widened = []Kind{
	{"`concurrency` is set", func(w *World, _ dice) { w.Concurrency = new(int32(w.Workload.Concurrency)) }},
	{"Prefetch of 3 to 30 a slot, whatever the target", func(w *World, d dice) {
		w.Workload.Prefetch = int(d.between(3, 30)) * w.Workload.Concurrency
	}},
	{"Parked messages", func(w *World, d dice) { w.Workload.Parked = int(d.between(20, 1000)) }},
	{"Slow nodes", func(w *World, d dice) { w.Workload.NodeStart = w.Workload.PodStart + d.wholeSeconds(45, 150) }},
	{"Recurring bursts", func(w *World, d dice) {
		every := d.seconds(180, 900).Round(time.Minute)
		w.Bursts = simulate.Bursts{Every: every, Late: d.wholeSeconds(1, 8), Messages: int(w.perSecond() * every.Seconds() * d.between(0.3, 1))}
		_ = w.AddBursts() // They at most double the messages.
	}},
	{"A queue of limited length", func(w *World, d dice) {
		w.Workload.MaxLength = max(int(w.perSecond()*d.between(2, 30)), 5)
		w.Readings.Limits = oneOf(d, true, false)
	}},
	{"A queue that feeds few pods", func(w *World, d dice) {
		w.Workload.MaxConsumers = int(math.Ceil(w.podsOfWork() * d.between(0.9, 2)))
		w.Readings.Limits = oneOf(d, true, false)
	}},
	{"A shared bottleneck", func(w *World, d dice) {
		w.Workload.Bottleneck = int(math.Ceil(w.perSecond() * w.Workload.Job.Seconds() * d.between(1, 2)))
	}},
	{"Drifting job times", func(w *World, d dice) { w.Workload.Sigma, w.Workload.Drift = d.between(0.5, 1), d.between(1.3, 2) }},
	{"Job times that jump", func(w *World, d dice) {
		w.Workload.ShiftAt, w.Workload.ShiftBy = w.midway(d), math.Pow(d.between(2, 6), oneOf(d, 1.0, -1))
	}},
	{"Old or uneven readings", func(w *World, d dice) {
		w.Readings = simulate.Readings{Poll: d.wholeSeconds(2, 5), Age: d.wholeSeconds(1, 5), Uneven: oneOf(d, true, false), ResetEvery: oneOf(d, 0, 10*time.Minute)}
	}},
	{"Rates that come late, as on SQS", func(w *World, _ dice) {
		w.Readings = simulate.Readings{Poll: 5 * time.Second, Throughput: simulate.LateRates}
	}},
	{"No counters", func(w *World, d dice) {
		w.Readings = simulate.Readings{Poll: oneOf(d, time.Second, 5*time.Second), Throughput: simulate.NoThroughput, Ages: oneOf(d, true, false)}
	}},
	{"A plain list", func(w *World, _ dice) {
		w.Workload.Prefetch = 0
		w.Readings = simulate.Readings{ReadyOnly: true, Throughput: simulate.NoThroughput}
	}},
	{"Restarts of Weir", func(w *World, d dice) { w.RestartEvery = d.wholeSeconds(300, 1200) }},
	{"Workers that hang", func(w *World, d dice) { w.Workload.HangAt, w.Workload.HangFor = w.midway(d), d.wholeSeconds(300, 900) }},
	{"Workers that stop consuming", func(w *World, d dice) { w.Workload.StopAt = w.midway(d) }},
	{"Pods that consume before they are ready", func(w *World, d dice) {
		w.Workload.StatusLag, w.Readings.Consumers = d.seconds(2, 15), oneOf(d, true, false)
	}},
	{"Counters that lag, as on RabbitMQ", func(w *World, _ dice) {
		w.Readings = simulate.Readings{Tick: 5 * time.Second, Consumers: true, Heartbeats: w.Workload.AcksEarly}
	}},
	{"Job times of other shapes", reshapeJobs},
	{"A few minutes of bursts, from sleep", func(w *World, d dice) {
		reshapeJobs(w, d)
		w.Readings = oneOf(d, simulate.Readings{}, simulate.Readings{Tick: 5 * time.Second, Consumers: true, Heartbeats: w.Workload.AcksEarly})
		w.Arrivals = episode(w.perSecond(), max(w.Target, 2*w.Workload.Job).Seconds(), d)
	}},
	{"Arrivals in batches, every 5 to 60 s", func(w *World, d dice) {
		every := oneOf(d, 5.0, 10, 15, 30, 60)
		for i, at := range w.Arrivals {
			w.Arrivals[i] = math.Floor(at/every) * every
		}
	}},
	{"Evenly paced arrivals", func(w *World, _ dice) {
		gap := 1 / w.perSecond()
		for i := range w.Arrivals {
			w.Arrivals[i] = float64(i) * gap
		}
	}},
	{"Messages that are parked midway", func(w *World, d dice) {
		w.Workload.Parked, w.Workload.ParkedAt, w.Workload.ParkedOver = int(d.between(20, 1000)), w.midway(d), d.wholeSeconds(1, 600)
	}},
	{"Workers that fetch in batches", fetchInBatches},
	{"Workers that sleep between polls", func(w *World, d dice) { w.Workload.Sleep = min(d.seconds(1, 10), w.Target/4) }},
	{"Cold pods that are slow at first", func(w *World, d dice) { w.Workload.WarmUp = d.seconds(10, 90) }},
	{"Pods that add their slots one by one", func(w *World, d dice) {
		w.Workload.RampUp, w.Workload.Prefetch, w.Workload.AcksEarly = d.seconds(10, 90), 0, false
	}},
	{"Evictions", func(w *World, d dice) { w.Workload.EvictEvery = d.wholeSeconds(60, 600) }},
	{"A rollout", func(w *World, d dice) { w.Workload.RolloutAt = w.midway(d) }},
	{"A cluster that is full for a while", func(w *World, d dice) { w.Workload.FullAt, w.Workload.FullFor = w.midway(d), d.wholeSeconds(180, 900) }},
	{"Other workers on the same queue", func(w *World, d dice) {
		w.Workload.Outsiders, w.Readings.Consumers = int(math.Ceil(w.podsOfWork()*d.between(0.1, 0.6))), oneOf(d, true, false)
	}},
	{"Gaps in the readings", func(w *World, d dice) {
		w.Readings.GapEvery, w.Readings.GapFor = d.wholeSeconds(600, 1800), d.wholeSeconds(15, 120)
	}},
}
