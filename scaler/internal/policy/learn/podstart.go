package learn

import (
	"slices"
	"time"
)

const (
	// startWeight lets a few starts replace the estimate.
	startWeight = 0.25
	// One start counts for at most this many estimates plus this many seconds: a
	// pod that was stuck for an hour says little about the next one.
	outlierStarts, outlierSeconds = 3, 10
	// warmMinutes is how long a cluster keeps a node that has lost its pods.
	warmMinutes = 8
	// Starts past the recent peak are slow if they take this many times as long.
	slowFactor = 2
)

// PodStarts measures how long pods take from their order until they are ready.
// Up to the recent peak there are nodes for them, and past it there may be none.
type PodStarts struct {
	Ordered FIFO
	// Seconds is the time of any start, and zero until there has been one.
	Seconds float64
	// warm and cold are the times up to the recent peak and past it, or zero.
	warm, cold float64
	// peaks is the most ready pods in each of the last minutes.
	peaks  [warmMinutes]float64
	minute float64
}

// Warm is the size up to which pods find a node waiting.
func (t *PodStarts) Warm() float64 { return slices.Max(t.peaks[:]) }

// Split returns the start times up to Warm and past it, where they differ.
func (t *PodStarts) Split() (warm, cold float64, differ bool) {
	return t.warm, t.cold, t.warm > 0 && t.cold > slowFactor*t.warm+outlierSeconds
}

// Longest is the slower of the start times.
func (t *PodStarts) Longest() float64 { return max(t.Seconds, t.cold) }

// seconds is the measured start time on a node that is there, or else a guess.
func (t *PodStarts) seconds(target time.Duration, clock float64) float64 {
	if warm, _, differ := t.Split(); differ {
		return warm
	}
	if t.Seconds > 0 {
		return t.Seconds
	}
	return max(GuessedStart(target), t.Ordered.LongestWait(clock))
}

// GuessedStart is how long a pod is taken to start until one has been timed.
func GuessedStart(target time.Duration) float64 { return min(target.Seconds()/2, 60) }

func (t *PodStarts) observe(s *span, clock float64) {
	if !s.in.ReadyReplicas.IsKnown() {
		t.Ordered = FIFO{}
		return
	}
	// An order is seen a moment after it was placed.
	t.Observe(float64(s.in.Replicas)-float64(s.last.Replicas), pods(s.in), float64(s.in.Replicas)-pods(s.in), clock-min(s.seconds, 1), clock)
}

// Observe takes in a change of replicas at orderedAt, and the pods that are ready and unready.
func (t *PodStarts) Observe(change, ready, unready, orderedAt, clock float64) {
	t.Ordered.Push(orderedAt, change)
	t.Ordered.Cancel(-change) // Kubernetes removes unready pods first.
	var waited, pods float64
	t.Ordered.Pop(t.Ordered.Total()-unready, func(b Batch) {
		waited += (clock - b.At) * b.Size
		pods += b.Size
	})
	if pods > 0 {
		t.Seconds = blend(t.Seconds, max(waited/pods, 0.1))
		if ready > t.Warm() {
			t.cold = blend(t.cold, waited/pods)
		} else {
			t.warm = blend(t.warm, waited/pods)
		}
	}
	shiftMinutes(t.peaks[:], &t.minute, clock)
	t.peaks[0] = max(t.peaks[0], ready)
}

func blend(mean, seconds float64) float64 {
	if mean == 0 {
		return seconds
	}
	return mean + startWeight*(min(seconds, outlierStarts*mean+outlierSeconds)-mean)
}
