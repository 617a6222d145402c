package size

import (
	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// feedable keeps demand to the workers that would get work.
func feedable(d *Demand, in *observe.Observation, known *learn.Estimates) {
	podsFor := func(jobs int64) int32 { return step.RoundUp(float64(jobs) / known.Worker.Slots) }
	if in.ConsumerPaused {
		inFlight := in.InFlight.Or(0)
		d.Cap(min(podsFor(inFlight), in.Replicas), step.ConsumerPaused, "the consumer is paused, with %s in flight", step.Count(inFlight, "message"))
	}
	keepToLimits(d, in, podsFor)
	if known.Health.OnlyRedelivering {
		d.Cap(1, step.Redelivering, "the same messages keep coming back, and none arrive or complete")
	}
	switch s := known.Starved; {
	case s.Replicas == 0:
	case s.Fed > 0:
		if s.Untried {
			d.Raise(s.Replicas, step.Trial, "pods go without work beside a backlog, so a fresh one is tried")
		}
		d.Cap(s.Replicas, step.MaxConsumers, "the queues have fed only %s beside a backlog, which a fresh pod tests now and then", step.Count(s.Fed, "worker"))
	case s.OnTrial:
		d.VelocityMinimum, d.Capped = min(d.VelocityMinimum, s.Replicas), true
		d.Set(s.Replicas, step.Stalled, "workers take nothing from the backlog and complete nothing, so a fresh pod is tried")
	case max(d.Replicas, d.VelocityMinimum) >= s.Replicas:
		d.VelocityMinimum, d.Capped = min(d.VelocityMinimum, s.Replicas), true
		d.Set(s.Replicas, step.Stalled, "workers take nothing from the backlog and complete nothing, nor did a fresh pod; another will be tried")
	}
}

// keepToLimits applies the limits that the brokers tell. Only the queues that have work count,
// and one of those without a limit can feed any number.
func keepToLimits(d *Demand, in *observe.Observation, podsFor func(jobs int64) int32) {
	var all observe.Limits
	first := true
	for _, q := range in.EachQueue() {
		switch {
		case !q.HasWork() && in.Backlog() > 0:
		case first:
			all, first = q.Limits, false
		default:
			all.MaxInFlight, all.MaxConsumers = all.MaxInFlight.Plus(q.MaxInFlight), all.MaxConsumers.Plus(q.MaxConsumers)
		}
	}
	// A line of `decide` may give a limit for the queues together.
	if most := all.MaxInFlight.Or(in.MaxInFlight.Or(0)); most > 0 {
		d.Cap(podsFor(most), step.MaxInFlight, "the broker hands out at most %s at once", step.Count(most, "message"))
	}
	if most := all.MaxConsumers.Or(in.MaxConsumers.Or(0)); most > 0 {
		d.Cap(step.Size(most), step.MaxConsumers, "the queues feed at most %s at once", step.Count(most, "worker"))
	}
}
