package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// scalarQuery always has a value, and takes no `or`.
var scalarQuery = regexp.MustCompile(`^[\s(]*(scalar\(.*\)|[\d.]+)[\s)]*$`)

var tenantHeader = regexp.MustCompile(`(?i)(?:X-Scope-OrgID|THANOS-TENANT)\s*=\s*([^,\s]+)`)

// prometheusServer tells one Prometheus from another. Two tenants of one server hold other series, so they count as two.
type prometheusServer struct{ url, tenant string }

func (t *trigger) prometheus() {
	signal, threshold := v1alpha1.Signal{Query: t.takeRequired("query")}, t.takePositive("threshold", 0)
	if t.metricType == "Value" {
		signal.Setpoint = threshold
		t.note("%s: became a signal, which cannot wake a workload from zero", t.path)
	} else {
		signal.PerReplica = &threshold
	}
	t.takeActivation("activationThreshold")
	if t.takeBool("ignoreNullValues", true) && !scalarQuery.MatchString(signal.Query) {
		if strings.Contains(signal.Query, "#") {
			signal.Query += "\n" // It may end in a comment.
		}
		signal.Query = "(" + signal.Query + ") or on() vector(0)"
		t.note("%s: as in KEDA, an empty result counts as 0; take `or on() vector(0)` off the query to hold the size instead", t.path)
	}
	t.result.Spec.Signals = append(t.result.Spec.Signals, signal)

	headers := t.take("customHeaders")
	tenant := t.take("cortexOrgID") + t.take("tenantName")
	if match := tenantHeader.FindStringSubmatch(headers); match != nil {
		tenant = match[1]
	}
	if t.take("authModes")+headers+tenant != "" || t.takeBool("unsafeSsl", false) || t.auth.name != "" {
		clear(t.auth.parameters)
		t.note("%s: its credentials, headers and TLS settings are left out; put them in the Secret that scaler.prometheusConfig names", t.path)
	}
	field := t.field("serverAddress")
	server, user := t.address(field, t.takeRequired("serverAddress"), "http", "https")
	if user != nil {
		t.note("%s: its user and password are left out", field)
	}
	asked := prometheusServer{strings.TrimRight(server.String(), "/"), tenant}
	if t.prometheusServer = cmp.Or(t.prometheusServer, asked); t.prometheusServer != asked {
		t.fail("%s: an earlier trigger has another server or tenant, and a release asks one Prometheus", field)
	}
}

func (t *trigger) cpu() { t.usage("sum(rate(container_cpu_usage_seconds_total{%s}[4m]))") }

func (t *trigger) memory() { t.usage("sum(container_memory_working_set_bytes{%s})") }

// longestPodPrefix is where Kubernetes cuts a pod's name short, before it adds five random characters.
const longestPodPrefix = 58

// podPattern matches the names that a kind's controller gives, so that api-worker's pods are not api's.
func podPattern(target v1alpha1.TargetRef) string {
	const hash, random, longestHash = "[bcdfghjklmnpqrstvwxz2456789]", "[a-z0-9]{5}", 10
	prefix := target.Name + "-"
	cut := regexp.QuoteMeta(prefix[:min(len(prefix), longestPodPrefix)])
	switch {
	case target.Kind == "StatefulSet":
		return regexp.QuoteMeta(prefix) + "[0-9]+"
	case target.Kind == "ReplicaSet" || len(prefix) >= longestPodPrefix:
		return cut + random
	case len(prefix)+longestHash >= longestPodPrefix:
		return cut + hash + "+-?" + random
	}
	return cut + hash + "+-" + random
}

// usage writes the HPA's rule as a query for the replicas that the pods' whole usage needs.
func (t *trigger) usage(total string) {
	spec := &t.result.Spec
	pods := "pod=~" + strconv.Quote(podPattern(spec.ScaleTargetRef))
	if len(spec.ScaleTargetRef.Name) >= longestPodPrefix {
		t.note("%s: pods' names keep only %d characters of this workload's, so its query also takes the pods of any that starts alike", t.path, longestPodPrefix)
	}
	if namespace := t.source.Metadata.Namespace; namespace != "" {
		pods = "namespace=" + strconv.Quote(namespace) + "," + pods
	} else {
		t.note("%s: its query takes pods of that name in every namespace; give one with --namespace", t.path)
	}
	containers := pods + `,container!="",container!="POD"`
	if name := t.take("containerName"); name != "" {
		containers = pods + ",container=" + strconv.Quote(name)
	}
	value, err := resource.ParseQuantity(t.takeRequired("value"))
	if err != nil || value.Sign() <= 0 {
		t.fail("%s: expected a percentage such as 60, or a quantity such as 500m or 1Gi", t.field("value"))
	}
	query := fmt.Sprintf(total, containers)
	switch cmp.Or(t.take("type"), t.metricType) {
	case "AverageValue":
		query += " / " + strconv.FormatFloat(value.AsApproximateFloat64(), 'g', 12, 64)
	case "Utilization":
		query += fmt.Sprintf(` / (%g * avg(sum by (pod) (kube_pod_container_resource_requests{%s,resource=%q})))`, value.AsApproximateFloat64()/100, containers, t.kind)
	default:
		t.fail("%s.metricType: expected Utilization or AverageValue", t.path)
	}
	if t.mayIdle {
		// As in KEDA, usage keeps no last replica. Having no pods is 0 only while pods are being reported.
		query = fmt.Sprintf("(%[1]s > 1) or 0 * %[1]s or on() 0 * absent(kube_pod_info{%[2]s}) * on() count(kube_pod_info)", query, pods)
	}
	spec.Signals = append(spec.Signals, v1alpha1.Signal{Query: query, PerReplica: new(1.0)})
	t.note("%s: became a query of cAdvisor's and kube-state-metrics' series, which finds pods by their names; unlike the HPA it has no tolerance, and counts pods that are starting", t.path)
}
