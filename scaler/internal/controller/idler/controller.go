// Package idler runs Idlers: it records what each member of a group has, puts
// the members to sleep, and later gives each its own back. reconcile.go has the four steps.
package idler

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// workers mostly wait on the API server, so a few slow groups leave the others alone.
const workers = 16

// Options are what a Controller works with.
type Options struct {
	runtime.Options
	Fields []workload.AllowedField
	// Requests is nil where wakeOnRequest is off.
	Requests *Requests
	// Observer may be nil.
	Observer Observer
}

// Controller runs every Idler.
type Controller struct {
	*runtime.Controller[*v1alpha1.Idler]
	// Metrics has the Idlers that this scaler runs, while it is the leader.
	Metrics    runtime.Metrics[series]
	options    Options
	members    memberReader
	namespaces *namespaces
	// versions follows field targets, and slices the endpoints of Services.
	versions    *kube.Pool[string]
	slices      *kube.Pool[endpoints]
	services    *kube.Pool[service]
	routes      *kube.Pool[route]
	sliceWriter sliceWriter
	// sweeps has a key for each scope that may hold slices which nobody needs.
	sweeps *runtime.Loop[string]
}

// NewController returns a Controller that does nothing until Run.
func NewController(options Options) *Controller {
	client := options.Cluster.Dynamic
	c := &Controller{
		options: options,
		namespaces: &namespaces{
			client: options.Cluster.Core, fragile: append([]string{options.Owners.Self().Namespace}, options.Namespaces...),
		},
		members:  memberReader{client: client, workloads: options.Targets, allowed: options.Fields},
		versions: kube.NewPool(client, options.Namespaces, kube.View[string]{Convert: (*unstructured.Unstructured).GetResourceVersion}),
		slices:   kube.NewPool(client, options.Namespaces, sliceView),
		services: kube.NewPool(client, options.Namespaces, serviceView),
		routes:   kube.NewPool(client, options.Namespaces, routeView),
	}
	c.sweeps = runtime.NewLoop("EndpointSlices", 1, c.sweep, options.Clock, options.Log)
	if options.Requests != nil {
		c.sliceWriter = sliceWriter{
			client: client, role: options.Requests.Role, clusterWide: slices.Equal(options.Namespaces, kube.AllNamespaces), release: options.Owners.Self().String(),
		}
		options.Leader.OnChange(func() {
			for _, scope := range options.Namespaces {
				c.sweeps.Add(scope)
			}
		})
	}
	c.Controller = runtime.NewController(options.Options, runtime.Kind[*v1alpha1.Idler]{
		Name: ownership.Idler, Resource: v1alpha1.Idlers, Workers: workers, Claims: claims, New: c.newReconciler,
		Decode: func(object *unstructured.Unstructured) *v1alpha1.Idler {
			idler, err := decode(object)
			if err != nil {
				// Writing its status would lose the records that could not be read.
				options.Log.Error("leaving an Idler alone", "idler", object.GetNamespace()+"/"+object.GetName(), "error", err)
			}
			return idler
		},
		Forget: func(key types.NamespacedName) {
			c.Metrics.Forget(key)
			if options.Observer != nil {
				options.Observer.ForgetIdler(key)
			}
		},
	})
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) error {
	defer c.versions.Close()
	defer c.slices.Close()
	defer c.services.Close()
	defer c.routes.Close()
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return c.Controller.Run(ctx) })
	running.Go(func() error { return c.sweeps.Run(ctx) })
	return running.Wait()
}

// List returns a copy of every Idler in the namespaces served, by namespace and name.
func (c *Controller) List() (idlers []v1alpha1.Idler) {
	for _, idler := range c.All() {
		idlers = append(idlers, *idler.DeepCopy())
	}
	slices.SortFunc(idlers, func(a, b v1alpha1.Idler) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return idlers
}

func claims(idler *v1alpha1.Idler) (all []ownership.Claim) {
	status, since := idler.Status, idler.CreationTimestamp.Time
	asleep := ptr.Deref(idler.Spec.WantIdle, false) || status.Phase.Asleep() || status.Phase == v1alpha1.PhaseWaking && !status.AutoscalersResumed
	for _, target := range idler.Spec.Targets {
		all = append(all, ownership.Claim{Ref: workload.Ref{Namespace: idler.Namespace, TargetRef: target.TargetRef}, Since: since, Owns: true, Asleep: asleep})
	}
	for _, record := range status.Records {
		all = append(all, ownership.Claim{Ref: workload.Ref{Namespace: idler.Namespace, TargetRef: record.TargetRef}, Since: since, Recorded: true, Replicas: record.Replicas})
	}
	return all
}
