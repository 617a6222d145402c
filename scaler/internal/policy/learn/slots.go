package learn

import (
	"math"
	"slices"
)

const (
	// stretchJobs is the fewest jobs that are compared. At a load not seen before, a stretch lasts stretchGrowth
	// of a message's time in flight, so that a large prefetch shows at once. Each later one lasts that much longer.
	stretchJobs, stretchGrowth = 12.0, 0.06
	// modelError is by how much the job times of two stretches may differ beyond chance, and drift in a minute.
	modelError = 0.07
	// A candidate with ruledOut misfit leaves the range. It takes three times that to give up a verdict.
	ruledOut = 4.0
	// Few pods run manyJobs at once, and many prefetch that many, so it then takes little to rule the first out.
	manyJobs = 101.0
	// leastNoise is the least variance that jobs are taken to have, where that of random ones is 1.
	leastNoise = 0.6
)

// candidates are the numbers of jobs that a pod may run at once. The first stands for early
// acknowledgement, where a pod is busy with next to nothing in flight. The last is all that it holds.
var candidates = [...]float64{0.3, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 100, 200, math.Inf(1)}

const runsAll = len(candidates) - 1

// slotFit learns how many of the messages that it holds a pod runs at once. By Little's law,
//
//	job time = min(in flight, slots × pods) / completions a second
//
// The right number of slots gives the same job time at every load, and the wrong ones do not.
type slotFit struct {
	open stretch
	// logJob is each candidate's mean job time over so many stretches, and doubt the variance of that mean.
	logJob           [len(candidates)]float64
	stretches, doubt float64
	// heaviest is the most in flight on a pod, to within a factor of two, and since the stretches after it.
	heaviest, since float64
	heldMany        bool
	// misfit is each candidate's squared error beyond the best one's, and noise the best one's own.
	misfit [len(candidates)]float64
	noise  float64
	// fewer is by how many candidates the verdict is under runsAll.
	fewer int
}

// load is the messages in flight on some pods.
type load struct{ held, pods float64 }

func (l load) busy(slots float64) float64 { return min(l.held, slots*l.pods) }

// stretch is the completions of some time, and each candidate's slot-seconds.
type stretch struct {
	opening       load
	seconds, jobs float64
	busy          [len(candidates)]float64
}

// observe takes in a span. Removed pods, of so many slots each, still run the draining jobs.
func (f *slotFit) observe(s *span, now load, draining, slots float64) {
	jobs, counted := s.completed.Get()
	if !counted || now.pods == 0 {
		f.open.seconds = 0
		return
	}
	open := &f.open
	if open.seconds == 0 {
		*open = stretch{opening: now}
	}
	open.seconds, open.jobs = open.seconds+s.seconds, open.jobs+jobs
	for i, each := range candidates {
		// The fewer jobs a pod runs, the shorter they are, and the sooner a removed pod is done.
		open.busy[i] += load{now.held, now.pods + draining/slots*min(each/slots, 1)}.busy(each) * s.seconds
	}
	if now.held > 2*f.heaviest*now.pods {
		f.heaviest, f.since = now.held/now.pods, 0
	}
	if now.held > manyJobs*now.pods && !f.heldMany {
		f.heldMany = true
		for i := nearest(manyJobs); i <= runsAll; i++ {
			f.misfit[i] += 2 * ruledOut
		}
	}
	inFlightFor := min(open.busy[runsAll]/open.jobs, f.jobSeconds(math.Inf(1)))
	if jobs == 0 || open.jobs < stretchJobs || open.seconds < min((5+f.since)*stretchGrowth, 2)*max(inFlightFor, s.settle()) {
		return
	}
	// The law fails where far more jobs began than ended, or the reverse.
	if math.Abs(now.held-open.opening.held) < 1.5*open.jobs {
		f.lapse(now)
		f.score(f.errors(now))
	}
	open.seconds = 0
}

// lapse wears down a verdict that keeps the pods too light for anything to refute it.
// With a large prefetch the next burst would be late, and refutes it anyway.
func (f *slotFit) lapse(now load) {
	if f.fewer == runsAll || f.heldMany && f.most() <= 2*f.heaviest/hugePrefetch || now.held > 1.5*now.busy(f.most()) {
		return
	}
	for i := runsAll - f.fewer + 1; i <= runsAll; i++ {
		f.misfit[i] = max(f.misfit[i]-ruledOut*f.open.seconds/(3*patience+2*f.jobSeconds(f.most())), 0)
	}
}

// errors returns how far each candidate's job time in the stretch is from its mean, in variances, and updates the mean.
func (f *slotFit) errors(now load) (errors [len(candidates)]float64) {
	open := &f.open
	// Short jobs are seldom caught in flight, which adds to chance.
	variance := 1/open.jobs + 1/(open.busy[runsAll]+1) + modelError*modelError
	f.doubt += modelError * modelError * open.seconds / 60
	gain := f.doubt / (f.doubt + variance)
	if f.stretches == 0 {
		gain = 1
	}
	for i, each := range candidates {
		jobs := max(open.jobs+halfJob*(now.busy(each)-open.opening.busy(each)), open.jobs/4)
		off := math.Log((open.busy[i]+1)/jobs) - f.logJob[i]
		f.logJob[i] += off * gain
		errors[i] = off * off / (variance + f.doubt) * min(f.stretches, 1)
	}
	f.doubt, f.stretches, f.since = gain*variance, f.stretches+1, f.since+1
	return errors
}

// score adds a stretch's errors to the misfits, and reconsiders the verdict.
func (f *slotFit) score(errors [len(candidates)]float64) {
	overruled := 3 * ruledOut
	best := slices.Min(errors[:])
	f.noise += (min(best, 2*overruled) - f.noise) / min(max(f.stretches-1, 1), 8)
	for i := range f.misfit {
		// Job times can shift, so a stretch that nothing fits says little, and no one stretch says much.
		excess := (errors[i] - best) / max(f.noise, best, leastNoise)
		f.misfit[i] += min(excess, 3*math.Cbrt(excess))
	}
	best = slices.Min(f.misfit[:])
	for i := range f.misfit {
		f.misfit[i] = min(f.misfit[i]-best, 2*overruled)
	}

	// The verdict is the most slots that fit. Early acknowledgement takes the most evidence, to reach or to leave.
	need := overruled
	if f.fewer == runsAll {
		need *= 1.7
	}
	if f.misfit[runsAll-f.fewer] < need && (f.fewer == runsAll || f.misfit[runsAll] > 1) {
		return
	}
	f.fewer = 0
	for f.misfit[runsAll-f.fewer] > 1 && (f.fewer < runsAll-1 || f.misfit[1] >= 1.7*overruled) {
		f.fewer++
	}
}

// most is the most jobs that a pod may run at once. Under one means early acknowledgement.
func (f *slotFit) most() float64 { return candidates[runsAll-f.fewer] }

// fewest is the other end of the range.
func (f *slotFit) fewest() float64 {
	i := 0
	for i < runsAll-f.fewer && f.misfit[i] >= ruledOut {
		i++
	}
	return candidates[i]
}

// fits reports whether the verdict still explains the readings.
func (f *slotFit) fits() bool { return f.misfit[runsAll-f.fewer] < ruledOut }

// jobSeconds is the job time that goes with so many slots. It is infinite until there has been a comparison.
func (f *slotFit) jobSeconds(slots float64) float64 {
	if f.stretches < 2 {
		return math.Inf(1)
	}
	return math.Exp(f.logJob[nearest(slots)])
}

// allows reports whether a pod that holds so many messages may run so many of them, to within a factor of two.
func (f *slotFit) allows(slots, holds float64) bool {
	return f.most() > min(slots, holds)/2 && (f.fewest() < 2*slots || slots >= holds)
}

// nearest is the first candidate with at least so many slots.
func nearest(slots float64) int {
	i, _ := slices.BinarySearch(candidates[:], slots)
	return i
}

// restoredFit starts from a stored range, which a few stretches can overturn.
func restoredFit(fewest, most float64) slotFit {
	f := slotFit{fewer: runsAll - nearest(most), heldMany: fewest > manyJobs}
	for i := range candidates {
		if i < nearest(fewest) || i > nearest(most) {
			f.misfit[i] = 2 * ruledOut
		}
	}
	return f
}
