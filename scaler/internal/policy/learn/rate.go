package learn

import (
	"math"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

const (
	// rateExpiry is how many time constants of silence make a rate exactly zero.
	rateExpiry = 5
	// slowestPoll is the longest that a counter is taken to lag.
	slowestPoll = time.Minute
	// shortestRateSpan, in seconds, keeps a burst in the first instant from being a rate.
	shortestRateSpan = 0.9
)

// Rate turns a counter into an exponentially weighted rate. It measures
// from one move of the counter to the next, so the rate does not depend on how
// often it is asked between polls.
type Rate struct {
	events, seconds float64
	movedAt         time.Time
	gap, memory     time.Duration
	// Patience is the least silence that means no events, rather than no reading.
	Patience time.Duration
}

// Observe takes in the counter's growth. Where that is unknown, the time since
// the last move is left out. memory is the time constant.
func (m *Rate) Observe(grown reading.Value[float64], memory time.Duration, now time.Time) {
	m.memory = memory
	events, known := grown.Get()
	if !known {
		if now.Sub(m.movedAt) > m.gap+memory {
			m.events, m.seconds = 0, 0
		}
		m.movedAt = now
		return
	}
	if events != 0 {
		m.Read(events, now)
	}
}

// Read takes in a reading that is known to be new, even if it has no events.
func (m *Rate) Read(events float64, now time.Time) {
	silence := now.Sub(m.movedAt)
	if silence == 0 {
		m.events += events
		return
	}
	m.gap = min(silence, slowestPoll)
	m.add(0, silence-m.gap)
	m.add(events, m.gap)
	m.movedAt = now
}

// add takes in events that were spread over span.
func (m *Rate) add(events float64, span time.Duration) {
	if span <= 0 {
		return
	}
	faded := -math.Expm1(-span.Seconds() / m.memory.Seconds())
	weight := faded * m.memory.Seconds()
	m.events = m.events*(1-faded) + events*weight/span.Seconds()
	m.seconds = m.seconds*(1-faded) + weight
}

// PerSecond is unknown until the counter has been watched for some time.
func (m Rate) PerSecond(now time.Time) reading.Value[float64] {
	silence := now.Sub(m.movedAt) - max(m.gap, m.Patience)
	if silence >= rateExpiry*m.memory {
		return reading.Known(0.0)
	}
	m.add(0, silence)
	if m.seconds == 0 {
		return reading.Value[float64]{}
	}
	return reading.Known(max(m.events, 0) / max(m.seconds, shortestRateSpan))
}

// Maturity is the share of its memory that the meter has filled.
func (m Rate) Maturity() float64 {
	if m.memory == 0 {
		return 0
	}
	return min(m.seconds/m.memory.Seconds(), 1)
}

// Seconds is for how long the rate has been measured, with old time faded.
func (m Rate) Seconds() float64 { return m.seconds }

// restoredRate is a stored rate, with the weight of so many seconds.
func restoredRate(perSecond, seconds float64, memory time.Duration, now time.Time) Rate {
	return Rate{events: seconds * perSecond, seconds: seconds, movedAt: now, memory: memory}
}
