package pair

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/e2e/internal/workload"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/natslab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/shared/reading"
)

const secret = "s3cr3t-value"

// runToEnd returns the exit status and output of a program that should not keep running.
func runToEnd(t *testing.T, command lab.Command) (int, string) {
	t.Helper()
	process := lab.NewProcess(t, command)
	ctx, cancel := context.WithTimeout(t.Context(), lab.Patience)
	defer cancel()
	status, err := process.Wait(ctx)
	lab.Require(t, err)
	return status, process.Logs()
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]string{"weir-exporter": binaries.Get(t).Exporter(), "weir-scaler": binaries.Get(t).Scaler()} {
		for flag, want := range map[string]string{"--help": "Usage:", "--version": name} {
			status, output := runToEnd(t, lab.Command{Path: path, Args: []string{flag}})
			if status != 0 || !strings.Contains(output, want) {
				t.Errorf("%s %s ended with status %d and printed %q, want 0 and %q", name, flag, status, output, want)
			}
		}
	}
}

func TestEveryBadSettingIsListedAtStartUp(t *testing.T) {
	t.Parallel()
	env := slices.Concat(
		[]string{"WEIR_METRICS_ADDRESS=" + lab.FreeAddress(t), "WEIR_WATCH_ADDRESS=" + lab.FreeAddress(t)},
		queues.Env("orders", "URL=amqp://weir:"+secret+"@127.0.0.1:port/shop?queue=orders", "POLL_INTERVAL=often", "PASWORD="+secret),
		queues.Env("orders", "TARGET=deployment/worker", "MAX_REPLICAS=many", "IDLE_AFTER=soon"),
		queues.Env("mail", "URL=pulsar://weir:"+secret+"@127.0.0.1/mail"),
	)
	for name, test := range map[string]struct {
		path string
		want []string
	}{
		"exporter": {binaries.Get(t).Exporter(), []string{
			"WEIR_QUEUE_ORDERS_URL", "WEIR_QUEUE_MAIL_URL", "WEIR_QUEUE_ORDERS_POLL_INTERVAL", "duration",
			"WEIR_QUEUE_ORDERS_PASWORD", "PASSWORD",
		}},
		"scaler": {binaries.Get(t).Scaler(), []string{
			"WEIR_QUEUE_ORDERS_MAX_REPLICAS", "number", "WEIR_QUEUE_ORDERS_IDLE_AFTER", "duration",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			status, output := runToEnd(t, lab.Command{Path: test.path, Env: env})
			if status != 2 {
				t.Errorf("the exit status is %d, want 2", status)
			}
			for _, want := range test.want {
				if !strings.Contains(output, want) {
					t.Errorf("the output does not mention %s", want)
				}
			}
			if strings.Contains(output, secret) {
				t.Error("the output holds a secret")
			}
		})
	}
}

func TestABadObjectIsRefusedAtApplyTime(t *testing.T) {
	t.Parallel()
	site := newSite(t, withCRDs)
	for want, spoil := range map[string]func(*v1alpha1.QueueAutoscalerSpec){
		"minReplicas must not exceed maxReplicas": func(spec *v1alpha1.QueueAutoscalerSpec) { spec.MinReplicas = 99 },
		"not both": func(spec *v1alpha1.QueueAutoscalerSpec) { spec.TargetWait = v1alpha1.NewDuration(time.Minute) },
		"spec.queues[0]": func(spec *v1alpha1.QueueAutoscalerSpec) {
			spec.Queues = []v1alpha1.QueueRef{{Name: "nats://127.0.0.1"}}
		},
	} {
		spec := briskSpec
		spoil(&spec)
		_, err := rig.CreateAutoscaler(t.Context(), site.cluster, site.namespace, "bad", spec)
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that says %q", err, want)
		}
	}
}

// holdsSize checks that the size stays for longer than briskSpec would take to
// remove every replica, were the queue taken for empty.
func holdsSize(t *testing.T, autoscaler *rig.Autoscaler, deployment *workload.Workload, size int32, reason reading.Reason) {
	t.Helper()
	lab.Eventually(t, "Ready to say "+string(reason), autoscaler.IsNotReady(t.Context(), string(reason)))
	lab.Consistently(t, 5*time.Second, "the size", deployment.HasReplicas(size))
}

func TestAMissingQueueHoldsTheSizeUntilItAppears(t *testing.T) {
	t.Parallel()
	site, server := newSite(t, withCRDs), natslab.New(t)
	late, unknown := site.deployment("late", 3), site.deployment("unknown", 3)
	pair := site.pair(queues.Env("late", "URL="+queues.NATSURL(server.URL(), "late")))
	lateScaler, unknownScaler := site.autoscaler("late", briskSpec), site.autoscaler("unknown", briskSpec)

	holdsSize(t, lateScaler, late, 3, reading.ReasonNotFound)
	lab.Eventually(t, "the exporter to stay ready", lab.Answers(pair.Exporter.URL()+"/readyz"))

	natsQueue(t, server, "late")
	lab.Eventually(t, "the empty queue's workers to go", late.HasReplicas(0))
	holdsSize(t, unknownScaler, unknown, 3, reading.ReasonNotConfigured)
}

func TestAMissingTargetIsScaledOnceItAppears(t *testing.T) {
	t.Parallel()
	site, queue := newSite(t, withCRDs), brokers["NATS"](t)
	site.pair(queue.Env())
	lab.Require(t, queue.Publish(t.Context(), 15, time.Second))
	autoscaler := site.autoscaler(queue.Name, briskSpec)
	lab.Eventually(t, "Ready to name the cause", autoscaler.IsNotReady(t.Context(), "TargetNotFound"))

	lab.Eventually(t, "the scale-up", site.deployment(queue.Name, 0).HasReplicas(3))
	lab.Eventually(t, "Ready", autoscaler.IsReady(t.Context()))
}

func TestAnOutageHoldsTheSize(t *testing.T) {
	t.Parallel()
	type outage struct {
		begin  func()
		end    func() error
		reason reading.Reason
	}
	for name, outageOf := range map[string]func(*natslab.Server, *rig.Pair) outage{
		"broker": func(server *natslab.Server, _ *rig.Pair) outage {
			return outage{server.Shutdown, server.Restart, reading.ReasonUnreachable}
		},
		"exporter": func(_ *natslab.Server, pair *rig.Pair) outage {
			return outage{pair.Exporter.Kill, pair.Exporter.Restart, reading.ReasonExporterDown}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, server := newSite(t, withCRDs), natslab.New(t)
			queue, deployment := natsQueue(t, server, "jobs"), site.deployment("jobs", 0)
			outage := outageOf(server, site.pair(queue.Env()))
			autoscaler := site.autoscaler("jobs", briskSpec)
			lab.Require(t, queue.Publish(t.Context(), 15, 0))
			lab.Eventually(t, "the scale-up", deployment.HasReplicas(3))

			outage.begin()
			holdsSize(t, autoscaler, deployment, 3, outage.reason)

			lab.Require(t, outage.end())
			lab.Eventually(t, "Ready again", autoscaler.IsReady(t.Context()))
			deployment.RunWorkers(binaries.Get(t).Worker(), queue.WorkerEnv()...)
			lab.Eventually(t, "the scale-down", deployment.HasReplicas(0))
		})
	}
}

func TestAWrongPasswordIsNamedAndNeverShown(t *testing.T) {
	t.Parallel()
	site, queue := newSite(t, withCRDs), brokers["RabbitMQ"](t)
	deployment := site.deployment(queue.Name, 3)
	pair := site.pair(queue.Env("URL=" + strings.Replace(queue.URL, ":guest@", ":"+secret+"@", 1)))
	autoscaler := site.autoscaler(queue.Name, briskSpec)

	holdsSize(t, autoscaler, deployment, 3, reading.ReasonDenied)

	ready, err := autoscaler.Ready(t.Context())
	lab.Require(t, err)
	metrics, err := lab.Get(pair.Exporter.URL() + "/metrics")
	lab.Require(t, err)
	for place, text := range map[string]string{
		"status": ready.Message, "/metrics": metrics, "the exporter's log": pair.Exporter.Logs(), "the scaler's log": pair.Scaler.Logs(),
	} {
		if strings.Contains(text, secret) {
			t.Errorf("the password is in %s", place)
		}
	}
}
