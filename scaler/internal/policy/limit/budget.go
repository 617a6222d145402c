package limit

import (
	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// keepToShare notes what the autoscaler asks of its budget, and lowers demand to its share.
// The holds and windows that follow make that an ordinary scale-down. It reports whether the
// budget takes back replicas that have work.
func (r *Result) keepToShare(p *spec.Policy, in *observe.Observation, known *learn.Estimates, clock *step.Clock) bool {
	if p.Budget == "" {
		return false
	}
	alone := *r
	alone.Steps = nil
	alone.raiseToFloors(p, in, clock)
	r.Wanted = min(alone.Replicas, r.Highest.Replicas)
	alone.Replicas, alone.VelocityMinimum = 0, 0
	if !known.Trusted {
		alone.Replicas = in.Replicas
	}
	alone.raiseToFloors(p, in, clock)
	r.Least = min(alone.Replicas, r.Wanted)

	a := in.Budget
	if a == nil || a.Trouble.Reason != "" || r.Wanted <= max(a.Share, r.Least) {
		return false
	}
	r.Cap(max(a.Share, r.Least), step.Budget, "%d are wanted, but its share of budget %s is %d", r.Wanted, p.Budget, a.Share)
	return r.Replicas < in.Replicas
}

// keepToRoom is the last step, and no floor or pinned size passes it.
func (r *Result) keepToRoom(p *spec.Policy, in *observe.Observation) {
	a := in.Budget
	if a == nil || p.Budget == "" {
		return
	}
	switch room := max(a.Room, in.Replicas); {
	case a.Trouble.Reason != "":
		r.Lower(in.Replicas, step.Budget, "%d are wanted, but %s", r.Replicas, a.Trouble.Message)
	case r.Replicas > a.Share:
		r.Lower(room, step.Budget, "%d are wanted, but its share of budget %s is %d", r.Replicas, p.Budget, a.Share)
	default:
		r.Lower(room, step.Budget, "its share of budget %s is %d, but other pods have yet to go", p.Budget, a.Share)
	}
}
