package idler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
)

// A load balancer that registers pods itself, and a traffic policy of Local, pass
// Weir's endpoint by. No request would reach Weir, so such a group must not sleep.

const (
	albTargetType = "alb.ingress.kubernetes.io/target-type"
	nlbTargetType = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"
	awsType       = "service.beta.kubernetes.io/aws-load-balancer-type"
	// GKE puts cloud.google.com/neg on every Service, and this on those that it has made groups for.
	negStatus = "cloud.google.com/neg-status"
)

// bypassOf says how a Service shows that its callers would not come to Weir, or is "".
func bypassOf(s *corev1.Service) string {
	switch {
	case s.Spec.InternalTrafficPolicy != nil && *s.Spec.InternalTrafficPolicy == corev1.ServiceInternalTrafficPolicyLocal:
		return "has internalTrafficPolicy Local, under which kube-proxy ignores Weir's endpoint: set it to Cluster"
	case s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal:
		return "has externalTrafficPolicy Local, under which kube-proxy ignores Weir's endpoint: set it to Cluster"
	case s.Annotations[negStatus] != "":
		return "is behind GKE's network endpoint groups, which lead straight to its pods: turn them off with the annotation cloud.google.com/neg"
	case s.Annotations[albTargetType] == "ip" || s.Annotations[nlbTargetType] == "ip" || s.Annotations[awsType] == "nlb-ip":
		return ipTargets("by its annotations")
	}
	return ""
}

func ipTargets(evidence string) string {
	return fmt.Sprintf("is behind an AWS load balancer with IP targets (%s), which lead straight to its pods: use the target type instance", evidence)
}

// route is an Ingress or a TargetGroupBinding, with the Services whose pods it registers by IP.
type route struct {
	name     string
	services []string
}

var routeView = kube.View[route]{Convert: routeOf, Same: func(a, b route) bool { return slices.Equal(a.services, b.services) }}

func routeOf(object *unstructured.Unstructured) route {
	r := route{name: object.GetKind() + " " + object.GetName()}
	if object.GetKind() != "Ingress" {
		targetType, _, _ := unstructured.NestedString(object.Object, "spec", "targetType")
		if name, _, _ := unstructured.NestedString(object.Object, "spec", "serviceRef", "name"); targetType == "ip" {
			r.services = []string{name}
		}
		return r
	}
	ingress, err := kube.Decode[networkingv1.Ingress](object)
	if err != nil || ingress.Annotations[albTargetType] != "ip" {
		return r
	}
	add := func(backend *networkingv1.IngressBackend) {
		if backend != nil && backend.Service != nil {
			r.services = append(r.services, backend.Service.Name)
		}
	}
	add(ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		for _, path := range cmp.Or(rule.HTTP, new(networkingv1.HTTPIngressRuleValue)).Paths {
			add(&path.Backend)
		}
	}
	return r
}

// routes follows those of one namespace.
type routes []*kube.Subscription[route]

// watchRoutes leaves out the kinds that the cluster does not have.
func watchRoutes(instance *runtime.Instance, pool *kube.Pool[route]) routes {
	namespace := types.NamespacedName{Namespace: instance.Key.Namespace}
	all := routes{pool.Subscribe(networkingv1.SchemeGroupVersion.WithResource("ingresses"), namespace, instance.Wake)}
	for _, apiVersion := range []string{"elbv2.k8s.aws/v1beta1", "eks.amazonaws.com/v1"} {
		if kind, err := instance.Targets.Find(apiVersion, "TargetGroupBinding"); err == nil {
			all = append(all, pool.Subscribe(kind.Resource, namespace, instance.Wake))
		}
	}
	return all
}

func (r routes) close() {
	for _, watch := range r {
		watch.Close()
	}
}

// bypass is like bypassOf. A kind that cannot be read tells nothing, but one that is being listed is waited for.
func (r routes) bypass(namespace, name string, s service) (string, error) {
	if s.bypass != "" || s.instanceTargets {
		return s.bypass, nil
	}
	for _, watch := range r {
		found, err := watch.Select(namespace, func(one route) bool { return slices.Contains(one.services, name) })
		if len(found) > 0 {
			return ipTargets("see " + slices.MinFunc(found, func(a, b route) int { return cmp.Compare(a.name, b.name) }).name), nil
		}
		if errors.Is(err, kube.ErrSyncing) {
			return "", err
		}
	}
	return "", nil
}
