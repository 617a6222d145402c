// Package autoscaler runs QueueAutoscalers, whether they are objects or were
// declared in the environment. reconcile.go has the four steps.
package autoscaler

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
)

// workers mostly wait, on the API server, so there are enough of
// them that a few slow autoscalers leave the others alone.
const workers = 64

// Options are what a Controller works with.
type Options struct {
	runtime.Options
	Declared []v1alpha1.QueueAutoscaler
	// State names the ConfigMap that holds the status of Declared, and OnDelete the one for replicasOnDelete.
	State, OnDelete types.NamespacedName
	Observers       []Observer
	// GuardsEvictions means that evicted pods get time to finish too.
	GuardsEvictions bool
}

// Controller runs every autoscaler.
type Controller struct {
	*runtime.Controller[*definition]
	observers       []Observer
	statuses        statusWriters
	stateStore      store
	surveyor        *surveyor
	restorer        *restorer
	owners          *ownership.Index
	guardsEvictions bool
}

// NewController returns a Controller that does nothing until Run.
func NewController(options Options) *Controller {
	c := &Controller{
		observers: options.Observers, statuses: newStatusWriters(options.Options),
		stateStore: newStateStore(options), surveyor: newSurveyor(&options.Options),
		owners: options.Owners, guardsEvictions: options.GuardsEvictions,
	}
	c.restorer = newRestorer(options, c)
	c.Controller = runtime.NewController(options.Options, runtime.Kind[*definition]{
		Name: ownership.Autoscaler, Resource: v1alpha1.QueueAutoscalers, Workers: workers,
		Decode: decode, Claims: (*definition).claims, New: c.newReconciler,
		Forget: func(key types.NamespacedName) {
			c.restorer.wake()
			for _, observer := range c.observers {
				observer.Forget(key)
			}
		},
	})
	for _, declared := range options.Declared {
		c.Declare(&definition{QueueAutoscaler: declared})
	}
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) error {
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return c.Controller.Run(ctx) })
	for _, writer := range c.statuses {
		running.Go(func() error { return writer.Run(ctx) })
	}
	running.Go(func() error { return c.restorer.loop.Run(ctx) })
	return running.Wait()
}
