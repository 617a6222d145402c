package learn

import "math"

// These were fitted together, to make the odds right in drawn worlds of many kinds.
const (
	// jobVariance is that of most job times, where that of random ones is 1.
	jobVariance = 0.2
	// Short jobs are seldom caught in flight, which adds this variance over the slot-seconds that were seen.
	samplingVariance = 23
	// modelError is by how much the job times of two stretches may differ beyond chance, and drift by how much they move in a minute.
	modelError, drift = 0.055, 0.07
	// A stretch is this far off where its jobs only began or only ended.
	unsettledError = 0.22
	// Old jobs end sooner than fresh ones, so their age counts for this part of the job time.
	ageShare = 0.56
	// Where some jobs are very long, they are about longShare of the work, and linger for lingerJobs job times after the load has fallen.
	longShare, lingerJobs = 0.32, 6
	// Errors follow Student's t with so few degrees of freedom, since job times can shift.
	freedom = 3.2
	// Chance in the counts moves a candidate's job time less, the more jobs it runs, and that is no sign that it is right.
	// All but a little of that edge is taken away, since a prefetch that is found by chance costs pods.
	edgeRemoved = 0.82
	// Two errors must differ by about this many standard deviations to tell their candidates apart.
	leastContrast = 0.25
)

// candidate is the fleet as it would be if a pod ran some number of jobs at once, and the job time that this implies.
type candidate struct {
	fleet
	// Over the open stretch: the jobs that ran as it began, and their slot-seconds.
	opening, seconds float64
	// ages is the sum of the running jobs' ages, and past how many ran in the last job times.
	ages, past float64
	// A Kalman filter follows the log of the job time and how much long jobs linger, with these variances and covariance.
	logJob, linger             float64
	jobDoubt, lingerDoubt, tie float64
}

// unknownCandidate has seen no job. Most workers are taken to have some very long ones.
var unknownCandidate = candidate{linger: 0.9, jobDoubt: 100, lingerDoubt: 0.14}

// age is how long the stretch's jobs had run.
func (c *candidate) age(jobs float64) float64 { return (c.ages + c.seconds + 1) / (c.busy + jobs) }

// assumeSteady takes the jobs that run to be as old as if the stretch's load had long been there.
func (c *candidate) assumeSteady(over stretch) {
	c.ages, c.past = c.busy*c.seconds/over.jobs, c.seconds/over.seconds
}

// miss is how far off a stretch's job time was, the variance that was expected, and how unlikely that is.
type miss struct{ off, variance, misfit float64 }

// beyond is the misfit beyond that of a better candidate. Where both were as far off, as under
// an even load, the stretch says nothing, and hours of those must not add up to a verdict.
func (m miss) beyond(best miss) float64 {
	contrast := (m.off - best.off) * (m.off - best.off) / best.variance
	return (m.misfit - best.misfit) * contrast / (contrast + leastContrast*leastContrast)
}

// measure takes in a stretch's job time. Chance is the variance of its counts.
func (c *candidate) measure(over stretch, chance float64) miss {
	worked, begun := c.seconds+1, c.busy-c.opening
	age, busy := c.age(over.jobs), worked/over.seconds
	logJob := (1-ageShare)*math.Log(worked/over.jobs) + ageShare*math.Log(age)
	lingering := math.Log(1 + longShare*(c.past/busy-1))
	unsettled := unsettledError * begun / max(2*over.jobs+begun, over.jobs)

	c.jobDoubt += drift * drift * over.seconds / 60
	off := logJob - c.logJob - c.linger*lingering
	ofJob, ofLinger := c.jobDoubt+c.tie*lingering, c.tie+c.lingerDoubt*lingering
	sway := 1 - ageShare*c.busy/(c.busy+over.jobs)
	variance := sway*sway*chance + unsettled*unsettled + ofJob + ofLinger*lingering
	c.logJob, c.linger = c.logJob+ofJob*off/variance, c.linger+ofLinger*off/variance
	c.jobDoubt, c.lingerDoubt, c.tie = c.jobDoubt-ofJob*ofJob/variance, c.lingerDoubt-ofLinger*ofLinger/variance, c.tie-ofJob*ofLinger/variance

	c.ages = age * c.busy
	c.past -= (busy - c.past) * math.Expm1(-over.seconds/lingerJobs/math.Exp(c.logJob))
	return miss{off, variance, (freedom+1)*math.Log1p(off*off/variance/freedom) + math.Log(variance) - 2*edgeRemoved*math.Log(sway)}
}
