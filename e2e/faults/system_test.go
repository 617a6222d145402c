//go:build faults

package faults

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/e2e/internal/workload"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/proxy"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/shared/settings"
)

// The queues, of which the first two have a Deployment and an autoscaler.
const (
	// still has messages and, until the end, no workers. Its backlog never
	// falls, so any scale-down took unknown or a false zero for the truth.
	still = "still"
	// busy has bursts of load and real workers, so its size is always moving.
	busy = "busy"
	// ballast keeps one message, and counts towards busy's demand. That keeps
	// maxDisruption from ever being waived for an idle workload.
	ballast = "ballast"
)

const (
	stillMaxReplicas = 20
	busyMinReplicas  = 2
	busyMaxReplicas  = 5
	maxDisruption    = 1
	disruptionWindow = 3 * time.Second
)

// broker is how a system gets its queues.
type broker struct {
	create func(name string) (*queues.Queue, error)
	// exporterEnv, if set, replaces the queue's own variables.
	exporterEnv func(*queues.Queue) []string
}

// pod is one replica of Weir. Its scaler has a user of its own, and reaches its
// exporter through a proxy.
type pod struct {
	rig.Pair

	user   string
	stream *proxy.Proxy
}

// system is two replicas of Weir and what they scale, under load.
type system struct {
	cluster     *auditedCluster
	namespace   string
	pods        []*pod
	queues      map[string]*queues.Queue
	workloads   map[string]*workload.Workload
	autoscalers map[string]*rig.Autoscaler

	baseline map[string]usage
	stopLoad func()
	// blind are the times in which Weir said that it could not read its queues.
	blind []span
}

type span struct{ from, to time.Time }

func newSystem(t *testing.T, cluster *auditedCluster, b broker) *system {
	t.Helper()
	t.Logf("WEIR_FAULT_SEED=%s", seed)
	s := &system{
		cluster:     cluster,
		namespace:   cluster.NewNamespace(t),
		queues:      map[string]*queues.Queue{},
		workloads:   map[string]*workload.Workload{},
		autoscalers: map[string]*rig.Autoscaler{},
	}
	if b.exporterEnv == nil {
		b.exporterEnv = func(queue *queues.Queue) []string { return queue.Env() }
	}
	var env []string
	for _, name := range []string{still, busy, ballast} {
		lab.Eventually(t, "the broker to make a queue", func() (err error) {
			s.queues[name], err = b.create(name)
			return err
		})
		t.Cleanup(s.queues[name].Stop)
		s.publish(t, name)
		env = append(env, b.exporterEnv(s.queues[name])...)
	}
	s.declare(t, still, v1alpha1.QueueAutoscalerSpec{MaxReplicas: stillMaxReplicas})
	s.declare(t, busy, v1alpha1.QueueAutoscalerSpec{
		Queues:           []v1alpha1.QueueRef{{Name: busy}, {Name: ballast}},
		MinReplicas:      busyMinReplicas,
		MaxReplicas:      busyMaxReplicas,
		MaxDisruption:    new(intstr.FromInt32(maxDisruption)),
		DisruptionWindow: v1alpha1.NewDuration(disruptionWindow),
	})
	s.pods = []*pod{s.newPod(t, "scaler-a", env), s.newPod(t, "scaler-b", env)}

	s.startLoad(t)
	lab.Eventually(t, "the load to press on the maximum", s.workloads[busy].HasReplicas(busyMaxReplicas))
	s.workloads[busy].RunWorkers(binaries.Get(t).Worker(), s.queues[busy].WorkerEnv()...)
	s.followsTheQueue(t)
	s.baseline = s.measureBaseline(t)
	return s
}

// declare makes a Deployment and an autoscaler so hasty that one wrong reading
// would show: a replica for each message, and delays of a second.
func (s *system) declare(t *testing.T, name string, spec v1alpha1.QueueAutoscalerSpec) {
	t.Helper()
	deployment, err := workload.Create(t.Context(), s.cluster.Client, s.namespace, name, spec.MinReplicas)
	s.workloads[name] = lab.Own(t, deployment, err)
	spec.TargetMessagesPerWorker = new(int32(1))
	spec.ScaleDownDelay, spec.IdleAfter = v1alpha1.NewDuration(time.Second), v1alpha1.NewDuration(time.Second)
	spec.WarmUp = v1alpha1.NewDuration(0)
	s.autoscalers[name], err = rig.CreateAutoscaler(t.Context(), s.cluster.Cluster, s.namespace, name, spec)
	lab.Require(t, err)
}

func (s *system) newPod(t *testing.T, name string, exporterEnv []string) *pod {
	t.Helper()
	user, err := s.cluster.AddUser(name, "system:masters")
	lab.Require(t, err)
	p := &pod{user: name, Pair: rig.Pair{WatchAddress: lab.FreeAddress(t)}}
	p.stream = proxy.New(t, p.WatchAddress)
	p.Exporter = rig.NewProgram(t, binaries.Get(t).Exporter(),
		slices.Concat(exporterEnv, []string{settings.WatchAddress + "=" + p.WatchAddress})...)
	p.Scaler = rig.NewProgram(t, binaries.Get(t).Scaler(),
		"KUBECONFIG="+user.Kubeconfig, settings.PodNamespace+"="+s.namespace, settings.WatchAddress+"="+p.stream.Address())
	return p
}

// leader returns the pod that last renewed the Lease.
func (s *system) leader(t *testing.T) *pod {
	t.Helper()
	for _, w := range slices.Backward(s.cluster.writes(t, s.namespace)) {
		if w.holder != "" {
			return s.pods[slices.IndexFunc(s.pods, func(p *pod) bool { return p.user == w.user })]
		}
	}
	t.Fatal("no scaler has held the Lease")
	return nil
}

// startLoad sends bursts to the busy queue that are worth more replicas than
// it may have, with lulls that are worth fewer than it must have.
func (s *system) startLoad(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	dice := random(t, "load")
	var producing sync.WaitGroup
	producing.Go(func() {
		for ctx.Err() == nil {
			burst, done := context.WithTimeout(ctx, 5*time.Second)
			// A broker that is down takes nothing, and only confirmed jobs are owed.
			_ = s.queues[busy].Publish(burst, 8+dice.IntN(8), 1500*time.Millisecond)
			done()
			select {
			case <-ctx.Done():
			case <-time.After(time.Duration(9+dice.IntN(8)) * time.Second):
			}
		}
	})
	s.stopLoad = func() {
		cancel()
		producing.Wait()
	}
	t.Cleanup(s.stopLoad)
}

func (s *system) publish(t *testing.T, queue string) {
	t.Helper()
	lab.Eventually(t, "the broker to take a message", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		return s.queues[queue].Publish(ctx, 1, 0)
	})
}

// followsTheQueue checks the whole way from broker to /scale: one more message
// brings one more replica.
func (s *system) followsTheQueue(t *testing.T) {
	t.Helper()
	s.publish(t, still)
	want := len(s.queues[still].Published())
	lab.Eventually(t, "a replica for each message", func() error {
		// A publish that timed out may have arrived too, so there can be more.
		if deployment := s.workloads[still]; int(deployment.Replicas()) < want {
			return fmt.Errorf("the sizes were %v, want at least %d", deployment.Sizes(), want)
		}
		return nil
	})
	for _, autoscaler := range s.autoscalers {
		lab.Eventually(t, "Ready", autoscaler.IsReady(t.Context()))
	}
}

// admitsBlindness checks that Ready turns false, for one of these reasons,
// and notes the time that follows as one in which nothing may be removed.
func (s *system) admitsBlindness(t *testing.T, reasons ...string) {
	t.Helper()
	lab.Eventually(t, "Ready to tell of the fault", s.autoscalers[busy].IsNotReady(t.Context(), reasons...))
	from := time.Now()
	s.holdsFor(t, 2*disruptionWindow)
	s.blind = append(s.blind, span{from, time.Now()})
}

// holdsFor lets a fault last, and watches the still queue's Deployment meanwhile.
func (s *system) holdsFor(t *testing.T, duration time.Duration) {
	t.Helper()
	lab.Consistently(t, duration, "the size of a workload whose backlog never falls", func() error {
		if sizes := s.workloads[still].Sizes(); !slices.IsSorted(sizes) {
			return fmt.Errorf("the sizes were %v", sizes)
		}
		return nil
	})
}

// drain ends the load, and checks that all work gets done and the sizes fall.
func (s *system) drain(t *testing.T) {
	t.Helper()
	s.stopLoad()
	s.workloads[still].RunWorkers(binaries.Get(t).Worker(), s.queues[still].WorkerEnv()...)
	for name, size := range map[string]int32{still: 0, busy: busyMinReplicas} {
		s.finishes(t, name)
		lab.Eventually(t, "the last scale-down", s.workloads[name].HasReplicas(size))
	}
}

// finishes checks that every job published so far gets done.
func (s *system) finishes(t *testing.T, name string) {
	t.Helper()
	owed := s.queues[name].Published()
	lab.Eventually(t, "every job to be done", func() error { return s.workloads[name].Finished(owed) })
}
