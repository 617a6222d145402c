// Package config reads the scaler's environment variables.
package config

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/input/promql"
	"github.com/weirscale/weir/scaler/internal/input/proxy"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/shared/serve"
	"github.com/weirscale/weir/shared/settings"
)

// DefaultMetricsAddress is where the scaler serves its metrics and status page.
const DefaultMetricsAddress = ":9482"

const serviceAccountNamespace = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Config is everything that the scaler is told at start-up.
type Config struct {
	Log          *slog.Logger
	Listener     serve.Config
	WatchAddress string
	// StatusPage means that the page is served, and OpenStatusPage that it is to anybody.
	StatusPage, OpenStatusPage bool

	Kubernetes *rest.Config
	// Name and Namespace are those of the scaler's Lease.
	Name, Namespace string
	// Pod is the name under which the scaler holds the Lease.
	Pod        string
	Namespaces kube.Namespaces
	Selector   labels.Selector

	Declared    []v1alpha1.QueueAutoscaler
	IdlerFields []workload.AllowedField
	// WakeAddresses are the pod's own, and empty where wakeOnRequest is off. Tests change Proxy.
	WakeAddresses []netip.Addr
	WakeRole      string
	Proxy         proxy.Options
	// EvictionAddress is empty where the eviction guard is off.
	EvictionAddress, EvictionCertDir string
	// Clock is the controllers'. Tests step it.
	Clock clock.WithDelayedExecution
	// Prometheus is nil if none is configured.
	Prometheus *promql.Client
}

// Load reads environ, in the form of os.Environ. Its error is a
// settings.Mistakes that lists everything wrong.
func Load(environ []string, logs io.Writer) (Config, error) {
	env := settings.Load(settings.Scaler, environ)
	config := Config{
		Log:          serve.NewLogger(env, logs),
		Listener:     serve.MetricsConfig(env, DefaultMetricsAddress),
		WatchAddress: env.Get(settings.WatchAddress).LocalAddress(settings.DefaultWatchAddress),
		Clock:        clock.RealClock{},
		Name:         name(env.Get(settings.ScalerName), "weir"),
	}
	var ambient string
	config.Kubernetes, ambient = connection(env, environ)
	config.Pod, _ = os.Hostname()
	config.Namespace = name(env.Get(settings.PodNamespace), cmp.Or(ambient, "default"))

	config.Namespaces = namespaces(env.Get(settings.ScalerNamespaces), config.Namespace)
	config.StatusPage, config.OpenStatusPage = statusPage(env.Get(settings.StatusPage))

	var err error
	selector := env.Get(settings.Selector)
	if config.Selector, err = labels.Parse(selector.Text("")); err != nil {
		selector.Expect("a label selector such as team=shop")
	}
	config.Prometheus = prometheus(env.Get(settings.PrometheusURL), env.Get(settings.PrometheusConfigFile),
		namespaces(env.Get(settings.PrometheusNamespaces), config.Namespace))
	config.WakeAddresses, config.WakeRole = addresses(env.Get(settings.WakeAddresses)), env.Get(settings.WakeRole).Text("")
	config.Proxy = proxy.Options{Limits: proxy.DefaultLimits, Dial: proxy.Dial}
	config.EvictionAddress, config.EvictionCertDir = evictionGuard(env.Get(settings.EvictionAddress), env.Get(settings.EvictionCertDir))
	config.IdlerFields = idlerFields(env.Get(settings.IdlerFields))
	for _, queue := range env.Groups(settings.Queue) {
		config.Declared = append(config.Declared, declared(queue, config.Namespace))
	}
	return config, env.Err()
}

func namespaces(setting settings.Setting, own string) kube.Namespaces {
	switch names, all := setting.Namespaces(); {
	case all:
		return kube.AllNamespaces
	case len(names) > 0:
		return names
	}
	return kube.Namespaces{own}
}

func statusPage(setting settings.Setting) (served, open bool) {
	text := setting.Text("true")
	if strings.EqualFold(text, "open") {
		return true, true
	}
	served, ok := settings.ParseBool(text)
	if !ok {
		setting.Expect("true, false or open")
	}
	return served, false
}

func prometheus(address, file settings.Setting, allowed kube.Namespaces) *promql.Client {
	var transport http.RoundTripper
	var err error
	if file.IsSet() {
		if transport, err = promql.LoadTransport(file.Text("")); err != nil {
			file.Reject("%v", err)
		} else if !address.IsSet() {
			file.Reject("expected %s to go with it", settings.PrometheusURL)
		}
	}
	if !address.IsSet() {
		return nil
	}
	client, err := promql.NewClient(address.Text(""), transport, allowed.Serves)
	if err != nil {
		address.Reject("%v", err)
	}
	return client
}

func evictionGuard(address, dir settings.Setting) (listen, certDir string) {
	if !address.IsSet() {
		if dir.IsSet() {
			dir.Reject("expected %s to go with it", settings.EvictionAddress)
		}
		return "", ""
	}
	// The files may come later, but a misspelt directory never would.
	if info, err := os.Stat(dir.Text("")); err != nil || !info.IsDir() {
		dir.Reject("expected the directory of the eviction guard's tls.crt and tls.key")
	}
	return address.Address(""), dir.Text("")
}

func addresses(setting settings.Setting) (all []netip.Addr) {
	for _, text := range setting.List() {
		address, err := netip.ParseAddr(text)
		if err != nil || !address.IsGlobalUnicast() || slices.ContainsFunc(all, func(other netip.Addr) bool { return other.Is4() == address.Is4() }) {
			setting.Expect("the pod's IP addresses, at most one of each family, such as 10.0.3.7")
			return nil
		}
		all = append(all, address)
	}
	return all
}

func idlerFields(setting settings.Setting) []workload.AllowedField {
	listed := setting.List()
	if !setting.IsSet() {
		listed = []string{workload.DefaultField}
	}
	if len(listed) == 1 && strings.EqualFold(listed[0], "none") {
		return nil
	}
	var fields []workload.AllowedField
	for _, text := range listed {
		field, ok := workload.ParseField(text)
		if !ok {
			setting.Expect("fields such as " + workload.DefaultField + " separated by commas, or none")
			return nil
		}
		fields = append(fields, field)
	}
	return fields
}

func name(setting settings.Setting, fallback string) string {
	text := setting.Text(fallback)
	if setting.IsSet() && len(validation.IsDNS1123Label(text)) > 0 {
		setting.Expect("a name of at most 63 lower-case letters, digits and hyphens")
	}
	return text
}

// connection returns the cluster and its default namespace. It never falls back
// to ~/.kube/config: a controller should not start on a cluster by accident.
func connection(env *settings.Env, environ []string) (*rest.Config, string) {
	const variable = clientcmd.RecommendedConfigPathEnvVar
	var paths []string
	for _, pair := range environ {
		if value, found := strings.CutPrefix(pair, variable+"="); found {
			paths = filepath.SplitList(strings.TrimSpace(value))
		}
	}
	if len(paths) == 0 {
		config, err := rest.InClusterConfig()
		if err != nil {
			env.Reject(variable, "expected the path of a kubeconfig, since there is no service account: %v", err)
		}
		namespace, _ := os.ReadFile(serviceAccountNamespace)
		return config, strings.TrimSpace(string(namespace))
	}

	loaded, err := (&clientcmd.ClientConfigLoadingRules{Precedence: paths}).Load()
	if err != nil || len(loaded.Clusters) == 0 {
		// The parser's error may quote the file, and so a credential.
		env.Reject(variable, "expected the path of a kubeconfig that can be read and names a cluster")
		return nil, ""
	}
	file := clientcmd.NewDefaultClientConfig(*loaded, nil)
	config, err := file.ClientConfig()
	if err != nil {
		env.Reject(variable, "%v", err)
	}
	namespace, _, _ := file.Namespace()
	return config, namespace
}
