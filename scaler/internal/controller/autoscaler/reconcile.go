package autoscaler

import (
	"cmp"
	"context"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/shared/stream"
)

// reconciler runs one autoscaler. Each step has its own part of the state.
type reconciler struct {
	*runtime.Instance
	controller *Controller
	def        *definition
	policy     policy.Policy
	// invalid is why there is no policy.
	invalid error

	inputs    inputs
	member    member
	evictions evictions
	past      past
	writer    writer
	reporter  reporter
	loadedAt  time.Time
}

func (c *Controller) newReconciler(instance *runtime.Instance) runtime.Reconciler[*definition] {
	queues := instance.Feed.Subscribe(instance.Key.Namespace, instance.Wake)
	return &reconciler{Instance: instance, controller: c, member: member{Instance: instance}, inputs: inputs{Instance: instance, queues: queues}}
}

// Reconcile observes, decides, applies and reports.
func (r *reconciler) Reconcile(term context.Context, def *definition, now time.Time) time.Duration {
	r.updateSpec(def)
	reload := r.loadStatus(term, now)
	down := &r.writer.down

	in := r.inputs.observe(term, def, r.policy, r.invalid, down.deleter.Watching() || now.Before(r.evictions.lookUntil), now)
	if r.controller.guardsEvictions {
		in.recheck = runtime.Soonest(in.recheck, r.evictions.observe(in))
	}
	in = r.writer.conflict.observe(in)
	in.LongestJobSeconds = down.deleter.LongestFinish()
	r.controller.restorer.note(r.Key, in)
	in, plan := r.plan(term, in)
	finishing := down.deleter.follow(term, r.Cluster.Core, in, plan.Decision)
	in.protection = down.conditions(in, plan.Decision)

	out := r.writer.apply(term, in, plan, recorder{r.reporter.buffer, r.reporter.live, r.writer.retry.cause})
	if term.Err() != nil {
		return 0
	}
	next := runtime.Soonest(reload, retryAfter(in.blocked), in.recheck, r.writer.conflict.EndsIn(now), out.Decision.RecheckAfter, out.recheck, finishing)
	if out.pending {
		return next
	}
	r.past = out.past

	in.memory = down.memory()
	out.errors = append(out.errors, down.protection.takeErrors()...)
	report, recheck := r.reporter.report(in, out)
	report.Results, report.Pods = plan.Decision.Results, in.paidPods()
	r.publish(report)
	if out.scaled {
		r.Wake()
	}
	return runtime.Soonest(next, recheck)
}

// plan decides. A budget's allowance and the pods that can go each depend on what is
// wanted without them, so it decides again as it adds those to the observation.
func (r *reconciler) plan(term context.Context, in observation) (observation, plan) {
	wantsFewer := false
	for {
		plan := decide(r.past, in)
		switch {
		case in.def.Spec.Budget != nil && in.Budget == nil:
			allowance, recheck := r.member.observe(term, in, plan)
			in.Budget, in.recheck = allowance, runtime.Soonest(in.recheck, recheck)
		case plan.shrinks() && !wantsFewer:
			wantsFewer = true
			in.Removable = r.writer.down.removable(in, plan.Decision)
		default:
			plan.wantsFewer = wantsFewer
			return in, plan
		}
	}
}

// StandBy keeps the watches and the stream warm, so that a new term starts at once.
func (r *reconciler) StandBy(ctx context.Context, def *definition, now time.Time) time.Duration {
	r.updateSpec(def)
	r.inputs.queues.Set(def.Spec.Queues, stream.Want{})
	readings, _ := r.inputs.queues.Readings()
	r.publish(Report{At: now, Status: &def.Status, Readings: readings})
	target, err := r.inputs.target.Get(ctx)
	if err == nil && !def.Spec.DryRun {
		_, err = r.inputs.target.HPA(target.ID)
	}
	return retryAfter(err)
}

func (r *reconciler) Close() {
	r.writer.down.close()
	r.reporter.close()
	r.member.close()
	r.inputs.close()
}

// updateSpec takes up the latest definition. An edit keeps the history, unless
// it names another target.
func (r *reconciler) updateSpec(def *definition) {
	before := r.def
	r.def = def
	if before != nil && before.Generation == def.Generation {
		return
	}
	var err error
	r.policy, err = policy.New(def.Spec)
	r.invalid = nil
	if err = cmp.Or(def.unreadable, err); err != nil {
		r.invalid = kube.Problemf(ReasonInvalidSpec, "%v", err)
	}
	r.inputs.updateSpec(def)
	r.writer.retry = writeRetry{}
	r.writer.down.rest()
	r.writer.down.protection.specChanged(def)
	if def.Spec.Budget == nil || before != nil && before.target() != def.target() {
		r.member.close()
	}
	if before == nil || before.target() != def.target() {
		r.writer.down.close()
		r.writer, r.past = newWriter(r.Instance, r.controller.surveyor), restore(v1alpha1.Record{}, r.Clock.Now())
	}
}

// loadStatus makes sure that the term starts from what is stored. It returns when to try again.
func (r *reconciler) loadStatus(term context.Context, now time.Time) time.Duration {
	if buffer := r.reporter.buffer; buffer == nil || buffer.outdatedBy(r.def) {
		r.reporter.close()
		var store store = objectStore{r.Cluster}
		if r.def.declared() {
			store = r.controller.stateStore
		}
		r.reporter = reporter{Instance: r.Instance, began: now, live: noStatus, writes: r.controller.statuses, buffer: newStatusBuffer(term, store, r.def, r.Instance)}
		r.loadedAt = time.Time{}
	}
	if r.reporter.buffer.isLoaded() {
		return 0
	}
	if now.Sub(r.loadedAt) < workload.RediscoverAfter {
		return workload.RediscoverAfter
	}
	r.loadedAt = now
	stored, loaded := r.reporter.buffer.load()
	if !loaded {
		return workload.RediscoverAfter
	}
	r.reporter.live, r.inputs.template, r.past = stored, stored.Template, restore(stored.Record, now)
	r.writer.down.resume(stored, r.def, now)
	return 0
}

// retryAfter is when to try again after an error that no watch will tell the end of.
func retryAfter(err error) time.Duration {
	switch kube.ReasonOf(err) {
	case workload.ReasonKindUnknown, workload.ReasonNotScalable, kube.ReasonAPIError, kube.ReasonForbidden:
		return workload.RediscoverAfter
	}
	return 0
}
