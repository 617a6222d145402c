package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/targets"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// A scale-down needs its record, and waits for it. A scale-up barely does.
	recordBeforeDown = 3 * time.Second
	recordBeforeUp   = 500 * time.Millisecond
)

// pass is one round of reading, deciding and writing.
type pass struct {
	Report
	// target is nil if it could not be read.
	target *targets.Target
	// problem keeps the autoscaler from being ready.
	problem    error
	conditions []metav1.Condition
	recheck    time.Duration
}

func (p *pass) recheckIn(wait time.Duration) { p.recheck = kube.Soonest(p.recheck, wait) }

// lead makes one pass as the leader, and returns when the next is due.
func (a *autoscaler) lead(term context.Context) time.Duration {
	p := &pass{Report: Report{At: time.Now(), Leading: true}}
	a.remember(term, p.At)
	if !a.ledger.isLoaded() {
		p.recheckIn(targets.RediscoverAfter)
	}

	blocked := a.read(term, p)
	if blocked != nil {
		a.standAside(p, blocked)
	} else {
		a.decide(term, p)
		failure := a.act(term, p)
		p.problem = cmp.Or(failure, readingProblem(p.Readings), a.ledger.problem())
	}
	if term.Err() != nil {
		return 0
	}
	a.sweepMarks(term, p)
	a.settle(p)
	a.publish(p.Report)
	if p.Scaled {
		a.wake()
	}
	return p.recheck
}

// read gathers the observation. An error means that there is nothing to decide.
func (a *autoscaler) read(ctx context.Context, p *pass) error {
	target, err := a.target.Get(ctx)
	if err == nil {
		p.target = &target
		err = a.checkOwner(target.ID)
	}
	err = cmp.Or(a.invalid, err)

	spec := &a.def.spec
	active := err == nil && !spec.Paused && spec.PausedReplicas == nil
	a.follow(active && target.Replicas == 0, active && target.Replicas > 0 && spec.BusyProbe == nil)
	var epoch int64
	p.Readings, epoch = a.queues.Readings()
	p.Observation = a.sums.observe(p.Readings, epoch, p.At)
	if p.target == nil {
		return err
	}

	a.status.Template = trackTemplate(a.status.Template, target, p.At)
	in := &p.Observation
	in.Replicas, in.ReadyReplicas = target.Replicas, target.ReadyReplicas
	in.TemplateAgeSeconds = reading.Known(max(p.At.Sub(a.status.Template.Since.Time).Seconds(), 0))
	if err == nil && len(spec.Signals) > 0 {
		var verdict metav1.Condition
		in.Signals, verdict = observeSignals(a.signalSamples())
		p.conditions = append(p.conditions, verdict)
	}
	return err
}

// standAside notes that nothing is decided for now.
func (a *autoscaler) standAside(p *pass, why error) {
	p.problem = why
	p.recheckIn(retryAfter(why))
	a.contest = contest{}
	if a.size != nil && a.invalid == nil {
		// Otherwise the policy would take its last observation to have held all along.
		_, a.history = policy.Decide(a.policy, a.history, policy.Observation{Replicas: *a.size}, p.At)
	}
}

// decide asks the policy, and asks again with what the pods say if that shrinks.
func (a *autoscaler) decide(ctx context.Context, p *pass) {
	decision, history := policy.Decide(a.policy, a.history, p.Observation, p.At)
	if decision.Replicas < p.target.Replicas {
		p.Observation.Removable = a.removable(ctx, p)
		decision, history = policy.Decide(a.policy, a.history, p.Observation, p.At)
	}
	p.Decided, p.Decision, a.history, a.size = true, decision, history, new(p.target.Replicas)
	p.recheckIn(decision.RecheckAfter)

	a.contest.observe(*p.target, p.At)
	p.recheckIn(a.contest.endsIn(p.At))
	p.conditions = append(p.conditions, a.contest.condition(), a.protection(p))
	for _, finding := range decision.Findings {
		p.conditions = setCondition(p.conditions, condition(finding.Condition, finding.OK, finding.Reason, finding.Message))
	}
}

// act carries out the decision, and returns what keeps it from doing so.
func (a *autoscaler) act(term context.Context, p *pass) error {
	if p.Decision.Replicas == p.target.Replicas || a.def.spec.DryRun {
		a.retry = backoff{}
		return nil
	}
	if wait := max(a.contest.pause(p.At), a.retry.left(p.At, p.Decision.Replicas > p.target.Replicas)); wait > 0 {
		p.recheckIn(wait)
		return a.retry.cause
	}
	switch err := a.scale(term, p); {
	case err == nil:
		a.retry = backoff{}
	case errors.Is(err, targets.ErrMoved), errors.Is(err, errVictimBusy):
		p.recheckIn(time.Second)
	default:
		p.Errors = append(p.Errors, kube.AsProblem(err).Reason)
		p.recheckIn(a.retry.fail(err, time.Now(), p.Decision.Replicas > p.target.Replicas))
	}
	return a.retry.cause
}

// scale marks the pods that should go, records the change, and then makes it.
func (a *autoscaler) scale(term context.Context, p *pass) error {
	from, to := p.target.Replicas, p.Decision.Replicas
	before := a.history
	if to < from {
		if err := a.markVictims(term, p); err != nil {
			return err
		}
	}
	a.history = before.Scaled(from, to, time.Now())
	if err := a.prepare(term, p); err != nil {
		a.history = before
		return err
	}
	if current, leading := a.Leader.Term(); !leading || current != term {
		return targets.ErrMoved
	}
	if err := a.target.Scale(term, *p.target, to); err != nil {
		return err
	}

	p.Scaled = true
	a.contest.wrote(to, time.Now())
	if a.sums.changedAt.Equal(p.At) {
		p.Reaction = time.Since(newestReading(p.Readings))
	}
	event := EventScaledUp
	if to < from {
		event = EventScaledDown
	}
	a.logger().Info("scaled", "target", p.target.ID.String(), "from", from, "to", to, "reason", p.Decision.Reason, "why", p.Decision.Message)
	a.Events.Event(a.def.reference(p.target), corev1.EventTypeNormal, event, p.Decision.Message)
	return nil
}

// prepare stores what a limit needs to hold after a restart, and as the very
// last thing makes sure that the pods about to go are still idle.
func (a *autoscaler) prepare(term context.Context, p *pass) error {
	if p.Decision.Replicas > p.target.Replicas {
		if a.def.spec.MaxScaleUp != nil {
			_ = a.ledger.save(a.recordedStatus(p), recordBeforeUp) // A failure shows in ledger.problem.
		}
		return nil
	}
	if err := a.ledger.save(a.recordedStatus(p), recordBeforeDown); err != nil {
		return err
	}
	return a.confirmVictims(term, p)
}

func (a *autoscaler) recordedStatus(p *pass) v1alpha1.QueueAutoscalerStatus {
	pending := *p
	pending.problem = readingProblem(p.Readings)
	return a.nextStatus(&pending)
}

func newestReading(readings []reading.Reading) (newest time.Time) {
	for _, r := range readings {
		if r.At.After(newest) {
			newest = r.At
		}
	}
	return newest
}

// backoff spaces out the attempts at a write that keeps failing.
type backoff struct {
	cause error
	up    bool
	delay time.Duration
	until time.Time
}

func (b *backoff) fail(cause error, now time.Time, up bool) time.Duration {
	b.delay = min(max(2*b.delay, 250*time.Millisecond), 10*time.Second)
	b.cause, b.up, b.until = cause, up, now.Add(b.delay)
	return b.delay
}

// left is how long a write must still wait. A failed scale-down, which needs
// more to work, never holds up a scale-up.
func (b *backoff) left(now time.Time, up bool) time.Duration {
	if b.cause == nil || up != b.up {
		return 0
	}
	return b.until.Sub(now)
}
