package pair

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// idler creates one called app, over Deployments.
func (s site) idler(spec v1alpha1.IdlerSpec, deployments ...string) {
	s.t.Helper()
	for _, name := range deployments {
		spec.Targets = append(spec.Targets, v1alpha1.IdlerTarget{TargetRef: v1alpha1.TargetRef{Name: name}})
	}
	scheme := runtime.NewScheme()
	lab.Require(s.t, v1alpha1.AddToScheme(scheme))
	admin, err := client.New(s.cluster.Config, client.Options{Scheme: scheme})
	lab.Require(s.t, err)
	lab.Require(s.t, admin.Create(s.t.Context(), &v1alpha1.Idler{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "app"}, Spec: spec}))
}

// order runs a command of weir-scaler, and checks its result and what it prints.
func (s site) order(line string, succeeds bool, words ...string) {
	s.t.Helper()
	args := append(strings.Fields(line), "--kubeconfig", s.cluster.Kubeconfig, "-n", s.namespace)
	output, err := exec.CommandContext(s.t.Context(), binaries.Get(s.t).Scaler(), args...).CombinedOutput()
	if (err == nil) != succeeds || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(string(output), word) }) {
		s.t.Fatalf("%s ended with %v, and should have said %q:\n%s", line, err, words, output)
	}
}

func TestARealMessageWakesAGroup(t *testing.T) {
	t.Parallel()
	for broker, newQueue := range brokers {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			site, queue := newSite(t, withCRDs), newQueue(t)
			api, worker := site.deployment("api", 3), site.deployment("worker", 1)
			pair := site.pair(queue.Env())
			site.idler(v1alpha1.IdlerSpec{WakeOn: []v1alpha1.QueueRef{{Name: queue.Name}}}, "api", "worker")

			site.order("idle app --wait", true, "Idle: ")
			site.order("auto app --wait", true, "A message on a wakeOn queue wakes it")
			lab.Eventually(t, "a first reading", metricIs(pair.Exporter, 1, "weir_queue_up", "queue="+queue.Name))
			lab.Eventually(t, "the worker at zero", worker.HasReplicas(0))
			worker.RunWorkers(binaries.Get(t).Worker(), queue.WorkerEnv()...)
			lab.Consistently(t, time.Second, "sleep while the queue is empty", worker.HasReplicas(0))

			lab.Require(t, queue.Publish(t.Context(), 1, time.Millisecond))
			lab.Eventually(t, "the job to be done", func() error { return worker.Finished(queue.Published()) })
			lab.Eventually(t, "the group to be awake", metricIs(pair.Scaler, 1, "weir_idler_phase", "phase=Awake"))
			lab.Eventually(t, "the whole group to be back", api.HasReplicas(3))
			if sizes := api.Sizes(); !slices.Equal(sizes, []int32{3, 0, 3}) {
				t.Errorf("the sizes of api were %v", sizes)
			}
		})
	}
}

func TestTheIdlerCommandsSayWhatTheyWaitFor(t *testing.T) {
	t.Parallel()
	site := newSite(t, withCRDs)
	api := site.deployment("api", 3)
	site.idler(v1alpha1.IdlerSpec{TriggerServices: []string{"web"}}, "api", "typo")
	site.order("idle other", false, "there is no Idler other in namespace "+site.namespace)
	site.order("idle app --timeout 0", false, "--timeout")
	site.order("idle app --timeout 300ms", false, "gave up after 300ms", "no scaler has seen the change")

	scaler := rig.NewProgram(t, binaries.Get(t).Scaler(), append(rig.ScalerEnv(site.cluster, site.namespace), "WEIR_WATCH_ADDRESS="+lab.FreeAddress(t))...)
	lab.Eventually(t, "the problem", metricIs(scaler, 0, "weir_idler_condition", "condition=Ready"))
	site.order("idle app --wait", true, "Idle: ", "there is no Deployment typo")

	site.order("wake app", true, "held awake")
	lab.Eventually(t, "the wake-up", api.HasReplicas(3))
	site.order("wake app --wait --timeout 3s", false, "gave up after 3s", "service/web has no ready endpoint")
}
