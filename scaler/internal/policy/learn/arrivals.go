package learn

import (
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// The fast rate remembers this many pod starts. The slow one remembers this many waits (or starts, if longer) and jobs.
	fastRateStarts, slowRateWaits, slowRateJobs = 0.1, 1.3, 0.75
	// The paced rate remembers this share of a wait and a job. Peaks fade over peakMemory seconds.
	pacedRateShare, peakMemory = 0.7, 1200.0
	suddenRateStarts           = 0.5
)

// shownRateMemory is long enough for the rate in status to be calm.
const shownRateMemory = 10 * time.Minute

// Arrivals is the arrival rate, at each length that the wait rule needs. Foreseen bursts are left out.
type Arrivals struct {
	// Fast forecasts the next pod start, and Lasting is the load.
	Fast, Lasting float64
	Slow          reading.Value[float64]
	// Paced is the rate at which arrivals could be served in time, and Peak its fading maximum.
	Paced, Peak float64
	// Sudden is the rate at which the present pods are dealt messages, and Rush the fading maximum of those of one pod start.
	Sudden, Rush float64
	// Batch is the fading maximum of the messages that came at once.
	Batch float64
}

// scales are the lengths of time that matter to a workload.
type scales struct{ target, start, job float64 }

type arrivals struct {
	fast, slow, paced, sudden, shown Rate
	peak, rush, batch                float64
	// lately is the messages of about the last pod start.
	lately   float64
	surge    Surge
	patterns Patterns
	// servingBurst means that the messages that wait came in a foreseen burst.
	servingBurst bool
}

func (a *arrivals) observe(s *span, arrived reading.Value[float64], t scales, late *lateness, now time.Time) Arrivals {
	if s.comparable {
		a.batch = max(a.batch*(1-s.weight(peakMemory)), s.rise)
	} else {
		a.batch = max(a.batch, ready(s.in))
	}
	arrived = a.followBursts(s, arrived, late, now)
	measure := func(rate *Rate, memory float64) reading.Value[float64] {
		rate.Patience = step.Duration(2 * s.poll)
		rate.Observe(arrived, step.Duration(max(memory, s.poll, 2*s.beat)), now)
		if s.sinceReading == 0 && s.comparable {
			rate.Read(0, now)
		}
		return rate.PerSecond(now)
	}
	measure(&a.shown, shownRateMemory.Seconds())
	known := Arrivals{
		Fast:   measure(&a.fast, fastRateStarts*t.start).Or(0),
		Slow:   measure(&a.slow, max(slowRateWaits*max(t.start, t.target)+slowRateJobs*t.job, 10, 3*s.poll)),
		Paced:  measure(&a.paced, pacedRateShare*(t.target+t.job)).Or(0),
		Sudden: measure(&a.sudden, suddenRateStarts*t.start).Or(0),
	}
	// A young average would take one burst for a rate.
	known.Lasting = known.Slow.Or(0) * a.slow.Maturity()
	if perMinute, given := s.in.ArrivalsPerMinute.Get(); given && !s.in.Approximate && !s.in.Arrived.IsKnown() && len(s.in.Queues) == 0 {
		known.Fast, known.Lasting, known.Slow = perMinute/60, perMinute/60, reading.Known(perMinute/60)
	}
	keep := 1 - s.weight(peakMemory)
	a.peak = max(a.peak*keep, known.Paced)
	a.lately = max(a.lately*(1-s.weight(t.start+s.settle()))+arrived.Or(0), 0)
	a.rush = max(a.rush*keep, a.lately)
	known.Peak, known.Rush, known.Batch = a.peak, a.rush, a.batch
	return known
}

// followBursts learns of bursts, and returns the arrivals without those that were foreseen.
// Those have their pods, and say nothing of the next minute.
func (a *arrivals) followBursts(s *span, arrived reading.Value[float64], late *lateness, now time.Time) reading.Value[float64] {
	messages, known := arrived.Get()
	at := UnixSeconds(now)
	if !known {
		a.patterns.Expire(at, false)
		return arrived
	}
	if burst, ended := a.surge.Observe(messages, s.seconds, s.poll, at); ended {
		a.servingBurst = a.patterns.Expects(burst.At)
		if a.patterns.Observe(burst) {
			// Those messages were late for want of a forecast, which is now here.
			late.avoidable, a.servingBurst = Tally{}, true
			a.paced, a.slow, a.fast, a.peak = Rate{}, Rate{}, Rate{}, 0
		}
		late.excused = late.excused || a.servingBurst
	}
	if a.surge.Open.Messages == 0 {
		a.patterns.Expire(at, true)
	} else if a.patterns.Expects(a.surge.Open.At) {
		return reading.Known(0.0)
	}
	return arrived
}

// UnixSeconds is a time as bursts have it.
func UnixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// UnixTime is the reverse of UnixSeconds.
func UnixTime(seconds float64) time.Time {
	return time.UnixMilli(int64(math.Round(1000 * seconds))).UTC()
}
