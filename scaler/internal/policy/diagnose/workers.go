package diagnose

import (
	"fmt"
	"math"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/limit"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// stuckAfter is the least time without a new ready pod that counts as stuck.
	stuckAfter = 2 * time.Minute
	// Nothing finishes if no job has for silentAfter, and for a job time plus up to silentJobs more
	// where few run. While no message waits it takes loneJobs job times, since one long job is no fault.
	silentAfter          = 4 * time.Minute
	silentJobs, loneJobs = 3, 40
	// The job time can be learned far too long, so silence casts doubt after only doubtedJobs of them.
	doubtedJobs = 1.3
)

func workersFinding(p *spec.Policy, in *observe.Observation, known *learn.Estimates, r *limit.Result, clock *step.Clock) observe.Finding {
	const condition = v1alpha1.ConditionWorkersHealthy
	h, slowest := &known.Health, 0.0
	if known.Flow != nil {
		slowest = known.Flow.Starts.Longest()
	}
	stuck := clock.Elapsed(h.UnreadySince, max(stuckAfter, step.Duration(3*slowest)))
	silent := !p.StartsJobs && in.Whole() && clock.Elapsed(h.SilentSince, silenceAllowed(in, known))
	switch {
	case in.ConsumerPaused:
		return trouble(condition, ConsumerPaused, "The consumer is paused, so workers would get no messages. Resume it on the broker.")
	case known.Jobs.Trouble == step.JobsFailing:
		return trouble(condition, JobsFailing, fmt.Sprintf("Jobs fail, so new ones are started after a pause that doubles from %s to %s. See the failed Jobs' logs.",
			step.Span(learn.FirstJobPause), step.Span(learn.LongestJobPause)))
	case known.Jobs.Trouble == step.JobsTakeNothing:
		return trouble(condition, JobsTakeNothing, fmt.Sprintf("Jobs succeed without taking any of the waiting messages, so one at a time is tried after a pause that doubles from %s to %s. "+
			"Check that they use this queue, and wait long enough for a message.", step.Span(learn.FirstJobPause), step.Span(learn.LongestJobPause)))
	case h.Redelivering:
		return trouble(condition, Redelivering, "More messages come back than are completed: workers refuse them, crash on them or outlast the acknowledgement timeout. "+
			"Check the workers' logs, and give the queue a delivery limit and a dead-letter queue.")
	case stuck && h.Booting:
		return trouble(condition, Stalled, "Some pods run but have not connected to the queue, so they count as starting. Check that they use this queue.")
	case stuck:
		return trouble(condition, PodsStuck, "Some pods are not becoming ready. They count as ordered and are not ordered again. Check their events for scheduling, quota, image or probe failures.")
	case known.Starved.Replicas > 0 && known.Starved.Fed == 0:
		message := "Messages are waiting, but the workers take and complete none. Only a fresh pod is tried, at growing intervals. Check that they are connected to this queue."
		if in.NoReadinessProbe {
			message += " If they are only slow to boot, give them a readiness probe, so that their start is timed."
		}
		return trouble(condition, Stalled, message)
	case silent && (in.Completed.IsKnown() || in.CompletionsPerMinute.IsKnown()) && (known.Worker.Timed || in.Ready.Or(0) > 0):
		return trouble(condition, NothingFinishes, "Workers have taken messages, and have finished none for minutes. Check their logs, and what they depend on, such as a database. "+
			"If jobs do take that long, set secondsToProcessOneJob.")
	case r.Took(step.MaxConsumers):
		return trouble(condition, MaxConsumers, "The queues feed only so many workers at once, as with a single active consumer, a pinned consumer or few message groups, "+
			"so no more are added. Spread the work over more queues or groups.")
	case r.Took(step.MaxInFlight):
		return trouble(condition, MaxInFlight, "The broker hands out only so many messages at once, so more workers could not be fed. "+
			"Raise its limit on unacknowledged messages, or the queue's rate limiter.")
	case r.Took(step.ThroughputLimit):
		return trouble(condition, ThroughputLimit, "More workers stopped raising throughput, so no more are added. Look for a limit that they share, such as a database or a rate limit.")
	case !in.Whole():
		return unknown(condition, NoReading, "A queue cannot be read, so stalled work would not show. The Ready condition names the cause.")
	case !p.StartsJobs && clock.Elapsed(h.MaybeSilentSince, silenceTrusted(in, known)):
		return unknown(condition, NothingFinishes, "No job has been seen to finish for minutes. The jobs may be long, or the workers may hang.")
	case h.SilentFromStart && !loneJobsRun(in, known) && known.Worker.Timed && !p.StartsJobs && clock.Elapsed(h.SilentSince, max(silenceAllowed(in, known)/5, step.Duration(2*h.UsualJobSeconds))):
		return unknown(condition, NothingFinishes, "No job has been seen to finish since the scaler started. The jobs may be long, or the workers may hang.")
	}
	return fine(condition, Working, "No sign of stuck pods or stalled work.")
}

// loneJobsRun reports whether no message waits, and no pod has more than one.
func loneJobsRun(in *observe.Observation, known *learn.Estimates) bool {
	return in.Ready.Or(0) == 0 && in.InFlight.Or(0) <= int64(in.ReadyPods()) && known.Worker.Prefetched() == 0
}

// silenceAllowed is how long there may be work with no job ending.
func silenceAllowed(in *observe.Observation, known *learn.Estimates) time.Duration {
	if loneJobsRun(in, known) {
		return max(silentAfter, step.Duration(loneJobs*known.Health.UsualJobSeconds))
	}
	return max(silentAfter, step.Duration((1+silentJobs/math.Sqrt(float64(max(in.InFlight.Or(0), 1))))*known.Health.UsualJobSeconds))
}

// silenceTrusted is how long the workers still count as healthy meanwhile. In pods that may prefetch, one of two messages may be waiting.
func silenceTrusted(in *observe.Observation, known *learn.Estimates) time.Duration {
	if w := &known.Worker; loneJobsRun(in, known) && (in.InFlight.Or(0) < 2 || w.FewestSlots == w.Slots) {
		return silenceAllowed(in, known)
	}
	return min(silenceAllowed(in, known), max(silentAfter, step.Duration(doubtedJobs*known.Health.UsualJobSeconds*known.Worker.FewestSlots/known.Worker.Slots)))
}

// graceFinding is true only where the longest job is known, or no stretch of work has outlasted the grace period.
func graceFinding(in *observe.Observation, known *learn.Estimates) observe.Finding {
	const condition = v1alpha1.ConditionGracePeriodSufficient
	grace, long := in.GraceSeconds.Or(0), known.Worker.LongJobSeconds()
	switch {
	case long > float64(grace):
		// A power of two keeps the message the same.
		enough := 30 * math.Exp2(max(math.Ceil(math.Log2(1.25*long/30)), 0))
		return trouble(condition, JobsOutlastGrace, fmt.Sprintf("Some jobs outlast terminationGracePeriodSeconds, which is %d. A rollout kills them, and so does a node drain without the eviction guard. Set it to %s or more.",
			grace, step.Number(enough)))
	case in.LongestJobSeconds.IsKnown(), !known.JobsUnseen && in.InFlight.IsKnown() && known.Health.BusySeconds <= float64(grace):
		return fine(condition, JobsFit, "The longest jobs seen end within terminationGracePeriodSeconds.")
	}
	return unknown(condition, LongestJobUnseen, "The usual job ends within terminationGracePeriodSeconds, but the counts do not show how long the longest take.")
}
