package learn

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A stretch lasts this share of its jobs' time in flight, somewhat longer than readings take to settle, and about a beat.
	stretchShare, stretchSettles, stretchBeats = 0.55, 1.2, 0.95
	// Misfit is twice the log of the odds against a number of slots. The verdict is the most slots that fit,
	// and the range ends where they are ruled out. It takes more to find a prefetch at all, as that costs pods.
	fitting, ruledOut, prefetchFound = 1.5, 4.0, 9.0
	// Once a prefetch is found, its verdict moves at this misfit, since too many slots make messages late.
	outgrown = 2.5
	// Early acknowledgement takes the most to find or to give up. No misfit grows past worstMisfit,
	// so that any can be undone, though not by the minutes in which one long job holds up a pod.
	earlyFound, worstMisfit = 20.0, 60.0
	// Few pods run manyJobs at once, and many prefetch that many, so the first starts with nearly the misfit that finds a prefetch.
	// It is well over 100, since the jobs of removed pods add to what the others seem to hold.
	manyJobs = 150.0
	// Most pods that prefetch run no more than usualPrefetch of what they hold, so more does not keep the range open.
	usualPrefetch = 0.55
	// A pod that acknowledges early is busy with next to nothing in flight, as if it had earlySlots.
	earlySlots = 0.3
)

// slotChoices are the numbers of jobs that a pod may run at once. The last is all that it holds.
var slotChoices = [...]float64{earlySlots, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 100, 200, math.MaxInt32}

const runsAll = len(slotChoices) - 1

// slotFit learns how many of the messages that it holds a pod runs at once. By Little's law,
//
//	job time = jobs running / completions a second
//
// The right number of slots gives the same job time at every load, and the wrong ones do not.
type slotFit struct {
	// candidates follow the choices that are fewer than a pod has held. One more, the last, stands for the rest.
	candidates []candidate
	open       stretch
	stretches  int
	heldMany   bool
	// midway means that the jobs that run were not seen to begin.
	midway bool
	// misfit is each choice's error so far, beyond the best one's.
	misfit [len(slotChoices)]float64
	// fewer is by how many choices the verdict is under runsAll.
	fewer int
}

// stretch is the completions of some time.
type stretch struct{ seconds, jobs float64 }

// observe takes in a span, on pods that have been seen to hold so many messages.
func (f *slotFit) observe(s *span, now load, holds float64) {
	jobs, counted := s.completed.Get()
	// Pods that hold far less than they seemed to were miscounted, as when some consumed before they were ready.
	if nearest(2*holds) < len(f.candidates)-1 {
		*f = slotFit{}
	}
	if f.candidates = slices.Clone(f.candidates); f.candidates == nil {
		f.candidates = []candidate{unknownCandidate}
	}
	for len(f.candidates) <= nearest(holds) {
		f.candidates = append(f.candidates, *f.candidate(runsAll))
	}
	for i := range f.candidates {
		c, slots := &f.candidates[i], slotChoices[i]
		if c == f.candidate(runsAll) {
			slots = slotChoices[runsAll]
		}
		if f.open.seconds == 0 {
			c.opening, c.seconds = c.busy, 0
		}
		c.follow(slots, jobs, now)
		c.seconds += c.busy * s.seconds
	}
	if holds > manyJobs && !f.heldMany {
		f.heldMany = true
		for i := nearest(manyJobs); i <= runsAll; i++ {
			f.misfit[i] += prefetchFound - 1
		}
	}
	f.open = stretch{f.open.seconds + s.seconds, f.open.jobs + jobs}
	switch {
	case !counted || now.pods == 0:
	case jobs == 0 || f.open.seconds < max(stretchShare*f.candidate(runsAll).age(f.open.jobs), stretchSettles*s.settle(), stretchBeats*s.beat):
		return
	case f.most() < 1 && f.candidate(runsAll).seconds < earlySlots*now.pods*f.open.seconds:
		// Pods that acknowledge early and hold nothing may run any number of jobs, so this stretch cannot refute them.
	case f.midway && f.open.jobs < recentJobs:
		return
	case f.midway:
		for i := range f.candidates {
			f.candidates[i].assumeSteady(f.open)
		}
		f.midway = false
	default:
		f.compare()
		f.reconsider()
	}
	f.open = stretch{}
}

func (f *slotFit) candidate(choice int) *candidate {
	return &f.candidates[min(choice, len(f.candidates)-1)]
}

// compare adds the stretch's errors to the misfits.
func (f *slotFit) compare() {
	chance := jobVariance/f.open.jobs + samplingVariance/(f.candidate(runsAll).seconds+1) + modelError*modelError
	misses := make([]miss, len(f.candidates))
	for i := range misses {
		misses[i] = f.candidates[i].measure(f.open, chance)
	}
	if f.stretches++; f.stretches == 1 {
		return
	}
	closest := slices.MinFunc(misses, func(a, b miss) int { return cmp.Compare(a.misfit, b.misfit) })
	for i := range f.misfit {
		f.misfit[i] += misses[min(i, len(misses)-1)].beyond(closest)
	}
	best := slices.Min(f.misfit[:])
	for i := range f.misfit {
		f.misfit[i] = min(f.misfit[i]-best, worstMisfit)
	}
}

// reconsider moves a verdict that no longer fits, or that is no better than all that a pod holds.
func (f *slotFit) reconsider() {
	switch doubt := f.doubt(); {
	case f.fewer == 0 && doubt < prefetchFound, f.fewer == runsAll && doubt < earlyFound:
		return
	case doubt < outgrown && f.misfit[runsAll] > 1:
		return
	}
	for f.fewer = 0; f.doubt() > fitting && (f.fewer < runsAll-1 || f.misfit[1] >= earlyFound); {
		f.fewer++
	}
}

// doubt is the verdict's misfit.
func (f *slotFit) doubt() float64 { return f.misfit[runsAll-f.fewer] }

// most is the most jobs that a pod may run at once. Under one means early acknowledgement.
func (f *slotFit) most() float64 { return slotChoices[runsAll-f.fewer] }

// fewest is the other end of the range, for a pod that is taken to have so many slots.
func (f *slotFit) fewest(slots float64) float64 {
	for i, choice := range slotChoices[:runsAll-f.fewer] {
		if f.misfit[i] < ruledOut && choice <= usualPrefetch*slots {
			return choice
		}
	}
	return f.most()
}

// likely is the geometric mean of the choices by their odds. Without evidence, it is even odds that a pod prefetches.
func (f *slotFit) likely(holds float64) float64 {
	weights := math.Exp(-f.misfit[runsAll]/2) * math.Log(max(holds, 2))
	sum := weights * math.Log(holds)
	for i := 1; i < runsAll && slotChoices[i] <= leastPrefetch*holds; i++ {
		weight := math.Exp(-f.misfit[i]/2) * math.Log(min(slotChoices[i+1]/slotChoices[i], 2))
		sum, weights = sum+weight*math.Log(slotChoices[i]), weights+weight
	}
	return math.Exp(sum / weights)
}

// longJobs runs from 0 to 1 as pods with so many slots are seen to have some very long jobs.
func (f *slotFit) longJobs(slots float64) float64 {
	if f.stretches == 0 {
		return 0
	}
	return min(max(2*(f.candidate(nearest(slots)).linger-unknownCandidate.linger), 0), 1)
}

// jobSeconds is the job time that goes with so many slots, once a stretch has ended.
func (f *slotFit) jobSeconds(slots float64) float64 {
	return math.Exp(f.candidate(nearest(slots)).logJob)
}

// allows reports whether a pod that holds so many messages may run so many of them.
// That was told, so it stands until it fits badly, and so does every choice within a factor of two.
func (f *slotFit) allows(slots, holds float64) bool {
	runs := min(slots, holds)
	return f.misfit[nearest(runs)] < earlyFound || slices.Min(f.misfit[nearest(runs/2+0.25):nearest(2*slots)+1]) < prefetchFound
}

// earlyMisfit is that of a pod that acknowledges early.
func (f *slotFit) earlyMisfit() float64 { return f.misfit[0] }

// nearest is the first choice with at least so many slots.
func nearest(slots float64) int {
	i, _ := slices.BinarySearch(slotChoices[:runsAll], slots)
	return i
}

// restoredFit starts from a range, with this misfit outside it.
func restoredFit(fewest, most, outside float64) slotFit {
	f := slotFit{fewer: runsAll - nearest(most), heldMany: fewest > manyJobs}
	for i := range slotChoices {
		if i < nearest(fewest) || i > nearest(most) {
			f.misfit[i] = outside
		}
	}
	return f
}
