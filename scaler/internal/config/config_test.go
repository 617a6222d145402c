package config

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/shared/settings"
)

func kubeconfig(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return "KUBECONFIG=" + path
}

func load(t *testing.T, environ ...string) (Config, error) {
	const content = `
current-context: c
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
contexts: [{name: c, context: {cluster: c, namespace: shop}}]`
	return Load(append([]string{kubeconfig(t, content)}, environ...), io.Discard)
}

func queue(settings ...string) (environ []string) {
	for _, setting := range settings {
		environ = append(environ, "WEIR_QUEUE_BIG_ORDERS_"+setting)
	}
	return environ
}

func TestEveryScalarFieldHasAVariable(t *testing.T) {
	given := []string{
		"TARGET= jobs/StatefulSet/worker ", "MIN_REPLICAS=1", "MAX_REPLICAS=50", "TARGET_WAIT=45", "SECONDS_TO_PROCESS_ONE_JOB=0.5",
		"CONCURRENCY=4", "MAX_DISRUPTION=10 %", "DISRUPTION_WINDOW=1m", "MAX_SCALE_UP=5", "SCALE_UP_WINDOW=15s", "SCALE_DOWN_DELAY=0", "IDLE_AFTER=2m", "WARM_UP=3m",
		"FALLBACK_REPLICAS=2", "FALLBACK_AFTER=90s", "PAUSED=True", "PAUSED_REPLICAS=0", "DRY_RUN=yes",
		"BUSY_PROBE_PATH=/busy", "BUSY_PROBE_PORT=http", "MAX_BUSY_WAIT=2h", "TARGET_MESSAGES_PER_WORKER=",
		"BUSY_PROBE_METRIC=jobs", "MAX_SCALE_DOWN=3", "STABILIZATION_WINDOW=5m",
		"EXCLUDE_IN_FLIGHT=no", "BUDGET_NAME=orders-db", "BUDGET_COST=4", "REPLICAS_ON_DELETE=3",
	}
	for _, entry := range settings.Table() {
		if entry.Program == settings.Scaler && !slices.ContainsFunc(given, func(s string) bool { return strings.HasPrefix(s, string(entry.Suffix)+"=") }) {
			t.Errorf("the test leaves out %s", entry.Suffix)
		}
	}
	config, err := load(t, append(queue(given...), "WEIR_QUEUE_MAIL_URL=the exporter's own")...)
	if err != nil {
		t.Fatal(err)
	}
	var want v1alpha1.QueueAutoscalerSpec
	if err := yaml.UnmarshalStrict([]byte(`{scaleTargetRef: {kind: StatefulSet, name: worker}, queues: [{name: big-orders}],
		minReplicas: 1, maxReplicas: 50, targetWait: 45s, secondsToProcessOneJob: 0.5, concurrency: 4, maxDisruption: 10%,
		disruptionWindow: 1m, maxScaleUp: 5, scaleUpWindow: 15s, scaleDownDelay: 0s, idleAfter: 2m, warmUp: 3m, fallback: {replicas: 2, after: 90s},
		paused: true, pausedReplicas: 0, dryRun: true, busyProbe: {path: /busy, port: http, metric: jobs}, maxBusyWait: 2h,
		maxScaleDown: 3, stabilizationWindow: 5m, budget: {name: orders-db, cost: 4}, replicasOnDelete: 3}`), &want); err != nil {
		t.Fatal(err)
	}
	if len(config.Declared) != 1 || config.Declared[0].Namespace != "jobs" {
		t.Fatalf("declared %+v", config.Declared)
	}
	if diff := cmp.Diff(want, config.Declared[0].Spec); diff != "" {
		t.Error(diff)
	}
	if config.Namespace != "shop" || config.Namespaces.String() != "shop" {
		t.Errorf("it lives in %s and serves %s, want the kubeconfig's namespace", config.Namespace, config.Namespaces)
	}
}

func TestEveryMistakeIsListedByVariableWithNoSecret(t *testing.T) {
	_, err := load(t, append(
		queue("TARGET=worker", "MIN_REPLICAS=9", "MAX_REPLICAS=3", "MAX_DISRUPTION=half", "IDLE_AFTER=soon", "TARGET_WAIT=5s",
			"TARGET_MESSAGES_PER_WORKER=2", "FALLBACK_AFTER=1m", "BUSY_PROBE_PATH=busy", "BUSY_PROBE_PORT=70000"),
		"WEIR_QUEUE_MAIL_MIN_REPLICAS=1", "WEIR_SELECTOR=a b c", "WEIR_NAME=Big Name", "WEIR_PROMETHEUS_URL=weir:hunter2@prometheus",
		kubeconfig(t, "token: hunter2: {"))...)
	mistakes, ok := errors.AsType[settings.Mistakes](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	var got []string
	for _, mistake := range mistakes {
		got = append(got, mistake.Variable)
	}
	want := append(queue("TARGET", "MIN_REPLICAS", "MAX_DISRUPTION", "IDLE_AFTER", "TARGET_WAIT", "FALLBACK_REPLICAS", "BUSY_PROBE_PATH", "BUSY_PROBE_PORT"),
		"WEIR_QUEUE_MAIL_TARGET", "WEIR_QUEUE_MAIL_MAX_REPLICAS", "WEIR_SELECTOR", "WEIR_NAME", "WEIR_PROMETHEUS_URL", "KUBECONFIG")
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s\n%v", diff, err)
	}
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a secret is in: %v", err)
	}
}

func TestPrometheusConfigFile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if user, password, _ := in.BasicAuth(); user == "weir" && password == "hunter2" {
			fmt.Fprint(out, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "7"]}}`)
		}
	}))
	defer server.Close()
	with := func(text string) (Config, error) {
		return load(t, "WEIR_PROMETHEUS_URL="+server.URL, strings.Replace(kubeconfig(t, text), "KUBECONFIG", settings.PrometheusConfigFile, 1))
	}
	config, err := with("\ufeffbasic_auth:\r\n  username: weir\r\n  password: hunter2\r\n")
	if err != nil {
		t.Fatal(err)
	}
	answered := make(chan struct{}, 1)
	poll := config.Prometheus.For(config.Namespace).Poll([]string{"7"}, time.Hour, func() { answered <- struct{}{} })
	defer poll.Stop()
	<-answered
	if sample := poll.Samples()[0]; sample.Value != 7 {
		t.Errorf("got %+v", sample)
	}
	for text, want := range map[string]string{"authorization: hunter2": "line 1", "basicAuth: {password: hunter2}": "basicAuth not found", "tls_config: {ca_file: absent}": "absent", "{sigv4: {region: a}, basic_auth: {password: hunter2}}": "at most one"} {
		if _, err := with(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
