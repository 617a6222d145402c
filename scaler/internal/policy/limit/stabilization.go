package limit

import (
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// maxPeaks bounds the memory of one stabilization window.
const maxPeaks = 32

// peak is a demand, and when it ended.
type peak struct {
	replicas int32
	endedAt  time.Time
}

// demands remembers the highest demand of a sliding window.
type demands struct {
	started bool
	current int32
	// peaks fall in size and rise in time. Histories share them, so they are never edited.
	peaks []peak
}

// observe takes in a demand. Nothing is known of the time before the first, so
// the size found then stands for it, as it does in an HPA.
func (d *demands) observe(demand, replicas int32, window time.Duration, now time.Time) {
	if !d.started {
		d.started, d.current = true, replicas
	}
	for len(d.peaks) > 0 && d.peaks[len(d.peaks)-1].replicas <= demand {
		d.peaks = d.peaks[:len(d.peaks)-1]
	}
	if demand < d.current {
		d.peaks = append(slices.Clip(d.peaks), peak{replicas: d.current, endedAt: now})
	}
	if len(d.peaks) > maxPeaks {
		d.mergeClosest()
	}
	for len(d.peaks) > 0 && now.Sub(d.peaks[0].endedAt) >= window {
		d.peaks = d.peaks[1:]
	}
	d.current = demand
}

// mergeClosest gives the higher of two neighbours the later one's time, which can
// only hold replicas longer. It follows an append, so the peaks are not shared yet.
func (d *demands) mergeClosest() {
	gap := func(i int) time.Duration { return d.peaks[i+1].endedAt.Sub(d.peaks[i].endedAt) }
	closest := 0
	for i := range len(d.peaks) - 1 {
		if gap(i) < gap(closest) {
			closest = i
		}
	}
	d.peaks[closest].endedAt = d.peaks[closest+1].endedAt
	d.peaks = slices.Delete(d.peaks, closest+1, closest+2)
}

// stabilize holds the window's highest demand. It never adds.
func (d *demands) stabilize(r *Result, current int32, window time.Duration, clock *step.Clock) {
	if window == 0 {
		*d = demands{}
		return
	}
	d.observe(max(r.Replicas, r.VelocityMinimum), current, window, clock.Now)
	if len(d.peaks) == 0 {
		return
	}
	clock.RecheckAt(d.peaks[0].endedAt.Add(window))
	r.Raise(min(d.peaks[0].replicas, current), step.Stabilization, "%d would do, but stabilizationWindow holds the highest demand of the last %s",
		r.Replicas, step.Span(window))
}
