package learn

import (
	"math"

	"github.com/weirscale/weir/scaler/internal/policy/spec"
)

const (
	// Pods that prefetch are all busy once they hold this share of what they can, or this many messages a slot.
	crowdedShare, crowdedDepth = 0.6, 2.5
	// slowerJobs is by how much jobs may have slowed while only their completions show.
	slowerJobs = 1.2
)

// placement is where the messages are that are work.
type placement struct {
	// busy is the slots that run a job, begun by how many they rose, and idle the slots without work.
	busy, begun, idle float64
	// ready messages wait at the broker, and prefetched ones in the pods, deepest of them in the fullest.
	ready, prefetched, deepest float64
	// perSecond is the recent completions, and calm the seconds since a message was last seen to wait.
	perSecond, calm float64
	// crowded means that messages wait for every pod.
	crowded bool
}

func (c *placement) observe(p *spec.Policy, s *span, t *intake, w *Worker, known *Flow, arrived float64) {
	var held float64
	held, c.ready = t.work(inFlight(s.in), ready(s.in))
	if t.proven {
		held = min(held, t.holds*float64(s.in.Replicas)+t.lingering) // The rest is about to count as parked.
	}
	if s.seconds > 0 {
		done := s.completed.Or(c.busy * s.seconds / w.JobSeconds)
		c.perSecond += (done/s.seconds - c.perSecond) * s.weight(max(w.JobSeconds, known.Hold/4, s.settle()))
	}
	n, before := pods(s.in)-t.stopped, c.busy
	c.followPrefetch(s, w, load{held, n}, arrived, known.FullPace)
	// Running jobs are unseen where they are not in flight.
	unseen := w.Acks == AcksEarly || !s.in.InFlight.IsKnown() || t.holds == 0 && s.counted && c.perSecond+p.JobSeconds > 0

	slots := n * w.Slots
	switch running, told := s.in.Running.Get(); {
	case told:
		c.busy = float64(running)
	case unseen && c.crowded:
		c.busy = min(n, max(s.readPods, t.seenPods)) * w.Slots // Newer pods are yet to take what the reading shows.
	case unseen:
		// Jobs may have become shorter, so fewer and fewer are taken to run until messages wait again.
		most := max(slots*math.Exp2(-c.calm/(known.PodStart+p.Wait.Seconds())), min(slots, w.Slots/2))
		c.busy = min(c.perSecond*w.JobSeconds, most)
		if t.holds == 0 {
			c.busy = max(c.busy, known.Arrivals.Fast*p.JobSeconds) // Only the spec can tell.
		}
	case w.Prefetched() == 0:
		c.busy = (mayConsume(s.in)-t.stopped)*w.Slots + t.lingering
	case c.crowded:
		c.busy = slots + t.draining
	default:
		// Some pods may idle while messages wait in others, so only the completions tell.
		c.busy = min(max(c.perSecond*w.JobSeconds, held*w.Slots/w.Holds, w.Slots), slots+t.draining)
	}
	c.prefetched = held
	if !unseen {
		c.busy = min(c.busy, held)
		c.prefetched -= c.busy
	}
	c.begun = c.busy - before
	if unseen && !s.in.Running.IsKnown() {
		c.begun = max(pods(s.in)-pods(s.last), 0) * w.Slots * min(c.ready, 1)
	}

	// Pods that are still starting have nothing to do either. Stopped ones are spare once, so that they are replaced.
	c.idle = 0
	if c.ready == 0 {
		c.idle = max((float64(s.in.Replicas)-t.kept)*known.Room-c.busy, 0)
	}
}

// followPrefetch follows the fullest pod. Messages
// are dealt in turn and then stay put, so old pods can have long queues while new ones starve.
func (c *placement) followPrefetch(s *span, w *Worker, now load, arrived, pace float64) {
	running := w.Slots
	if w.Acks == AcksEarly {
		running = 0
	}
	mean := now.held/max(now.pods, 1) - running
	dealt := max(arrived+ready(s.last)-ready(s.in), 0) / max(now.pods, 1)
	c.deepest = max(c.deepest+dealt-s.seconds*pace, mean)
	c.deepest = max(min(c.deepest, w.Prefetched(), now.held-running), 0)

	even := c.deepest <= lineTolerance*max(mean, 0)+crowdedDepth*w.Slots
	deep := mean >= crowdedDepth*w.Slots || w.Full && now.held > 0 && mean >= crowdedShare*w.Prefetched()
	c.crowded = c.ready > 0 || even && deep
	c.calm += s.seconds
	if c.crowded || mean >= 1 {
		c.calm = 0
	}
}
