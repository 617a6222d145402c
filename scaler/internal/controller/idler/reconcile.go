package idler

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 5 * time.Second
)

// reconciler runs one Idler. Nothing that a wake-up needs is kept only here.
type reconciler struct {
	*runtime.Instance
	controller *Controller
	store      store
	inputs     inputs
	targets    watchedTargets
	standIns   standIns
	// woken keeps a message's wake-up until it is stored: the message may not last.
	woken     *desiredState
	conflicts writeConflicts
	rivalry   rivalry

	// last is the latest sync, and version the Idler's as the latest reconcile left it.
	last    syncResult
	version string
	triedAt time.Time
	// failure is why the Idler itself could not be read or written.
	failure error
	retry   runtime.Backoff
}

func (c *Controller) newReconciler(instance *runtime.Instance) runtime.Reconciler[*v1alpha1.Idler] {
	r := &reconciler{
		Instance: instance, controller: c, conflicts: writeConflicts{},
		inputs:   inputs{Instance: instance, slices: c.slices, queues: instance.Feed.Subscribe(instance.Key.Namespace, instance.Wake)},
		standIns: standIns{Instance: instance, controller: c},
		targets:  watchedTargets{Instance: instance, members: c.members, versions: c.versions},
	}
	r.store = store{client: instance.Cluster.Dynamic.Resource(v1alpha1.Idlers).Namespace(instance.Key.Namespace), update: c.Update, saved: r.announce}
	r.store.release = instance.Owners.Self().String()
	return r
}

// Reconcile observes, decides, applies and reports. Most calls, such as those for
// a reading, find nothing to do and ask the API server nothing.
func (r *reconciler) Reconcile(term context.Context, idler *v1alpha1.Idler, now time.Time) time.Duration {
	r.updateSpec(idler)
	defer r.publish()
	if r.version == "" && r.controller.Err(r.Key.Namespace) != nil {
		return 0 // An older Idler may own its targets. The end of the list brings a reconcile.
	}

	if wait := r.givesWay(idler, now); wait > 0 {
		r.controller.Metrics.Forget(r.Key)
		r.standIns.updateSpec(nil)
		return wait
	}
	r.standIns.updateSpec(idler.Spec.WakeOnRequest)
	in := r.inputs.observe(term, idler, now)
	r.standIns.observe(idler, r.inputs.services, &in)
	var desired desiredState
	desired, r.woken = decideKeepingWakeUp(idler, in.facts, r.woken)
	if desired.idle || len(idler.Status.Records) > 0 {
		terminating, next := r.controller.namespaces.terminating(term, r.Key.Namespace, now)
		if in.recheckAt(next); terminating {
			// Its targets go with it, so there is nothing to restore.
			r.scheduleRetry(term, r.store.setFinalizer(term, false))
			return in.recheck
		}
	}
	r.standIns.apply(term, idler, desired, &in)
	r.targets.followPods(term, idler.Status, &in)
	r.apply(term, in, desired)

	status, proxies := r.store.idler.Status, r.standIns.proxies()
	r.standIns.announce(r.Reference(idler.UID))
	r.controller.Metrics.Update(r.Key, func(s *series) { s.status, s.proxies = status, proxies })
	if deadline, _ := deadlineOf(idler.Spec, status); deadline.After(now) {
		in.recheckAt(deadline)
	}
	in.recheckAt(r.retry.Until)
	return in.recheck
}

func (r *reconciler) StandBy(_ context.Context, idler *v1alpha1.Idler, _ time.Time) time.Duration {
	r.updateSpec(idler)
	r.controller.Metrics.Forget(r.Key)
	r.publish()
	return 0
}

func (r *reconciler) Close() {
	r.standIns.updateSpec(nil)
	r.inputs.close()
	r.targets.updateSpec(nil)
}

// updateSpec takes up a version of the Idler, and watches what that needs.
func (r *reconciler) updateSpec(idler *v1alpha1.Idler) {
	if before := r.store.idler; before == nil || before.Generation != idler.Generation {
		r.targets.updateSpec(idler.Spec.Targets)
		r.inputs.updateSpec(idler.Spec)
		r.retry = runtime.Backoff{}
	}
	r.store.idler = idler
	r.inputs.want(idler)
}

// apply syncs the targets if anything calls for that, and stores the status.
func (r *reconciler) apply(term context.Context, in observation, desired desiredState) {
	idler := r.store.idler
	sync := targetSync{
		Instance: r.Instance, store: &r.store, targets: &r.targets, conflicts: r.conflicts,
		in: in, desired: desired, interrupted: r.interrupted,
	}
	turned := desired.idle != r.last.idle
	if turned {
		r.retry = runtime.Backoff{}
	}
	retryIsDue := !r.retry.Until.IsZero() && !in.now.Before(r.retry.Until)
	// Each new caller gets a try of its own at a wake-up that has failed.
	retryIsDue = retryIsDue || r.last.hopeless && in.request != "" && !in.now.Before(r.triedAt.Add(recountEvery))
	if moved := r.targets.moved(); !moved && !turned && !retryIsDue && (in.unplaced != "") == r.last.unplaced && r.version == idler.ResourceVersion {
		if r.failure == nil {
			if err := sync.finish(term, r.last); err != nil {
				r.scheduleRetry(term, err)
			}
		}
		r.version = r.store.idler.ResourceVersion
		return
	}

	err := r.store.refreshIf(term, desired.idle || len(idler.Status.Records) > 0)
	if r.store.idler.ResourceVersion != idler.ResourceVersion {
		r.store.idler = idler
		return // The newer version brings a reconcile of its own.
	}
	r.last.idle = desired.idle // So that a try that fails waits its turn.
	if err == nil {
		began := time.Now()
		r.last, err = sync.run(term)
		if r.triedAt = in.now; r.last.hopeless {
			r.standIns.fail(began)
		}
	}
	r.scheduleRetry(term, err)
	r.version = r.store.idler.ResourceVersion
}

// interrupted reports whether something has happened that may call off the idling.
func (r *reconciler) interrupted() bool {
	latest, served := r.controller.Served(r.Key)
	_, leading := r.Term()
	readings, _ := r.inputs.queues.Readings()
	return !served || !leading || latest.Generation != r.store.idler.Generation || automatic(latest) && (firstWithWork(readings) != "" || r.standIns.called())
}

// scheduleRetry plans the next try, and reports a failure once.
func (r *reconciler) scheduleRetry(term context.Context, err error) {
	routine := err == nil || term.Err() != nil || outdated(err)
	if !routine && !kube.SameError(r.failure, err) {
		r.Announce(r.Reference(r.store.idler.UID), corev1.EventTypeWarning, kube.ReasonOf(err), err.Error())
		r.countError(kube.ReasonOf(err))
	}
	r.failure = err
	if err == nil && !r.last.unfinished {
		r.retry = runtime.Backoff{Until: r.last.expires}
		return
	}
	r.retry.Fail(r.Clock.Now(), firstRetry, lastRetry)
}
