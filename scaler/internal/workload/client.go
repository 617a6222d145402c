package workload

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"

	"github.com/weirscale/weir/scaler/internal/kube"
)

// ErrMoved means that somebody else changed the size first, so whatever was
// decided from the old one must be decided again.
var ErrMoved = errors.New("the target's size changed meanwhile")

// Client reads and writes the scale of workloads.
type Client struct {
	*Kinds
	dynamic   dynamic.Interface
	workloads *kube.Pool[Target]
	hpas      *kube.Pool[HPA]
	jobs      *kube.Pool[job]
	clock     clock.PassiveClock
}

// NewClient returns a Client that watches a kind only while a Handle needs it.
func NewClient(cluster *kube.Cluster, namespaces kube.Namespaces, clock clock.PassiveClock) *Client {
	return &Client{
		Kinds:     NewKinds(cluster.Discovery),
		dynamic:   cluster.Dynamic,
		workloads: kube.NewPool(cluster.Dynamic, namespaces, kube.View[Target]{Convert: targetOf, Same: sameTarget}),
		hpas:      kube.NewPool(cluster.Dynamic, namespaces, kube.View[HPA]{Convert: HPAOf, Same: func(a, b HPA) bool { return a == b }}),
		jobs:      kube.NewPool(cluster.Dynamic, namespaces, kube.View[job]{Convert: jobOf, Same: func(a, b job) bool { return a == b }}),
		clock:     clock,
	}
}

// Close stops every watch.
func (c *Client) Close() {
	c.workloads.Close()
	c.hpas.Close()
	c.jobs.Close()
}

// Read asks the API server for a workload. Only a built-in kind tells its size so.
func (c *Client) Read(ctx context.Context, kind Kind, object types.NamespacedName) (Target, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	answer, err := c.dynamic.Resource(kind.Resource).Namespace(object.Namespace).Get(ctx, object.Name, metav1.GetOptions{})
	if err != nil {
		return Target{}, kube.Call{Verb: "get", Resource: kind.Resource.GroupResource(), Namespace: object.Namespace}.Explain(err)
	}
	return targetOf(answer), nil
}

// ReadScale asks the API server for a workload's /scale.
func (c *Client) ReadScale(ctx context.Context, kind Kind, object types.NamespacedName) (*autoscalingv1.Scale, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	answer, err := c.dynamic.Resource(kind.Resource).Namespace(object.Namespace).Get(ctx, object.Name, metav1.GetOptions{}, "scale")
	if err != nil {
		return nil, explain("get", kind, object, err)
	}
	return kube.Decode[autoscalingv1.Scale](answer)
}

// WriteScale changes a workload from the size in seen to replicas. A conflict
// is retried for as long as that size stands; otherwise it returns ErrMoved.
func (c *Client) WriteScale(ctx context.Context, kind Kind, seen *autoscalingv1.Scale, replicas int32) (*autoscalingv1.Scale, error) {
	return c.updateScale(ctx, kind, seen, replicas, metav1.UpdateOptions{FieldManager: kube.FieldManager})
}

// DryRunScale returns the error that WriteScale would, and changes nothing.
func (c *Client) DryRunScale(ctx context.Context, kind Kind, seen *autoscalingv1.Scale, replicas int32) error {
	_, err := c.updateScale(ctx, kind, seen, replicas, metav1.UpdateOptions{FieldManager: kube.FieldManager, DryRun: []string{metav1.DryRunAll}})
	return err
}

// ActiveReplicaSets counts those of a Deployment that are to have pods. In a rollout there are several.
func (c *Client) ActiveReplicaSets(ctx context.Context, deployment Target, selector string) (active int, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	resource := appsv1.SchemeGroupVersion.WithResource("replicasets")
	sets, err := c.dynamic.Resource(resource).Namespace(deployment.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return 0, kube.Call{Verb: "list", Resource: resource.GroupResource(), Namespace: deployment.Namespace}.Explain(err)
	}
	for i := range sets.Items {
		set := &sets.Items[i]
		owner := metav1.GetControllerOfNoCopy(set)
		if owner != nil && owner.UID == deployment.UID && count(set, "spec", "replicas").Or(0) > 0 {
			active++
		}
	}
	return active, nil
}

func (c *Client) updateScale(ctx context.Context, kind Kind, seen *autoscalingv1.Scale, replicas int32, options metav1.UpdateOptions) (*autoscalingv1.Scale, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	object := types.NamespacedName{Namespace: seen.Namespace, Name: seen.Name}
	next := &unstructured.Unstructured{}
	next.SetGroupVersionKind(autoscalingv1.SchemeGroupVersion.WithKind("Scale"))
	next.SetNamespace(seen.Namespace)
	next.SetName(seen.Name)
	next.SetResourceVersion(seen.ResourceVersion)
	if err := unstructured.SetNestedField(next.Object, int64(replicas), "spec", "replicas"); err != nil {
		return nil, err
	}

	var answer *unstructured.Unstructured
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		answer, err = c.dynamic.Resource(kind.Resource).Namespace(seen.Namespace).
			Update(ctx, next, options, "scale")
		if !apierrors.IsConflict(err) {
			return explain("update", kind, object, err)
		}
		// /scale shares its version with the workload, whose status churns.
		current, readErr := c.ReadScale(ctx, kind, object)
		if readErr != nil {
			return readErr
		}
		if current.Spec.Replicas != seen.Spec.Replicas || current.UID != seen.UID {
			return ErrMoved
		}
		next.SetResourceVersion(current.ResourceVersion)
		return explain("update", kind, object, err)
	})
	if err != nil {
		return nil, err
	}
	return kube.Decode[autoscalingv1.Scale](answer)
}

func explain(verb string, kind Kind, object types.NamespacedName, err error) error {
	if apierrors.IsNotFound(err) {
		return notFound(kind, object)
	}
	return kube.Call{Verb: verb, Resource: kind.Resource.GroupResource(), Subresource: "scale", Namespace: object.Namespace}.Explain(err)
}

func notFound(kind Kind, object types.NamespacedName) error {
	problem := kube.Problemf(ReasonNotFound, "there is no %s %s in namespace %s", kind.Name, object.Name, object.Namespace)
	problem.Cause = apierrors.NewNotFound(kind.Resource.GroupResource(), object.Name)
	return problem
}
