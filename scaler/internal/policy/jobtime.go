package policy

import "math"

const (
	// shortestJob keeps the arithmetic finite when no job is ever seen running.
	shortestJob = 1e-4
	// lateRatesLag is about how many seconds old approximate rates are.
	lateRatesLag = 240
)

// work is some slot-seconds and the jobs that they did. By Little's law their
// ratio is the mean job time.
type work struct{ seconds, jobs float64 }

func (w *work) add(more work, fade float64) {
	keep := math.Exp(-fade)
	w.seconds, w.jobs = w.seconds*keep+more.seconds, w.jobs*keep+more.jobs
}

func (w work) perJob() float64 { return max(w.seconds/w.jobs, shortestJob) }

// jobTimer measures the mean job time.
type jobTimer struct {
	// settled is the estimate. recent replaces it when the two clearly disagree.
	settled, recent work
	measured        bool
	// unmatched is work whose completions no reading has shown yet.
	unmatched     work
	unmatchedSpan float64

	// lateSpan is for how long approximate rates have been known.
	lateSpan float64

	inferred inferredJob
}

// estimate is the measured job time, or else the best guess.
func (t *jobTimer) estimate(p Policy) float64 {
	if t.measured {
		return t.settled.perJob()
	}
	guess := p.jobSeconds
	if guess == 0 {
		guess = t.inferred.seconds(min(guessedJobShare*p.targetWait.Seconds(), longestJobGuess))
	}
	if t.settled.jobs > 0 && t.lateSpan == 0 {
		// While the first jobs outlast the guess it doubles, so that the
		// workload grows in a few steps and not in one a second.
		guess *= math.Exp2(max(math.Ceil(math.Log2(t.settled.perJob()/guess)), 0))
	}
	return max(guess, shortestJob)
}

// count takes in a span's busy slot-seconds and completions. A job counts half
// when it starts and half when it ends, which keeps a growing fleet from
// looking slow; newlyBusy is the rise in running jobs.
func (t *jobTimer) count(busySeconds, completed, newlyBusy, span, poll float64) {
	t.unmatched.add(work{seconds: busySeconds, jobs: completed + newlyBusy/2}, 0)
	if t.unmatchedSpan += span; completed == 0 && t.unmatchedSpan <= 2*poll {
		return
	}
	batch, span := t.unmatched, t.unmatchedSpan
	t.unmatched, t.unmatchedSpan = work{}, 0
	// Each memory is some jobs, done or due, but no less than some seconds.
	jobs := completed
	if t.measured {
		jobs = max(jobs, batch.seconds/t.settled.perJob())
	}
	t.settled.add(batch, min(jobs/300, span/(60+10*poll)))
	t.recent.add(batch, min(jobs/20, span/(3+2*poll)))
	t.settled.jobs, t.recent.jobs = max(t.settled.jobs, 0.5), max(t.recent.jobs, 0.5)
	t.measured = t.measured || completed > 0

	// Half as many again, and three standard deviations, is no accident.
	done, due := t.recent.jobs, t.recent.seconds/t.settled.perJob()
	if most := max(done, due); most > 1.5*min(done, due) && math.Abs(done-due) > 3*math.Sqrt(most) {
		t.settled = t.recent
	}
}

// countLate takes in a completion rate that is minutes old. Busy time is
// delayed by about as much, and the long memory evens out the rest.
func (t *jobTimer) countLate(busySeconds, perSecond, span float64, known bool) {
	t.unmatched.seconds += busySeconds
	if !known {
		t.unmatched.seconds *= math.Exp(-span / (4 * lateRatesLag))
		return
	}
	due := t.unmatched.seconds * -math.Expm1(-span/lateRatesLag)
	t.unmatched.seconds -= due
	t.settled.add(work{seconds: due, jobs: perSecond * span}, min(perSecond*span/100, span/600))
	t.settled.jobs, t.lateSpan = max(t.settled.jobs, crumb), t.lateSpan+span
	t.measured = t.measured || t.lateSpan >= lateRatesLag && t.settled.jobs >= 5 && t.settled.seconds > 0
}
