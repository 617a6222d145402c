// Package limit takes demand through the floors, caps, windows and delays.
package limit

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/size"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	defaultScaleDownDelay = time.Minute
	// waitScaleDownDelay only spaces out writes. What keeps pods under the wait
	// rule is how long they must be idle.
	waitScaleDownDelay = 3 * time.Second
	// shortestRestartHold is long enough to measure a rate in.
	shortestRestartHold = 15 * time.Second
)

// Memory is the scalings and the holds that the limits count from.
type Memory struct {
	// restarted holds until fresh readings have spanned the scale-down delay.
	restarted bool
	sized     bool
	size      int32
	lastScale time.Time
	changes   changes
	// announced is a change that Announce was told of and no observation has shown.
	announced change
	// blockedSince is since when busy pods have held up a scale-down.
	blockedSince time.Time
	demands      demands
	// groupDemands are those of a group that rebalances.
	groupDemands demands
	calendar     spec.Calendar
}

// Result is demand as the limits left it.
type Result struct {
	size.Demand
	Lowest, Highest spec.Bound
	// Wanted is what it asks of its budget, and Least the part of that which cannot be lent.
	Wanted, Least int32
	// Fixed means that the user has paused or pinned the size.
	Fixed bool
	// AtLimit means that no reserve could have made the workload any larger.
	AtLimit bool
	// BusyOverruled means that busy pods go, because maxBusyWait is over.
	BusyOverruled bool
}

// Announce notes a change that is about to be made.
func (m *Memory) Announce(from, to int32, now time.Time) {
	m.resize(from, now)
	if from != to {
		m.announced = change{at: now, from: from, to: to}
	}
}

// resize notes the target's size, whoever set it.
func (m *Memory) resize(replicas int32, now time.Time) {
	if m.sized && replicas != m.size {
		m.changes = m.changes.with(change{at: now, from: m.size, to: replicas})
		m.lastScale, m.announced = now, change{}
	}
	m.sized, m.size = true, replicas
}

// Apply returns the size to go to.
func (m *Memory) Apply(p *spec.Policy, in *observe.Observation, known *learn.Estimates, demand size.Demand, clock *step.Clock) Result {
	m.resize(in.Replicas, clock.Now)
	m.changes = m.changes.after(clock.Now.Add(-max(p.DisruptionWindow, p.ScaleUpWindow)))
	m.calendar = p.CalendarAt(clock.Now, m.calendar)
	clock.RecheckAt(m.calendar.Until)
	r := Result{Demand: demand, Fixed: p.Paused || p.Pinned != nil}
	r.Lowest, r.Highest = p.Bounds(m.calendar)

	if r.Fixed {
		m.blockedSince = time.Time{}
		if p.Budget != "" {
			r.Wanted, r.Least = r.Replicas, r.Replicas // A size that was given cannot be lent.
		}
	} else {
		m.demands.stabilize(&r, in.Replicas, p.StabilizationWindow, clock)
		r.holdForReadings(p.StartsJobs, in, known, clock)
		m.spareRebalances(&r, p, in, &known.Group, clock)
		reclaimed := r.keepToShare(p, in, known, clock)
		shrinking := max(r.Replicas, r.VelocityMinimum, r.Lowest.Replicas) < in.Replicas
		m.holdForDelay(&r, p, in.Replicas, known.FreshSince, clock)
		m.keepToWindows(&r, p, in, clock)
		r.raiseToFloors(p, in, clock)
		if shrinking {
			m.spareBusyPods(&r, p, in, canFinish(p, in, known, reclaimed, r.Replicas), clock)
		} else if known.Trusted && !m.restarted {
			m.blockedSince = time.Time{} // Without a reading, or fresh from a restart, demand is only being held.
		}
		r.Lower(r.Highest.Replicas, step.MaxReplicas, "%d are wanted, but %s is %d", r.Replicas, r.Highest.Named("maxReplicas"), r.Highest.Replicas)
	}
	if p.StartsJobs {
		r.limitJobs(in.Replicas, known.Jobs, clock)
	}
	r.keepToRoom(p, in)
	r.AtLimit = r.Fixed || p.DryRun || r.Capped || r.Took(step.Budget) || in.ReadyPods() >= r.Highest.Replicas
	return r
}

func (r *Result) holdForReadings(startsJobs bool, in *observe.Observation, known *learn.Estimates, clock *step.Clock) {
	if !known.Trusted {
		r.Raise(in.Replicas, step.PartialReading, "part of the reading is missing, so nothing is removed")
	}
	if in.Delayed.Or(0) > 0 && in.Replicas == 0 && !in.ConsumerPaused && !startsJobs {
		r.Raise(1, step.Delayed, "messages are due soon, and may need a worker to move them")
	}
	if r.Replicas > 0 || in.Replicas == 0 || r.OnSchedulesAlone {
		return
	}
	switch running := in.Running.Or(0); {
	case running > 0:
		r.Set(1, step.RunningJobs, "the last replica stays while the workers report %s running", step.Count(running, "job"))
	case r.Signalled && !clock.Elapsed(r.SignalsQuietSince, r.IdleAfter):
		r.Set(1, step.IdleAfter, "the last replica stays until the signals have asked for none for %s", step.Span(r.IdleAfter))
	case clock.Elapsed(known.StillSince, r.IdleAfter):
	case known.JobsUnseen:
		r.Set(1, step.UnseenJobs, "running jobs cannot be seen, so the last replica stays for %s after the last message, which is a guess", step.Span(r.IdleAfter))
	default:
		r.Set(1, step.IdleAfter, "the last replica stays until the queues have been empty and still for %s", step.Span(r.IdleAfter))
	}
}

func (m *Memory) holdForDelay(r *Result, p *spec.Policy, current int32, freshSince time.Time, clock *step.Clock) {
	delay := p.ScaleDownDelay.Or(defaultScaleDownDelay)
	if p.UsesWaitRule() {
		delay = p.ScaleDownDelay.Or(waitScaleDownDelay)
	}
	restartHold := p.ScaleDownDelay.Or(max(delay, shortestRestartHold))
	m.restarted = m.restarted && !clock.Elapsed(freshSince, restartHold)
	if r.Replicas >= current {
		return
	}
	lastScale := m.lastScale
	if m.announced.to > m.announced.from {
		// The write may have worked, with the observation lagging behind it.
		lastScale = step.Later(lastScale, m.announced.at)
	}
	switch {
	case !lastScale.IsZero() && !clock.Elapsed(lastScale, delay):
		r.Set(current, step.ScaleDownDelay, "%d would do, but nothing is removed within %s of the last scaling", r.Replicas, step.Span(delay))
	case m.restarted:
		r.Set(current, step.RestartHold, "%d would do, but after a restart nothing is removed until readings span %s", r.Replicas, step.Span(restartHold))
	}
}

func (m *Memory) keepToWindows(r *Result, p *spec.Policy, in *observe.Observation, clock *step.Clock) {
	current, wanted, window := in.Replicas, r.Replicas, p.DisruptionWindow
	if wanted > current {
		window = p.ScaleUpWindow
	}
	recent := m.changes.after(clock.Now.Add(-window))
	start, added, removed := recent.tally(current)
	if up := p.MaxScaleUp; wanted > current && up.Set {
		allowed := max(up.Of(start), 1)
		r.Lower(step.Size(int64(current)+max(allowed-added, 0)), step.MaxScaleUp,
			"%d are wanted, but maxScaleUp (%s) allows %d more in %s, with %d added so far", wanted, up.Describe(start), allowed, step.Span(window), added)
	}
	limitRemoval := func(down spec.Quota, reason step.Reason, field string) {
		if wanted < current && down.Set {
			allowed := down.Of(start)
			r.Raise(step.Size(int64(current)-max(allowed-removed, 0)), reason,
				"%d would do, but %s (%s) allows %d fewer in %s, with %d removed so far", wanted, field, down.Describe(start), allowed, step.Span(window), removed)
		}
	}
	allIdle := in.IdleWorkers.Or(-1) >= int64(current) && in.Unfinished() == 0 && r.VelocityMinimum == 0
	if !allIdle {
		limitRemoval(p.MaxDisruption, step.MaxDisruption, "maxDisruption")
	}
	limitRemoval(p.MaxScaleDown, step.MaxScaleDown, "maxScaleDown")
	if r.Replicas != wanted && len(recent) > 0 {
		clock.RecheckAt(recent[0].at.Add(window))
	}
}

func (r *Result) raiseToFloors(p *spec.Policy, in *observe.Observation, clock *step.Clock) {
	// Under the wait rule the velocity minimum is part of demand. As a floor too,
	// a rate that nobody configured would void maxScaleUp.
	if r.VelocityMinimum > r.Replicas && !p.UsesWaitRule() {
		r.Set(r.VelocityMinimum, step.VelocityMinimum, "arrivals keep ceil(%s a second × %ss a job / %d at once) busy",
			step.Number(r.ArrivalsPerSecond.Or(0)), step.Number(p.JobSeconds), p.Concurrency())
	}
	if r.Lowest.Replicas > r.Replicas {
		r.Set(r.Lowest.Replicas, step.MinReplicas, "%s is %d", r.Lowest.Named("minReplicas"), r.Lowest.Replicas)
	}
	r.keepOffsets(in)
	if p.StartsJobs {
		return
	}
	if in.DeletedWhenUnused {
		r.Raise(1, step.KeepsQueue, "the broker would delete the queue, with its messages, once its last consumer had gone")
	}
	if age, known := in.TemplateAgeSeconds.Get(); known && r.Replicas == 0 && step.Duration(age) < p.WarmUp && !r.OnSchedulesAlone {
		r.Set(1, step.WarmUp, "a new or changed workload runs for %s, so that it can declare its queues", step.Span(p.WarmUp))
		clock.RecheckIn(p.WarmUp - step.Duration(age))
	}
}

// limitJobs pauses after Jobs that did no good, and takes back any step down.
func (r *Result) limitJobs(current int32, jobs learn.Jobs, clock *step.Clock) {
	if clock.Now.Before(jobs.PausedUntil) {
		clock.RecheckAt(jobs.PausedUntil)
		why := "Jobs are failing"
		if jobs.Trouble == step.JobsTakeNothing {
			why = "Jobs end without taking a message"
		}
		r.Lower(current, jobs.Trouble, "%s, so none is started until %s", why, jobs.PausedUntil.UTC().Format("15:04:05 UTC"))
	} else if jobs.OnTrial {
		r.Lower(current+step.RoundUp(1-jobs.Unfed), jobs.Trouble, "Jobs have ended without taking a message, so they are tried one at a time")
	}
	r.Raise(current, step.RunningJobs, "%d would do, but a Job is never stopped", r.Replicas)
}
