package importer_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/tools/importer"
	value "github.com/weirscale/weir/shared/reading"
)

const (
	password   = "hunter2"
	mailURL    = "https://sqs.eu-west-1.amazonaws.com/123456789012/mail"
	sqsTrigger = `{type: aws-sqs-queue, metadata: {queueURL: "` + mailURL + `", awsRegion: eu-west-1}}`
)

// scaledObject takes the spec's fields and its triggers in YAML's flow style.
func scaledObject(name, fields string, triggers ...string) string {
	return fmt.Sprintf("---\napiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nspec: {scaleTargetRef: {name: %s}, triggers: [%s], %s}\nmetadata:\n  name: %[1]s\n",
		name, strings.Join(triggers, ", "), fields)
}

func rabbit(metadata string) string {
	return `{type: rabbitmq, metadata: {host: "amqp://rabbit", ` + metadata + `}}`
}

func behavior(rules string) string {
	return "advanced: {horizontalPodAutoscalerConfig: {behavior: {" + rules + "}}}"
}

func wpa(fields string) string {
	return "---\napiVersion: k8s.practo.dev/v1\nkind: WorkerPodAutoScaler\nmetadata: {name: worker}\nspec: {targetMessagesPerWorker: 2, " + fields + "}\n"
}

// outcome is all that a conversion writes.
type outcome struct {
	importer.Result

	manifests, values, notes string
}

// convert fails the test if a password is written anywhere.
func convert(t *testing.T, input string, options importer.Options) outcome {
	t.Helper()
	objects, err := importer.Read(strings.NewReader(input))
	must(t, err)
	result, err := importer.Convert(objects, options)
	must(t, err)
	manifests, err := result.Manifests()
	must(t, err)
	values, err := result.Values()
	must(t, err)
	out := outcome{Result: result, manifests: string(manifests), values: string(values)}
	for _, note := range result.Notes {
		out.notes += note.About + ": " + note.Text + "\n"
	}
	if all := out.manifests + out.values + out.notes; strings.Contains(all, password) {
		t.Errorf("the password was copied:\n%s", all)
	}
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSpecs(t *testing.T) {
	t.Parallel()
	const (
		keda       = "maxReplicas: 100, idleAfter: 5m, scaleDownDelay: 15s, stabilizationWindow: 5m, "
		kedaSQS    = keda + "targetMessagesPerWorker: 5, "
		wpaOnMail  = "queueURI: '" + mailURL + "', deploymentName: worker, "
		wpaDefault = "targetMessagesPerWorker: 2, scaleDownDelay: 10m, "
	)
	onSQS := func(fields string, more ...string) string {
		return scaledObject("worker", fields, append(more, sqsTrigger)...)
	}
	annotated := func(name, value string) string {
		return onSQS("") + fmt.Sprintf("  annotations: {autoscaling.keda.sh/%s: %q}\n", name, value)
	}
	for name, test := range map[string]struct {
		input, want string
		// note is part of a note about the object. Where it is empty there must be none.
		note string
	}{
		"SQS defaults":       {onSQS(""), kedaSQS, ""},
		"RabbitMQ defaults":  {scaledObject("worker", "", rabbit("queueName: a")), keda + "targetMessagesPerWorker: 20", "management API"},
		"JetStream defaults": {scaledObject("worker", "", "{type: nats-jetstream, metadata: {account: $G, stream: S, consumer: c}}"), keda + "targetMessagesPerWorker: 10", ""},
		"bounds": {onSQS("minReplicaCount: 2, maxReplicaCount: 9, cooldownPeriod: 30"),
			"minReplicas: 2, maxReplicas: 9, idleAfter: 30s, scaleDownDelay: 15s, stabilizationWindow: 5m, targetMessagesPerWorker: 5", ""},
		"a short cooldown": {onSQS("cooldownPeriod: 30"), "maxReplicas: 100, idleAfter: 30s, scaleDownDelay: 15s, stabilizationWindow: 5m, targetMessagesPerWorker: 5", "longer than cooldownPeriod"},
		"idle below one":   {onSQS("idleReplicaCount: 0, minReplicaCount: 1"), kedaSQS, ""},
		"idle below three": {onSQS("idleReplicaCount: 0, minReplicaCount: 3"), kedaSQS, "no second minimum of 3"},
		"initial cooldown": {onSQS("initialCooldownPeriod: 600"), kedaSQS + "warmUp: 10m", "became warmUp"},
		"fallback":         {onSQS("fallback: {failureThreshold: 3, replicas: 6}"), kedaSQS + "fallback: {replicas: 6, after: 90s}", "never lowers"},
		"fallback by polls": {onSQS("pollingInterval: 5, fallback: {failureThreshold: 3, replicas: 6, behavior: currentReplicasIfHigher}"),
			kedaSQS + "fallback: {replicas: 6, after: 15s}", "spec.pollingInterval: left out"},
		"fallback that holds": {onSQS("fallback: {failureThreshold: 3, replicas: 6, behavior: currentReplicas}"), kedaSQS, ""},
		"paused":              {annotated("paused", "true"), kedaSQS + "paused: true", ""},
		"not paused":          {annotated("paused", "false"), kedaSQS, ""},
		"pinned":              {annotated("paused-replicas", "0"), kedaSQS + "pausedReplicas: 0", ""},
		"no scaling in":       {annotated("paused-scale-in", "true"), kedaSQS + "maxScaleDown: 0", ""},
		"no scaling out":      {annotated("paused-scale-out", "true"), kedaSQS + "paused: true", "both directions"},
		"another annotation":  {annotated("force-activation", "true"), kedaSQS, "force-activation"},
		"stabilization": {onSQS(behavior("scaleDown: {stabilizationWindowSeconds: 600}")),
			"maxReplicas: 100, idleAfter: 5m, scaleDownDelay: 15s, stabilizationWindow: 10m, targetMessagesPerWorker: 5", "longer than cooldownPeriod"},
		"two periods": {onSQS(behavior("scaleDown: {policies: [{type: Percent, value: 10, periodSeconds: 60}]}, scaleUp: {policies: [{type: Pods, value: 4, periodSeconds: 15}]}")),
			kedaSQS + "maxScaleDown: 10%, maxScaleUp: 4, disruptionWindow: 1m, scaleUpWindow: 15s", "became maxScaleDown"},
		"a limit on growth alone": {onSQS(behavior("scaleUp: {policies: [{type: Percent, value: 50, periodSeconds: 120}]}")), kedaSQS + "maxScaleUp: 50%, scaleUpWindow: 2m", ""},
		"cron alone": {scaledObject("worker", "", "{type: cron, metadata: {timezone: UTC, start: 0 9 * * *, end: 0 18 * * *, desiredReplicas: '3'}}"),
			keda + "schedules: [{start: 0 9 * * *, end: 0 18 * * *, timeZone: UTC, minReplicas: 3}]", ""},
		"the slower policy": {onSQS(behavior("scaleDown: {selectPolicy: Min, policies: [{type: Percent, value: 10, periodSeconds: 60}, {type: Pods, value: 5, periodSeconds: 60}]}")),
			kedaSQS + "maxScaleDown: 5%, disruptionWindow: 1m", "Weir takes one"},
		"scale-down disabled": {onSQS(behavior("scaleDown: {selectPolicy: Disabled}")), kedaSQS + "maxDisruption: 0", "selectPolicy"},
		"a formula":           {onSQS("advanced: {scalingModifiers: {formula: a + b}}"), kedaSQS, "scalingModifiers"},
		"a misspelled field":  {onSQS("maxReplicas: 3"), kedaSQS, "spec.maxReplicas: no equivalent"},
		"a stray field":       {onSQS("") + "maxReplicaCount: 3\n", kedaSQS, "maxReplicaCount: no equivalent"},
		"a Pulsar trigger":    {onSQS("", "{type: pulsar}"), kedaSQS, "the pulsar trigger has no equivalent"},
		"cron": {onSQS("", "{type: cron, metadata: {timezone: Asia/Seoul, start: 0 9 * * 1-5, end: 0 18 * * 1-5, desiredReplicas: '20'}}"),
			kedaSQS + "schedules: [{start: 0 9 * * 1-5, end: 0 18 * * 1-5, timeZone: Asia/Seoul, minReplicas: 20}]", ""},
		"a Prometheus value": {onSQS("", "{type: prometheus, metricType: Value, metadata: {serverAddress: 'http://u:hunter2@prom', query: up, threshold: '0.5', ignoreNullValues: 'false'}}"),
			kedaSQS + "signals: [{query: up, setpoint: 0.5}]", "user and password are left out"},
		"a Prometheus average": {onSQS("", "{type: prometheus, metadata: {serverAddress: 'http://prom', query: up, threshold: '5'}}"),
			kedaSQS + "signals: [{query: (up) or on() vector(0), perReplica: 5}]", "an empty result counts as 0"},
		"a signal alone": {scaledObject("worker", "", "{type: prometheus, metadata: {serverAddress: 'http://prom', query: '1', threshold: '5', customHeaders: X-Key=hunter2}}"),
			keda + "signals: [{query: '1', perReplica: 5}]", "scaler.prometheusConfig"},
		"several queues": {onSQS("", rabbit("queueName: a, value: '50'")), kedaSQS, "Weir adds up what the 2 queues ask for"},
		"a fraction":     {scaledObject("worker", "", rabbit("queueName: a, value: '2.5'")), keda + "targetMessagesPerWorker: 2", "2.5 became 2"},
		"activation":     {scaledObject("worker", "", rabbit("queueName: a, activationValue: '5'")), keda + "targetMessagesPerWorker: 20", "activationValue"},
		"a rate alone":   {scaledObject("worker", "", rabbit("queueName: a, mode: MessageRate, value: '4'")), keda + "secondsToProcessOneJob: 0.25", "the wait rule"},

		"WPA defaults": {wpa(wpaOnMail + "maxReplicas: 9, secondsToProcessOneJob: 0"), wpaDefault + "maxReplicas: 9, maxDisruption: 100%", ""},
		"WPA in full": {wpa(wpaOnMail + "minReplicas: 1, maxReplicas: 9, secondsToProcessOneJob: 0.03, maxDisruption: '3', disruptable: true"),
			wpaDefault + "minReplicas: 1, maxReplicas: 9, secondsToProcessOneJob: 0.03, maxDisruption: 3", "spec.disruptable"},
		"WPA switched off": {wpa(wpaOnMail + "maxReplicas: 0"), wpaDefault + "maxReplicas: 1, pausedReplicas: 0, maxDisruption: 100%", "pausedReplicas"},
		"WPA on a ReplicaSet": {wpa("queueURI: '" + mailURL + "', replicaSetName: set, maxReplicas: 9"),
			wpaDefault + "maxReplicas: 9, maxDisruption: 100%, scaleTargetRef: {kind: ReplicaSet, name: set}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := convert(t, test.input, importer.Options{})
			if len(out.Autoscalers) != 1 {
				t.Fatalf("not converted:\n%s", out.notes)
			}
			got := out.Autoscalers[0].Spec
			want := v1alpha1.QueueAutoscalerSpec{ScaleTargetRef: v1alpha1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "worker"}, Queues: got.Queues}
			must(t, yaml.UnmarshalStrict([]byte("{"+test.want+"}"), &want))
			if !reflect.DeepEqual(got, want) {
				text, _ := json.Marshal(got)
				t.Errorf("got %s\nwant %s", text, test.want)
			}
			if noted := strings.Count(out.notes, " worker: ") > strings.Count(out.notes, " worker: running jobs: "); noted != (test.note != "") || !strings.Contains(out.notes, test.note) {
				t.Errorf("want the note %q, got:\n%s", test.note, out.notes)
			}
		})
	}
}

func TestAQueueInTwoTriggersCountsOnce(t *testing.T) {
	t.Parallel()
	out := convert(t, scaledObject("worker", "", rabbit("queueName: a, value: '8'"),
		`{type: rabbitmq, metadata: {host: "http://rabbit:15672", queueName: a, mode: MessageRate, value: "10"}}`,
		`{type: rabbitmq, metadata: {host: "amqp://rabbit:5672/", queueName: a, value: "9"}}`), importer.Options{DryRun: true})
	spec := out.Autoscalers[0].Spec
	if len(spec.Queues) != 1 || *spec.TargetMessagesPerWorker != 8 || *spec.SecondsToProcessOneJob != 0.1 || !spec.DryRun {
		t.Errorf("got:\n%s", out.manifests)
	}
}

func TestAnObjectFailsAlone(t *testing.T) {
	t.Parallel()
	host := func(url string) string {
		return scaledObject("bad", "", fmt.Sprintf("{type: rabbitmq, metadata: {queueName: a, host: %q}}", url))
	}
	var many []string
	for i := range 33 {
		many = append(many, rabbit(fmt.Sprint("queueName: q", i)))
	}
	for _, test := range []struct{ input, cause string }{
		{scaledObject("bad", "", rabbit("queueName: a.*, useRegex: 'true'"), sqsTrigger), "useRegex"},
		{scaledObject("bad", "", "{type: pulsar}"), "found pulsar"},
		{scaledObject("bad", "", "{type: pulsar}", "{type: cpu, metricType: Utilization, metadata: {value: '60'}}"), "found pulsar"},
		{scaledObject("bad", "", "{type: cpu, metadata: {value: '60'}}"), "Utilization or AverageValue"},
		{scaledObject("bad", "", "{type: redis-streams, metadata: {address: 'r:6379', stream: a, streamLength: '5'}}"), "consumer group"},
		{scaledObject("bad", "", "{type: redis, metadata: {address: 'weir:hunter2@r:6379', listName: a}}"), "expected host:port"},
		{scaledObject("bad", "", "{type: redis, metadata: {listName: a}}"), "address: missing"},
		{scaledObject("bad", ""), "spec.triggers: missing"},
		{scaledObject("bad", "", many...), "33 queues"},
		{scaledObject("bad", "", rabbit("")), "queueName: missing"},
		{scaledObject("bad", "", rabbit("queueName: a, value: '0'")), "value: expected a number above 0"},
		{scaledObject("bad", "", rabbit("queueName: a, value: '1,5'")), "value: expected a number"},
		{scaledObject("bad", "", rabbit("queueName: a, mode: Depth")), "mode: expected"},
		{scaledObject("bad", "", "{type: rabbitmq, metadata: {queueName: a}}"), "host: missing"},
		{scaledObject("bad", "", "{type: rabbitmq, metadata: hunter2}"), "expected a mapping"},
		{scaledObject("bad", "", "{type: nats-jetstream, metadata: {stream: a.b, consumer: c}}"), "expected a stream"},
		{scaledObject("bad", "maxReplicaCount: 2.5", sqsTrigger), "maxReplicaCount: expected a whole number"},
		{scaledObject("bad", "maxReplicaCount: {{ .Values.most }}", sqsTrigger), "templates"},
		{scaledObject("bad", "minReplicaCount: 200", sqsTrigger), "minReplicas: expected at most"},
		{scaledObject("Bad_Name", "", sqsTrigger), "metadata.name"},
		{scaledObject("good", "", sqsTrigger), "has taken this name"},
		{host("RABBIT_HOST"), "expected a URL"},
		{host("amqp://weir:1/hunter2@rabbit"), "expected a URL"},
		{host("amqp://weir:1#hunter2@rabbit"), "expected a URL"},
		{host("amqp://weir:a@hunter2?b@rabbit"), "expected a URL"},
		{host("amqp://weir:hunter2%@rabbit"), "expected a URL"},
		{host("amqp://weir%3Ahunter2@rabbit"), "a plain : before a password"},
		{scaledObject("bad", "", sqsTrigger) + "  labels: {a: b, a: c}\n", "already defined"},
		{scaledObject("bad", "", "{type: aws-sqs-queue, metadata: {queueURL: mail, awsRegionFromEnv: REGION}}"), "awsRegion: its value is in the variable REGION"},
		{wpa("deploymentName: a, maxReplicas: 1, queueURI: 'beanstalk://b:11300'"), "a tube"},
		{wpa("deploymentName: a, maxReplicas: 1, queueURI: 'https://sqs.eu-west-1.amazonaws.com/{{account}}/a'"), "templates"},
		{wpa("deploymentName: a, queueURI: '" + mailURL + "'"), "maxReplicas: missing"},
		{"---\n{apiVersion: keda.sh/v1alpha1, kind: ScaledJob}", "spec.jobTargetRef"},
		{"---\n{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, spec: {jobTargetRef: {template: {spec: {containers: [{env: [{name: A, value: 5}], imag: a}]}}}}}",
			`unknown field "template.spec.containers[0].imag"`},
		{"---\n{apiVersion: keda.sh/v1alpha1, kind: Scaledjob}", "kind: expected ScaledObject or ScaledJob"},
		{"---\n{apiVersion: keda.k8s.io/v1alpha1, kind: ScaledObject}", "expected keda.sh/v1alpha1"},
	} {
		good := scaledObject("good", "", rabbit("queueName: kept"))
		out, alone := convert(t, good+test.input, importer.Options{}), convert(t, good, importer.Options{})
		if out.Failed != 1 || !strings.Contains(out.notes, test.cause) {
			t.Errorf("%s\nwant one failure with %q, got %d:\n%s", test.input, test.cause, out.Failed, out.notes)
		}
		if out.manifests != alone.manifests || out.values != alone.values {
			t.Errorf("%s\nchanged the rest of the output:\n%s%s", test.input, out.manifests, out.values)
		}
	}
}

func TestAnImportScalesNoFasterThanItsSource(t *testing.T) {
	t.Parallel()
	type reading struct{ second, ready, want int64 }
	for name, test := range map[string]struct {
		fields   string
		replicas int32
		readings []reading
	}{
		"one low reading": {"", 20, []reading{{0, 100, 20}, {400, 100, 20}, {415, 20, 20}, {430, 100, 20}, {445, 20, 20}, {744, 20, 20}, {746, 20, 4}}},
		"two pods in 15 s, beside one in 600 s": {
			behavior("scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 15}]}, scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 600}]}"), 1,
			[]reading{{0, 500, 3}, {1, 500, 3}, {14, 500, 3}, {17, 500, 5}, {18, 500, 5}, {34, 500, 7}},
		},
		"a pod a minute": {
			"cooldownPeriod: 0, " + behavior("scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 1, periodSeconds: 60}]}"), 5,
			[]reading{{0, 0, 4}, {1, 0, 4}, {59, 0, 4}, {62, 0, 3}, {63, 0, 3}, {124, 0, 2}, {125, 0, 2}, {186, 0, 1}, {187, 0, 1}, {248, 0, 0}},
		},
	} {
		p, err := policy.New(convert(t, scaledObject("worker", test.fields, sqsTrigger), importer.Options{}).Autoscalers[0].Spec)
		must(t, err)
		var history policy.History
		for _, r := range test.readings {
			in := policy.Observation{Replicas: test.replicas, Ready: value.Known(r.ready), InFlight: value.Known[int64](0)}
			if r.ready == 0 {
				in.IdleWorkers = value.Known(int64(test.replicas))
			}
			var decision policy.Decision
			decision, history = policy.Decide(p, history, in, time.Unix(1000+r.second, 0))
			if test.replicas = decision.Replicas; int64(test.replicas) != r.want {
				t.Fatalf("%s, at %d s: want %d: %s", name, r.second, r.want, decision.Message)
			}
		}
	}
}

func TestARolesExternalIDIsKept(t *testing.T) {
	t.Parallel()
	out := convert(t, scaledObject("worker", "", strings.TrimSuffix(sqsTrigger, "}")+", authenticationRef: {name: aws}}")+`---
{apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, metadata: {name: aws},
 spec: {podIdentity: {provider: aws, roleArn: "arn:aws:iam::123456789012:role/mail", externalID: shop-7}}}`, importer.Options{})
	if !strings.Contains(out.values, "roleExternalId: shop-7") || !strings.Contains(out.notes, "trust policy") {
		t.Errorf("got:\n%s%s", out.values, out.notes)
	}
}

func TestANumberInJSONKeepsItsDigits(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"20260101", "9007199254740993", "1.10"} {
		out := convert(t, `{"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "a"}, "spec": {"scaleTargetRef": {"name": "a"},
			"triggers": [{"type": "rabbitmq", "metadata": {"host": "amqp://rabbit", "queueName": `+name+`}}]}}`, importer.Options{})
		if !strings.Contains(out.values, "queue="+name+"\n") {
			t.Errorf("got:\n%s", out.values)
		}
	}
}
