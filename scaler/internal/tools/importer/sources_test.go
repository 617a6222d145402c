package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/scaler/internal/tools/importer"
)

func TestRedisAndBeanstalkd(t *testing.T) {
	t.Parallel()
	list := func(key string) string {
		return fmt.Sprintf("{type: redis, metadata: {address: 'redis:6379', listName: %q}}", key)
	}
	on := func(triggers ...string) string { return scaledObject("worker", "", triggers...) }
	for _, test := range []struct{ input, values, note string }{
		{on(list("a b&c")), "redis://redis:6379/0?queue=a+b%26c\n", "plain key"},
		{on(list("bull:mail:wait"), list("bull:mail:active")), "/0?framework=bullmq&queue=mail\n", "a key of bullmq"},
		{on(list("{shop}:mail:wait")), "?framework=bullmq&prefix=%7Bshop%7D&queue=mail\n", "older Bull"},
		{on(list("rq:queue:high")), "?framework=rq&queue=high\n", "a key of rq"},
		{on(list("queue:default"), list("retry"), list("schedule")), "?framework=sidekiq&queue=default\n", "running jobs: protected, since"},
		{on(list("resque:queue:mail")), "/0?queue=resque%3Aqueue%3Amail\n", "running jobs: protected if"},
		{on(list("arq:queue")), "/0?queue=arq%3Aqueue\n", "plain key"},
		{on(list("jobs:mail:active")), "/0?queue=jobs%3Amail%3Aactive\n", "plain key"},
		{on(list("{shop}:mail:active"), list("{shop}:mail:wait")), "?framework=bullmq&prefix=%7Bshop%7D&queue=mail\n", "counts this key already"},
		{on(list("rq:queue:high"), list("rq:wip:high")), "?framework=rq&queue=high\n", "counts this key already"},
		{on(list("shop_database_queues:mail:delayed"), list("shop_database_queues:mail")), "?framework=laravel&prefix=shop_database_&queue=mail\n", "a key of laravel"},
		{on(list("dramatiq:mail"), list("dramatiq:mail.msgs"), list("dramatiq:mail.DQ")), "?framework=dramatiq&queue=mail\n", "a key of dramatiq"},
		{on(list("celery"), list("unacked")), "?framework=celery&queue=celery\n", "counts this key already"},
		{on(list("unacked_index"), list("mail")), "?framework=celery&queue=mail\n", "Celery's heartbeats"},
		{on(list("mail"), list("mail\x06\x163")), "?framework=celery&queue=mail\n", "ETA"},
		{on(list("unacked")), "/0?queue=unacked\n", "the host has no namespace"},
		{on(list("celery"), list("celery\x06\x163")), "?framework=celery&queue=celery\n", "ETA"},
		{on("{type: redis, metadata: {host: redis, port: '6380', databaseIndex: '2', enableTLS: 'true', listName: a, password: hunter2}}"),
			"rediss://redis:6380/2?queue=a\n", "you must supply"},
		{on("{type: redis-sentinel, metadata: {hosts: 'a, b', ports: '1, 2', sentinelMaster: main, sentinelPassword: hunter2, listName: a}}"),
			"redis://a:1,b:2/0?queue=a&sentinel=main\n", "sentinelPassword"},
		{on("{type: redis-cluster-streams, metadata: {addresses: 'a:1, b:2', stream: jobs, consumerGroup: workers, lagCount: '3'}}"),
			"redis://a:1,b:2/0?group=workers&stream=jobs\n", "only the group's lag"},
		{on("{type: redis-streams, metadata: {addressFromEnv: REDIS, stream: jobs, consumerGroup: workers}}"),
			"key: redis-url", "redis://HOST:PORT/0?group=workers, with the address in the variable REDIS"},
		{on("{type: beanstalkd, metadata: {server: 'b:11300', tube: shop/mail, value: '4'}}"), "beanstalk://b:11300/shop%2Fmail\n", "paused"},
		{wpa("deploymentName: a, maxReplicas: 1, queueURI: 'beanstalk://b:11300/mail'"), "beanstalk://b:11300/mail\n", ""},
	} {
		out := convert(t, test.input, importer.Options{})
		if out.Failed > 0 || len(out.Autoscalers[0].Spec.Queues) != 1 || !strings.Contains(out.values, test.values) || !strings.Contains(out.notes, test.note) {
			t.Errorf("%s\nwant %q and the note %q, got:\n%s%s", test.input, test.values, test.note, out.values, out.notes)
		}
	}
}

// Two pods of api each use 0.75 of a core and 300 MiB, and ask for half a core and 256 MiB.
const usage = `
      - {series: 'container_cpu_usage_seconds_total{namespace="shop",pod="api-5d8b-aaaaa",container="app"}', values: 0+45x5}
      - {series: 'container_cpu_usage_seconds_total{namespace="shop",pod="api-5d8b-bbbbb",container="app"}', values: 0+45x5}
      - {series: 'container_cpu_usage_seconds_total{namespace="shop",pod="api-5d8b-bbbbb"}', values: 0+45x5}
      - {series: 'container_cpu_usage_seconds_total{namespace="shop",pod="api-worker-5d8b-ccccc",container="app"}', values: 0+99x5}
      - {series: 'container_memory_working_set_bytes{namespace="shop",pod="api-5d8b-aaaaa",container="app"}', values: 314572800x5}
      - {series: 'container_memory_working_set_bytes{namespace="shop",pod="api-5d8b-bbbbb",container="app"}', values: 314572800x5}
      - {series: 'kube_pod_container_resource_requests{namespace="shop",pod="api-5d8b-aaaaa",container="app",resource="cpu"}', values: 0.5x5}
      - {series: 'kube_pod_container_resource_requests{namespace="shop",pod="api-5d8b-bbbbb",container="app",resource="cpu"}', values: 0.5x5}
      - {series: 'kube_pod_info{namespace="shop",pod="api-5d8b-aaaaa"}', values: 1x5}
      - {series: 'kube_pod_info{namespace="shop",pod="unscraped-5d8b-aaaaa"}', values: 1x5}`

func TestUsageQueriesAskForTheReplicasThatTheHPAWould(t *testing.T) {
	t.Parallel()
	tests := []byte("tests:\n  - interval: 1m\n    input_series:" + usage + "\n    promql_expr_test:\n")
	for _, test := range []struct{ name, trigger, other, want string }{
		{"api", "{type: cpu, metricType: Utilization, metadata: {value: '50'}}", "", "6"},
		{"api", "{type: cpu, metadata: {type: AverageValue, value: 500m, containerName: app}}", sqsTrigger, "3"},
		{"api", "{type: memory, metricType: AverageValue, metadata: {value: 150Mi}}", "", "4"},
		{"api", "{type: memory, metricType: AverageValue, metadata: {value: 1200Mi}}", "", "0.5"},
		// Beside a queue, usage keeps no last replica, and no pods use nothing. Pods without data are unknown.
		{"api", "{type: memory, metricType: AverageValue, metadata: {value: 1200Mi}}", sqsTrigger, "0"},
		{"asleep", "{type: cpu, metricType: Utilization, metadata: {value: '50'}}", sqsTrigger, "0"},
		{"unscraped", "{type: cpu, metricType: Utilization, metadata: {value: '50'}}", sqsTrigger, ""},
	} {
		out := convert(t, scaledObject(test.name, "", test.trigger, test.other), importer.Options{Namespace: "shop"})
		spec := out.Autoscalers[0].Spec
		if (spec.MinReplicas == 1) != (test.other == "") || !strings.Contains(out.notes, "scaler.prometheusUrl") {
			t.Errorf("%s gave:\n%s%s", test.trigger, out.manifests, out.notes)
		}
		samples := "[{value: " + test.want + "}]"
		if test.want == "" {
			samples = "[]"
		}
		tests = fmt.Appendf(tests, "      - {expr: %q, eval_time: 5m, exp_samples: %s}\n", "sum("+spec.Signals[0].Query+")", samples)
	}
	file := filepath.Join(t.TempDir(), "tests.yaml")
	must(t, os.WriteFile(file, tests, 0o600))
	if output, err := promlab.Promtool(t, "", "test", "rules", file); err != nil {
		t.Error(output)
	}
}

func TestAScaledJobBecomesASuspendedCronJob(t *testing.T) {
	t.Parallel()
	out := convert(t, `
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: encode, namespace: video}
spec:
  maxReplicaCount: 30
  failedJobsHistoryLimit: 2
  scalingStrategy: {strategy: accurate}
  jobTargetRef:
    backoffLimit: 4
    template:
      spec:
        automountServiceAccountToken: no
        containers:
          - {name: encode, image: encode:1, env: [{name: RABBIT, valueFrom: {secretKeyRef: {name: rabbit, key: url}}}]}
  triggers: [{type: rabbitmq, metadata: {hostFromEnv: RABBIT, queueName: videos, mode: QueueLength, value: "1"}}]
`, importer.Options{})
	if out.Failed > 0 {
		t.Fatal(out.notes)
	}
	for text, wanted := range map[string][]string{
		out.manifests: {"suspend: true", "backoffLimit: 4", "automountServiceAccountToken: false", "restartPolicy: OnFailure", "failedJobsHistoryLimit: 2",
			"successfulJobsHistoryLimit: 100", "apiVersion: batch/v1\n    kind: CronJob\n    name: encode", "maxReplicas: 30", "targetMessagesPerWorker: 1"},
		out.values: {"jobs: true", "name: rabbit"},
		out.notes:  {"scalingStrategy", "--cascade=orphan", "running jobs: protected"},
	} {
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in:\n%s", want, text)
			}
		}
	}
}

func TestEachTriggerKeepsItsThresholdAndItsWayToCount(t *testing.T) {
	t.Parallel()
	urgent, bulk := rabbit("queueName: urgent, queueLength: '2', excludeUnacknowledged: 'true'"), "queueName: bulk, queueLength: '500'"
	spec := convert(t, scaledObject("worker", "", urgent, rabbit(bulk+", excludeUnacknowledged: 'true'")), importer.Options{}).Autoscalers[0].Spec
	if !spec.ExcludeInFlight || *spec.TargetMessagesPerWorker != 2 || spec.Queues[0].TargetMessagesPerWorker != nil || *spec.Queues[1].TargetMessagesPerWorker != 500 {
		t.Errorf("got %+v", spec)
	}
	if out := convert(t, scaledObject("worker", "", urgent, rabbit(bulk)), importer.Options{}); out.Autoscalers[0].Spec.ExcludeInFlight || !strings.Contains(out.notes, "counted after all") {
		t.Errorf("got:\n%s%s", out.manifests, out.notes)
	}
}

func TestAStreamKeepsTheThresholdThatKEDAUsed(t *testing.T) {
	t.Parallel()
	for metadata, want := range map[string]int32{
		"streamLength: '500'": 5, "streamLength: '500', pendingEntriesCount: '7'": 7, "lagCount: '0', pendingEntriesCount: '7'": 7, "lagCount: '3', streamLength: '500'": 3,
	} {
		out := convert(t, scaledObject("worker", "", "{type: redis-streams, metadata: {address: 'r.db:1', stream: s, consumerGroup: g, "+metadata+"}}"), importer.Options{})
		if out.Failed > 0 || *out.Autoscalers[0].Spec.TargetMessagesPerWorker != want || strings.Contains(out.notes, "host has no namespace") {
			t.Errorf("%s gave:\n%s%s", metadata, out.manifests, out.notes)
		}
	}
}

func TestNoQueryGoesToAnotherPrometheusThanItsOwn(t *testing.T) {
	t.Parallel()
	ask := func(metadata string) string {
		return "{type: prometheus, metadata: {query: up, threshold: '5', " + metadata + "}}"
	}
	const first = "serverAddress: 'http://one.obs', cortexOrgID: shop"
	for second, failed := range map[string]int{
		"serverAddress: 'http://one.obs/', customHeaders: 'X-Key=hunter2,X-Scope-OrgID=shop'": 0,
		"serverAddress: 'http://two.obs', cortexOrgID: shop":                                  1,
		"serverAddress: 'http://one.obs', customHeaders: X-Scope-OrgID=mail":                  1,
	} {
		for _, input := range []string{scaledObject("a", "", ask(first)) + scaledObject("b", "", ask(second)), scaledObject("a", "", ask(first)) + scaledObject("b", "", ask(first), ask(second))} {
			out := convert(t, input, importer.Options{Namespace: "shop"})
			if out.Failed != failed || !strings.Contains(out.values, "prometheusNamespaces:\n  - shop\n  prometheusUrl: http://one.obs\n") {
				t.Errorf("%s gave:\n%s%s", input, out.values, out.notes)
			}
		}
	}
}

func TestAUsageQueryFindsThePodsOfANameOfAnyLength(t *testing.T) {
	t.Parallel()
	for length := 40; length < 70; length++ {
		name := strings.Repeat("a", length)
		query := convert(t, scaledObject(name, "", "{type: cpu, metricType: Utilization, metadata: {value: '50'}}"), importer.Options{}).Autoscalers[0].Spec.Signals[0].Query
		pods := regexp.MustCompile("^" + regexp.MustCompile(`pod=~"(.*?)"`).FindStringSubmatch(query)[1] + "$")
		for middle, want := range map[string]bool{"-5d8b7c9f4b-": true, "-5d8b7c9f-": true, "-api-5d8b7c9f4b-": length >= 57} {
			if pod := (name + middle)[:min(length+len(middle), 58)] + "x7k2p"; pods.MatchString(pod) != want {
				t.Errorf("%s on %s is not %v", pods, pod, want)
			}
		}
	}
}
