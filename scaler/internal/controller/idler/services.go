package idler

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/kube"
)

var (
	sliceResource   = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")
	serviceResource = corev1.SchemeGroupVersion.WithResource("services")

	sliceView   = kube.View[endpoints]{Convert: endpointsOf, Same: func(a, b endpoints) bool { return reflect.DeepEqual(a, b) }}
	serviceView = kube.View[service]{Convert: serviceOf, Same: func(a, b service) bool { return reflect.DeepEqual(a, b) }}
)

// maxAddresses of each slice are enough to spread the callers of one wake-up.
const maxAddresses = 32

// endpoints is what matters of an EndpointSlice.
type endpoints struct {
	name, service string
	// ready means that it has a ready endpoint other than Weir.
	ready bool
	// addresses are those that serve, and ports their TCP ports by name.
	addresses []string
	ports     map[string]int
	// idler and release are set on a slice of Weir's.
	idler, release string
}

func endpointsOf(object *unstructured.Unstructured) endpoints {
	slice, err := kube.Decode[discoveryv1.EndpointSlice](object)
	if err != nil {
		return endpoints{}
	}
	e := endpoints{name: slice.Name, service: slice.Labels[discoveryv1.LabelServiceName], ports: map[string]int{}}
	if slice.Labels[discoveryv1.LabelManagedBy] == sliceManager {
		e.idler, e.release = slice.Annotations[idlerAnnotation], slice.Annotations[releaseAnnotation]
	}
	for _, endpoint := range slice.Endpoints {
		// The API defines an unset condition as ready. A Service may publish pods as ready that do not serve.
		state := endpoint.Conditions
		ready := ptr.Deref(state.Ready, true)
		e.ready = e.ready || ready && e.idler == ""
		if ptr.Deref(state.Serving, ready) && !ptr.Deref(state.Terminating, false) && len(endpoint.Addresses) > 0 && len(e.addresses) < maxAddresses {
			e.addresses = append(e.addresses, endpoint.Addresses[0])
		}
	}
	for _, port := range slice.Ports {
		if port.Port != nil && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			e.ports[ptr.Deref(port.Name, "")] = int(*port.Port)
		}
	}
	return e
}

// service is what matters of a Service.
type service struct {
	selector string
	headless bool
	// bypass is what bypassOf says. instanceTargets means that it overrules the target type of its Ingresses.
	bypass          string
	instanceTargets bool
	families        []corev1.IPFamily
	// protocols has the application protocol, if any, of each TCP port by name.
	protocols map[string]*string
	targets   map[string]intstr.IntOrString
}

func serviceOf(object *unstructured.Unstructured) service {
	decoded, err := kube.Decode[corev1.Service](object)
	if err != nil {
		return service{}
	}
	spec := decoded.Spec
	s := service{
		selector: labels.Set(spec.Selector).String(), families: spec.IPFamilies, protocols: map[string]*string{}, targets: map[string]intstr.IntOrString{},
		headless: spec.ClusterIP == corev1.ClusterIPNone || spec.Type == corev1.ServiceTypeExternalName,
		bypass:   bypassOf(decoded), instanceTargets: decoded.Annotations[albTargetType] == "instance",
	}
	for _, port := range spec.Ports {
		if cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			s.protocols[port.Name], s.targets[port.Name] = port.AppProtocol, port.TargetPort
		}
	}
	return s
}

// triggerServices must each have a ready endpoint for the group to be awake.
func triggerServices(spec v1alpha1.IdlerSpec) []string {
	names := slices.Clone(spec.TriggerServices)
	for _, wake := range spec.WakeOnRequest {
		if !slices.Contains(names, wake.Service) {
			names = append(names, wake.Service)
		}
	}
	return names
}

// unreadyServices returns those of the Services that have no ready endpoint.
func (i *inputs) unreadyServices(names []string) ([]string, error) {
	if i.services == nil {
		return nil, nil
	}
	ready, err := i.services.Select(i.Key.Namespace, func(e endpoints) bool { return e.ready })
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(ready, func(e endpoints) bool { return e.service == name })
	}), nil
}
