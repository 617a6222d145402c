package learn

import (
	"math"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/shared/reading"
)

// span is the time from one observation to the next, through which last held.
//
// The worker is learned from last's backlog, never from in's. A backlog then cannot change
// the yardstick that measures it, so more backlog never means fewer replicas.
type span struct {
	last, in *observe.Observation
	seconds  float64
	// steady is the seconds since the replicas or the ready pods last changed.
	steady float64
	// arrived, completed and redelivered are the counters' growth, and rise the backlog's.
	arrived, completed, redelivered reading.Value[float64]
	rise                            float64
	// lastBacklog and backlog are the messages that wait at the broker for want of room in the pods.
	lastBacklog, backlog float64
	// counted means that the broker counts completions.
	counted bool
	// comparable means that both were read, and from the same queues.
	comparable bool
	// ended is the gap in the readings that this one ends.
	ended gap
	// redeployed means that the pods' template has changed.
	redeployed bool
	// poll is the time between readings, sinceReading that since the last new one,
	// and gap that between it and the one before.
	poll, sinceReading, gap float64
	// readPods is how many were ready at that reading.
	readPods float64
	// beat is the usual time between batches of arrivals.
	beat float64
}

func newSpan(last, in *observe.Observation, seconds, steady float64) span {
	s := span{last: last, in: in, seconds: seconds, steady: steady, counted: in.Completed.IsKnown()}
	s.arrived = s.growth(last.Arrived, in.Arrived)
	s.completed = s.growth(last.Completed, in.Completed)
	s.redelivered = s.growth(last.Redelivered, in.Redelivered)
	s.redeployed = in.TemplateAgeSeconds.Or(math.Inf(1)) < last.TemplateAgeSeconds.Or(0)
	s.comparable = last.Ready.IsKnown() && in.Ready.IsKnown() && s.sameQueues()
	switch {
	case !s.comparable:
	case last.InFlight.IsKnown() == in.InFlight.IsKnown():
		s.rise = float64(in.Backlog() - last.Backlog())
	default:
		s.rise = float64(in.Ready.Or(0) - last.Ready.Or(0))
	}
	return s
}

func (s *span) sameQueues() bool { return s.last.Epoch == s.in.Epoch && s.last.Partial == s.in.Partial }

// growth is how far a counter rose. It is unknown across a reset, a gap, or a change in which queues are summed.
func (s *span) growth(before, after reading.Value[int64]) reading.Value[float64] {
	if !s.sameQueues() {
		return reading.Value[float64]{}
	}
	return growth(before, after)
}

func growth(before, after reading.Value[int64]) reading.Value[float64] {
	from, knownBefore := before.Get()
	to, knownAfter := after.Get()
	if !knownBefore || !knownAfter || to < from {
		return reading.Value[float64]{}
	}
	return reading.Known(float64(to - from))
}

// unaccounted is the messages that arrived, and are neither completed nor in the queue.
func (s *span) unaccounted() (messages float64, known bool) {
	known = s.comparable && s.arrived.IsKnown() && s.completed.IsKnown() && s.in.InFlight.IsKnown() && s.last.InFlight.IsKnown()
	return s.arrived.Or(0) - s.completed.Or(0) - s.rise, known
}

// saturated reports whether there was a backlog beside ready pods.
func (s *span) saturated() bool { return s.lastBacklog > 0 && pods(s.last) > 0 }

// tells reports whether an age of the new reading can be relied on.
func (s *span) tells(age reading.Value[float64]) bool { return age.IsKnown() && !s.in.Approximate }

// starting reports whether some pods are not ready yet.
func (s *span) starting() bool { return s.in.ReadyPods() < s.in.Replicas }

// settle is how long a change of pods takes to show in the readings.
func (s *span) settle() float64 { return 2*s.poll + 1 }

// weight is what the span counts for in a mean that remembers so many seconds.
func (s *span) weight(memory float64) float64 { return -math.Expm1(-s.seconds / memory) }

func moved(before, after reading.Value[int64]) bool {
	return before.IsKnown() && after.IsKnown() && before != after
}

func pods(in *observe.Observation) float64     { return float64(in.ReadyPods()) }
func ready(in *observe.Observation) float64    { return float64(in.Ready.Or(0)) }
func inFlight(in *observe.Observation) float64 { return float64(in.InFlight.Or(0)) }

// polls measures the time between readings, from when they change. Where a broker renews its
// counters less often than its counts, that is the time between counters.
type polls struct {
	seconds, count float64
	// counterGap led up to the last counters, in which so many messages moved.
	sinceCounters, counterGap, activity float64
	// gap led up to the last new reading, at which so many pods were ready.
	sinceReading, gap, pods float64
}

func (p *polls) observe(s *span) {
	counted := s.arrived.Or(0) + s.completed.Or(0)
	activity := counted + math.Abs(s.rise)
	p.sinceReading += s.seconds
	if activity > 0 {
		p.gap, p.sinceReading, p.pods = p.sinceReading, 0, pods(s.in)
	}
	if counted == 0 && s.arrived.IsKnown() && s.completed.IsKnown() {
		activity = 0
	}
	// A long gap with little in it is a quiet queue, not a slow poll.
	if telling := p.activity >= 4 && p.counterGap <= 1.5*slowestPoll.Seconds() || p.activity > 0 && p.counterGap < p.seconds; telling && s.seconds > 0 {
		p.count = min(p.count+1, 6)
		p.seconds += (min(p.counterGap, 3*p.seconds+2, slowestPoll.Seconds()) - p.seconds) / (p.count + 1)
	}
	if s.seconds > 0 {
		p.activity = activity
	}
	p.sinceCounters += s.seconds
	if activity > 0 {
		p.counterGap, p.sinceCounters = p.sinceCounters, 0
	}
	s.poll, s.sinceReading, s.gap, s.readPods = p.seconds, p.sinceReading, p.gap, p.pods
}
