package learn

import "math"

const (
	// Arrivals surge while they come this many times as fast as usual, where
	// usual remembers usualSeconds.
	surgeFactor, usualSeconds = 4, 600
	// A surge is a burst if it brings this many messages, and as many as this
	// many usual seconds do. One that lasts longer than longestBurst is a new load.
	fewestBurstMessages, burstSeconds, longestBurst = 20, 45, 300
	// burstGap is the least calm that ends a surge, in seconds.
	burstGap = 5
)

// Burst is many messages that came at about once. At is a Unix time.
type Burst struct{ At, Seconds, Messages float64 }

// Surge tells bursts from the usual arrivals.
type Surge struct {
	// Open is the surge so far, if it has messages.
	Open Burst
	// usual is the messages and the seconds outside bursts.
	usual work
}

func (s *Surge) usualRate() float64 { return s.usual.jobs / max(s.usual.seconds, 1) }

// Bursting reports whether the open surge is already large enough.
func (s *Surge) Bursting() bool {
	return s.Open.Messages >= max(fewestBurstMessages, burstSeconds*s.usualRate()) && s.Open.Seconds <= longestBurst
}

// Observe takes in the arrivals of a span that ends now, and returns a burst
// that has ended. Arrivals show only at readings, which are poll apart.
func (s *Surge) Observe(arrivals, span, poll, now float64) (ended Burst, ok bool) {
	usual := s.usualRate() * max(span, poll)
	if arrivals > surgeFactor*usual+math.Sqrt(usual) {
		if s.Open.Messages == 0 || arrivals > 2*surgeFactor*s.Open.Messages {
			// A few stragglers just before do not date a burst.
			s.Open.At = now - min(span, 1)
		}
		s.Open.Messages, s.Open.Seconds, arrivals = s.Open.Messages+arrivals, now-s.Open.At, 0
	}
	if s.Open.Messages > 0 && (now-s.Open.At-s.Open.Seconds >= max(burstGap, 2*poll) || s.Open.Seconds > longestBurst) {
		if ended, ok = s.Open, s.Bursting(); !ok {
			arrivals += ended.Messages
		}
		s.Open = Burst{}
	}
	s.usual.add(work{seconds: span, jobs: max(arrivals, 0)}, span/usualSeconds)
	return ended, ok
}
