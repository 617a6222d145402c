package learn

import "math"

const (
	// earlyDeviations is by how many standard deviations the first completions must stand out.
	earlyDeviations = 3.3
	// They were chance if jobs then seem to slow, and a pod surely runs earlyRefuted times as many as they show.
	earlyRefuted = 4
)

// firstAcks spots workers that acknowledge a message as its job starts. A new pod of theirs completes one
// for each slot at once and then pauses, where any other completes more as time goes on.
type firstAcks struct {
	// first is the time and the completions just after some pods were added, and next those a little later.
	first, next work
	// added is how many pods those were, the last of them age seconds ago.
	added, age float64
	// Over all such pods, so many first completions were beyond the usual ones, with this variance by chance.
	pods, excess, variance float64
	// jobSeconds is the pod time that a job took when the pods were last known to be busy.
	jobSeconds float64
}

func (a *firstAcks) observe(s *span) {
	if a.pods >= fewestEvents && a.early(true, false) {
		return // That is settled until the pods change.
	}
	jobs, counted := s.completed.Get()
	added, window := max(pods(s.in)-pods(s.last), 0), max(math.Round(1.5*s.poll-0.25), 1)
	a.age += s.seconds
	if added > 0 {
		a.age = 0
	}
	switch {
	case !counted || ready(s.last) == 0 && (added > 0 || inFlight(s.last) < pods(s.last)) || a.first.seconds > 4*window:
		// Some pods may be out of work, or they keep coming.
		a.first, a.next, a.added = work{}, work{}, 0
	case added > 0 || a.added > 0 && a.age < window:
		a.first.add(work{seconds: min(s.seconds, window), jobs: jobs}, 0)
		a.added += added
	case a.added > 0:
		a.next.add(work{seconds: s.seconds, jobs: jobs}, 0)
	}
	if a.next.seconds < 3*window {
		return
	}
	ratio, keep := a.first.seconds/a.next.seconds, 1-1.0/fewMessages
	// Where readings are far apart, the first window may hold one more of them than its length explains.
	usual := a.next.jobs * ratio * (1 + max(s.poll-1, 0)/window)
	a.pods = a.pods*keep + a.added
	a.excess = a.excess*keep + a.first.jobs - usual
	doubt := modelError * usual
	a.variance = a.variance*keep*keep + (a.first.jobs+a.next.jobs)*ratio + doubt*doubt
	a.first, a.next, a.added = work{}, work{}, 0
}

// check forgets the evidence where it was chance, as it can be with jobs that all take as long. Running
// jobs then pass for waiting ones, so every added pod seems busy, and the jobs seem ever longer.
func (a *firstAcks) check(w *Worker, backlog bool, fit *slotFit) {
	if backlog || w.Acks != AcksEarly || a.jobSeconds == 0 {
		a.jobSeconds = w.JobSeconds / max(w.Slots, 1)
	} else if w.JobSeconds/w.Slots > slowerJobs*a.jobSeconds && fit.misfit[0] >= earlyFound && fit.fewest(w.Holds) > earlyRefuted*w.Slots {
		*a = firstAcks{}
	}
}

// early reports whether the first completions stand out. That takes less evidence to keep than to reach,
// and twice as much where other signs speak against it.
func (a *firstAcks) early(doubted, before bool) bool {
	need := earlyDeviations * math.Sqrt(a.variance)
	if before {
		need /= 1.5
	} else if doubted {
		need *= 2
	}
	return a.excess > max(need, a.pods/3)
}

// slots is how many jobs such a pod starts at once.
func (a *firstAcks) slots() float64 { return max(math.Round(a.excess/a.pods), 1) }
