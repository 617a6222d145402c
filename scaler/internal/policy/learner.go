package policy

import (
	"math"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

const (
	// fewMessages are too few to take a share of.
	fewMessages = 50
	// recentLateMemory is how many seconds of lateness a finding looks at.
	recentLateMemory = 600
)

// learner is what the wait rule measures. Times are seconds on its own clock,
// and a slot is room for one job.
type learner struct {
	started bool
	clock   float64

	jobs    jobTimer
	starts  podTimer
	ceiling ceiling
	rates   arrivalRates

	// poll is the time between readings, and changedAt when the last one came.
	poll, changedAt float64
	// latest is the last gap between readings, open is the present one, and
	// undigested is latest until it has been learned from.
	latest, open, undigested gap

	waiting line
	// busy is the slots that run a job, and countedBusy those that jobs knows of.
	busy, countedBusy float64
	// Until a message has been seen in flight, workers may be busy unseen.
	seenInFlight bool
	// prefetched messages are in flight, but wait.
	prefetched float64
	// draining is the jobs that removed pods may still be running.
	draining float64
	// idle is the slots without work, and spare is its recent mean.
	idle, spare float64

	// recent is the lateness that status reports on, and lasting the one that
	// steers. That leaves out what was served while limited.
	recent, lasting lateness
	limited         bool
	// caution runs from 0 to 1 as the late share nears what the target allows.
	caution float64
	resting bool
}

// lateness counts served messages, and the late ones among them.
type lateness struct{ served, late float64 }

func (t *lateness) fade(by float64) { t.served, t.late = t.served*math.Exp(-by), t.late*math.Exp(-by) }

func (t *lateness) count(messages, lateShare float64) {
	t.served, t.late = t.served+messages, t.late+messages*lateShare
}

// share is unknown until enough messages have been served to tell.
func (t lateness) share() reading.Value[float64] {
	if t.served < fewMessages {
		return reading.Value[float64]{}
	}
	return reading.Known(t.late / t.served)
}

// observe learns from the span in which last held, and then from in. What it
// learns of job time and caution never depends on in's backlog, so that more
// backlog cannot mean fewer replicas.
func (l *learner) observe(p Policy, last, in Observation, span float64, now time.Time) {
	if !l.started {
		l.started, last, span = true, Observation{Replicas: in.Replicas, ReadyReplicas: in.ReadyReplicas}, 0
	}
	l.clock += span
	l.steer(span)
	l.starts.observe(last, in, l.clock, span)
	l.followSpare(p, last, in, span)

	jobBefore := l.jobs.estimate(p)
	l.digest(p)
	var arrivals reading.Value[float64]
	if last.Ready.IsKnown() && in.Ready.IsKnown() && last.Partial == in.Partial {
		arrivals = l.measureFlow(p, last, in, span)
	}
	job := l.jobs.estimate(p)
	if !in.Arrived.IsKnown() && !in.Completed.IsKnown() {
		// What was measured is the load; the rates follow from the job time.
		l.rates.scale(jobBefore / job)
	}
	l.observeRates(p, arrivals, span, now)
	if in.Ready.IsKnown() {
		l.placeMessages(p, last, in, arrivals.Or(0), span)
	}
	if !l.seenInFlight && in.Completed.IsKnown() {
		l.idle = max(l.idle-l.rates.fast.perSecond(now).Or(0)*job, 0)
	}
}

func (l *learner) steer(span float64) {
	l.recent.fade(span / recentLateMemory)
	l.lasting.fade(span / lateMemory)
	share := l.lasting.late / (l.lasting.served + fewMessages)
	l.caution = min(max((share-calmLateShare)/(cautiousLateShare-calmLateShare), 0), 1)
}

func (l *learner) oldestWait() float64 { return l.waiting.longestWait(l.clock) }

// staleness is for how long workers may have gone on since the last reading.
func (l *learner) staleness() float64 { return min(l.clock-l.changedAt, 2*l.poll) }

// awaitsOverduePods reports whether pods are slower than expected while no
// message has come since their order. More would be no faster.
func (l *learner) awaitsOverduePods(podStart float64) bool {
	ordered := &l.starts.ordered
	return ordered.length > 0 && ordered.longestWait(l.clock) >= podStart && l.waiting.newest() <= ordered.newest()
}

// podStart is the measured start time, or else a guess.
func (l *learner) podStart(p Policy) float64 {
	if l.starts.measured {
		return l.starts.seconds
	}
	return max(min(guessedStartShare*p.targetWait.Seconds(), longestStartGuess), l.starts.ordered.longestWait(l.clock))
}

// wakesTooSlowly reports whether a message that finds no pod is about sure to be late.
func (l *learner) wakesTooSlowly(p Policy) bool {
	return l.starts.measured && l.starts.seconds+l.poll >= 0.9*p.targetWait.Seconds()
}

// hold is how long slots must be idle to count as spare.
func (l *learner) hold(p Policy) float64 {
	return max(holdStarts*(l.podStart(p)+l.poll)/(1+holdShortener*l.jobs.estimate(p)/(l.podStart(p)+1)), 3)
}

// followSpare averages the idle slots, less those that have been removed.
func (l *learner) followSpare(p Policy, last, in Observation, span float64) {
	l.spare += (l.idle - l.spare) * -math.Expm1(-span/l.hold(p))
	removed := max(float64(last.Replicas)-float64(in.Replicas), 0) * float64(p.Concurrency())
	l.spare, l.idle = max(l.spare-removed, 0), max(l.idle-removed, 0)
}
