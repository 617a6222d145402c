package kube

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// Objects follows one of Weir's own kinds in every namespace that is served.
// A kind whose CRD is not installed has no objects, and is picked up later.
type Objects[T any] struct {
	namespaces Namespaces
	watches    map[string]*Watch[T]
}

// NewObjects makes a Watch from options for each of namespaces.
func NewObjects[T any](namespaces Namespaces, options WatchOptions[T], log *slog.Logger) *Objects[T] {
	objects := &Objects[T]{namespaces: namespaces, watches: map[string]*Watch[T]{}}
	for _, scope := range namespaces {
		scoped := options
		scoped.Namespace = scope
		scoped.OnState = func() {
			log := log.With("resource", options.Resource.Resource, "namespace", scope)
			switch err := objects.watches[scope].Err(); {
			case err == nil:
				log.Info("watching objects")
			case apierrors.IsNotFound(err):
				log.Info("the CRD is not installed; objects are picked up once it is")
			case !errors.Is(err, ErrSyncing) && !errors.Is(err, context.Canceled):
				log.Error("cannot watch objects", "error", err)
			}
			if options.OnState != nil {
				options.OnState()
			}
		}
		objects.watches[scope] = NewWatch(scoped)
	}
	return objects
}

// Run keeps the watches current until ctx ends.
func (o *Objects[T]) Run(ctx context.Context, client dynamic.Interface) {
	var running sync.WaitGroup
	for _, watch := range o.watches {
		running.Go(func() { watch.Run(ctx, client) })
	}
	running.Wait()
}

// Get returns one object as last seen.
func (o *Objects[T]) Get(key types.NamespacedName) (view T, found bool) {
	if watch := o.watches[o.namespaces.Scope(key.Namespace)]; watch != nil {
		view, found, _ = watch.Get(key)
	}
	return view, found
}

// Err says why the objects of namespace are not all known, or is nil.
func (o *Objects[T]) Err(namespace string) error {
	watch := o.watches[o.namespaces.Scope(namespace)]
	if watch == nil {
		return nil
	}
	if err := watch.Err(); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// Started reports whether every watch has had its first answer, good or bad.
func (o *Objects[T]) Started() bool {
	for _, watch := range o.watches {
		if errors.Is(watch.Err(), ErrSyncing) {
			return false
		}
	}
	return true
}
