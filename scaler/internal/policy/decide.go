// Package policy decides how many replicas a workload should have. It is pure:
// the controller, a dry run, `decide` and `simulate` all call Decide, and the
// same spec, history, observation and time always give the same answer.
package policy

import (
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/limit"
	"github.com/weirscale/weir/scaler/internal/policy/size"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

// New checks a spec and applies its defaults. The error joins one *spec.FieldError for each mistake.
func New(s v1alpha1.QueueAutoscalerSpec) (Policy, error) { return spec.New(s) }

// Decide returns the size that the target should have, and the history to pass
// to the next call. It takes the previous observation to have held until now,
// and learns of scalings from in.Replicas, never from its own answers.
func Decide(p Policy, h History, in Observation, now time.Time) (Decision, History) {
	h.at = step.Later(now, h.at) // A clock that steps back stands still.
	clock := step.Clock{Now: h.at}
	in = in.Sane()
	if p.Queueless = p.Queueless && !in.Ready.IsKnown(); p.Queueless {
		in = in.WithoutQueues(len(p.Signals))
	}

	in, known := h.learn.Observe(&p, in, &clock)
	demand := h.size.Demand(&p, &in, &known, &clock)
	limited := h.limit.Apply(&p, &in, &known, demand, &clock)
	findings := h.diagnose.Findings(&p, &in, &known, &limited, &clock)
	h.learn.Note(limited.AtLimit, demand.Dormant)

	d := Decision{
		Replicas: limited.Replicas, Reason: limited.Reason, Steps: limited.Steps, Findings: findings,
		Queue: demand.Queue, Wanted: limited.Wanted, Least: limited.Least,
		VelocityMinimum: limited.VelocityMinimum, MinReplicas: limited.Lowest.Replicas, MaxReplicas: limited.Highest.Replicas,
		ArrivalsPerSecond: demand.ArrivalsPerSecond, WaitSeconds: known.WaitSeconds,
		Concurrency: step.RoundUp(known.Worker.Slots), JobsUnseen: known.JobsUnseen, AcksLate: known.Worker.Acks == learn.AcksLate,
		Parked: known.Parked, StalledBefore: known.Starved.StalledBefore, Forecast: demand.Forecast, RecheckAfter: clock.Recheck,
		Results: resultsOf(&p, &in, &known),
	}
	if w := &known.Worker; w.Timed {
		d.JobSeconds, d.LongJobSeconds = reading.Known(w.JobSeconds), reading.Known(w.LongJobSeconds())
	}
	if f := d.Forecast; f != nil {
		f.Replicas = min(f.Replicas, d.MaxReplicas)
	}
	unit := "replica"
	if p.StartsJobs {
		unit = "Job"
	}
	d.Message = step.Sentence(in.Replicas, d.Replicas, unit, d.Steps[len(d.Steps)-1].Working)
	return d, h
}

// LearnedDiffers reports whether b is far enough from a, which was stored, to be worth a status write.
func LearnedDiffers(a, b *v1alpha1.Learned) bool { return learn.Differs(a, b) }

// BurstsDiffer is the same for bursts. A pattern that comes as foreseen is not worth one.
func BurstsDiffer(stored, fresh []v1alpha1.Burst) bool { return learn.BurstsDiffer(stored, fresh) }

// History is what one autoscaler remembers between decisions. It is a value:
// deciding from it leaves it as it was. The zero History is fresh, with no
// earlier scaling and no start-up hold.
type History struct {
	at       time.Time
	learn    learn.Memory
	size     size.Memory
	limit    limit.Memory
	diagnose diagnose.Memory
}

// Scaled notes a change that is about to be made, so that Record includes it.
// It counts once, when an observation shows it, and so a write that fails does
// not hold up its own retry.
func (h History) Scaled(from, to int32, now time.Time) History {
	h.limit.Announce(from, to, now)
	return h
}

// Record returns what must survive a restart.
func (h History) Record(p Policy, now time.Time) v1alpha1.Record {
	record := h.limit.Record(&p, now)
	if p.UsesWaitRule() {
		record.SilentSince = h.learn.SilentSince(now)
		record.Learned, record.Bursts = h.learn.Record(now)
	}
	return record
}

// Restore returns the history to start from after a restart or a change of
// leader. Nothing is removed until fresh readings span the scale-down delay.
func Restore(record v1alpha1.Record, now time.Time) History {
	return History{learn: learn.Restore(record, now), limit: limit.Restore(record, now)}
}
