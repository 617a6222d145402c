package learn

import "math"

const (
	// The settled mean remembers this many jobs, and no less than a minute and two job times.
	// It is long enough to be calm, and the recent one short enough to show a shift.
	settledJobs, recentJobs = 300.0, 20.0
	// A shift by this factor and this many standard deviations is no accident.
	shiftFactor, shiftDeviations = 1.5, 3.0
	// lateRatesLag is about how many seconds old approximate rates are.
	lateRatesLag = 240.0
)

const (
	// halfJob is what a job counts for as it starts, and again as it ends. That keeps a growing fleet from looking slow.
	halfJob = 0.5
	// ShortestJob and longestJob keep the arithmetic finite.
	ShortestJob, longestJob = 1e-4, 365 * 24 * 3600
)

// work is some slot-seconds and the jobs that they did. By Little's law their ratio is the mean job time.
type work struct{ seconds, jobs float64 }

func (w *work) add(more work, fade float64) {
	keep := math.Exp(-fade)
	w.seconds, w.jobs = w.seconds*keep+more.seconds, w.jobs*keep+more.jobs
}

func (w work) perJob() float64 {
	return min(max(w.seconds/max(w.jobs, halfJob), ShortestJob), longestJob)
}

// sure is perJob if the jobs were few by chance.
func (w work) sure() float64 { return work{w.seconds, w.jobs - math.Sqrt(w.jobs)}.perJob() }

// jobTime measures the mean job time from counted completions.
type jobTime struct {
	measured bool
	// settled is the estimate. recent replaces it when the two clearly disagree.
	settled, recent work
	// recentDone is the completions among the recent jobs.
	recentDone float64
	// pending is work whose completions no reading has shown yet, over pendingFor seconds.
	pending    work
	pendingFor float64
}

// restoredJobTime starts from a mean that fresh jobs soon outweigh. The jobs that run count in it, as their ends will count against it.
func restoredJobTime(seconds, running float64) jobTime {
	jobs := max(recentJobs, halfJob*running)
	return jobTime{settled: work{seconds: jobs * seconds, jobs: jobs}, measured: true}
}

// adopt takes in jobs that were found running. They count as half done at the usual pace, or they would seem to have begun in no time.
func (t *jobTime) adopt(running float64) {
	jobs := halfJob * max(running, 0)
	t.settled.add(work{seconds: jobs * t.settled.perJob(), jobs: jobs}, 0)
}

// count takes in a span in which so many slots were busy, and so many more jobs began than ended.
func (t *jobTime) count(s *span, busy, begun float64) {
	jobs, backlog := s.completed.Or(0), s.saturated()
	// Jobs that outlast the others by far may be poison. Their time counts only if they end, and shows no shift.
	if t.measured && t.pendingFor > max(patience, stillJobs*t.settled.perJob()) && (jobs > 0 || backlog) {
		if jobs > 0 && inFlight(s.in)-inFlight(s.last)+float64(s.in.AcknowledgedJobs()-s.last.AcknowledgedJobs()) < 0 {
			t.settled.seconds += t.pending.seconds
		}
		t.pending.seconds, t.pendingFor = 0, 0
	}
	t.pending.add(work{seconds: busy * s.seconds, jobs: jobs + begun*halfJob}, 0)
	if busy > 0 {
		t.pendingFor += s.seconds
	}
	if jobs == 0 && (t.pendingFor <= 2*s.poll || t.measured && !backlog) {
		return
	}

	// The memories count jobs that were done or due.
	if t.measured {
		jobs = max(jobs, t.pending.seconds/t.settled.perJob())
	}
	mean := t.settled.perJob()
	t.settled.add(t.pending, min(jobs/settledJobs, t.pendingFor/(60+10*s.poll+2*mean)))
	// Jobs that end quickly again after a hang show that in their own time, not the hang's.
	fade := min(jobs/recentJobs, t.pendingFor/(2+s.settle()+min(mean, t.pending.perJob())/3))
	t.recent.add(t.pending, fade)
	t.recentDone = t.recentDone*math.Exp(-fade) + s.completed.Or(0)
	t.settled.jobs = max(t.settled.jobs, 0)
	t.pending, t.pendingFor = work{}, 0

	// A shift must show whether or not the jobs under way count. As work runs out
	// the long jobs are left, so only a backlog shows that jobs have become longer.
	due := t.recent.seconds / t.settled.perJob()
	seen := min(max(due, min(t.recent.jobs, t.recentDone)), max(t.recent.jobs, t.recentDone))
	if most := max(seen, due); (backlog || seen > due) && most > shiftFactor*min(seen, due) && math.Abs(seen-due) > shiftDeviations*math.Sqrt(most) {
		t.settled = work{seconds: t.recent.seconds, jobs: max(seen, halfJob)}
	}
}

// countLate takes in a completion rate that is minutes old. Busy time is delayed by about as much,
// and a long memory evens out the rest.
func (t *jobTime) countLate(s *span, busy float64) {
	t.pending.seconds += busy * s.seconds
	perMinute, known := s.last.CompletionsPerMinute.Get()
	if !known {
		t.pending.seconds *= 1 - s.weight(4*lateRatesLag)
		return
	}
	if t.measured && t.pendingFor == 0 {
		// The rate is of jobs from before a restart, which took the usual time.
		t.pending.seconds = perMinute / 60 * t.settled.perJob() * lateRatesLag
	}
	done := work{seconds: t.pending.seconds * s.weight(lateRatesLag), jobs: perMinute / 60 * s.seconds}
	t.pending.seconds -= done.seconds
	t.pendingFor += s.seconds
	t.settled.add(done, min(3*done.jobs/settledJobs, s.seconds/(2.5*lateRatesLag)))
	t.measured = t.measured || t.pendingFor >= lateRatesLag && t.settled.jobs >= fewestEvents && t.settled.seconds > 0
}

// scale follows a change in how many slots a busy pod is taken to have.
func (t *jobTime) scale(factor float64) {
	t.settled.seconds *= factor
	t.recent.seconds *= factor
	t.pending.seconds *= factor
}
