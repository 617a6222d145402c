package autoscaler

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/input/feed"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/shared/reading"
)

// At the start of a term, what is merely not there yet leaves the stored status
// alone for a while: a restart must not make every object blink.
const pendingGrace = 15 * time.Second

// reporter keeps an autoscaler's status, and tells of what changes in it.
type reporter struct {
	*runtime.Instance
	began time.Time
	// live is the present status. The buffer stores it when it matters.
	live     *v1alpha1.QueueAutoscalerStatus
	buffer   *statusBuffer
	debounce statusDebounce
	writes   statusWriters
}

func (r *reporter) close() {
	if r.buffer != nil {
		r.buffer.close()
	}
}

// report returns the reconcile as observers see it, and when status is due another look.
func (r *reporter) report(in observation, out outcome) (Report, time.Duration) {
	problem := cmp.Or(in.blocked, out.failure, feed.Problem(in.readings), r.buffer.problem())
	report := Report{
		At: in.now, Leading: true, Status: nextStatus(r.live, in, out.plan, problem), Readings: in.readings,
		Decided: out.Decided, Observation: out.Observation, Decision: out.Decision, Scaled: out.scaled, Removed: out.removed, Errors: out.errors,
	}
	if out.scaled {
		r.announceScaling(in, out.Decision)
		if in.changedAt.Equal(in.now) {
			report.Reaction = r.Clock.Since(slices.MaxFunc(in.readings, func(a, b reading.Reading) int { return a.At.Compare(b.At) }).At)
		}
	}
	if wait := r.began.Add(r.grace(problem, in.def)).Sub(in.now); wait > 0 {
		return report, wait
	}

	before, next := r.live, report.Status
	r.live = next
	for _, c := range r.AnnounceConditions(r.subject(in), before.Conditions, next.Conditions) {
		if c.Type == v1alpha1.ConditionReady && !slices.Contains(report.Errors, c.Reason) {
			report.Errors = append(report.Errors, c.Reason)
		}
	}
	if in.def.Spec.DryRun && out.moves() && !ptr.Equal(before.DesiredReplicas, next.DesiredReplicas) {
		r.Events.Event(r.subject(in), corev1.EventTypeNormal, EventWouldScale, next.Message)
	}
	if out.scaled {
		return report, 0 // The next reconcile, which follows at once, has the new size.
	}
	write, recheck := r.debounce.due(r.buffer.latest(), next, in.changedAt, in.now)
	if write != unneeded {
		r.buffer.propose(next)
		r.writes[write].Add(r.buffer)
	}
	return report, recheck
}

func (r *reporter) grace(problem error, def *definition) time.Duration {
	switch kube.ReasonOf(problem) {
	case string(reading.ReasonExporterDown):
		return feed.ExporterGrace
	case string(reading.ReasonPending), kube.ReasonSyncing:
		if len(r.live.Conditions) == 0 || r.live.ObservedGeneration != def.Generation {
			return feed.ExporterGrace
		}
		return pendingGrace
	}
	return 0
}

// subject is what events attach to: the object, or else the target. It is nil where there is neither.
func (r *reporter) subject(in observation) *corev1.ObjectReference {
	switch {
	case !in.def.declared():
		return r.Reference(in.def.UID)
	case in.target != nil:
		return in.target.Reference()
	}
	return nil
}

func (r *reporter) announceScaling(in observation, decision policy.Decision) {
	event := EventScaledUp
	if decision.Replicas < in.Replicas {
		event = EventScaledDown
	}
	r.Logger().Info("scaled", "target", in.target.String(), "from", in.Replicas, "to", decision.Replicas, "reason", decision.Reason, "why", decision.Message)
	r.Events.Event(r.subject(in), corev1.EventTypeNormal, event, decision.Message)
}
