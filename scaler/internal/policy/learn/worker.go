package learn

import (
	"math"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
)

// allowedShare is the part of a short job's time in flight that is planned for as a wait.
const allowedShare = 0.7

// Acks is when a worker acknowledges a message.
type Acks int

// Early is as the job starts, and late as it ends.
const (
	AcksUnknown Acks = iota
	AcksEarly
	AcksLate
)

// Worker is all that is known of a pod.
type Worker struct {
	// Holds is how many messages it takes. Unless Full, that is only the most seen.
	Holds float64
	Full  bool
	// Slots is the most jobs that it may run at once, and FewestSlots the fewest.
	Slots, FewestSlots float64
	// JobSeconds is the mean job time. Unless Timed, it is only a guess.
	JobSeconds float64
	Timed      bool
	// LongestJobSeconds is the longest that a job was seen to take.
	LongestJobSeconds float64
	Acks              Acks
	Told              Told
}

// Told says which values are facts from the spec, the broker or the framework. The rest are inferred.
type Told struct{ Holds, Slots, JobSeconds, Acks bool }

// LongJobSeconds is the longest job seen, and at least twice the mean, which few jobs outlast.
func (w *Worker) LongJobSeconds() float64 { return max(w.LongestJobSeconds, 2*w.JobSeconds) }

// Prefetched is how many messages wait in a full pod.
func (w *Worker) Prefetched() float64 {
	if w.Acks == AcksEarly {
		return w.Holds
	}
	if w.Slots > leastPrefetch*w.Holds {
		return 0
	}
	return w.Holds - w.Slots
}

// WaitBehind is how long a message waits in a pod behind so many others.
func (w *Worker) WaitBehind(messages float64) float64 { return messages * w.JobSeconds / w.Slots }

// HiddenSeconds is how long a message that counts as running may in truth have waited, in a pod that is slower than most.
func (w *Worker) HiddenSeconds() float64 {
	return slowerJobs * w.JobSeconds * (1 - w.FewestSlots/w.Slots)
}

// Allowance is the hidden wait to plan for. The range can be wrong, so where jobs are
// shorter than the target, and that costs little, most of one is allowed for anyway.
func (w *Worker) Allowance(target float64) float64 {
	if w.Slots == 1 || w.Acks == AcksEarly || w.Told.Slots && w.Acks == AcksLate || w.JobSeconds >= target {
		return w.HiddenSeconds()
	}
	return max(w.HiddenSeconds(), allowedShare*w.JobSeconds)
}

// toldWorker is the worker as the spec and the broker describe it.
func toldWorker(p *spec.Policy, acksEarly bool) Worker {
	slots := float64(p.Concurrency())
	w := Worker{Slots: slots, FewestSlots: slots, JobSeconds: p.JobSeconds, Timed: p.JobSeconds > 0}
	w.Told = Told{Slots: p.Slots > 0, JobSeconds: w.Timed, Acks: acksEarly}
	if acksEarly {
		w.Acks = AcksEarly
	}
	return w
}

// ToldHolds is how many messages the broker lets a pod take, or zero.
func ToldHolds(in *observe.Observation) float64 { return float64(in.Prefetch.Or(0)) }

// heartbeats learns from the workers' own count of running jobs.
type heartbeats struct {
	// slots is the most that the pods have run each.
	slots float64
	// Of so many seconds of running jobs, shown had them in flight.
	seconds, shown float64
}

func (h *heartbeats) observe(s *span, t *intake, held float64) {
	running, n := float64(s.last.Running.Or(0)), pods(s.last)
	if running == 0 || n < 1 {
		return
	}
	// A pod that is not ready may run jobs too.
	if mean := math.Ceil(running / max(n, float64(s.last.Replicas))); t.lingering < 1 || h.slots == 0 {
		h.slots = max(h.slots, mean)
	}
	// Beside a backlog the pods run all that they can.
	if each := math.Ceil(running / n); t.backlogFor > s.settle() && each*n == running {
		h.slots = each
	}
	h.slots = max(h.slots, float64(s.last.MostRunning))
	// Where any pod may be full, more messages in flight than jobs could be waiting ones, and say nothing.
	if running < h.slots || held <= running {
		keep := 1 - s.weight(10*patience)
		h.seconds, h.shown = h.seconds*keep+s.seconds, h.shown*keep+s.seconds*min(held/running, 1)
	}
}

// acks is early until running jobs have been seen in flight.
func (h *heartbeats) acks() Acks {
	if h.seconds >= patience && h.shown > 0.75*h.seconds {
		return AcksLate
	}
	return AcksEarly
}
