package learn

import (
	"math"

	"github.com/weirscale/weir/scaler/internal/policy/spec"
)

const (
	// A pod is taken to be busy once this many messages a slot wait in it.
	crowdedDepth = 0.2
	// slowerJobs is by how much jobs may have slowed while only their completions show.
	slowerJobs = 1.2
)

// placement is where the messages are that are work.
type placement struct {
	// busy is the slots that run a job, begun by how many they rose, and idle the slots without work.
	busy, begun, idle float64
	// found means that those were not seen to begin, and may have run for any time.
	found bool
	// ready messages wait at the broker, and prefetched ones in the pods, deepest of them in the fullest.
	ready, prefetched, deepest float64
	// perSecond is the recent completions, and calm the seconds since a message was last seen to wait.
	perSecond, calm float64
	// crowded means that messages wait for every pod.
	crowded bool
	// fromJobTime means that busy was worked out from the job time, and so cannot correct it.
	fromJobTime bool
	fleet       fleet
}

func (c *placement) observe(p *spec.Policy, s *span, t *intake, w *Worker, known *Flow) {
	held, backlog := t.work(inFlight(s.in), s.backlog)
	_, c.ready = t.work(inFlight(s.in), ready(s.in))
	if s.seconds > 0 {
		done := s.completed.Or(c.busy * s.seconds / w.JobSeconds)
		c.perSecond += (done/s.seconds - c.perSecond) * s.weight(max(w.JobSeconds, known.Hold/4, s.settle()))
	}
	n, before := pods(s.in)-t.stopped, c.busy
	c.followPods(s, w, t.load(s.in, s.backlog))
	// Running jobs are unseen where they are not in flight.
	unseen := w.Acks == AcksEarly || !s.in.InFlight.IsKnown() || t.holds == 0 && (known.Bounded || s.counted && c.perSecond+p.JobSeconds > 0)

	slots := n * w.Slots
	c.fromJobTime = false
	switch running, told := s.in.Running.Get(); {
	case told:
		c.busy = float64(running)
	case unseen && c.crowded:
		c.busy = min(n, max(s.readPods, pods(s.last))) * w.Slots // Newer pods are yet to take what the reading shows.
		if t.full && backlog > 0 && held > 0 {
			c.busy = min(c.busy, 2*held/t.holds*w.Slots) // The queue may feed only some.
		}
	case unseen:
		// Jobs may have become shorter, so fewer and fewer are taken to run until messages wait again.
		most := max(slots*math.Exp2(-c.calm/(known.PodStart+p.Wait.Seconds())), min(slots, w.Slots/2))
		c.busy = min(c.perSecond*w.JobSeconds, most)
		c.fromJobTime = c.busy < most && t.holds > 0
		if t.holds == 0 {
			c.busy = max(c.busy, known.Arrivals.Fast*p.JobSeconds) // Only the spec can tell.
		}
	case w.Prefetched() == 0:
		c.busy = (mayConsume(s.in)-t.stopped)*w.Slots + t.lingering
	default:
		c.busy = c.fleet.busy
	}
	c.prefetched = held
	if !unseen {
		c.busy = min(c.busy, held)
		c.prefetched = math.Floor(held - c.busy)
	}
	c.begun, c.found = c.busy-before, !s.comparable
	if unseen && !s.in.Running.IsKnown() {
		c.begun = max(pods(s.in)-pods(s.last), 0) * w.Slots * min(backlog, 1)
	}

	// Pods that are still starting have nothing to do either. Stopped ones are spare, so that they are replaced.
	c.idle = 0
	if backlog == 0 {
		c.idle = max(float64(s.in.Replicas)*known.Room-c.busy, 0)
	}
}

// followPods follows the queues in the pods.
func (c *placement) followPods(s *span, w *Worker, now load) {
	slots, running := w.Slots, w.Slots
	if w.Acks == AcksEarly {
		slots, running = earlySlots, 0
	}
	c.fleet.follow(slots, s.completed.Or(c.busy*s.seconds/w.JobSeconds), now)
	emptiest, fullest := c.fleet.span()
	c.deepest = min(max(fullest-running, 0), w.Prefetched())
	c.crowded = now.backlog || emptiest-running >= crowdedDepth*w.Slots
	c.calm += s.seconds
	if c.crowded || now.held >= (running+1)*max(now.pods, 1) {
		c.calm = 0
	}
}
