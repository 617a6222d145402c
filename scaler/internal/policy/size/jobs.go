package size

import (
	"fmt"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// jobsRule asks for a Job for each message that no Job has been started for.
func jobsRule(d *Demand, p *spec.Policy, in *observe.Observation, jobs *learn.Jobs) {
	ready := in.Ready.Or(0)
	needed, working := float64(ready)/float64(p.PerWorker), fmt.Sprintf("%d ready / %d a Job", ready, p.PerWorker)
	if workers, arithmetic, driver := workersByQueue(p, in, false); workers > 0 {
		needed, working, d.Queue = workers, arithmetic, driver
	}
	if jobs.Abandoned > 0 {
		needed += float64(jobs.Abandoned) / float64(p.PerWorker)
		working += fmt.Sprintf(" + %d in flight with no Job / %d a Job", jobs.Abandoned, p.PerWorker)
	}
	switch {
	case needed > 0:
		d.Set(step.Size(int64(in.Replicas)+int64(step.RoundUp(needed-jobs.Unfed-1e-6))), step.Backlog,
			"%s unfinished + ceil(%s - %s that have yet to take a message)", step.Count(in.Replicas, "Job"), working, step.Number(jobs.Unfed))
	case in.Replicas > 0:
		d.Set(in.Replicas, step.RunningJobs, "no message waits for a Job")
	default:
		d.Set(0, step.Idle, "no message waits for a Job")
	}
	keepToLimits(d, in, step.Size)
	if jobs.Width > 0 {
		d.Cap(max(jobs.Width, in.Replicas), step.MessageGroups, "a message in flight blocks its group, so Weir tries %s at once, and more when each gets a message", step.Count(jobs.Width, "Job"))
	}
	if in.ConsumerPaused {
		d.Cap(in.Replicas, step.ConsumerPaused, "the consumer is paused")
	}
}
