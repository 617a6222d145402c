package limit

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// longestRebalance is the default max.poll.interval.ms. One that outlasts it may never end, and is not waited for.
	longestRebalance = 5 * time.Minute
	// A group shrinks once demand has been lower for holdRebalances times as long as a rebalance takes, within these bounds.
	holdRebalances            = 4
	shortestHold, longestHold = 30 * time.Second, 10 * time.Minute
)

// spareRebalances makes every resize of a group worth the rebalance that it costs.
func (m *Memory) spareRebalances(r *Result, p *spec.Policy, in *observe.Observation, group *learn.Group, clock *step.Clock) {
	if r.Partitions == 0 && group.Rebalance == 0 && group.RebalancingSince.IsZero() {
		return
	}
	r.roundToShare(in.Replicas, group)
	hold := min(max(holdRebalances*group.Rebalance, shortestHold), longestHold)
	m.groupDemands.observe(r.Replicas, in.Replicas, hold, clock.Now)
	// The last pods leave nobody to rebalance, and a delay that the user chose stands alone.
	if peaks := m.groupDemands.peaks; len(peaks) > 0 && r.Replicas > 0 && p.ScaleDownDelay == nil && p.StabilizationWindow == 0 {
		clock.RecheckAt(peaks[0].endedAt.Add(hold))
		r.Raise(min(peaks[0].replicas, in.Replicas), step.Rebalance, "%d would do, but a resize costs a rebalance, so the highest demand of the last %s holds",
			r.Replicas, step.Span(hold))
	}
	if r.Replicas != in.Replicas && in.Replicas > 0 && in.Partitions.Rebalancing && !clock.Elapsed(group.RebalancingSince, longestRebalance) {
		r.VelocityMinimum = min(r.VelocityMinimum, in.Replicas)
		r.Set(in.Replicas, step.Rebalance, "%d are wanted, but the group is rebalancing, and a resize would start that again", r.Replicas)
	}
}

// roundToShare moves a size that leaves the largest share as a smaller one does. It goes up to the next that lowers it, if that is allowed.
func (r *Result) roundToShare(current int32, group *learn.Group) {
	wanted := min(max(r.Replicas, r.VelocityMinimum), r.Highest.Replicas)
	share := group.LargestShare(r.Partitions, wanted)
	pods := group.FewestPods(r.Partitions, share)
	if share <= 1 || pods >= wanted {
		return
	}
	if next := group.FewestPods(r.Partitions, share-1); next <= r.Highest.Replicas && !r.Capped {
		pods, share = next, group.LargestShare(r.Partitions, next)
	} else if current > pods && current <= wanted {
		pods = current // To shrink would cost a rebalance too.
	}
	r.VelocityMinimum = min(r.VelocityMinimum, pods)
	r.Set(pods, step.Partitions, "%d are wanted, and with %d no member has more than %d of %s", wanted, pods, share, step.Count(r.Partitions, "partition"))
}
