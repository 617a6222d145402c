package learn

import (
	"math"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// Slots are spare when idle for holdStarts pod starts. A removed pod first finishes its jobs. With
	// one slot that is no waste, which shortens the hold. With many most idle meanwhile, which lengthens it.
	holdStarts, holdJobs = 1.1, 0.3
	// Where some jobs are very long, one of many slots is likely to have one, which makes that up to holdLongJobs.
	holdLongJobs = 2.2
	// Until a pod has been full, it is taken to have this much more room, so that the fleet shrinks until one is.
	untriedRoom = 1.33
)

// Flow is what the wait rule knows of the messages and the pods.
type Flow struct {
	// Clock is the time on the FIFOs.
	Clock float64
	// Poll is the time between readings.
	Poll float64
	// PodStart is how long a pod takes on a node that is there.
	PodStart float64
	Starts   *PodStarts
	// Bounded means that a backlog was seen to fall, which bounds a job time that is not measured.
	Bounded bool

	// Busy slots run a job. Spare ones have been idle for about Hold.
	Busy, Spare, Hold float64
	// Room is the jobs that a pod is trusted with, which is more than its slots while that is being tried.
	Room float64
	// TrialPods, unless zero, should run for now, to show whether the messages that pods hold run or wait.
	TrialPods float64
	// Stopped pods take no work.
	Stopped float64
	// Deepest is how many messages wait in the fullest pod.
	Deepest float64
	// Arrived is the messages since the previous decision, and Redelivered those that were handed out again.
	Arrived, Redelivered float64
	// Queues are the waiting messages, by target.
	Queues []Queue

	Arrivals   Arrivals
	Patterns   []Pattern
	Lateness   Lateness
	Overflow   Overflow
	Throughput ThroughputLimit
}

// flow is the memory behind a Flow.
type flow struct {
	clock     float64
	worker    workerLearner
	placement placement
	surplus   surplus
	// spare is the recent mean of the idle slots.
	spare     float64
	waiting   waiting
	inherited inherited
	lateness  lateness

	starts     PodStarts
	lag        lag
	beat       beat
	arrivals   arrivals
	overflow   overflow
	vanishing  vanishing
	throughput throughput
	dormant    bool
	light      lightRun
}

func (f *flow) observe(p *spec.Policy, s span, t *intake, told Worker, clock *step.Clock) *Flow {
	f.clock += s.seconds
	f.lateness.age(&s, f.clock)
	f.starts.observe(&s, f.clock)
	start, w := f.starts.seconds(p.Wait, f.clock), &f.worker.Worker
	if perJob, contradicted := f.waiting.checkAge(p, &s, f.clock); contradicted {
		f.worker.jobs, f.worker.bound = jobTime{}, jobBound{seconds: max(perJob, w.JobSeconds/w.Slots), proven: true}
		f.arrivals = arrivals{surge: f.arrivals.surge, patterns: f.arrivals.patterns}
	}
	if f.clock < f.waiting.distrustUntil {
		s.arrived, s.completed, s.counted = reading.Value[float64]{}, reading.Value[float64]{}, false
	}
	f.beat.observe(&s)
	asCounted := s
	s = f.lag.correct(s)
	parked := f.surplus.observe(&asCounted, t, &f.worker, &f.placement)
	unparked := f.worker.observe(p, &s, t, told, &f.placement, start) || parked > 0

	known := &Flow{
		Clock: f.clock, Poll: s.poll, PodStart: start, Starts: &f.starts, Bounded: f.worker.bound.proven,
		Hold: hold(w, start+s.poll, f.worker.fit.longJobs(w.Slots)), Room: f.surplus.room(f.worker.asMeasured(), t, p.Wait.Seconds()), Stopped: t.stopped,
	}
	if w.Timed && !w.Full && !w.Told.Slots && w.Prefetched() == 0 && w.Slots >= 2 && w.Slots < manyJobs/3 && t.silence < max(w.JobSeconds, s.settle()) {
		known.Room *= untriedRoom
	}
	f.spare += (f.placement.idle - f.spare) * s.weight(known.Hold)
	f.spare = max(f.spare-max(float64(s.last.Replicas-s.in.Replicas), 0)*w.Slots, 0)

	arrived := s.arrived
	if !arrived.IsKnown() && s.comparable {
		// Arrivals are the backlog's growth plus the jobs that the busy slots must have done.
		arrived = reading.Known(s.rise + s.completed.Or(f.placement.busy*s.seconds/w.JobSeconds))
	}
	known.Arrived, known.Redelivered = arrived.Or(0), s.redelivered.Or(0)
	if arrived.IsKnown() {
		arrived = reading.Known(arrived.Or(0) - parked) // They were counted as they came, and are no load.
	}
	pressing := f.waiting.splitArrivals(p, &s, arrived)
	known.Arrivals = f.arrivals.observe(&s, pressing, scales{p.Wait.Seconds(), start, w.JobSeconds}, &f.lateness, clock.Now)
	if s.in.Ready.IsKnown() {
		if s.ended.seconds > 0 && !s.last.Ready.IsKnown() {
			// No reserve is worth keeping for the waits of an outage.
			arrived, f.lateness.excused = reading.Known(s.ended.arrived.Or(f.placement.busy*s.ended.seconds/w.JobSeconds)), true
		}
		f.placement.observe(p, &s, t, w, known)
		f.followWaits(p, &s, t, arrived.Or(0))
	}
	if unparked {
		f.lateness.retract()
	}
	// The pods for a foreseen burst go as it ends, since the next is a period away.
	if f.arrivals.servingBurst {
		f.spare = f.placement.idle
		f.arrivals.servingBurst = f.placement.idle == 0 || f.placement.idle >= w.Slots
	}

	known.Busy, known.Spare, known.Deepest = f.placement.busy, f.spare, f.placement.deepest
	known.Queues = f.waiting.byTarget(p, known.Arrivals.Fast)
	known.Overflow = f.overflow.observe(&asCounted, w.JobSeconds)
	f.lateness.lose(f.vanishing.observe(&asCounted, known.Overflow.Length))
	known.Patterns, known.Lateness = f.arrivals.patterns.Known(), f.lateness.report(f.inherited.doubtful(known.Arrivals.Lasting, f.clock))
	known.TrialPods = f.light.observe(p, &s, &f.worker, known, clock)
	known.Throughput = f.throughput.observe(&s, w, clock)
	return known
}

// followWaits dates the messages that wait, and counts those that have started.
func (f *flow) followWaits(p *spec.Policy, s *span, t *intake, arrived float64) {
	// No reserve would have helped a backlog that was there before, or in a queue that was not read.
	if f.inherited.observe(s, f.placement.ready+f.placement.prefetched, f.arrivals.peak, f.clock) || !s.comparable && s.last.Ready.IsKnown() {
		f.lateness.excused = true
	}
	usual := usualTraffic{f.arrivals.peak, f.lateness.overall.Late > cautiousLateShare*f.lateness.overall.Started}
	f.waiting.date(p, s, &f.placement, arrived, f.clock, usual, func(messages, waited, target float64) {
		f.lateness.count(messages, waited, target, s.poll, &f.worker.Worker, f.placement.deepest)
		f.inherited.start(messages, waited, target, s.poll, f.clock)
		// Without counters or ages, all that is sure is that none has waited since the queue was last empty.
		if !s.arrived.IsKnown() && !s.counted && !s.tells(s.in.OldestAgeSeconds) && t.backlogFor > target {
			f.lateness.minutes[0].undated += messages
		}
	})
}

// hold is how long slots must be idle to count as spare.
func hold(w *Worker, podStart, longJobs float64) float64 {
	seconds := max(holdStarts*podStart/(1+holdJobs*w.JobSeconds/max(podStart, 1)), 3)
	if w.Full {
		seconds += max(holdJobs, holdLongJobs*longJobs) * w.JobSeconds * math.Log(w.Slots)
	}
	return seconds
}

// waitSeconds is the longest wait so far: as the broker tells it, or else by the FIFOs.
func (f *Flow) waitSeconds(p *spec.Policy, in *observe.Observation) reading.Value[float64] {
	if len(f.Queues) == 1 && f.Queues[0].Name == "" && (f.Queues[0].Waiting.Empty() || in.OldestAgeSeconds.IsKnown()) {
		return in.OldestAgeSeconds
	}
	return reading.Known(f.OldestWait(p))
}

// OldestWait is the longest wait by the FIFOs. A queue's counts by its part of its own target.
func (f *Flow) OldestWait(p *spec.Policy) (seconds float64) {
	for _, q := range f.Queues {
		seconds = max(seconds, q.Waiting.LongestWait(f.Clock)*p.Wait.Seconds()/q.Target.Seconds())
	}
	return seconds
}
