package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// gapPerEntry spaces the writes of the ConfigMap by its size: 2 s apart for 10,000 entries.
const gapPerEntry = 200 * time.Microsecond

// replicasOnDelete is the least size to leave behind, or zero for none.
func replicasOnDelete(spec *v1alpha1.QueueAutoscalerSpec) int32 {
	if spec.DryRun || spec.ScaleTargetRef.IsCronJob() {
		return 0
	}
	return ptr.Deref(spec.ReplicasOnDelete, 1)
}

// restorer carries out replicasOnDelete. What to restore is kept in a ConfigMap and
// not behind a finalizer, so no deletion ever waits for Weir, and none is missed while it is down.
type restorer struct {
	*runtime.Options
	controller *Controller
	name       types.NamespacedName
	loop       *runtime.Loop[struct{}]

	mu sync.Mutex
	// entries are those of this term. One with no replicas overrules what is stored.
	entries onDeleteEntries
	unsaved bool

	// The loop alone uses these. Stored is the ConfigMap as of term, or nil until it has been read.
	term     context.Context //nolint:containedctx // It is only compared.
	stored   *corev1.ConfigMap
	nextCall time.Time
	failure  error
}

func newRestorer(options Options, controller *Controller) *restorer {
	r := &restorer{Options: &options.Options, controller: controller, name: options.OnDelete, entries: onDeleteEntries{}}
	r.loop = runtime.NewLoop("on-delete", 1, r.step, options.Clock, options.Log)
	options.Leader.OnChange(r.wake)
	return r
}

func (r *restorer) wake() { r.loop.Add(struct{}{}) }

// note takes in what an autoscaler would leave behind. One that cannot see its target changes nothing.
func (r *restorer) note(key types.NamespacedName, in observation) {
	var entry v1alpha1.OnDeleteEntry
	replicas, reason := replicasOnDelete(&in.def.Spec), kube.ReasonOf(in.blocked)
	switch {
	case replicas == 0 || reason == ownership.ReasonTargetOwned || reason == ownership.ReasonTargetIsWeir:
	case in.target == nil:
		return
	default:
		entry = v1alpha1.OnDeleteEntry{
			Namespace: key.Namespace, Autoscaler: key.Name, TargetUID: string(in.target.UID), Replicas: replicas,
			Target: v1alpha1.TargetRef{APIVersion: in.target.APIVersion, Kind: in.target.Kind, Name: in.target.Name},
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.entries[key]
	r.entries[key] = entry
	if before != entry {
		r.unsaved = true
		r.wake()
	}
}

func (r *restorer) step(_ context.Context, _ struct{}, now time.Time) time.Duration {
	term, leading := r.Leader.Term()
	if !leading {
		r.mu.Lock()
		defer r.mu.Unlock()
		clear(r.entries)
		return 0
	}
	if r.term != term {
		r.term = term
		r.stored = nil
		r.nextCall = now
	}
	due := !now.Before(r.nextCall)
	var err error
	if due && r.stored == nil {
		err = r.load(term)
	}
	again := r.restoreOrphans(term)
	if !due {
		return runtime.Soonest(again, r.nextCall.Sub(now))
	}
	if err == nil {
		err = r.save(term, now)
	}
	if err != nil && term.Err() == nil && !kube.SameError(err, r.failure) {
		r.Log.Warn("replicasOnDelete cannot be stored, so a deletion while the scaler is down would restore nothing", "configMap", r.name.String(), "error", err)
	}
	r.failure = err
	if err != nil {
		r.nextCall = now.Add(kube.CallTimeout)
		return runtime.Soonest(again, kube.CallTimeout)
	}
	return again
}

// load adds the stored entries to those that have been noted.
func (r *restorer) load(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	if r.stored, err = readConfigMap(ctx, r.Cluster.Core, r.name); err != nil {
		return err
	}
	stored, err := decodeOnDelete(r.stored)
	if err != nil {
		r.Log.Warn("some of what replicasOnDelete stored cannot be read", "configMap", r.name.String(), "error", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, entry := range stored {
		if noted, found := r.entries[key]; !found {
			r.entries[key] = entry
		} else if noted != entry {
			r.unsaved = true
		}
	}
	return nil
}

func (r *restorer) save(ctx context.Context, now time.Time) error {
	r.mu.Lock()
	if !r.unsaved {
		r.mu.Unlock()
		return nil
	}
	r.unsaved = false
	entries := maps.Clone(r.entries)
	r.mu.Unlock()
	maps.DeleteFunc(entries, func(_ types.NamespacedName, entry v1alpha1.OnDeleteEntry) bool { return entry.Replicas == 0 })
	r.nextCall = now.Add(time.Duration(len(entries)) * gapPerEntry)

	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	err := entries.encode(r.stored)
	if err == nil {
		r.stored, err = writeConfigMap(ctx, r.Cluster.Core, r.stored)
	}
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.unsaved = true
	}
	return err
}

// restoreOrphans restores the target of each autoscaler that has gone. It returns when to try again.
func (r *restorer) restoreOrphans(ctx context.Context) (again time.Duration) {
	r.mu.Lock()
	keys := slices.Collect(maps.Keys(r.entries))
	r.mu.Unlock()
	for _, key := range keys {
		def, found := r.controller.Stored(key)
		if found && replicasOnDelete(&def.Spec) > 0 {
			continue
		}
		r.mu.Lock()
		entry := r.entries[key]
		r.mu.Unlock()
		orphaned := !found && entry.Replicas > 0 && (r.Namespaces.Serves(key.Namespace) || isDeclared(key.Name))
		if orphaned && !r.restore(ctx, entry) {
			again = workload.RediscoverAfter
			continue
		}
		r.drop(key, entry)
	}
	return again
}

// drop forgets an entry, unless it has been noted anew. One that is still stored
// is kept with no replicas, or a later load would bring it back.
func (r *restorer) drop(key types.NamespacedName, entry v1alpha1.OnDeleteEntry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.entries[key] != entry:
	case entry.Replicas > 0:
		r.entries[key] = v1alpha1.OnDeleteEntry{}
		r.unsaved = true
	case r.stored != nil && !r.unsaved:
		delete(r.entries, key)
	}
}

// restore reports whether nothing is left to do for an autoscaler that has gone.
func (r *restorer) restore(ctx context.Context, entry v1alpha1.OnDeleteEntry) (done bool) {
	free, err := r.Owners.Unclaimed(workload.IDOf(entry.Namespace, entry.Target.APIVersion, entry.Target.Kind, entry.Target.Name))
	if err == nil && free {
		err = raise(ctx, r.Targets, entry, func(from int32) {
			r.Events.Eventf(targetOfEntry(entry), corev1.EventTypeNormal, EventRestored, "Up from %d to %d: autoscaler %s was deleted, and replicasOnDelete is %[2]d.", from, entry.Replicas, entry.Autoscaler)
		})
	}
	return err == nil
}

func targetOfEntry(entry v1alpha1.OnDeleteEntry) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: entry.Target.APIVersion, Kind: entry.Target.Kind, Namespace: entry.Namespace, Name: entry.Target.Name, UID: types.UID(entry.TargetUID)}
}

// raise brings an entry's target up to its size, and then calls raised. A target that has gone needs nothing.
func raise(ctx context.Context, targets *workload.Client, entry v1alpha1.OnDeleteEntry, raised func(from int32)) (err error) {
	defer func() {
		if reason := kube.ReasonOf(err); reason == workload.ReasonNotFound || reason == workload.ReasonKindUnknown {
			err = nil
		}
	}()
	kind, err := targets.Find(entry.Target.APIVersion, entry.Target.Kind)
	if err != nil {
		return err
	}
	scale, err := targets.ReadScale(ctx, kind, types.NamespacedName{Namespace: entry.Namespace, Name: entry.Target.Name})
	if err != nil || string(scale.UID) != entry.TargetUID || scale.Spec.Replicas >= entry.Replicas {
		return err
	}
	if _, err = targets.WriteScale(ctx, kind, scale, entry.Replicas); err == nil {
		raised(scale.Spec.Replicas)
	}
	return err
}

// RestoreAll carries out every stored replicasOnDelete, for a release that is being uninstalled.
func RestoreAll(ctx context.Context, u runtime.Uninstall, name types.NamespacedName) error {
	stored, err := readConfigMap(ctx, u.Cluster.Core, name)
	if err != nil {
		return err
	}
	entries, err := decodeOnDelete(stored)
	return errors.Join(err, runtime.ForEach(slices.Collect(maps.Values(entries)), func(entry v1alpha1.OnDeleteEntry) error {
		err := raise(ctx, u.Targets, entry, func(from int32) {
			u.Announce(ctx, targetOfEntry(entry), EventRestored, fmt.Sprintf("Up from %d to %d: Weir is being uninstalled, and replicasOnDelete is %[2]d.", from, entry.Replicas))
		})
		if err != nil {
			return fmt.Errorf("raising %s/%s to %d: %w", entry.Namespace, entry.Target.Name, entry.Replicas, err)
		}
		return nil
	}))
}
