package idler

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

// removedPods follows the pods that one workload lost when it was put to sleep.
type removedPods struct {
	busy.Finisher
	watch busy.Watch
	// deleted means that this sleep's pods have been. After a failed write or another writer's, only the write is repeated.
	deleted bool
}

func (p *removedPods) grace(templateHash string) time.Duration {
	return busy.Grace(p.Known, templateHash, v1alpha1.DefaultMaxBusyWait)
}

// sleep gives a workload's pods time to finish their jobs, and then writes to the member.
func (s targetSync) sleep(ctx context.Context, t *task) error {
	removed := t.watched.pods
	removed.deleted = removed.deleted && !t.firstTry
	if size, isWorkload := t.awake.(*sizeState); isWorkload && t.id.CountsDeletedPods() && !removed.deleted {
		if err := s.deletePods(ctx, t, size); err != nil {
			return err
		}
	}
	return t.awake.sleep(ctx)
}

// deletePods returns nil if the size should be written now.
func (s targetSync) deletePods(ctx context.Context, t *task, size *sizeState) error {
	target, err := size.client.Read(ctx, size.kind, t.ref.Object())
	// A database may rely on the order in which its pods stop, and only its StatefulSet can keep that.
	if err != nil || target.StopsInOrder && target.Replicas > 1 {
		return err
	}
	removed := t.watched.pods
	pods, err := busy.List(ctx, s.Cluster.Core, target, size.scale.Status.Selector, s.in.now)
	if err != nil {
		return removed.unlessRefused(err)
	}
	// Later tries spare the replacements, so that not even a crash before each write makes a loop of deletions.
	idling := s.store.idler.Status.LastScaleEvent
	pods = slices.DeleteFunc(pods, func(pod busy.Pod) bool {
		return !pod.Deletable() || !t.firstTry && idling != nil && idling.Time.Before(&pod.CreationTimestamp)
	})
	if len(pods) > 0 {
		err = size.client.DryRunScale(ctx, size.kind, size.scale, 0)
	}
	if s.interrupted() {
		return workload.ErrMoved
	}
	if err != nil || len(pods) == 0 {
		return err
	}
	grace := removed.grace(target.TemplateHash)
	deleted, err := busy.Delete(ctx, s.Cluster.Core, pods, grace)
	if len(deleted) > 0 {
		removed.Deleted(target, deleted, grace, s.in.now)
		s.Wake() // That starts the watch.
	}
	removed.deleted = err == nil
	return removed.unlessRefused(err)
}

// unlessRefused returns nil for a refusal, which status then names.
func (p *removedPods) unlessRefused(err error) error {
	p.Known.DeleteRefused = busy.Refused(err)
	if p.Known.DeleteRefused {
		return nil
	}
	return err
}

// followPods learns from the pods that are finishing. It starts from what is stored.
func (w *watchedTargets) followPods(ctx context.Context, stored v1alpha1.IdlerStatus, in *observation) {
	var work busy.Work
	if in.busyQueue == "" && in.unreadQueue == "" {
		work.Unfinished = reading.Known[int64](0)
	}
	for _, t := range w.list {
		if t.pods == nil {
			t.pods = &removedPods{}
			for _, known := range stored.Terminations {
				if t.field == nil && idOf(w.Key.Namespace, known.TargetRef) == t.id {
					t.pods.Known = known.Termination
				}
			}
		}
		if t.workload == nil || t.pods.Known == (v1alpha1.Termination{}) {
			continue
		}
		target, err := t.workload.Get(ctx)
		if err == nil {
			t.pods.ObserveWork(target, work, in.now)
		}
		if err != nil || !t.pods.Watching() {
			t.pods.watch.Stop()
			continue
		}
		pods, err := t.pods.watch.Pods(ctx, w.Cluster.Dynamic, t.workload, target, w.Wake)
		if err != nil {
			t.pods.Unwatched(err, in.now)
			continue
		}
		if wait := t.pods.Observe(target, pods, work, in.now); wait > 0 {
			in.recheckAt(in.now.Add(wait))
		} else {
			t.pods.watch.Stop()
		}
		t.pods.StopReplacements(ctx, w.Cluster.Core, target, pods, in.now)
	}
}

// terminations returns what is to be stored, and the TimeToFinish condition of the first workload that has a fault.
func (w *watchedTargets) terminations(now time.Time) (known []v1alpha1.TargetTermination, worst metav1.Condition) {
	for _, t := range w.list {
		if t.pods == nil || t.pods.Known == (v1alpha1.Termination{}) {
			continue
		}
		known = append(known, v1alpha1.TargetTermination{TargetRef: t.ref.TargetRef, Termination: t.pods.Known})
		c := t.pods.Condition(t.pods.grace(t.pods.Known.TemplateHash), now)
		if c.Type != "" && (worst.Type == "" || worst.Status == metav1.ConditionTrue && c.Status != metav1.ConditionTrue) {
			worst = c
			worst.Message = t.String() + ": " + c.Message
		}
	}
	return known, worst
}
