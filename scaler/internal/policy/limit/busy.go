package limit

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// busyRecheck is how often busy pods are looked at again: they can fall idle
// without any change in the queues.
const busyRecheck = 5 * time.Second

// canFinish returns after how long busy pods may go, or zero if they must be waited for.
// Pods that run several jobs are never idle unless a probe drains them, nor are any beside
// a backlog when a budget takes them back. They go if their jobs fit the grace period.
func canFinish(p *spec.Policy, in *observe.Observation, known *learn.Estimates, reclaimed bool, wanted int32) time.Duration {
	w := &known.Worker
	long, timed := w.LongJobSeconds(), w.Timed
	if !timed && reclaimed {
		w := learn.Worker{JobSeconds: known.Health.RoughJobSeconds.Or(0), LongestJobSeconds: w.LongestJobSeconds}
		long, timed = w.LongJobSeconds(), known.Health.RoughJobSeconds.IsKnown()
	}
	neverIdle := !p.Probed && !in.Running.IsKnown() && w.Slots > 1 && wanted > 0
	// A removed pod that outlasted its own grace period, and then ended by itself, has shown that it uses the longer one.
	fits := long <= float64(in.GraceSeconds.Or(0)) || in.LongestJobSeconds.IsKnown() && long <= p.MaxBusyWait.Seconds()
	if !timed || known.JobsUnseen || !fits || !neverIdle && !reclaimed {
		return 0
	}
	return step.Duration(long)
}

// spareBusyPods removes no more than are idle, for at most maxBusyWait. That
// clock runs for as long as demand is shrinking, through delays and windows.
func (m *Memory) spareBusyPods(r *Result, p *spec.Policy, in *observe.Observation, patience time.Duration, clock *step.Clock) {
	removable, known := in.Removable.Get()
	if !known || r.Replicas >= in.Replicas {
		return
	}
	clock.Track(&m.blockedSince, in.Replicas-removable > r.Replicas)
	switch {
	case m.blockedSince.IsZero(), p.MaxBusyWait == 0:
		// Whoever set maxBusyWait to zero chose to let busy pods go, and needs no warning.
	case patience > 0 && clock.Elapsed(m.blockedSince, patience):
		r.Set(r.Replicas, r.Reason, "no pod falls idle, and jobs end well within the grace period, so the least busy ones go")
	case clock.Elapsed(m.blockedSince, p.MaxBusyWait):
		r.BusyOverruled = true
		r.Set(r.Replicas, r.Reason, "busy pods have held up the scale-down for maxBusyWait (%s)", step.Span(p.MaxBusyWait))
	default:
		r.Set(in.Replicas-removable, step.BusyPods, "%d would do, but only %d of %d can go without cutting a job short", r.Replicas, removable, in.Replicas)
		clock.RecheckIn(busyRecheck)
	}
}
