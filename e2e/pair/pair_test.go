package pair

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/e2e/internal/workload"
	"github.com/weirscale/weir/internal/lab"
)

func TestAnObjectScalesFromZeroAndBack(t *testing.T) {
	t.Parallel()
	for broker, newQueue := range brokers {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			site, queue := newSite(t, withCRDs), newQueue(t)
			deployment := site.deployment(queue.Name, 0)
			pair := site.pair(queue.Env())
			autoscaler := site.autoscaler(queue.Name, briskSpec)
			lab.Eventually(t, "the autoscaler to be ready", autoscaler.IsReady(t.Context()))

			scaleUpAndDown(t, site, pair, queue, deployment)

			lab.Eventually(t, "status to show an idle workload", func() error {
				status, err := autoscaler.Status(t.Context())
				if err == nil && (status.DesiredReplicas == nil || *status.DesiredReplicas != 0 || status.LastScaleTime == nil) {
					err = fmt.Errorf("status is %+v", status)
				}
				return err
			})
		})
	}
}

func TestTheEnvironmentAloneScalesFromZeroAndBack(t *testing.T) {
	t.Parallel()
	for broker, newQueue := range brokers {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			site, queue := newSite(t, withoutCRDs), newQueue(t)
			deployment := site.deployment("worker", 0)
			pair := site.pair(queue.Env(append([]string{"TARGET=deployment/worker"}, briskSettings...)...))

			scaleUpAndDown(t, site, pair, queue, deployment)
		})
	}
}

// scaleUpAndDown starts the workers only once the size is reached, so that the
// backlog holds still and the size is exact.
func scaleUpAndDown(t *testing.T, site site, pair *rig.Pair, queue *queues.Queue, deployment *workload.Workload) {
	t.Helper()
	const messages, wantReplicas = 18, 4 // five messages a worker, rounded up

	lab.Eventually(t, "a first reading", metricIs(pair.Exporter, 1, "weir_queue_up", "queue="+queue.Name))
	lab.Consistently(t, time.Second, "no workers for an empty queue", deployment.HasReplicas(0))

	lab.Require(t, queue.Publish(t.Context(), messages, 300*time.Millisecond))
	lab.Eventually(t, "the scale-up", deployment.HasReplicas(wantReplicas))
	lab.Eventually(t, "the backlog in /metrics", metricIs(pair.Exporter, messages, "weir_queue_messages", "queue="+queue.Name, "state=ready"))
	if peak := slices.Max(deployment.Sizes()); peak != wantReplicas {
		t.Errorf("the sizes were %v, want none above %d", deployment.Sizes(), wantReplicas)
	}

	deployment.RunWorkers(binaries.Get(t).Worker(), queue.WorkerEnv()...)
	lab.Eventually(t, "every job to be done", func() error { return deployment.Finished(queue.Published()) })
	lab.Eventually(t, "the scale-down", deployment.HasReplicas(0))
	if sizes := deployment.Sizes(); slices.Contains(sizes[1:len(sizes)-1], 0) {
		t.Errorf("the sizes were %v: it went to zero with work left", sizes)
	}
	lab.Eventually(t, "events about the scaling", func() error {
		events, err := site.cluster.Client.CoreV1().Events(site.namespace).List(t.Context(), metav1.ListOptions{})
		if err == nil && len(events.Items) < 2 {
			err = fmt.Errorf("there are %d events", len(events.Items))
		}
		return err
	})
}

func metricIs(program *rig.Program, want float64, name string, labels ...string) func() error {
	return func() error {
		got, err := program.Metric(name, labels...)
		if err == nil && got != want {
			err = fmt.Errorf("%s%v is %g, want %g", name, labels, got, want)
		}
		return err
	}
}

func TestSIGTERMStopsBothCleanlyAndLeavesTheSize(t *testing.T) {
	t.Parallel()
	site, queue := newSite(t, withCRDs), brokers["NATS"](t)
	deployment := site.deployment(queue.Name, 0)
	pair := site.pair(queue.Env())
	site.autoscaler(queue.Name, briskSpec)
	lab.Require(t, queue.Publish(t.Context(), 10, time.Second))
	lab.Eventually(t, "the scale-up", deployment.HasReplicas(2))

	// Kubernetes signals both containers at once, and kills them after 30 s.
	grace, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	pair.Exporter.Signal(syscall.SIGTERM)
	pair.Scaler.Signal(syscall.SIGTERM)
	for name, program := range map[string]*rig.Program{"exporter": pair.Exporter, "scaler": pair.Scaler} {
		if status, err := program.Wait(grace); err != nil || status != 0 {
			t.Errorf("the %s ended with status %d and error %v, want 0", name, status, err)
		}
	}

	lab.Require(t, deployment.HasReplicas(2)())
	leases, err := site.cluster.Client.CoordinationV1().Leases(site.namespace).List(t.Context(), metav1.ListOptions{})
	lab.Require(t, err)
	if len(leases.Items) != 1 {
		t.Fatalf("there are %d Leases, want 1", len(leases.Items))
	}
	if holder := leases.Items[0].Spec.HolderIdentity; holder != nil && *holder != "" {
		t.Errorf("%s still holds the Lease", *holder)
	}
}
