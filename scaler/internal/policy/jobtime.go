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

	// Without completions, the backlog's jitter suggests a job time, and its
	// steepest fall bounds it from above.
	jitter   jitter
	steepest float64
	// unseen is the busy slot-seconds since the readings last changed.
	unseen, silence float64
}

// estimate is the measured job time, or else the best guess.
func (t *jobTimer) estimate(p Policy) float64 {
	if t.measured {
		return t.settled.perJob()
	}
	guess := p.jobSeconds
	if guess == 0 {
		guess = min(guessedJobShare*p.targetWait.Seconds(), 30)
		guess = max(guess, inferredJobMargin*t.jitter.busySeconds/t.jitter.jobs(), t.silence/(t.jitter.jobs()+1))
		if t.steepest > 0 {
			// Bursts add jitter, and too short a guess does the greater harm.
			guess = min(max(guess, t.steepest/2), t.steepest)
		}
	}
	if t.settled.jobs > 0 && t.lateSpan == 0 {
		// Jobs that are still running have taken at least this long.
		guess = max(guess, t.settled.perJob())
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

// infer takes in the backlog's rise between two readings, for want of completions.
func (t *jobTimer) infer(n news) {
	if n.busySeconds == 0 {
		return
	}
	const readings = 50
	keep := 1 - 1.0/readings
	t.jitter = jitter{
		readings:    t.jitter.readings*keep + 1,
		busySeconds: t.jitter.busySeconds*keep + n.busySeconds,
		sum:         t.jitter.sum*keep + math.Abs(n.rise-t.jitter.lastRise),
		lastRise:    n.rise,
	}
	// The steepest fall is slowly forgotten, in case jobs have become longer.
	t.steepest = min(t.steepest*math.Exp(min(n.gap/1800, 1)), year.Seconds())
	if fall := -n.rise; fall >= 10 && (t.steepest == 0 || n.slotSeconds/fall < t.steepest) {
		t.steepest = max(n.slotSeconds/fall, shortestJob)
	}
}

// jitter is how unevenly the backlog moves from one reading to the next.
type jitter struct{ readings, busySeconds, sum, lastRise float64 }

// jobs is roughly how many were done. Where n messages come and n go between
// readings at random, two rises differ by 2√(2n/π) on average.
func (j jitter) jobs() float64 {
	if j.readings == 0 {
		return 1
	}
	mean := j.sum / j.readings
	return max(j.readings*max(mean*mean*math.Pi/8, 0.5), 1)
}
