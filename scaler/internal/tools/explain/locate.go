package explain

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/weirscale/weir/scaler/internal/kube/leader"
	"github.com/weirscale/weir/shared/settings"
)

// The chart's label on its pods, its name for the scaler's port, and the scaler's own defaults.
const (
	podSelector = "app.kubernetes.io/name=weir"
	portName    = "scaler"
	defaultPort = "9482"
	defaultName = "weir"
)

// AtAddress returns the scaler at a URL, or at a host and port.
func AtAddress(address string, trust *tls.Config) (*Scaler, error) {
	plain := !strings.Contains(address, "://")
	if plain {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		// The parser's error would quote a password.
		return nil, errors.New("--address: expected a scaler's address, such as localhost:9482 or https://weir.example:9482")
	}
	parsed.Path, parsed.RawQuery, parsed.Fragment = strings.TrimSuffix(parsed.Path, "/"), "", ""
	s := &Scaler{
		name: "the scaler at " + parsed.Host, base: parsed.String(),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}},
		remedy: "Check the address, and that any `kubectl port-forward` to it is still running.",
	}
	if plain {
		parsed.Scheme = "https"
		s.secure = parsed.String()
	}
	return s, nil
}

// InPod returns the scaler that listens at address in this pod. From a standby
// it reaches the leader by its pod's IP, which it looks up in cluster.
func InPod(address string, cluster func() (*rest.Config, error)) (*Scaler, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("WEIR_METRICS_ADDRESS: %w", err)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	// No certificate names loopback or a pod's IP, and nothing secret is sent.
	unverified := &tls.Config{InsecureSkipVerify: true}
	s, err := AtAddress(net.JoinHostPort(host, port), unverified)
	if err != nil {
		return nil, err
	}
	s.remedy = "That address is from WEIR_METRICS_ADDRESS. Run this in the scaler's container, or pass --address or --kubeconfig."
	s.peer = func(ctx context.Context, namespace, name string) (*Scaler, error) {
		config, err := cluster()
		if err != nil {
			return nil, err
		}
		pods, err := findPods(ctx, config, namespace, name)
		if err != nil {
			return nil, err
		}
		if len(pods) == 0 {
			return nil, errors.New("its pod is not running")
		}
		leader, err := AtAddress(net.JoinHostPort(pods[0].Status.PodIP, cmp.Or(scalerPort(&pods[0]), port)), unverified)
		if err == nil {
			leader.remedy = "A NetworkPolicy may be in the way."
			leader.readKey = keyReader(config, &pods[0])
		}
		return leader, err
	}
	return s, nil
}

// InCluster returns every scaler that the chart has installed, reached through
// the API server. Where is empty, NAMESPACE or NAMESPACE/POD. A user who may not
// list every namespace's pods gets those in home.
func InCluster(ctx context.Context, config *rest.Config, where, home string) ([]*Scaler, error) {
	namespace, name, _ := strings.Cut(where, "/")
	pods, err := findPods(ctx, config, namespace, name)
	if apierrors.IsForbidden(err) && namespace == "" {
		namespace = home
		pods, err = findPods(ctx, config, namespace, "")
	}
	const otherwise = "Say where it runs with --scaler NAMESPACE[/POD], or pass --address."
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot look for the scaler's pod: %w\n%s", err, otherwise)
	case len(pods) == 0 && name != "":
		return nil, fmt.Errorf("there is no running pod %s", where)
	case len(pods) == 0:
		return nil, fmt.Errorf("no running scaler has the label %s in %s.\n%s", podSelector, cmp.Or(namespace, "any namespace"), otherwise)
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	scalers := make([]*Scaler, len(pods))
	for i := range pods {
		scalers[i] = throughProxy(client, server, pods[i].Namespace, pods[i].Name, cmp.Or(scalerPort(&pods[i]), defaultPort), keyReader(config, &pods[i]))
	}
	return scalers, nil
}

func throughProxy(client *http.Client, server *url.URL, namespace, pod, port string, readKey func(context.Context) (string, error)) *Scaler {
	proxy := func(scheme string) string {
		return server.JoinPath("api/v1/namespaces", namespace, "pods", scheme+url.PathEscape(pod)+":"+port, "proxy").String()
	}
	return &Scaler{
		name: fmt.Sprintf("the scaler in pod %s/%s", namespace, pod), client: client, base: proxy(""), secure: proxy("https:"), readKey: readKey,
		remedy: "That needs the rights to get pods/proxy and leases, and a route from the API server to the pod. Without them, run:\n" + execCommand(namespace, pod),
		peer: func(_ context.Context, _, other string) (*Scaler, error) {
			return throughProxy(client, server, namespace, other, port, readKey), nil
		},
	}
}

// keyReader reads the key on the Lease of the scaler in pod.
func keyReader(config *rest.Config, pod *corev1.Pod) func(context.Context) (string, error) {
	name := defaultName
	for _, container := range pod.Spec.Containers {
		for _, variable := range container.Env {
			if variable.Name == settings.ScalerName {
				name = cmp.Or(variable.Value, name)
			}
		}
	}
	return func(ctx context.Context) (string, error) {
		client, err := typedcoordinationv1.NewForConfig(config)
		if err != nil {
			return "", err
		}
		lease, err := client.Leases(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		if key := lease.Annotations[leader.KeyAnnotation]; key != "" {
			return key, nil
		}
		return "", fmt.Errorf("the Lease %s has no key yet, since no scaler of this version has led", name)
	}
}

func execCommand(namespace, pod string) string {
	return fmt.Sprintf("  kubectl exec -n %s %s -c scaler -- weir-scaler explain NAME", namespace, pod)
}

// findPods returns the running pod of that name or, with no name, the chart's.
// It lists even then, since the scaler's own account may not get a pod.
func findPods(ctx context.Context, config *rest.Config, namespace, name string) ([]corev1.Pod, error) {
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	options := metav1.ListOptions{LabelSelector: podSelector}
	if name != "" {
		options = metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := core.Pods(namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.Status.PodIP == "" || name == "" && scalerPort(&pod) == ""
	}), nil
}

func scalerPort(pod *corev1.Pod) string {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == portName {
				return strconv.Itoa(int(port.ContainerPort))
			}
		}
	}
	return ""
}
