// Package size turns estimates and queues into the replicas wanted.
package size

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

const (
	nothingQueued    = "no messages are ready or in flight"
	defaultIdleAfter = time.Minute
	// longIdleAfter is the default where the counts may miss work, or where waking up is what makes messages late.
	longIdleAfter = 5 * time.Minute
)

// Demand is the size that the workload needs, before any limit that the user set.
type Demand struct {
	step.Trail
	// Queue is the one of several that the size is for.
	Queue             string
	VelocityMinimum   int32
	ArrivalsPerSecond reading.Value[float64]
	Forecast          *Forecast

	// IdleAfter is how long the last replica stays. Dormant means that the wait rule has seen no work for that long.
	IdleAfter time.Duration
	Dormant   bool
	// Capped means that the queues or a budget allow no more.
	Capped bool
	// Partitions is how many have work, where each goes to one member.
	Partitions int32
	// OnSchedulesAlone means that there is neither a queue nor a signal to wait for.
	OnSchedulesAlone bool
	// Signalled means that a perReplica signal has asked for a replica.
	Signalled         bool
	SignalsQuietSince time.Time
}

// Cap lowers demand, and the velocity minimum with it.
func (d *Demand) Cap(replicas int32, reason step.Reason, format string, args ...any) {
	if max(d.Replicas, d.VelocityMinimum) > replicas {
		d.VelocityMinimum = min(d.VelocityMinimum, replicas)
		d.Capped = d.Capped || reason != step.WaitTarget
		d.Set(replicas, reason, format, args...)
	}
}

// Memory is what the rules keep of their own earlier answers.
type Memory struct {
	velocity velocityHold
	signals  signals
	// driver is the queue that last set the size.
	driver string
}

// Demand is the largest of what the rule, the signals and the fallback ask for.
func (m *Memory) Demand(p *spec.Policy, in *observe.Observation, known *learn.Estimates, clock *step.Clock) Demand {
	d := Demand{IdleAfter: idleAfter(p, in, known), OnSchedulesAlone: p.Queueless && len(p.Signals) == 0}
	switch {
	case p.Pinned != nil:
		d.Set(*p.Pinned, step.Pinned, "pausedReplicas pins the size")
		return d
	case p.Paused:
		d.Set(in.Replicas, step.Paused, "the autoscaler is paused")
		return d
	case d.OnSchedulesAlone:
		d.Set(0, step.Idle, "no schedule asks for a replica")
	case p.Queueless:
		d.Set(0, step.Idle, "no signal asks for a replica")
	case !in.Ready.IsKnown():
		d.Set(in.Replicas, step.NoReading, "there is no reading, and unknown is not empty")
	case p.StartsJobs:
		jobsRule(&d, p, in, &known.Jobs)
	case p.UsesWaitRule():
		waitRule(&d, p, in, known, clock)
		byPartitions(&d, p, in, known)
		feedable(&d, in, known)
	default:
		backlogRule(&d, p, in, known, clock)
		m.velocity.hold(&d, in, known, clock)
		byPartitions(&d, p, in, known)
		feedable(&d, in, known)
	}
	m.signals.follow(&d, p, in, clock)
	if p.FallbackReplicas > 0 && clock.Elapsed(known.BlindSince, p.FallbackAfter) && p.FallbackReplicas >= d.Replicas {
		d.Set(p.FallbackReplicas, step.Fallback, "readings have been missing for %s, so the fallback applies", step.Span(p.FallbackAfter))
	}
	m.nameDriver(&d, p, in)
	return d
}

// nameDriver says which of several queues the size is for. Pods that are kept
// because they are busy are still those of the queue that asked for them.
func (m *Memory) nameDriver(d *Demand, p *spec.Policy, in *observe.Observation) {
	switch {
	case len(in.Queues) < 2 || in.Unfinished() == 0 && d.Replicas == 0:
		m.driver = ""
	case d.Queue != "":
		m.driver = d.Queue
	case in.Backlog() > 0 && (!p.TargetsDiffer() || m.driver == ""):
		m.driver = slices.MaxFunc(in.Queues, func(a, b observe.QueueCounts) int { return cmp.Compare(a.Ready+a.InFlight, b.Ready+b.InFlight) }).Name
	}
	d.Queue = m.driver
}

func idleAfter(p *spec.Policy, in *observe.Observation, known *learn.Estimates) time.Duration {
	w, f := &known.Worker, known.Flow
	joining := 2 * known.Group.Rebalance.Seconds() // A group that wakes rebalances for its first pod, and again for the rest.
	switch {
	case known.JobsUnseen:
		// A pod that holds many messages may run them side by side, each that much longer.
		slower := max(w.Holds/w.Slots/2, 1)
		return p.IdleAfter.Or(max(longIdleAfter, step.Duration(slower*w.LongJobSeconds()).Round(time.Minute)))
	case in.Approximate, f != nil && (f.Lateness.Caution > 0.5 && f.Starts.Seconds+f.Poll+joining >= aimShare*p.Wait.Seconds() || largePrefetch(p, w, f)):
		return p.IdleAfter.Or(longIdleAfter)
	}
	return p.IdleAfter.Or(defaultIdleAfter)
}

// dormant reports whether the workload sleeps, or has had nothing to do for
// this long. Old arrivals then say nothing about what it needs.
func dormant(in *observe.Observation, known *learn.Estimates, lull time.Duration, clock *step.Clock) bool {
	if in.Replicas == 0 {
		return in.Backlog() == 0 // A job that a removed pod finishes needs no new one.
	}
	return in.Unfinished() == 0 && clock.Elapsed(known.StillSince, lull)
}
