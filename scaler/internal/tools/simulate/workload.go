package simulate

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// A new node takes this many seconds to join, and an unused one stays this many.
	nodeJoinSeconds, nodeKeptSeconds = 120, 600
	// driftSeconds is the length of one swing of drifting job times.
	driftSeconds = 2400
	// longJobFactor is how many times as long a long job takes.
	longJobFactor = 20
	coldFactor    = 3
)

// Workload describes the workers, and how the queue feeds them.
type Workload struct {
	// Job is the mean job time. Job times are log-normal, with this Sigma.
	Job   time.Duration
	Sigma float64
	// Tail, if set, is the shape of a Pareto distribution to use instead. It is
	// above 1, and the lower it is the heavier the tail.
	Tail float64
	// Even spreads job times evenly instead, from a tenth of the mean to nearly twice it.
	Even bool
	// LongJobs is the share of jobs that take twenty times as long.
	LongJobs float64
	// Drift, if set, is the factor by which the mean swings either way.
	Drift float64
	// From ShiftAt on, if it is set, jobs take ShiftBy times as long.
	ShiftAt time.Duration
	ShiftBy float64
	// Bottleneck, if set, is how many jobs can run at once at full speed. More
	// only slow each other down.
	Bottleneck int

	// From HangAt on no job makes progress for HangFor, as when a database is down.
	HangAt, HangFor time.Duration
	// The pods that are there at StopAt, if it is set, never take a message again.
	StopAt time.Duration

	// One pod is evicted and replaced every EvictEvery. From RolloutAt on all are, a quarter at a time.
	EvictEvery, RolloutAt time.Duration
	// From FullAt on the cluster has no room for a new pod, for FullFor.
	FullAt, FullFor time.Duration
	// Outsiders are so many more workers on the queue, which are no pods of the workload.
	Outsiders int

	PodStart time.Duration
	// NodeStart, if set, is the start of a pod that no recently used node has room for.
	NodeStart time.Duration
	// Boot is how long a pod is ready before it consumes.
	Boot time.Duration
	// StatusLag is how long a pod may consume before it shows as ready.
	StatusLag time.Duration
	// WarmUp is for how long a new pod's jobs take coldFactor times as long.
	WarmUp time.Duration

	Concurrency int
	// RampUp, if set, is how long a new pod takes to go from one slot to all. It is for pods that do not prefetch.
	RampUp time.Duration
	// Prefetch is how many unacknowledged messages a pod holds.
	Prefetch int
	// Batch, if set, is how many messages a pod must have room for before it asks for more.
	Batch int
	// Sleep, if set, is how long a pod that found the queue empty waits before it asks again.
	Sleep time.Duration
	// AcksEarly acknowledges a message as its job starts, not as it ends.
	AcksEarly bool
	// Parked more messages are held for later. They stay in flight, and are ready while no pod consumes.
	// They are there from the start, or come evenly for ParkedOver from ParkedAt.
	Parked               int
	ParkedAt, ParkedOver time.Duration

	// MaxConsumers, if set, is how many pods the queue feeds.
	MaxConsumers int
	// MaxLength, if set, is the number of ready messages past which the oldest are dropped.
	MaxLength int
	// At PurgeAt, if set, all the ready messages are dropped.
	PurgeAt time.Duration
}

// drawJobs gives each message its job time, so that every scaler gets the same jobs.
func (w *Workload) drawJobs(messages int, seed uint64) []float64 {
	jobs := make([]float64, messages)
	var source rand.PCG
	next := func() float64 { return (float64(source.Uint64()>>12) + 0.5) / (1 << 52) }
	for i := range jobs {
		source.Seed(seed, uint64(i)*0x9e3779b97f4a7c15)
		uniform := next()
		normal := math.Sqrt2 * math.Erfinv(2*uniform-1)
		jobs[i] = w.Job.Seconds() * math.Exp(w.Sigma*normal-w.Sigma*w.Sigma/2)
		if w.Tail > 1 {
			jobs[i] = w.Job.Seconds() * (w.Tail - 1) / w.Tail * math.Pow(uniform, -1/w.Tail)
		}
		if w.Even {
			jobs[i] = w.Job.Seconds() * (0.1 + 1.8*uniform)
		}
		if next() < w.LongJobs {
			jobs[i] *= longJobFactor
		}
	}
	return jobs
}

// jobSeconds is how long a drawn job takes if it starts now, as one of so many running.
func (w *Workload) jobSeconds(seconds, now float64, running int) float64 {
	if w.Drift > 0 {
		seconds *= math.Pow(w.Drift, math.Sin(2*math.Pi*now/driftSeconds))
	}
	if w.ShiftAt > 0 && now >= w.ShiftAt.Seconds() {
		seconds *= w.ShiftBy
	}
	if w.Bottleneck > 0 {
		seconds *= max(1, float64(running)/float64(w.Bottleneck))
	}
	if w.HangFor > 0 && now+seconds > w.HangAt.Seconds() {
		seconds += min(max((w.HangAt+w.HangFor).Seconds()-now, 0), w.HangFor.Seconds())
	}
	return seconds
}

// room is how many messages a pod of this age has when it is full, those that it runs included.
func (w *Workload) room(age float64) int {
	switch ramp := w.RampUp.Seconds(); {
	case age < ramp:
		return 1 + int(float64(w.Concurrency-1)*age/ramp)
	case w.AcksEarly:
		return w.Concurrency + w.Prefetch
	}
	return max(w.Concurrency, w.Prefetch)
}

// scheduledAt is when the cluster has room for a pod that is ordered now.
func (w *Workload) scheduledAt(now float64) float64 {
	if now < w.FullAt.Seconds() {
		return now
	}
	return max(now, (w.FullAt + w.FullFor).Seconds())
}

// startSeconds is how long a pod takes to be ready, given how many there are
// before it and how many there were at each second so far.
func (w *Workload) startSeconds(others int, sizes []int) float64 {
	if w.NodeStart == 0 {
		return w.PodStart.Seconds()
	}
	for _, size := range sizes[max(len(sizes)-nodeKeptSeconds, 0):max(len(sizes)-nodeJoinSeconds, 0)] {
		if others < size {
			return w.PodStart.Seconds()
		}
	}
	return w.NodeStart.Seconds()
}

// Bursts are messages that come all at once, again and again.
type Bursts struct {
	Messages int
	// Each comes up to Late after a multiple of Every.
	Every, Late time.Duration
}

// Times returns the bursts' arrivals from the first period up to until.
func (b Bursts) Times(until float64, seed uint64) []float64 {
	var times []float64
	random := rand.New(rand.NewPCG(seed, 5))
	for due := b.Every.Seconds(); b.Every > 0 && due <= until; due += b.Every.Seconds() {
		at := due + random.Float64()*b.Late.Seconds()
		for range b.Messages {
			times = append(times, at)
		}
	}
	return times
}

// maxBurstMessages is as many as a trace may have.
const maxBurstMessages = 10_000_000

// AddBursts merges the scenario's bursts into its arrivals.
func (s *Scenario) AddBursts() error {
	until := s.Arrivals[len(s.Arrivals)-1]
	if s.Bursts.Messages == 0 {
		s.Bursts = Bursts{}
	} else if float64(s.Bursts.Messages)*until/s.Bursts.Every.Seconds() > maxBurstMessages {
		return errors.New("the bursts come to more than 10 million messages")
	}
	s.Arrivals = append(s.Arrivals, s.Bursts.Times(until, s.Seed)...)
	slices.Sort(s.Arrivals)
	return nil
}
