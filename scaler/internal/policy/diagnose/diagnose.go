// Package diagnose says what is wrong with a workload, and what would help. Nothing reads its findings back.
// Their messages hold no number that moves with the load, because each change to one is a status write.
package diagnose

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/limit"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// The reasons of findings.
const (
	Working         = "Working"
	PodsStuck       = "PodsStuck"
	NothingFinishes = "NothingFinishes"
	Stalled         = string(step.Stalled)
	Redelivering    = string(step.Redelivering)
	ThroughputLimit = string(step.ThroughputLimit)
	MaxInFlight     = string(step.MaxInFlight)
	MaxConsumers    = string(step.MaxConsumers)
	ConsumerPaused  = string(step.ConsumerPaused)
	JobsFailing     = string(step.JobsFailing)
	JobsTakeNothing = string(step.JobsTakeNothing)

	Counters   = "Counters"
	LateRates  = "LateRates"
	NoCounters = "NoCounters"

	OnTarget        = "OnTarget"
	MaxReplicas     = string(step.MaxReplicas)
	MaxScaleUp      = string(step.MaxScaleUp)
	SlowColdStart   = "SlowStartFromZero"
	QueueFull       = string(step.QueueFull)
	Prefetch        = "Prefetch"
	Late            = "MessagesLate"
	NoReading       = string(step.NoReading)
	WaitUnseen      = "WaitUnseen"
	MessagesMissing = "MessagesMissing"

	JobsFit          = "JobsFit"
	JobsOutlastGrace = "JobsOutlastGracePeriod"
	LongestJobUnseen = "LongestJobUnseen"

	Budget       = string(step.Budget)
	BudgetShared = "BudgetShared"
	MaxBusyWait  = "MaxBusyWaitExceeded"
)

// linger is how long a trouble must stay away before its finding clears.
const linger = time.Minute

// Memory keeps the findings from flapping.
type Memory struct {
	workers, waitTarget, grace latch
	// maxReplicas and target are the settings that the wait target's trouble was found under.
	maxReplicas int32
	target      time.Duration

	throughput                      *observe.Finding
	uncountedSince, busyOverruledAt time.Time
	// unappliedSince is since when more replicas have been asked for than the target has.
	unappliedSince time.Time
	replicas       int32
	// cause is why the recent messages were late. It stands after the cause has gone.
	cause string
}

// Findings returns those that apply to the decision.
func (m *Memory) Findings(p *spec.Policy, in *observe.Observation, known *learn.Estimates, r *limit.Result, clock *step.Clock) []observe.Finding {
	findings := make([]observe.Finding, 0, 4)
	if a := in.Budget; a != nil && p.Budget != "" {
		findings = append(findings, budgetFinding(p.Budget, a))
	}
	if r.Fixed {
		return findings
	}
	workers := m.workers.hold(workersFinding(p, in, known, r, clock), clock)
	findings = append(findings, workers)
	clock.Track(&m.unappliedSince, r.Replicas > in.Replicas && in.Replicas <= m.replicas)
	m.replicas = in.Replicas
	if m.maxReplicas != r.Highest.Replicas || m.target != p.Wait {
		m.maxReplicas, m.target, m.waitTarget = r.Highest.Replicas, p.Wait, latch{}
	}
	if p.UsesWaitRule() && in.Ready.IsKnown() && !p.Queueless {
		troubled := m.waitTarget.trouble != nil
		if !troubled {
			m.cause = ""
		}
		m.cause = m.lateCause(workers, clock)
		findings = append(findings, m.waitTarget.hold(waitFinding(p, in, known, r, troubled, m.cause, clock), clock))
	}
	if in.GraceSeconds.IsKnown() && (known.Worker.Timed || known.Worker.LongestJobSeconds > 0) {
		findings = append(findings, m.grace.hold(graceFinding(in, known), clock))
	}
	if in.Whole() && !p.Queueless {
		m.judgeThroughput(in, clock)
	}
	if m.throughput != nil {
		findings = append(findings, *m.throughput)
	}
	if r.BusyOverruled {
		m.busyOverruledAt = clock.Now
	}
	if !m.busyOverruledAt.IsZero() && !clock.Elapsed(m.busyOverruledAt, linger) {
		findings = append(findings, trouble(v1alpha1.ConditionBusyPodsProtected, MaxBusyWait,
			fmt.Sprintf("Busy pods held up a scale-down for maxBusyWait (%s), so it went ahead. Raise maxBusyWait if jobs take longer.", step.Span(p.MaxBusyWait))))
	}
	return findings
}

// lateCause says why messages are late, where no limit explains it.
func (m *Memory) lateCause(workers observe.Finding, clock *step.Clock) string {
	switch {
	case !m.unappliedSince.IsZero() && clock.Now.Sub(m.unappliedSince) >= linger/6:
		return "The target does not get the size that Weir asks for, as in a dry run."
	case !workers.OK && !workers.Unknown:
		return "The WorkersHealthy condition names the cause."
	}
	return cmp.Or(m.cause, "Work grew faster than new pods could start: raise minReplicas or targetWait.")
}

func trouble(condition, reason, message string) observe.Finding {
	return observe.Finding{Condition: condition, Reason: reason, Message: message}
}

func unknown(condition, reason, message string) observe.Finding {
	return observe.Finding{Condition: condition, Unknown: true, Reason: reason, Message: message}
}

func fine(condition, reason, message string) observe.Finding {
	return observe.Finding{Condition: condition, OK: true, Reason: reason, Message: message}
}

// latch reports a trouble at once, and gives way to other news only when it has been gone for a while.
type latch struct {
	trouble   *observe.Finding
	goneSince time.Time
}

func (l *latch) hold(current observe.Finding, clock *step.Clock) observe.Finding {
	clock.Track(&l.goneSince, l.trouble != nil && l.trouble.Reason != current.Reason)
	if !l.goneSince.IsZero() && !clock.Elapsed(l.goneSince, linger) {
		return *l.trouble
	}
	*l = latch{}
	if !current.OK && !current.Unknown {
		l.trouble = new(current)
	}
	return current
}

func budgetFinding(name string, a *observe.Allowance) observe.Finding {
	if a.Trouble.Reason == "" {
		return fine(v1alpha1.ConditionBudgetAvailable, BudgetShared, "The size is kept within budget "+name+".")
	}
	f := a.Trouble
	f.Condition, f.Message = v1alpha1.ConditionBudgetAvailable, "Nothing is added, because "+f.Message+"."
	return f
}

var (
	counted   = fine(v1alpha1.ConditionThroughputKnown, Counters, "The brokers count arrivals and completions.")
	ratesOnly = fine(v1alpha1.ConditionThroughputKnown, LateRates, "The brokers give rates, which may be minutes old.")
	uncounted = trouble(v1alpha1.ConditionThroughputKnown, NoCounters, "The brokers do not tell arrivals and completions, so decisions rest on the counts of messages alone.")
)

// judgeThroughput keeps its last verdict through a short gap.
func (m *Memory) judgeThroughput(in *observe.Observation, clock *step.Clock) {
	counters := in.Arrived.IsKnown() && in.Completed.IsKnown()
	clock.Track(&m.uncountedSince, !counters && !in.ArrivalsPerMinute.IsKnown())
	switch {
	case counters:
		m.throughput = &counted
	case m.uncountedSince.IsZero():
		m.throughput = &ratesOnly
	case m.throughput == nil || clock.Elapsed(m.uncountedSince, linger):
		m.throughput = &uncounted
	}
}
