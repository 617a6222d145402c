package autoscaler_test

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

const protected = v1alpha1.ConditionBusyPodsProtected

func withProbe(s *spec) {
	s.BusyProbe = &v1alpha1.BusyProbe{Path: "/busy", Port: intstr.FromString("probe")}
}

// worker is a ready pod whose probe is served on loopback.
type worker struct {
	*corev1.Pod
	busy atomic.Bool
	jobs atomic.Int32
	// page, if set, is served instead of the answer.
	page atomic.Pointer[string]
	// held is whether any request has asked for a hold.
	held   atomic.Bool
	server *httptest.Server
}

// workers makes the pods orders-0, orders-1 and so on, busy as given. They have
// no controller, so Weir only marks them, as it does without the right to delete.
func workers(r *rig.Rig, working ...bool) []*worker {
	return makeWorkers(r, working, func(pod *corev1.Pod) { pod.OwnerReferences, pod.Spec.NodeName = nil, "" })
}

// ownedWorkers is workers that belong to the Deployment.
func ownedWorkers(r *rig.Rig, working ...bool) []*worker {
	return makeWorkers(r, working, func(*corev1.Pod) {})
}

func makeWorkers(r *rig.Rig, working []bool, edit func(*corev1.Pod)) []*worker {
	made := make([]*worker, len(working))
	for i := range made {
		w := &worker{}
		w.busy.Store(working[i])
		w.server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
			if request.Header.Get("Weir-Hold") == "10" {
				w.held.Store(true)
			}
			if page := w.page.Load(); page != nil {
				fmt.Fprint(out, *page)
				return
			}
			fmt.Fprintf(out, `{"busy": %t, "jobs": %d}`, w.busy.Load(), w.jobs.Load())
		}))
		r.T.Cleanup(w.server.Close)
		w.Pod = r.Pod("orders", fmt.Sprint("orders-", i), edit, func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "probe", ContainerPort: int32(w.server.Listener.Addr().(*net.TCPAddr).Port)}}
		})
		r.Run(w.Pod)
		made[i] = w
	}
	return made
}

// hasCosts returns a check of the deletion cost of every pod that has one.
func hasCosts(r *rig.Rig, want map[string]string) func() error {
	return func() error {
		var pods corev1.PodList
		if err := r.Client.List(r.T.Context(), &pods); err != nil {
			return err
		}
		got := map[string]string{}
		for _, pod := range pods.Items {
			if cost, has := pod.Annotations[corev1.PodDeletionCost]; has {
				got[pod.Name] = cost
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the costs are %v, want %v", got, want)
		}
		return nil
	}
}

func TestOnlyIdlePodsAreMarkedAndNoMoreAreRemoved(t *testing.T) {
	r, scaler := orders(t, 5, withProbe)
	pods := workers(r, true, false, true, false, false)
	pods[4].server.Close()
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 3)
	lab.Require(t, hasCosts(r, map[string]string{"orders-1": busy.IdleCost, "orders-3": busy.IdleCost})())
	awaitReason(r, "orders", step.BusyPods)
	r.AwaitCondition("orders", protected, autoscaler.ReasonProbeUnanswered)
	r.KeepsReplicas("orders", 3)

	writes := slices.DeleteFunc(scaler.Requests(), func(request string) bool {
		return strings.HasPrefix(request, "GET") || !strings.Contains(request, "/pods/") && !strings.Contains(request, "/scale")
	})
	if len(writes) != 3 || !strings.Contains(writes[2], "/scale") {
		t.Errorf("the writes were %q, want two marks and then the scale", writes)
	}

	// A pod that finishes its job changes no reading.
	r.Delete(pods[1].Pod)
	r.Delete(pods[3].Pod)
	pods[0].busy.Store(false)
	r.AwaitReplicas("orders", 2)
}

func TestOnlyVictimsAreAskedToHoldAndNotInADryRun(t *testing.T) {
	r, scaler := orders(t, 4, withProbe, func(s *spec) { s.DryRun = true })
	pods := workers(r, true, false, false, false)
	held := func() (names []string) {
		for _, pod := range pods {
			if pod.held.Load() {
				names = append(names, pod.Name)
			}
		}
		return names
	}
	r.Backlog("orders", 2)
	lab.Eventually(t, "the dry run's decision", func() error {
		if len(scaler.Requests("GET", "/pods")) == 0 {
			return errors.New("the pods have not been surveyed")
		}
		return nil
	})
	r.KeepsReplicas("orders", 4)
	if got := held(); got != nil {
		t.Errorf("a dry run held %q", got)
	}

	heldAtWrite := make(chan []string, 1)
	scaler.Intercept(onRequest(http.MethodPut, "/scale", sync.OnceFunc(func() { heldAtWrite <- held() })))
	editSpec(r, "orders", func(s *spec) { s.DryRun = false })
	r.AwaitReplicas("orders", 2)
	victims := <-heldAtWrite
	if len(victims) != 2 || slices.Contains(victims, "orders-0") {
		t.Fatalf("%q were held before the write, want two idle pods", victims)
	}
	lab.Require(t, hasCosts(r, map[string]string{victims[0]: busy.IdleCost, victims[1]: busy.IdleCost})())
}

func TestVictimThatTakesAJobStopsTheScaleDownAndGetsItsCostBack(t *testing.T) {
	r, scaler := orders(t, 2, withProbe)
	pods := workers(r, true, false)
	r.Edit(pods[1].Pod, func() { pods[1].Annotations = map[string]string{corev1.PodDeletionCost: "7"} })
	scaler.Intercept(onRequest(http.MethodPatch, "/pods/", func() { pods[1].busy.Store(true) }))
	r.Backlog("orders", 1)
	lab.Eventually(t, "the mark to come and go", func() error {
		if patches := scaler.Requests("PATCH", "/pods/orders-1"); len(patches) < 2 {
			return fmt.Errorf("the patches are %q", patches)
		}
		return hasCosts(r, map[string]string{"orders-1": "7"})()
	})
	r.KeepsReplicas("orders", 2)
}

func TestBusyPodsBlockOnlyForMaxBusyWait(t *testing.T) {
	r, _ := orders(t, 3, withProbe)
	workers(r, true, true, true)
	r.Backlog("orders", 1)
	awaitReason(r, "orders", step.BusyPods)
	r.KeepsReplicas("orders", 3)
	r.Clock.Step(time.Hour)
	r.AwaitReplicas("orders", 1)
	r.AwaitCondition("orders", protected, diagnose.MaxBusyWait)
}

func TestStatefulSetStopsAtTheHighestBusyOrdinal(t *testing.T) {
	r := rig.New(t)
	statefulSet(r, "orders", 5)
	workers(r, false, false, true, false, false)
	r.Backlog("orders", 1)
	r.Autoscaler("orders", withProbe, func(s *spec) { s.ScaleTargetRef.Kind = "StatefulSet" })
	r.StartScaler()
	size := hasSize(r, "apps/v1", "StatefulSet", "orders", 3, "spec", "replicas")
	lab.Eventually(t, "the scale-down", size)
	lab.Consistently(t, rig.Quiet, "the busy ordinal", size)
	lab.Require(t, hasCosts(r, nil)())
}

func TestBrokerChannelsPickTheVictims(t *testing.T) {
	r, _ := orders(t, 3)
	workers(r, false, false, false)
	channels := func(inFlight int64, consumers ...reading.Worker) {
		measures := rig.Counts(0, inFlight)
		measures.ListsWorkers, measures.IdleWorkers = true, reading.Known[int64](1)
		r.Hub.Publish(reading.Reading{Queue: "orders", System: reading.RabbitMQ, Measures: measures, Workers: consumers})
	}
	// orders-2 has no consumer, and so counts as busy.
	channels(1, reading.Worker{Tag: "celery@orders-0"}, reading.Worker{ConnectionName: "orders-1", Idle: true})
	r.AwaitReplicas("orders", 2)
	lab.Require(t, hasCosts(r, map[string]string{"orders-1": busy.IdleCost})())
	r.AwaitCondition("orders", protected, autoscaler.ReasonBrokerChannels)
	r.KeepsReplicas("orders", 2)

	// A list that is missing for a moment is not a list of nobody.
	unlisted := rig.Counts(0, 1)
	unlisted.ListsWorkers = true
	r.Hub.Publish(reading.Reading{Queue: "orders", System: reading.RabbitMQ, Measures: unlisted})
	r.KeepsReplicas("orders", 2)

	// Behind NAT and with no names, only the count is left.
	channels(1, reading.Worker{Host: "192.0.2.1"}, reading.Worker{Host: "192.0.2.1", Idle: true})
	r.AwaitReplicas("orders", 1)
	r.AwaitCondition("orders", protected, runtime.ReasonVictimsNotChosen, "could be matched")
}

func TestWithNoKnowledgeTheInFlightCountKeepsEnoughWorkers(t *testing.T) {
	r, _ := orders(t, 10, func(s *spec) { s.Concurrency = new(int32(2)) })
	r.Publish("orders", rig.Counts(3, 7))
	editSpec(r, "orders", func(s *spec) { s.TargetMessagesPerWorker = new(int32(100)) })
	r.AwaitReplicas("orders", 4)
	r.AwaitCondition("orders", protected, runtime.ReasonVictimsNotChosen)
	r.KeepsReplicas("orders", 4)
}

func TestPodsThatCannotBeListedCountAsBusy(t *testing.T) {
	r, scaler := orders(t, 3, withProbe)
	scaler.Intercept(func(request *http.Request) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/pods") {
			return rig.Refusal(request, http.StatusForbidden), nil
		}
		return nil, nil
	})
	r.Backlog("orders", 1)
	got := r.AwaitCondition("orders", protected, autoscaler.ReasonPodsUnavailable, "list pods")
	if got.Status != metav1.ConditionFalse {
		t.Errorf("the condition is %s", got.Status)
	}
	r.KeepsReplicas("orders", 3)
}

func onRequest(method, path string, do func()) rig.Interceptor {
	return func(request *http.Request) (*http.Response, error) {
		if request.Method == method && strings.Contains(request.URL.Path, path) {
			do()
		}
		return nil, nil
	}
}

func TestVictimsThatAreStillIdleGoWithoutTheOneThatTookAJob(t *testing.T) {
	r, scaler := orders(t, 4, withProbe)
	pods := workers(r, true, false, false, false)
	scaler.Intercept(onRequest(http.MethodPatch, "/pods/", func() { pods[2].busy.Store(true) }))
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 2)
	lab.Require(t, hasCosts(r, map[string]string{"orders-1": busy.IdleCost, "orders-3": busy.IdleCost})())

	r.Delete(&v1alpha1.QueueAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "orders"}})
	lab.Eventually(t, "a deleted autoscaler to take its marks", hasCosts(r, nil))
}

func TestScaleDownIsDroppedIfItsGroundsChangeMeanwhile(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*rig.Rig){
		"a burst":          func(r *rig.Rig) { r.Backlog("orders", 4) },
		"a failed reading": func(r *rig.Rig) { r.Fail("orders", reading.ReasonUnreachable, "no answer") },
		"a pause":          func(r *rig.Rig) { editSpec(r, "orders", func(s *spec) { s.Paused = true }) },
	} {
		t.Run(name, func(t *testing.T) {
			r, scaler := orders(t, 4, withProbe)
			workers(r, false, false, false, false)
			listing, resume := make(chan struct{}), make(chan struct{})
			scaler.Intercept(onRequest(http.MethodGet, "/pods", sync.OnceFunc(func() {
				close(listing)
				<-resume
			})))
			r.Backlog("orders", 1)
			<-listing
			change(r)
			r.KeepsReplicas("orders", 4)
			close(resume)
			r.KeepsReplicas("orders", 4)
		})
	}
}

func TestPodsThatCannotBeMarkedHoldOnlyWhileOneIsBusy(t *testing.T) {
	r, scaler := orders(t, 3, withProbe)
	pods := workers(r, true, false, false)
	scaler.Intercept(func(request *http.Request) (*http.Response, error) {
		if strings.Contains(request.URL.Path, "/pods/") {
			return rig.Refusal(request, http.StatusForbidden), nil
		}
		return nil, nil
	})
	r.Backlog("orders", 2)
	r.AwaitCondition("orders", protected, autoscaler.ReasonPodsUnavailable, "patch pods")
	r.KeepsReplicas("orders", 3)
	r.Clock.Step(time.Hour)
	r.AwaitReplicas("orders", 2)

	pods[0].busy.Store(false)
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 1)
}

func TestAFrameworksRecordOfJobsPicksTheVictims(t *testing.T) {
	r, _ := orders(t, 4)
	workers(r, false, false, false, false)
	measures := rig.Counts(0, 1)
	measures.ListsWorkers, measures.ListsJobs = true, true
	// The third runs a job that only another of its entries shows, and the fourth has never had one.
	r.Hub.Publish(reading.Reading{Queue: "orders", At: time.Now(), Measures: measures, Workers: []reading.Worker{
		{Tag: "orders-0", Idle: true}, {Tag: "orders-1", Held: 1}, {Tag: "orders-2", Idle: true}, {ConnectionName: "orders-2", Held: 1},
	}})
	r.AwaitReplicas("orders", 2)
	lab.Require(t, hasCosts(r, map[string]string{"orders-0": busy.IdleCost, "orders-3": busy.IdleCost})())
	if got := r.AwaitCondition("orders", protected, autoscaler.ReasonRunningJobs); got.Status != metav1.ConditionTrue {
		t.Errorf("got %+v", got)
	}
}
