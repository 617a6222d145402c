package autoscaler_test

import (
	"strings"
	"testing"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/shared/reading"
)

func TestOnlyTheReleasesNamespaceMayQueryByDefault(t *testing.T) {
	r := rig.New(t)
	prometheus, serve := scraping(t)
	serve("logins{user=\"ada\"} 1\nlogins{user=\"bob\"} 1\n")
	const query = "vector(1) * on() logins"
	r.Deployment("orders", 2)
	r.Autoscaler("orders", func(s *spec) {
		s.Queues[0].Prometheus = &v1alpha1.QueueQueries{Ready: query}
		s.Signals = []v1alpha1.Signal{{Query: query, Setpoint: 1}}
	})
	env := []string{"WEIR_PROMETHEUS_URL=" + prometheus.URL(), "WEIR_POD_NAMESPACE=" + r.Cluster.NewNamespace(t), "WEIR_NAMESPACES=" + r.Namespace}
	scaler := r.StartScaler(env...)
	r.AwaitCondition("orders", v1alpha1.ConditionReady, string(reading.ReasonNamespaceDenied), "scaler.prometheusNamespaces")
	r.AwaitCondition("orders", signals, autoscaler.ReasonSignalMissing, "may not query")
	scaler.Stop()
	if strings.Contains(scaler.Logs(), "ada") {
		t.Error("the query was run")
	}

	r.StartScaler(append(env, "WEIR_PROMETHEUS_NAMESPACES=*")...)
	r.AwaitCondition("orders", v1alpha1.ConditionReady, string(reading.ReasonQueryFailed), "ada")
}
