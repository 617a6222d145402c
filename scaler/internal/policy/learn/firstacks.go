package learn

import "math"

const (
	// The first completions must stand out by so many standard deviations, from those of usualWindows times as long.
	earlyDeviations, usualWindows = 2.2, 6
	// Jobs that all take as long end in bunches, so this share of what stands out may be a bunch of the other pods'.
	bunchShare = 0.5
	// The verdict takes this many times less evidence to keep.
	ackHysteresis = 1.5
	// Nearly every new pod has work, so at least this share of them must have completed a message.
	leastFirstAcks = 0.6
	// First completions are direct evidence, but can stand out by chance. The counts overrule them with this much more misfit than they are worth.
	overrulesAcks = 2 * earlyFound
)

// firstAcks spots workers that acknowledge a message as its job starts. A new pod of theirs completes one
// for each slot at once and then pauses, where any other completes more as time goes on.
type firstAcks struct {
	scaleUp
	// Over all added pods, so many first completions were beyond the usual ones, with this variance by chance.
	pods, excess, variance float64
}

// scaleUp is the one that is being watched.
type scaleUp struct {
	// first is the time and the completions just after some pods were added, and next those a little later.
	first, next work
	// added is how many pods those were, the last of them age seconds ago. They made a fleet of so many.
	added, age, fleet float64
}

// restoredAcks starts from evidence that is firm, but from so few pods that fresh ones can overturn it.
func restoredAcks(slots float64) firstAcks {
	const pods, deviations = 4, 7
	excess := pods * slots
	return firstAcks{pods: pods, excess: excess, variance: excess * excess / (deviations * deviations)}
}

func (a *firstAcks) observe(s *span) {
	jobs, counted := s.completed.Get()
	added, window := max(pods(s.in)-pods(s.last), 0), max(math.Round(1.5*s.poll-0.25), 1)
	// Where readings are far apart, the first window may hold one more of them than its length explains.
	overrun := 1 + max(s.poll-1.5, 0)/window
	// The earlier pods' jobs may be ending by now, so later pods are watched apart.
	if added > 0 && a.next.seconds > 0 {
		if a.fleet == a.added && a.next.seconds >= 2*window {
			a.count(overrun) // No other pod blurs it, so a short watch will do.
		}
		a.scaleUp = scaleUp{}
	}
	a.age += s.seconds
	if added > 0 {
		a.age = 0
	}
	switch {
	case !counted || pods(s.in) < a.fleet/2 || s.lastBacklog < added*a.slots() || s.lastBacklog == 0 && inFlight(s.last) < pods(s.last) || a.first.seconds > 4*window:
		// Most pods have gone, some may be out of work, or they keep coming.
		a.scaleUp = scaleUp{}
	case added > 0 || a.added > 0 && a.age < window:
		a.first.add(work{seconds: min(s.seconds, window), jobs: jobs}, 0)
		a.added, a.fleet = a.added+added, pods(s.in)
	case a.added > 0:
		// A first order is a guess, and shrinks at once. Those that stay then stand for all.
		a.next.add(work{seconds: s.seconds, jobs: jobs * max(a.fleet/pods(s.in), 1)}, 0)
	}
	if a.next.seconds >= usualWindows*window {
		a.count(overrun)
	}
}

// atFirst reports whether the watched pods have only just started.
func (u scaleUp) atFirst() bool { return u.added > 0 && u.next.seconds == 0 }

// count ends the watched scale-up. One that the other pods' completions blur counts for less, so that no number of those outweighs a clear one.
func (a *firstAcks) count(overrun float64) {
	ratio := a.first.seconds / a.next.seconds
	usual := a.next.jobs * ratio * overrun
	excess, doubt := a.first.jobs-usual, modelError*usual
	if a.fleet > a.added {
		doubt += bunchShare * math.Abs(excess)
	}
	weight := a.added / (a.added + usual*(1+ratio) + doubt*doubt)
	a.pods += weight * a.added
	a.excess += weight * excess
	a.variance += weight * weight * ((a.first.jobs+a.next.jobs)*ratio + doubt*doubt)
	a.scaleUp = scaleUp{}
}

// early reports whether the first completions stand out, against counts with this misfit.
func (a *firstAcks) early(before bool, misfit float64) bool {
	need := earlyDeviations * math.Sqrt(a.variance)
	if before {
		need /= ackHysteresis
	}
	// One completion a pod can be a bias, which no number of pods evens out.
	firm := max(a.excess-a.pods, 0)
	return a.excess > max(need, leastFirstAcks*a.pods) && misfit < overrulesAcks+firm*firm/a.variance
}

// slots is how many jobs such a pod starts at once.
func (a *firstAcks) slots() float64 { return max(math.Round(a.excess/max(a.pods, epsilon)), 1) }
