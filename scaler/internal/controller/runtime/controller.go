// Package runtime is what every controller shares: the registry of objects, the
// work loop, the leader's term, the clock, backoff, conditions, events and metrics.
package runtime

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/input/feed"
	"github.com/weirscale/weir/scaler/internal/input/promql"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/panics"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// Leadership says whether this scaler may write.
type Leadership interface {
	// Term returns a context that ends with the right to write, or nil and false.
	Term() (context.Context, bool)
	OnChange(listener func())
}

// Options are what every controller works with.
type Options struct {
	Cluster    *kube.Cluster
	Namespaces kube.Namespaces
	// Selector picks the objects to run. The others still own their targets.
	Selector labels.Selector
	Leader   Leadership
	Owners   *ownership.Index
	Targets  *workload.Client
	Feed     *feed.Feed
	// Prometheus may be nil.
	Prometheus *promql.Client
	Clock      clock.WithDelayedExecution
	Events     record.EventRecorder
	Log        *slog.Logger
}

// Reconciler runs one object for one term of leadership, or for the time between
// two. Its calls never overlap. They return the wait from now until the next
// unprompted one, or zero for none.
type Reconciler[T Object] interface {
	Reconcile(term context.Context, object T, now time.Time) time.Duration
	StandBy(ctx context.Context, object T, now time.Time) time.Duration
	Close()
}

// Instance is what a Reconciler knows of its place.
type Instance struct {
	*Options
	Key   types.NamespacedName
	Began time.Time
	// Wake asks for a reconcile. It never blocks.
	Wake func()
	// Prometheus is that of the Options, as the object's namespace may use it.
	Prometheus promql.Tenant
	kind       string
	term       context.Context
}

// Term returns the instance's term, and whether that is still in force.
func (i *Instance) Term() (context.Context, bool) {
	current, leading := i.Leader.Term()
	return i.term, leading && current == i.term
}

// Controller reconciles each object of one kind when something about it changes.
type Controller[T Object] struct {
	*Registry[T]
	loop *Loop[types.NamespacedName]
	// running holds a *running[T] by key.
	running sync.Map
	// crashed holds, by key, when an object whose reconcile has panicked is tried again.
	crashed sync.Map
}

type running[T Object] struct {
	Reconciler[T]
	uid  types.UID
	term context.Context
}

// NewController returns a Controller that does nothing until Run.
func NewController[T Object](options Options, kind Kind[T]) *Controller[T] {
	c := &Controller[T]{}
	c.loop = NewLoop(kind.Name, kind.Workers, c.step, options.Clock, options.Log)
	c.Registry = newRegistry(&options, kind, c.loop.Add)
	options.Owners.Register(kind.Name, c)
	options.Leader.OnChange(c.WakeAll)
	return c
}

// Run works until ctx ends.
func (c *Controller[T]) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.loop.Run(ctx) })
	for _, watch := range c.watches {
		group.Go(func() error {
			watch.Run(ctx, c.options.Cluster.Dynamic)
			return nil
		})
	}
	err := group.Wait()
	for _, r := range c.running.Range {
		r.(*running[T]).Close()
	}
	return err
}

// crashPause keeps a panic that comes with every reading from filling the log.
const crashPause = 10 * time.Second

// step keeps a panic to its own object. The reconciler's state may be half
// changed by then, so the next one starts from what is stored, as after a restart.
func (c *Controller[T]) step(ctx context.Context, key types.NamespacedName, now time.Time) (wait time.Duration) {
	if until, found := c.crashed.Load(key); found && now.Before(until.(time.Time)) {
		return until.(time.Time).Sub(now)
	}
	c.crashed.Delete(key)
	caught := panics.Catch(func() { wait = c.reconcile(ctx, key, now) })
	if caught == nil {
		return wait
	}
	c.crashed.Store(key, now.Add(crashPause))
	if r, found := c.running.LoadAndDelete(key); found {
		_ = panics.Catch(r.(*running[T]).Close)
	}
	c.kind.Forget(key)
	instance := c.newInstance(ctx, key, now)
	var subject *corev1.ObjectReference
	if object, found := c.Stored(key); found && object.GetUID() != "" {
		subject = instance.Reference(object.GetUID())
	}
	instance.Announce(subject, corev1.EventTypeWarning, EventInternalError, Clip(caught.Error()), "stack", caught.Stack)
	return crashPause
}

func (c *Controller[T]) newInstance(term context.Context, key types.NamespacedName, now time.Time) *Instance {
	return &Instance{
		Options: c.options, Key: key, Began: now, Wake: func() { c.Wake(key) },
		Prometheus: c.options.Prometheus.For(key.Namespace), kind: c.kind.Name, term: term,
	}
}

func (c *Controller[T]) reconcile(ctx context.Context, key types.NamespacedName, now time.Time) time.Duration {
	object, served := c.Served(key)
	stored, _ := c.running.Load(key)
	r, _ := stored.(*running[T])
	if r != nil && (!served || r.uid != object.GetUID()) {
		r.Close()
		c.running.Delete(key)
		c.kind.Forget(key)
		r = nil
	}
	if !served {
		return 0
	}
	term, leading := c.options.Leader.Term()
	if r == nil || r.term != term {
		if r != nil {
			defer r.Close() // After its successor has subscribed, so that shared watches stay warm.
		}
		r = &running[T]{c.kind.New(c.newInstance(term, key, now)), object.GetUID(), term}
		c.running.Store(key, r)
	}
	if leading {
		return r.Reconcile(term, object, now)
	}
	return r.StandBy(ctx, object, now)
}
