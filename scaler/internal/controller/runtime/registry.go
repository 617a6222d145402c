package runtime

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/panics"
)

// Object is a pointer to one version of an object, which is never changed.
type Object interface {
	comparable
	metav1.Object
}

// Kind is what sets one controller apart from another.
type Kind[T Object] struct {
	Name     string
	Resource schema.GroupVersionResource
	Workers  int
	// Decode returns nil for an object that is to be taken as absent.
	Decode func(*unstructured.Unstructured) T
	Claims func(T) []ownership.Claim
	New    func(*Instance) Reconciler[T]
	// Forget is called once an object is gone, or is no longer this scaler's.
	Forget func(types.NamespacedName)
}

// Registry holds the latest version of every object of a kind, from the watches
// or from this scaler's own calls, and keeps their claims current. A kind whose
// CRD is not installed has no objects, and is picked up later.
type Registry[T Object] struct {
	options *Options
	kind    Kind[T]
	wake    func(types.NamespacedName)
	watches map[string]*kube.Watch[T]

	mu      sync.RWMutex
	objects map[types.NamespacedName]T
}

func newRegistry[T Object](options *Options, kind Kind[T], wake func(types.NamespacedName)) *Registry[T] {
	r := &Registry[T]{options: options, kind: kind, wake: wake, watches: map[string]*kube.Watch[T]{}, objects: map[types.NamespacedName]T{}}
	for _, scope := range options.Namespaces {
		r.watches[scope] = kube.NewWatch(kube.WatchOptions[T]{
			Resource: kind.Resource, Namespace: scope, View: kube.View[T]{Convert: r.decode},
			OnChange: func(key types.NamespacedName) {
				object, _, _ := r.watches[scope].Get(key)
				r.put(key, object, true)
			},
			OnState: func() {
				r.logState(scope)
				options.Owners.WakeAll()
			},
		})
	}
	return r
}

// decode runs in a watch, which no reconcile's recovery covers. An object that sets off a panic is taken as absent.
func (r *Registry[T]) decode(stored *unstructured.Unstructured) (object T) {
	if caught := panics.Catch(func() { object = r.kind.Decode(stored) }); caught != nil {
		r.options.Log.Error("leaving an object alone", "kind", r.kind.Name, "object", keyOf(stored).String(), "error", caught, "stack", caught.Stack)
	}
	return object
}

func (r *Registry[T]) logState(scope string) {
	log := r.options.Log.With("resource", r.kind.Resource.Resource, "namespace", scope)
	switch err := r.watches[scope].Err(); {
	case err == nil:
		log.Info("watching objects")
	case apierrors.IsNotFound(err):
		log.Info("the CRD is not installed; objects are picked up once it is")
	case !errors.Is(err, kube.ErrSyncing) && !errors.Is(err, context.Canceled):
		log.Error("cannot watch objects", "error", err)
	}
}

// Declare adds an object that the API server does not hold, and so has no UID.
func (r *Registry[T]) Declare(object T) { r.put(keyOf(object), object, true) }

// Update takes the answer to a call. It adds no object, or a late answer would
// bring back one that was deleted.
func (r *Registry[T]) Update(object T) { r.put(keyOf(object), object, false) }

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (r *Registry[T]) put(key types.NamespacedName, object T, mayAdd bool) {
	var gone T
	r.mu.Lock()
	defer r.mu.Unlock()
	before, had := r.objects[key]
	same := had && object != gone && before.GetUID() == object.GetUID()
	if !same && !mayAdd || same && !newer(object, before) {
		return
	}
	var claims []ownership.Claim
	if object == gone {
		delete(r.objects, key)
	} else {
		r.objects[key], claims = object, r.kind.Claims(object)
	}
	r.options.Owners.Set(ownership.Claimant{Kind: r.kind.Name, NamespacedName: key}, claims)
	r.wake(key)
}

func newer(a, b metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err != nil || order > 0
}

// Stored returns the object of key, whoever is to run it.
func (r *Registry[T]) Stored(key types.NamespacedName) (T, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	object, found := r.objects[key]
	return object, found
}

// Served returns the object of key, and whether this scaler is to run it.
func (r *Registry[T]) Served(key types.NamespacedName) (T, bool) {
	object, found := r.Stored(key)
	return object, found && (object.GetUID() == "" || r.options.Selector.Matches(labels.Set(object.GetLabels())))
}

// All returns every object, in no order.
func (r *Registry[T]) All() []T {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.objects))
}

// Wake asks for a reconcile of one object.
func (r *Registry[T]) Wake(key types.NamespacedName) { r.wake(key) }

// WakeAll asks for a reconcile of every object.
func (r *Registry[T]) WakeAll() {
	for _, object := range r.All() {
		r.wake(keyOf(object))
	}
}

// Err says why the objects of namespace are not all known, or is nil.
func (r *Registry[T]) Err(namespace string) error {
	if watch := r.watches[r.options.Namespaces.Scope(namespace)]; watch != nil {
		if err := watch.Err(); !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// Started reports whether every watch has had its first answer, good or bad.
func (r *Registry[T]) Started() bool {
	return !slices.ContainsFunc(r.options.Namespaces, func(scope string) bool { return errors.Is(r.Err(scope), kube.ErrSyncing) })
}
