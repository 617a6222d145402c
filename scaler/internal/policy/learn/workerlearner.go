package learn

import (
	"cmp"
	"math"

	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// leastPrefetch is the most that a pod that prefetches runs of what it holds. Less prefetch cannot be told from none.
	leastPrefetch = 0.76
	// Rates that are minutes old miss that jobs have slowed, so the bound may lengthen their job time by up to this factor.
	lateRatesError = 2.5
	// So many times the completions that the fleet could do are no chance.
	jumpFactor = 3.0
)

// workerLearner keeps a Worker up to date. Each of its estimators measures one thing, from the readings alone.
type workerLearner struct {
	Worker
	fit   slotFit
	acks  firstAcks
	beats heartbeats
	jobs  jobTime
	bound jobBound
	// parked is the count that the rest was learned with.
	parked float64
	// jumped means that the last completions were far more than the fleet could do.
	jumped bool
}

// observe takes in a span, in which the messages were placed as in place. It reports whether many that passed for work are parked.
func (l *workerLearner) observe(p *spec.Policy, s *span, t *intake, told Worker, place *placement, podStart float64) (unparked bool) {
	was, slots := l.Worker, max(l.Slots, 1)
	if l.caughtUp(s) {
		s.completed = reading.Value[float64]{}
	}
	held, _ := t.work(inFlight(s.last), 0)
	unparked = t.parked > l.parked+held/4
	switch {
	case s.redeployed:
		// The range opens again, and the verdict stands until the new pods refute it.
		l.fit, l.acks, l.beats = slotFit{fewer: l.fit.fewer}, firstAcks{}, heartbeats{}
		was.LongestJobSeconds = 0
	case unparked:
		l.fit, l.jobs.pending = slotFit{}, work{}
		if t.silence < patience && !t.proven {
			l.jobs = jobTime{}
		}
	case t.holds > 0 && s.counted && !s.in.NoPrefetch:
		l.fit.observe(s, t.load(s.last, s.lastBacklog), t.holds)
	case t.holds == 0 && s.completed.Or(0) > 0 && t.backlogFor > s.settle():
		l.fit = restoredFit(0, 0, prefetchFound-1) // Jobs are done beside a backlog, and none is ever in flight.
	}
	l.fit.midway = l.fit.midway || (unparked || !s.comparable) && inFlight(s.in) > 0
	l.beats.observe(s, t, held)
	l.acks.observe(s)
	w := l.describe(s, told, t)

	// If a pod has fewer or more slots than thought, the job time follows, so that its throughput stays as measured.
	busy, begun := place.busy, place.begun
	if counted := s.last.Running.IsKnown() || w.Prefetched()+was.Prefetched() == 0 && !unparked; w.Slots != slots && !counted {
		factor := w.Slots / slots
		place.busy *= factor // Otherwise the change would pass for jobs that began or ended.
		if w.Acks != AcksEarly {
			place.busy = min(place.busy, held)
		}
		busy, begun = place.busy, 0
		// The mean lags behind a pod that has filled up, so the job time that the slots were chosen by is the better one.
		if w.Acks != AcksEarly && l.fit.stretches > 0 {
			l.jobs = restoredJobTime(l.fit.jobSeconds(w.Slots), busy)
		} else {
			l.jobs.scale(factor)
		}
	}
	if place.found && l.jobs.measured {
		l.jobs.adopt(begun)
		begun = 0
	}
	if w.Acks == AcksEarly {
		begun = -begun // A completion is the start of a job, not its end.
	}
	if busy == 0 && s.lastBacklog > 0 && s.completed.Or(0) > 0 {
		l.jobs.pending.seconds += pods(s.last) * w.Slots * min(s.gap, s.settle()) // Those jobs were never seen to run.
	}
	if !place.fromJobTime || !l.jobs.measured || !s.counted {
		l.count(p, s, busy, begun, podStart)
	}
	l.timeJobs(&w, s.counted)
	w.LongestJobSeconds = max(was.LongestJobSeconds, s.in.LongestJobSeconds.Or(0))
	if s.completed.Or(0) > 0 && w.Timed {
		w.LongestJobSeconds = max(w.LongestJobSeconds, t.pause) // Some job ran throughout.
	}
	l.Worker, l.parked = w, t.parked
	return unparked
}

// asMeasured is the worker without what the bound adds to its job time. That is added anew when it is resumed.
func (l *workerLearner) asMeasured() Worker {
	w := l.Worker
	if l.jobs.measured {
		w.JobSeconds = l.jobs.settled.perJob()
	}
	return w
}

// resume goes on from a worker that was learned beside so many parked messages.
func (l *workerLearner) resume(w Worker, parked float64) {
	l.Worker, l.parked = w, parked
	if w.Timed {
		l.jobs = restoredJobTime(w.JobSeconds, 0)
	}
	switch fewest := w.FewestSlots; {
	case w.Slots == 0:
	case w.Acks == AcksEarly && !w.Told.Acks:
		l.fit = restoredFit(0, 0, earlyFound+ruledOut)
		if w.Slots > 1 { // Only the first completions show that.
			l.acks = restoredAcks(w.Slots)
		}
	default:
		if w.Acks != AcksLate {
			fewest = 0
		}
		most, outside := w.Slots, earlyFound-1
		if w.Holds == 0 {
			outside = prefetchFound - 1 // With no prefetch beside it, the concurrency is only a guess.
		} else if w.Slots >= w.Holds {
			most = math.Inf(1)
		}
		l.fit = restoredFit(fewest, most, outside)
	}
}

// caughtUp reports whether the completions jumped, as a counter does that has stood still.
// Those jobs were done in a time that was not seen. Jobs that have become shorter jump again.
func (l *workerLearner) caughtUp(s *span) bool {
	done, before := s.completed.Or(0), l.jumped
	if done == 0 || !l.jobs.measured {
		return false
	}
	slots := float64(max(s.last.Replicas, s.in.Replicas)) * l.Slots
	due := slots * max(s.seconds, s.poll) / l.JobSeconds
	if l.Acks == AcksEarly {
		due += slots // They may all acknowledge at once.
	}
	l.jumped = done > jumpFactor*due+recentJobs
	return l.jumped && !before
}

// describe returns the worker but for its times. What was told stands unless the readings rule it out.
func (l *workerLearner) describe(s *span, told Worker, t *intake) Worker {
	w, holds := told, max(t.holds, 1)
	w.Holds, w.Full = t.holds, t.full
	// Only consumers can tell these, so they stand while there are none.
	w.Told.Holds = t.holds > 0 && t.holds == ToldHolds(s.in) || l.Told.Holds && t.holds == l.Holds
	if slots := float64(s.in.Concurrency.Or(0)); slots > 0 {
		w.Slots, w.Told.Slots = slots, true
	} else if l.Told.Slots && !w.Told.Slots && s.in.Consumers.Or(1) == 0 {
		w.Slots, w.Told.Slots = l.Slots, true
	}
	lateAcks := l.fit.fewest(holds) >= 1
	atOnce := l.acks.early(l.Acks == AcksEarly, l.fit.earlyMisfit())
	switch {
	case s.in.NoPrefetch:
		w.Acks, w.Told.Acks = AcksLate, true
		if !w.Told.Slots || t.full && t.proven {
			w.Slots, w.Told.Slots = holds, w.Told.Slots && w.Slots == holds
		}
	case l.beats.slots > 0:
		if t.full || !w.Told.Slots || l.beats.slots > w.Slots {
			w.Slots = l.beats.slots
		}
		w.Acks, w.Told.Slots, w.Told.Acks = cmp.Or(w.Acks, l.beats.acks()), true, true
	case w.Acks == AcksEarly, atOnce, l.fit.most() < 1:
		// Only what a pod gets through can be seen for sure, and mostly that matters.
		w.Acks = AcksEarly
		if !w.Told.Slots && atOnce {
			w.Slots = l.acks.slots()
		} else if !w.Told.Slots && l.Acks == AcksEarly {
			w.Slots = l.Slots
		}
	case w.Told.Slots && (w.Slots <= holds || !t.full) && l.fit.allows(w.Slots, holds):
	case l.fit.most() <= leastPrefetch*holds:
		w.Slots, w.Told.Slots = l.fit.most(), false
	default:
		w.Slots, w.Told.Slots = holds, false
	}
	w.FewestSlots = w.Slots
	// A range that has closed opens again only when its value no longer fits. One that the spec closed takes more doubt.
	closed := l.Acks == AcksLate && l.FewestSlots > leastPrefetch*w.Slots && l.fit.doubt() < fitting && !s.redeployed
	if w.Told.Slots {
		closed = w.Told.Acks || s.in.Concurrency.IsKnown() || l.fit.misfit[nearest(w.Slots)] < ruledOut
	}
	if fewest := max(l.fit.fewest(w.Slots), 1); !closed && !s.in.NoPrefetch && w.Acks != AcksEarly && fewest <= leastPrefetch*w.Slots {
		w.FewestSlots = fewest
	}
	if w.Acks == AcksUnknown && (lateAcks || closed && !w.Told.Slots && w.Slots > 1) {
		w.Acks = AcksLate
	}
	return w
}

// count takes in the span's work.
func (l *workerLearner) count(p *spec.Policy, s *span, busy, begun, podStart float64) {
	l.bound.seconds = cmp.Or(l.bound.seconds, GuessedJob(p.Wait))
	switch {
	case !s.comparable:
	case !s.counted:
		// Removed pods that finish their jobs work too.
		l.bound.observe(p, s, max(min(pods(s.last), busy), busy/max(l.Slots, 1)), l.Holds, podStart)
		l.jobs.countLate(s, busy)
	case s.completed.IsKnown() && busy+pods(s.last)+pods(s.in) > 0:
		// Otherwise the counters were reset, or somebody else did those jobs.
		l.jobs.count(s, busy, begun)
		// A new pod's first completions may be the starts of its jobs.
		l.jobs.measured = l.jobs.measured || s.completed.Or(0) > 0 && (l.Acks == AcksLate || !l.acks.atFirst())
	}
}

// timeJobs sets the job time: as measured, else as told, else a bound.
func (l *workerLearner) timeJobs(w *Worker, counted bool) {
	switch {
	case l.jobs.measured:
		w.JobSeconds, w.Timed, w.Told.JobSeconds = l.jobs.settled.perJob(), true, false
		if !counted && l.bound.proven {
			w.JobSeconds = min(max(w.JobSeconds, l.bound.seconds*w.Slots), lateRatesError*w.JobSeconds)
		}
	case counted:
		// The first jobs take at least as long as they have run. Whole doublings make a few steps up, not one a second.
		w.JobSeconds = max(w.JobSeconds, math.Exp2(math.Floor(math.Log2(l.jobs.settled.perJob()))))
	case !w.Timed:
		w.JobSeconds = l.bound.seconds * w.Slots
	}
}
