//go:build faults

package faults

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/e2e/internal/workload"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kafkalab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/shared/settings"
)

func TestKafkaCluster(t *testing.T) {
	t.Parallel()
	cluster := kafkalab.New(t, kafkalab.Options{Nodes: 3})
	t.Run("sleep loses nothing", func(t *testing.T) { sleepLosesNothing(t, cluster) })

	// Each node has the only copy of one of its partitions.
	const fragile = "fragile"
	lab.Require(t, cluster.CreateTopic(fragile, len(cluster.Nodes), 1))
	for partition := range cluster.Nodes {
		lab.Require(t, cluster.Produce(fragile, partition, 9))
	}
	// check fails the test at any count but the whole one.
	check := func(t *testing.T, want string) func() error {
		return func() error {
			cmd := exec.CommandContext(t.Context(), binaries.Get(t).Exporter(), "check")
			cmd.Env = queues.Env(fragile, "URL="+cluster.URL()+"?topic=fragile&group=fragile&offsetReset=earliest")
			table, _ := cmd.Output() // The table shows a failure.
			_, row, _ := strings.Cut(string(table), "\n")
			if ready := append(strings.Fields(row), "", "", "", "")[3]; ready != "27" && ready != "-" {
				t.Fatalf("check gave:\n%s", table)
			} else if ready != want {
				return fmt.Errorf("check gave:\n%s", table)
			}
			return nil
		}
	}

	s := newSystem(t, controlPlane.Get(t), broker{create: func(name string) (*queues.Queue, error) {
		return queues.OnKafka(cluster, name, stillMaxReplicas, "earliest")
	}})
	s.endure(t, fault{"kill a broker", func(t *testing.T) {
		var leaders []*kafkalab.Node
		lab.Eventually(t, "all three copies of each partition", func() (err error) {
			leaders, err = cluster.Leaders(t.Context(), still)
			return err
		})
		lab.Eventually(t, "the whole lag", check(t, "27"))
		victim := leaders[1] // It leads the first message's partition.
		victim.Kill()
		lab.Eventually(t, "a lag that is unknown", check(t, "-"))
		s.followsTheQueue(t)
		lab.Eventually(t, "a lag that is still unknown", check(t, "-"))
		lab.Require(t, victim.Restart())
		lab.Eventually(t, "the whole lag again", check(t, "27"))
	}})
}

// sleepLosesNothing has a consumer that starts after the newest message wherever it finds no commit.
func sleepLosesNothing(t *testing.T, cluster *kafkalab.Cluster) {
	const name = "fresh"
	queue, err := queues.OnKafka(cluster, name, 1, "latest")
	lab.Require(t, err)
	plane := controlPlane.Get(t)
	namespace, watch := plane.NewNamespace(t), settings.WatchAddress+"="+lab.FreeAddress(t)
	deployment, err := workload.Create(t.Context(), plane.Client, namespace, name, 0)
	lab.Own(t, deployment, err).RunWorkers(binaries.Get(t).Worker(), queue.WorkerEnv()...)
	second := v1alpha1.NewDuration(time.Second)
	_, err = rig.CreateAutoscaler(t.Context(), plane.Cluster, namespace, name, v1alpha1.QueueAutoscalerSpec{
		MaxReplicas: 5, TargetMessagesPerWorker: new(int32(1)), ScaleDownDelay: second, IdleAfter: second, WarmUp: v1alpha1.NewDuration(0),
	})
	lab.Require(t, err)
	user, err := plane.AddUser("scaler-fresh", "system:masters")
	lab.Require(t, err)
	rig.NewProgram(t, binaries.Get(t).Exporter(), append(queue.Env(), watch)...)
	rig.NewProgram(t, binaries.Get(t).Scaler(), "KUBECONFIG="+user.Kubeconfig, settings.PodNamespace+"="+namespace, watch)

	lab.Eventually(t, "a replica for the group with no commit", deployment.HasReplicas(1))
	lab.Consistently(t, 6*time.Second, "that replica", deployment.HasReplicas(1))
	lab.Eventually(t, "a first job", func() error {
		if len(deployment.Events(job.Finished)) > 0 {
			return nil
		}
		return errors.Join(errors.New("none has finished"), queue.Publish(t.Context(), 1, 0))
	})
	lab.Eventually(t, "sleep", deployment.HasReplicas(0))
	before := len(queue.Published())
	lab.Require(t, queue.Publish(t.Context(), 3, 0))
	lab.Eventually(t, "the jobs that woke it", func() error { return deployment.Finished(queue.Published()[before:]) })
	if sizes := deployment.Sizes(); slices.Max(sizes) > 1 {
		t.Errorf("one partition had the sizes %v", sizes)
	}
}
