package policy

import (
	"math"

	"github.com/weirscale/weir/shared/reading"
)

// gap is the time from one reading to the next that differs from it.
type gap struct {
	// activity is how many messages moved, and rise how much the backlog grew.
	seconds, activity, rise float64
	// The busy and the ready slot-seconds, where completions are not counted.
	busySeconds, readySeconds float64
}

// digest learns from the gap that the previous observation closed. Doing so one
// decision late keeps a backlog from changing the yardstick that measures it.
func (l *learner) digest(p Policy) {
	g := l.undigested
	// A long gap with little in it is a quiet queue, not a slow poll.
	if g.activity >= 4 || g.activity > 0 && g.seconds < l.poll {
		l.poll += 0.15 * (min(g.seconds, 3*l.poll+2, slowestPoll.Seconds()) - l.poll)
	}
	l.jobs.inferred.observe(g, l.open, l.jobs.estimate(p))
	l.undigested = gap{}
}

// measureFlow times jobs and returns the span's arrivals. Without counters they
// are the backlog's growth plus the jobs that the busy slots must have done.
func (l *learner) measureFlow(p Policy, last, in Observation, span float64) reading.Value[float64] {
	arrived, completed := growth(last, in, last.Arrived, in.Arrived), growth(last, in, last.Completed, in.Completed)
	rise := float64(in.backlog() - last.backlog())
	if last.InFlight.IsKnown() != in.InFlight.IsKnown() {
		rise = float64(in.Ready.Or(0) - last.Ready.Or(0))
	}
	slots := float64(last.readyPods()) * float64(p.Concurrency())
	done := work{seconds: l.busy * span, jobs: completed.Or(0)}
	if done.jobs > 0 && !l.seenInFlight && last.InFlight.IsKnown() && in.InFlight.Or(0) == 0 {
		// Consumers that acknowledge on delivery never show a message in flight.
		// Beside a backlog they are all busy; without one, that is only a bound.
		if done.seconds = slots * (l.clock - l.changedAt); last.Ready.Or(0) == 0 {
			done.seconds = max(min(done.seconds, done.jobs*l.jobs.estimate(p)), done.jobs*p.jobSeconds)
		}
	}

	switch rate, hasRate := last.CompletionsPerMinute.Get(); {
	case completed.IsKnown():
		l.jobs.count(done.seconds, done.jobs, l.busy-l.countedBusy, span, l.poll)
		l.ceiling.observe(done, span, l.jobs.estimate(p), l.poll, l.waiting.length > 0)
	case !in.Completed.IsKnown():
		l.jobs.countLate(done.seconds, rate/60, span, hasRate)
		l.open.busySeconds += done.seconds
		l.open.readySeconds += max(done.seconds, slots*span)
		l.ceiling = ceiling{}
	}
	l.countedBusy = l.busy

	if activity := arrived.Or(0) + done.jobs + math.Abs(rise); activity > 0 {
		l.open.seconds, l.open.activity, l.open.rise = l.clock-l.changedAt, activity, rise
		l.latest, l.undigested, l.open, l.changedAt = l.open, l.open, gap{}, l.clock
	}
	if arrived.IsKnown() {
		return arrived
	}
	return reading.Known(rise + completed.Or(done.seconds/l.jobs.estimate(p)))
}

// placeMessages splits the backlog into running and waiting messages.
func (l *learner) placeMessages(p Policy, last, in Observation, arrivals, span float64) {
	perPod := float64(p.Concurrency())
	slots, ready := float64(in.readyPods())*perPod, float64(in.Ready.Or(0))
	inFlight := float64(in.InFlight.Or(0))
	l.seenInFlight = l.seenInFlight || inFlight > 0
	if !in.InFlight.IsKnown() && ready > 0 {
		inFlight = slots
	}
	// Some workers may be idle while others hoard.
	if idle := in.IdleWorkers.Or(0); idle > 0 && inFlight > slots && perPod == 1 {
		slots = max(slots-float64(idle), min(slots, 1))
	}
	// Messages beyond the slots are removed pods' last jobs, or else prefetched.
	removed := max(float64(last.readyPods())-float64(in.readyPods()), 0) * perPod
	l.draining = min(l.draining*math.Exp(-span/(3*l.jobs.estimate(p)+l.poll))+removed, max(inFlight-slots, 0))
	l.busy = min(inFlight, slots+math.Ceil(l.draining-0.05))
	l.prefetched = inFlight - l.busy
	if l.idle = 0; ready == 0 {
		// Pods that are still starting have nothing to do either.
		l.idle = max(float64(in.Replicas)*perPod-inFlight, float64(in.readyPods())*perPod-slots, 0)
	}
	l.dateMessages(p, last, in, arrivals, ready+l.prefetched)
}

// dateMessages keeps the line of waiting messages at the size that was read,
// and counts those that leave it late.
func (l *learner) dateMessages(p Policy, last, in Observation, arrivals, waiting float64) {
	arrivedAt := l.clock - min(l.poll, l.latest.seconds)/2
	if age, known := in.OldestAgeSeconds.Get(); known && !last.Ready.IsKnown() && l.waiting.length == 0 && !in.Approximate {
		// A backlog found at start-up is taken to have built up evenly.
		const parts = 8
		for part := range parts {
			l.waiting.join(l.clock-age*(1-float64(part)/parts), waiting/parts)
		}
	}
	l.waiting.makeRoom() // Whether or not any join, so that arrivals cannot ease a deadline.
	l.waiting.join(arrivedAt, arrivals)
	l.waiting.cancel(-arrivals)
	l.waiting.join(arrivedAt, waiting-l.waiting.total())
	// A wait is known only to within a reading, so one near the target is partly late.
	target := p.targetWait.Seconds()
	blur := min(max(l.poll, 1), target/4)
	l.waiting.serve(l.waiting.total()-waiting, func(c cohort) {
		late := min(max((arrivedAt-c.at-target)/blur+1, 0), 1)
		l.recent.count(c.size, late)
		if !l.limited {
			l.lasting.count(c.size, late)
		}
	})
}
