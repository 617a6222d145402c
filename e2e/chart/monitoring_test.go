package chart_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
)

// operatorObject is an object of the Prometheus Operator. Fields that S lacks fail the decoding.
type operatorObject[S any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec S `json:"spec"`
}

type monitorSpec struct {
	Selector  metav1.LabelSelector `json:"selector"`
	Endpoints []endpoint           `json:"endpoints"`
}

type endpoint struct {
	Port        string `json:"port"`
	Interval    string `json:"interval"`
	Scheme      string `json:"scheme"`
	HonorLabels bool   `json:"honorLabels"`
}

type ruleSpec struct {
	Groups []struct {
		Name  string `json:"name"`
		Rules []struct {
			Alert       string            `json:"alert"`
			Expr        string            `json:"expr"`
			For         string            `json:"for"`
			Labels      map[string]string `json:"labels"`
			Annotations map[string]string `json:"annotations"`
		} `json:"rules"`
	} `json:"groups"`
}

func TestDefaultsNeedNoOperator(t *testing.T) {
	t.Parallel()
	kinds := kindsOf(render(t, ""))
	slices.Sort(kinds)
	if diff := cmp.Diff([]string{"ClusterRole", "Deployment", "Job", "Role", "RoleBinding", "Service", "ServiceAccount"}, slices.Compact(kinds)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestServiceMonitorLeadsToBothContainers(t *testing.T) {
	t.Parallel()
	rendered := render(t, "serviceMonitor: {enabled: true, labels: {release: prom}, endpoint: {scheme: https}}")
	monitor := only[operatorObject[monitorSpec]](t, rendered, "ServiceMonitor")
	want := []endpoint{{"exporter", "15s", "https", false}, {"scaler", "15s", "https", true}}
	if diff := cmp.Diff(want, monitor.Spec.Endpoints); diff != "" || monitor.Labels["release"] != "prom" {
		t.Errorf("labels %v, endpoints (-want +got):\n%s", monitor.Labels, diff)
	}
	service, pod := only[corev1.Service](t, rendered, "Service"), podOf(t, rendered)
	if !labels.SelectorFromSet(monitor.Spec.Selector.MatchLabels).Matches(labels.Set(service.Labels)) {
		t.Error("the monitor does not select the Service")
	}
	for i, port := range service.Spec.Ports {
		if port.Name != want[i].Port || port.TargetPort.StrVal != containerOf(t, pod, port.Name).Ports[0].Name {
			t.Errorf("the Service's port %+v leads nowhere", port)
		}
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	rule := only[operatorObject[ruleSpec]](t, render(t, "prometheusRule: {enabled: true}"), "PrometheusRule")
	rules, err := json.Marshal(rule.Spec)
	lab.Require(t, err)
	dir := t.TempDir()
	lab.Require(t, os.CopyFS(dir, os.DirFS("testdata")))
	lab.Require(t, os.WriteFile(filepath.Join(dir, "rendered.yaml"), rules, 0o600))
	cases := filepath.Join(dir, "alerts.yaml")
	if output, err := promlab.Promtool(t, "", "test", "rules", cases); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
	text, err := os.ReadFile(cases)
	lab.Require(t, err)
	runbook, err := os.ReadFile(chartDir + "/../../docs/troubleshooting.md")
	lab.Require(t, err)
	for _, alert := range rule.Spec.Groups[0].Rules {
		if !strings.Contains(string(text), "alertname: "+alert.Alert) {
			t.Errorf("%s has no test", alert.Alert)
		}
		_, anchor, _ := strings.Cut(alert.Annotations["runbook_url"], "/docs/troubleshooting.md#")
		if !strings.Contains(strings.ToLower(string(runbook)), "\n## "+strings.ReplaceAll(anchor, "-", " ")+"\n") {
			t.Errorf("%s links to no section of the troubleshooting page", alert.Alert)
		}
	}
}

func TestAlertsCanBeRoutedAndLeftOut(t *testing.T) {
	t.Parallel()
	rendered := render(t, "prometheusRule: {enabled: true, alertLabels: {team: queues}, disabled: [WeirStuckAtMaximum]}")
	rules := only[operatorObject[ruleSpec]](t, rendered, "PrometheusRule").Spec.Groups[0].Rules
	if len(rules) != 11 {
		t.Errorf("got %d alerts, want 11", len(rules))
	}
	for _, rule := range rules {
		if rule.Alert == "WeirStuckAtMaximum" || rule.Labels["team"] != "queues" || rule.Labels["severity"] == "" {
			t.Errorf("got %s with labels %v", rule.Alert, rule.Labels)
		}
	}
}

func TestDashboardArrivesWhole(t *testing.T) {
	t.Parallel()
	want, err := os.ReadFile(chartDir + "/files/dashboard.json")
	lab.Require(t, err)
	got := only[corev1.ConfigMap](t, render(t, "dashboard: {enabled: true}"), "ConfigMap")
	if strings.TrimSpace(got.Data["weir.json"]) != strings.TrimSpace(string(want)) || got.Labels["grafana_dashboard"] != "1" {
		t.Errorf("got labels %v and data %v", got.Labels, got.Data)
	}
}

func TestNetworkPolicyWithNoPeersAdmitsNoOne(t *testing.T) {
	t.Parallel()
	for values, rules := range map[string]int{"networkPolicy: {enabled: true}": 1, "networkPolicy: {enabled: true, from: []}": 0} {
		policy := only[networkingv1.NetworkPolicy](t, render(t, values), "NetworkPolicy").Spec
		if len(policy.Ingress) != rules || !slices.Equal(policy.PolicyTypes, []networkingv1.PolicyType{"Ingress"}) {
			t.Errorf("%s gives %+v", values, policy)
		}
	}
}

func TestScrapeAnnotationsNameNoPortSoThatBothAreScraped(t *testing.T) {
	t.Parallel()
	service := only[corev1.Service](t, render(t, "service: {scrapeAnnotations: true, annotations: {team: queues}}"), "Service")
	if diff := cmp.Diff(map[string]string{"prometheus.io/scrape": "true", "team": "queues"}, service.Annotations); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
