//go:build e2e && frameworks

package cluster

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/motolab"
	"github.com/weirscale/weir/internal/lab/worklab"
)

const (
	readyMade = "busyProbe: {path: /busy, port: 8080}"
	gauge     = "busyProbe: {path: /metrics, port: 8080, metric: jobs_in_progress}"
	// jobTimeout replaces the job and visibility timeouts that are shorter than the longest job.
	jobTimeout = "300"
)

// response is what a worker does on SIGTERM.
type response int

const (
	// leaves is for one that exits in mid-job, at once or on its own timer.
	leaves response = iota
	finishes
	ignores
)

// shipped is a framework's worker, and what Weir is told of it besides targetWait and maxReplicas.
type shipped struct {
	name, broker string
	// database keeps Sidekiq's workers apart on Redis, since its counters are shared by the queues of one.
	database  int
	start     starter
	env       map[string]string
	setting   string
	onSIGTERM response
	// load multiplies the jobs, for a pod that runs several.
	load int
	// mostPods replaces the README's maxReplicas, for a runtime that one node cannot start many of.
	mostPods int
	// hoards means that one pod takes more than it can start in time, whatever the size. Its waits must then not be called met.
	hoards bool
	// showsWaits means that it does not prefetch, and that its broker has counters.
	showsWaits bool
}

var withProbe = map[string]string{"PROBE": "ready-made"}

// Those that take longest to reach zero come first.
var shippedWorkers = []shipped{
	{name: "boto3", broker: "sqs", start: boto3, onSIGTERM: ignores, load: 1},
	{name: "spring", broker: "rabbit", start: springBoot, mostPods: 6, load: 1, hoards: true},
	{name: "spring-finish", broker: "rabbit", start: springBoot, onSIGTERM: finishes, mostPods: 6, load: 1, hoards: true, env: map[string]string{
		"FINISH": "true", "SPRING_LIFECYCLE_TIMEOUTPERSHUTDOWNPHASE": "10m", "SPRING_RABBITMQ_LISTENER_SIMPLE_FORCESTOP": "true",
	}},
	{name: "celery", broker: "rabbit", start: celeryOnRabbitMQ(0), onSIGTERM: finishes, load: 2, hoards: true},
	{name: "celery-sqs", broker: "sqs", start: celeryOnSQS, onSIGTERM: finishes, load: 2, hoards: true},
	{name: "laravel", broker: "redis", start: laravelOnAPlainList, onSIGTERM: finishes, load: 1},
	{name: "boto3-handler", broker: "sqs", start: boto3, env: map[string]string{"HANDLER": "1"}, onSIGTERM: finishes, load: 1},
	{name: "dramatiq", broker: "rabbit", start: dramatiq, onSIGTERM: finishes, load: 3},
	{name: "go-prefetch", broker: "rabbit", start: goWorker, env: map[string]string{"WORKER_CONCURRENCY": "4", "WORKER_PREFETCH": "10"}, onSIGTERM: finishes, load: 3},
	{name: "go-wide", broker: "rabbit", start: goWorker, env: map[string]string{"WORKER_CONCURRENCY": "25"}, onSIGTERM: finishes, load: 12, showsWaits: true},
	{name: "go-wide-told", broker: "rabbit", start: goWorker, env: map[string]string{"WORKER_CONCURRENCY": "25"}, setting: "concurrency: 25", onSIGTERM: finishes, load: 12, showsWaits: true},

	{name: "celery-acks-late", broker: "celery", start: celeryOnRabbitMQ(0), env: map[string]string{"ACKS_LATE": "1"}, onSIGTERM: finishes, load: 2, hoards: true},
	{name: "celery-probe", broker: "rabbit", start: celeryOnRabbitMQ(0), env: withProbe, setting: readyMade, onSIGTERM: finishes, load: 2, hoards: true},
	{name: "celery-redis", broker: "redis-celery", start: onRedis(worklab.Celery), onSIGTERM: finishes, load: 2, hoards: true},
	{name: "rq", broker: "redis-rq", start: onRedis(worklab.RQ), onSIGTERM: finishes, load: 1, showsWaits: true},
	{name: "sidekiq", broker: "redis-sidekiq", start: onRedis(worklab.Sidekiq), load: 2, showsWaits: true},
	{name: "sidekiq-finish", broker: "redis-sidekiq-finish", database: 1, start: onRedis(worklab.Sidekiq, "--timeout=600"), onSIGTERM: finishes, load: 2, showsWaits: true},
	{name: "bullmq", broker: "redis-bullmq", start: onRedis(worklab.BullMQ), onSIGTERM: finishes, load: 2, showsWaits: true},
	{name: "bullmq-named", broker: "redis-bullmq", start: onRedis(worklab.BullMQ), env: map[string]string{"WORKER_NAME": "hostname"}, onSIGTERM: finishes, load: 2, showsWaits: true},
	{name: "natsjs", broker: "nats", start: natsJS, load: 1, hoards: true},
	{name: "natsjs-gauge", broker: "nats", start: natsJS, env: map[string]string{"PROBE": "metric"}, setting: gauge, load: 1, hoards: true},
	{name: "natsjs-probe", broker: "nats", start: natsJS, env: withProbe, setting: readyMade, load: 1, showsWaits: true},
	{name: "sqs-consumer", broker: "sqs", start: sqsConsumer, load: 1},
	{name: "sqs-consumer-probe", broker: "sqs", start: sqsConsumer, env: withProbe, setting: readyMade, onSIGTERM: finishes, load: 1},
}

// A starter makes a worker's queue, and says how to run it.
type starter func(*testing.T, *yard, shipped) launch

type launch struct {
	queue
	// key is the queue's name on its broker, if that is not the worker's.
	key string
	// command is empty for the image's own.
	command []string
}

func (y *yard) bin(name string) string { return filepath.Join(y.runtimes, "bin", name) }

func (y *yard) amqpURL() string { return "amqp://worker:worker@" + y.brokers.AMQP + "/" }

func (y *yard) awsEnv() (env []string) {
	for name, value := range y.brokers.AWSEnv {
		env = append(env, name+"="+value)
	}
	return env
}

func releaseTool(t *testing.T, release, name string) string {
	t.Helper()
	path, err := lab.FindRelease(release, name)
	lab.Require(t, err)
	return path
}

// ofApp publishes through the framework's own client.
func ofApp(t *testing.T, app worklab.App, flags ...string) launch {
	t.Helper()
	worker, env := app.Worker(t, flags...), map[string]string{}
	for _, variable := range worker.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	delete(env, "TMPDIR") // The pod has its own.
	return launch{queue: queue{queues.OnFramework(t, app), env}, command: append([]string{worker.Path}, worker.Args...)}
}

func onRedis(framework string, flags ...string) starter {
	return func(t *testing.T, y *yard, w shipped) launch {
		run := ofApp(t, worklab.App{Framework: framework, URL: fmt.Sprintf("redis://%s/%d", y.brokers.Redis, w.database), Queue: w.name, Concurrency: 4}, flags...)
		run.command = append([]string{y.bin("tini"), "--"}, run.command...)
		return run
	}
}

func laravelOnAPlainList(t *testing.T, y *yard, w shipped) launch {
	app := worklab.App{Framework: worklab.Laravel, URL: "redis://" + y.brokers.Redis + "/0", Queue: w.name, Env: []string{"REDIS_QUEUE_RETRY_AFTER=" + jobTimeout}}
	run := ofApp(t, app, "--timeout=290")
	run.key = "shop-database-queues:" + w.name
	return run
}

func dramatiq(t *testing.T, y *yard, w shipped) launch {
	return ofApp(t, worklab.App{Framework: worklab.Dramatiq, URL: y.amqpURL() + "%2F", Queue: w.name, Concurrency: 8})
}

func celeryOnRabbitMQ(countdown time.Duration) starter {
	return celeryWith(func() time.Duration { return countdown })
}

func celeryWith(countdown func() time.Duration) starter {
	return func(t *testing.T, y *yard, w shipped) launch {
		made, err := queues.OnCelery(y.brokers.rabbit, w.name, countdown)
		env := map[string]string{"CELERY_BROKER_URL": y.amqpURL() + "/", "PYTHONPATH": inRepository(t, "probes/python")}
		return launch{queue: queue{lab.Own(t, made, err), env}, command: []string{y.bin("python"), "-m", "celery", "--app=tasks", "worker", "--concurrency=4"}}
	}
}

func (y *yard) patientSQS(t *testing.T, name string) queue {
	t.Helper()
	q := y.brokers.onSQS(t, name)
	_, err := y.brokers.moto.SQS().SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: &q.URL, Attributes: map[string]string{"VisibilityTimeout": jobTimeout}})
	lab.Require(t, err)
	// An SDK may send its requests to the queue's own host.
	q.workerEnv["WORKER_QUEUE_URL"] = q.workerEnv["AWS_ENDPOINT_URL"] + "/" + motolab.Account + "/" + name
	return q
}

func celeryOnSQS(t *testing.T, y *yard, w shipped) launch {
	y.patientSQS(t, w.name)
	aws := y.brokers.AWSEnv
	url := fmt.Sprintf("sqs://%s:%s@%s", aws["AWS_ACCESS_KEY_ID"], aws["AWS_SECRET_ACCESS_KEY"], strings.TrimPrefix(aws["AWS_ENDPOINT_URL"], "http://"))
	return ofApp(t, worklab.App{Framework: worklab.Celery, Release: "sqs", URL: url, Queue: w.name, Concurrency: 4, Env: y.awsEnv()})
}

// boto3 runs as process 1, which ignores a signal that it does not handle.
func boto3(t *testing.T, y *yard, w shipped) launch {
	return launch{queue: y.patientSQS(t, w.name), command: []string{releaseTool(t, "sqs", "python"), "sqs_worker.py"}}
}

func sqsConsumer(t *testing.T, y *yard, w shipped) launch {
	return launch{queue: y.patientSQS(t, w.name), command: []string{y.bin("tini"), "--", y.bin("node"), "sqs.mjs"}}
}

func natsJS(t *testing.T, y *yard, w shipped) launch {
	made, err := queues.OnNATSWith(t.Context(), y.brokers.nats.URL(), w.name, 1, 5*time.Minute)
	return launch{
		queue: queue{lab.Own(t, made, err), map[string]string{"NATS": y.brokers.NATS}},
		key:   w.name + "/" + queues.Consumer, command: []string{y.bin("tini"), "--", y.bin("node"), "nats.mjs"},
	}
}

func springBoot(t *testing.T, y *yard, w shipped) launch {
	java, q := releaseTool(t, "java", "java"), y.brokers.onRabbitMQ(t, w.name)
	q.workerEnv = map[string]string{"SPRING_RABBITMQ_ADDRESSES": strings.TrimSuffix(y.amqpURL(), "/")}
	// The flags only spare the node's CPU.
	return launch{queue: q, command: []string{java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", filepath.Join(java, "../../spring/target/worker.jar")}}
}

func goWorker(t *testing.T, y *yard, w shipped) launch {
	return launch{queue: y.brokers.onRabbitMQ(t, w.name)}
}
