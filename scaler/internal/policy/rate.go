package policy

import (
	"math"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

const (
	// rateMemory is the time constant of the arrival rate.
	rateMemory = 30 * time.Second
	// rateExpiry is the silence after which the rate is exactly zero.
	rateExpiry = 5 * rateMemory
	// slowestPoll is the longest that a counter is taken to lag.
	slowestPoll = time.Minute
)

// rateMeter turns a counter into an exponentially weighted rate. It measures
// from one move of the counter to the next, so the rate does not depend on how
// often it is asked between polls.
type rateMeter struct {
	events, seconds float64
	movedAt         time.Time
	gap             time.Duration
}

func (m *rateMeter) observe(grown reading.Value[float64], now time.Time) {
	events, known := grown.Get()
	if !known {
		*m = rateMeter{movedAt: now}
		return
	}
	if events == 0 {
		return
	}
	silence := now.Sub(m.movedAt)
	m.gap = min(silence, slowestPoll)
	m.add(0, silence-m.gap)
	m.add(events, m.gap)
	m.movedAt = now
}

// add takes in events that were spread over span.
func (m *rateMeter) add(events float64, span time.Duration) {
	if span <= 0 {
		m.events += events
		return
	}
	faded := -math.Expm1(-span.Seconds() / rateMemory.Seconds())
	weight := faded * rateMemory.Seconds()
	m.events = m.events*(1-faded) + events*weight/span.Seconds()
	m.seconds = m.seconds*(1-faded) + weight
}

// perSecond is unknown until the counter has been watched for some time.
func (m rateMeter) perSecond(now time.Time) reading.Value[float64] {
	silence := now.Sub(m.movedAt)
	if silence >= rateExpiry {
		return reading.Known(0.0)
	}
	m.add(0, silence-m.gap)
	if m.seconds == 0 {
		return reading.Value[float64]{}
	}
	// A burst in the first instant is not a rate.
	return reading.Known(m.events / max(m.seconds, 0.9))
}
