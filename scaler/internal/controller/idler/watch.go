package idler

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// watchedTarget is a listed member and the watch that tells when it changes.
type watchedTarget struct {
	member
	// disowned is why it is not this group's to put to sleep, or nil.
	disowned error
	workload *workload.Handle
	object   *kube.Subscription[string]
	// size is what the watch of a workload last said.
	size Size
	pods *removedPods
}

// watchedTargets are the members that the spec lists.
type watchedTargets struct {
	*runtime.Instance
	members  memberReader
	versions *kube.Pool[string]
	list     []*watchedTarget
	// changed is set by the watches.
	changed atomic.Bool
}

// updateSpec keeps the watches of the members that stay, and closes the others.
func (w *watchedTargets) updateSpec(targets []v1alpha1.IdlerTarget) {
	before := w.list
	w.list = nil
	for _, target := range targets {
		next := &watchedTarget{member: newMember(w.Key.Namespace, target)}
		if slices.ContainsFunc(w.list, func(t *watchedTarget) bool { return t.sameSetting(next.memberKey) }) {
			continue // Listed twice, under two versions of its API.
		}
		if at := slices.IndexFunc(before, func(t *watchedTarget) bool { return t.ref == next.ref && t.path == next.path }); at >= 0 {
			next.workload, next.object, next.size = before[at].workload, before[at].object, before[at].size
			next.pods = before[at].pods
			before = slices.Delete(before, at, at+1)
		}
		w.list = append(w.list, next)
	}
	for _, t := range before {
		if t.workload != nil {
			t.workload.Close()
		}
		if t.object != nil {
			t.object.Close()
		}
		if t.pods != nil {
			t.pods.watch.Stop()
		}
	}
}

// moved reports whether a member or its owner has changed since the last call.
func (w *watchedTargets) moved() bool {
	moved := w.changed.Swap(false)
	for _, t := range w.list {
		before := t.disowned
		t.disowned = w.Owners.CheckIdler(w.Key.Name, t.id)
		moved = moved || !kube.SameError(before, t.disowned)
	}
	return moved
}

func (w *watchedTargets) notify() {
	w.changed.Store(true)
	w.Wake()
}

// watch makes sure that a member is watched, and returns what the watch finds wrong.
func (w *watchedTargets) watch(ctx context.Context, t *watchedTarget) error {
	if t.field == nil {
		if t.workload == nil {
			t.workload = w.Targets.Open(t.ref, w.notify)
		}
		target, err := t.workload.Get(ctx)
		t.size = sizeOf(target, err)
		return err
	}
	if t.object == nil {
		kind, err := w.members.kindOf(t.member)
		if err != nil {
			return err
		}
		t.object = w.versions.Subscribe(kind.Resource, t.ref.Object(), w.notify)
	}
	_, found, err := t.object.Get(t.ref.Object())
	if err == nil && !found {
		return t.missing()
	}
	return err
}

// size is as of the last sync, which every change of a member brings.
func (w *watchedTargets) size() Size {
	total := noSize
	for _, t := range w.list {
		if t.field == nil && t.disowned == nil {
			total = Size{total.Replicas.Plus(t.size.Replicas), total.Ready.Plus(t.size.Ready)}
		}
	}
	return total
}
