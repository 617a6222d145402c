// Package jobworlds draws queues that Jobs work on from a seed, and plays the policy in them.
package jobworlds

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Kind is a broker's kind of reading, and when the workers acknowledge. Times are seconds.
type Kind struct {
	Name string
	// poll is the time between readings. Counters and the count in flight change only each statsEvery.
	poll, statsEvery    float64
	counters, readyOnly bool
	// With statsAge the counters are that old when they are renewed, and the count in flight is live, as of a classic RabbitMQ queue.
	statsAge float64
	// approximate counts are up to mostStale old.
	approximate bool
	mostStale   float64
	acksEarly   bool
	grouped     bool
	// handsBack means that a worker is sent the next message as it acknowledges its own, and exits.
	handsBack bool
	// A dead Job's message comes back after redeliverAfter. With onRequest it is in flight until a worker asks.
	redeliverAfter float64
	onRequest      bool
}

// Kinds are all that are drawn.
var Kinds = []Kind{
	{Name: "Exact counters, as on NATS", poll: 1, counters: true, redeliverAfter: 30, onRequest: true},
	{Name: "Exact counters, early acknowledgement", poll: 1, counters: true, acksEarly: true},
	{Name: "Late counters, as on RabbitMQ", poll: 1, statsEvery: 5, counters: true},
	{Name: "Late counters, early acknowledgement", poll: 1, statsEvery: 5, counters: true, acksEarly: true},
	{Name: "Live counts, counters up to 6 s old", poll: 1, statsEvery: 5, statsAge: 1, counters: true},
	{Name: "Live counts, counters up to 12 s old", poll: 1, statsEvery: 5, statsAge: 7, counters: true},
	{Name: "Late counters, workers that hand a message back", poll: 1, statsEvery: 5, statsAge: 1, counters: true, handsBack: true},
	{Name: "A count alone, as of a Redis list", poll: 1, readyOnly: true, acksEarly: true},
	{Name: "SQS", poll: 2, approximate: true, redeliverAfter: 30},
	{Name: "SQS, counts up to 30 s old", poll: 2, approximate: true, mostStale: 30, redeliverAfter: 30},
	{Name: "SQS, such counts and early acknowledgement", poll: 2, approximate: true, mostStale: 30, acksEarly: true},
	{Name: "SQS FIFO", poll: 2, approximate: true, grouped: true, redeliverAfter: 30},
}

// MostJobs is how many Jobs a message may take.
func (k Kind) MostJobs() float64 {
	if k.counters {
		return 1.1
	}
	return 1.3
}

// World is one queue, its load and its workers.
type World struct {
	Kind
	Seed uint64

	load     string
	arrivals []float64
	groups   int
	stale    float64
	// A pod runs after schedule, and asks for a message after boot. Each varies by jitter either way.
	schedule, boot, jitter, jobTime float64
	// A Job's status follows its pod after up to statusLag, and at least half of it unless the node is busy.
	statusLag float64
	busyNode  bool
	// misdirected workers ask another queue, which is empty.
	misdirected bool
	// patience is how long a worker waits for a message before it exits 0.
	patience float64
	// deaths is the share of Jobs that die with their message.
	deaths float64
	// The autoscaler is paused for pauseLength from pauseAt, and the scaler restarts at restartAt.
	pauseAt, restartAt float64
	// maxReplicas, unless zero, limits the unfinished Jobs.
	maxReplicas int32
}

const (
	loadLength  = 600
	pauseLength = 20
)

func (w World) String() string {
	return fmt.Sprintf("%s, seed %d (%s, %d messages; pods %.0fs + %.1fs, status %.0fs, jobs %.0fs, patience %.0fs, %.0f%% die; stale %.0fs, %d groups, pause %.0fs, restart %.0fs)",
		w.Name, w.Seed, w.load, len(w.arrivals), w.schedule, w.boot, w.statusLag, w.jobTime, w.patience, 100*w.deaths, w.stale, w.groups, w.pauseAt, w.restartAt)
}

// reading is the time that one reading may take to show a change.
func (w World) reading() float64 { return max(w.poll, w.statsEvery) + w.stale }

// slowestStart is the longest from a Job's creation until its worker asks for a message.
func (w World) slowestStart() float64 { return (w.schedule + w.boot) * (1 + w.jitter) }

// seeded returns a source of chance, and its log-uniform draw.
func seeded(seed, stream uint64) (random *rand.Rand, between func(low, high float64) float64) {
	random = rand.New(rand.NewPCG(seed, stream)) //nolint:gosec // A seed must replay its world.
	return random, func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
}

// Draw returns the world of a seed.
func Draw(kind Kind, seed uint64) World {
	random, between := seeded(seed, 1)
	sometimes := func(share, value, otherwise float64) float64 {
		if random.Float64() < share {
			return value
		}
		return otherwise
	}
	w := World{
		Kind: kind, Seed: seed, jitter: 0.2, stale: kind.mostStale * between(0.15, 1),
		schedule: sometimes(0.2, between(30, 150), between(2, 15)), boot: sometimes(0.5, between(2, 30), between(0.1, 1)),
		jobTime: between(2, 200), patience: sometimes(0.5, between(1, 20), math.Inf(1)), deaths: sometimes(0.3, 0.05, 0),
		pauseAt: sometimes(0.2, between(60, loadLength), math.Inf(1)), restartAt: sometimes(0.2, between(60, loadLength), math.Inf(1)),
	}
	w.statusLag = sometimes(0.2, between(2, 8), 2)
	rate := between(0.05, 3)
	if kind.grouped {
		w.groups, w.jobTime, rate = int(between(1, 100)), between(2, 30), between(0.03, 0.5)
	}
	w.load = []string{"even", "random", "bursts", "bursts and a trickle"}[random.IntN(4)]
	steady := func(gap func() float64) {
		for at := 5 + gap(); at < loadLength; at += gap() {
			w.arrivals = append(w.arrivals, at)
		}
	}
	switch w.load {
	case "even":
		steady(func() float64 { return 1 / rate })
	case "random":
		steady(func() float64 { return random.ExpFloat64() / rate })
	case "bursts and a trickle":
		steady(func() float64 { return random.ExpFloat64() * 10 / rate })
		fallthrough
	default:
		for at := 5.0; at < loadLength; at += between(30, 300) {
			w.arrivals = append(w.arrivals, slices.Repeat([]float64{at}, int(between(3, 60)))...)
		}
	}
	slices.Sort(w.arrivals)
	return w
}
