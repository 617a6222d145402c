package autoscaler_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

const timeToFinish = v1alpha1.ConditionTimeToFinish

// running is orders with that many pods that nothing can be told of.
func running(t *testing.T, replicas int, edits ...func(*spec)) (*rig.Rig, *rig.Scaler, []*corev1.Pod) {
	t.Helper()
	r, scaler := orders(t, int32(replicas), edits...)
	return r, scaler, r.RunningPods("orders", replicas)
}

func gracesOf(r *rig.Rig) []int64 { return slices.Sorted(maps.Values(r.Graces())) }

func wantGraces(r *rig.Rig, want ...int64) {
	r.T.Helper()
	if got := gracesOf(r); !slices.Equal(got, want) {
		r.T.Fatalf("the deleted pods have the grace periods %v, want %v", got, want)
	}
}

func deletedPods(r *rig.Rig, pods []*corev1.Pod) []*corev1.Pod {
	graces := r.Graces()
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return graces[pod.Name] == 0 })
}

// refuse answers the requests that match with a status.
func refuse(status int, match func(*http.Request) bool) rig.Interceptor {
	return func(request *http.Request) (*http.Response, error) {
		if match(request) {
			return rig.Refusal(request, status), nil
		}
		return nil, nil
	}
}

func isScaleWrite(request *http.Request) bool {
	return request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, "/scale")
}

func isRealScaleWrite(request *http.Request) bool {
	return isScaleWrite(request) && !request.URL.Query().Has("dryRun")
}

func awaitRequests(scaler *rig.Scaler, t *testing.T, least int, parts ...string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint(least, " requests of ", parts), func() error {
		if made := scaler.Requests(parts...); len(made) < least {
			return fmt.Errorf("they are %q", made)
		}
		return nil
	})
}

func TestVictimsAreDeletedWithTimeToFinishBeforeTheWrite(t *testing.T) {
	r, scaler, _ := running(t, 4)
	r.Pod("orders", "orders-unscheduled", func(pod *corev1.Pod) { pod.Spec.NodeName = "" })
	stranger := r.Pod("orders", "debug", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	r.Run(stranger)
	r.Backlog("orders", 5)
	r.AwaitReplicas("orders", 5)
	before := len(scaler.Requests())
	r.Backlog("orders", 2)
	r.AwaitReplicas("orders", 2)
	wantGraces(r, 600, 600)
	if graces := r.Graces(); graces["debug"]+graces["orders-unscheduled"] != 0 || r.Refresh(stranger) != nil {
		t.Errorf("the deleted pods are %v", graces)
	}

	var steps []string
	for _, request := range scaler.Requests()[before:] {
		method, _, _ := strings.Cut(request, " ")
		switch {
		case strings.Contains(request, "dryRun"):
			steps = append(steps, "dry run")
		case method == "DELETE", method == "PUT" && strings.Contains(request, "/scale"):
			steps = append(steps, method)
		}
	}
	if got := slices.Compact(steps); !slices.Equal(got, []string{"dry run", "DELETE", "PUT"}) {
		t.Errorf("the steps were %q", got)
	}
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceExtended, "10m")
	series := `weir_autoscaler_pods_removed_total{name="orders",namespace="` + r.Namespace + `",state=`
	awaitMetrics(t, scaler, series+`"unknown"} 2`, series+`"idle"} 1`)
}

func TestTheGracePeriodFollowsTheJobsTheLimitAndThePod(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit      func(*spec)
		own, want int64
	}{
		"maxBusyWait":    {func(s *spec) { s.MaxBusyWait = v1alpha1.NewDuration(2 * time.Minute) }, 30, 120},
		"no wait":        {func(s *spec) { s.MaxBusyWait = v1alpha1.NewDuration(0) }, 30, 30},
		"its own":        {func(*spec) {}, 7200, 7200},
		"hour-long jobs": {func(s *spec) { s.SecondsToProcessOneJob = new(3600.0) }, 30, 3600},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := orders(t, 1, c.edit)
			r.Run(r.Pod("orders", "orders-a", func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = &c.own }))
			editSpec(r, "orders", func(s *spec) { s.PausedReplicas = new(int32(0)) })
			r.AwaitReplicas("orders", 0)
			wantGraces(r, c.want)
		})
	}
}

func TestAStatefulSetsLastPodsGetTimeToFinishAndABlockIsNamed(t *testing.T) {
	r := rig.New(t)
	statefulSet(r, "orders", 3)
	set := r.StatefulSetOwner("orders")
	var pods []*corev1.Pod
	for i := range 3 {
		pods = append(pods, r.Pod("orders", fmt.Sprint("orders-", i), func(pod *corev1.Pod) { pod.OwnerReferences = set }))
		r.Run(pods[i])
	}
	r.Backlog("orders", 2)
	r.Autoscaler("orders", func(s *spec) { s.ScaleTargetRef.Kind = "StatefulSet" })
	r.StartScaler()
	lab.Eventually(t, "the scale-down", hasSize(r, "apps/v1", "StatefulSet", "orders", 2, "spec", "replicas"))
	if got := r.Graces(); !maps.Equal(got, map[string]int64{"orders-2": 600}) {
		t.Fatalf("the deleted pods are %v", got)
	}

	r.Backlog("orders", 3)
	r.AwaitStatus("orders", "the new size", func(s status) bool {
		return s.CurrentReplicas != nil && *s.CurrentReplicas == 3 && *s.DesiredReplicas == 3
	})
	r.Clock.Step(11 * time.Second)
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGrowthBlocked, "StatefulSet")
	r.End(pods[2], 0, time.Second)
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceExtended)
}

func TestWeirsVictimGoesWhateverCostABusyPodHas(t *testing.T) {
	r, _ := orders(t, 2, withProbe)
	pods := ownedWorkers(r, true, false)
	r.Edit(pods[0].Pod, func() { pods[0].Annotations = map[string]string{corev1.PodDeletionCost: "-2147483648"} })
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 1)
	if got := r.Graces(); !maps.Equal(got, map[string]int64{"orders-1": 600}) {
		t.Errorf("the deleted pods are %v", got)
	}
}

func TestAVictimThatTakesAJobIsNotDeleted(t *testing.T) {
	r, scaler := orders(t, 4, withProbe)
	pods := ownedWorkers(r, true, false, false, false)
	scaler.Intercept(onRequest(http.MethodPatch, "/pods/", func() { pods[2].busy.Store(true) }))
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 2)
	if got := r.Graces(); !maps.Equal(got, map[string]int64{"orders-1": 600, "orders-3": 600}) {
		t.Errorf("the deleted pods are %v", got)
	}
}

func TestNoPodIsRemovedWithinItsStart(t *testing.T) {
	r, _, _ := running(t, 1)
	r.Backlog("orders", 2)
	r.AwaitReplicas("orders", 2)
	r.Pod("orders", "orders-new")
	r.Backlog("orders", 1)
	awaitReason(r, "orders", step.BusyPods)
	wantGraces(r)
	r.Clock.Step(busy.StartingFor)
	r.AwaitReplicas("orders", 1)
	if got := r.Graces(); got["orders-new"] == 0 || len(got) != 1 {
		t.Errorf("the deleted pods are %v, want the one that has not started", got)
	}
}

func TestAReplacementThatMayStartIsStoppedAtOnce(t *testing.T) {
	r, _, _ := running(t, 2)
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 1)
	r.Delete(r.Pod("orders", "orders-replacement"))
	lab.Eventually(t, "a short grace period", func() error {
		if got := gracesOf(r); !slices.Equal(got, []int64{1, 600}) {
			return fmt.Errorf("the periods are %v", got)
		}
		return nil
	})
}

func TestReplacementsAreDeletedOnSightButNoMoreThanThereWereVictims(t *testing.T) {
	r, _, _ := running(t, 2)
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 1)
	hasGraces := func() error {
		if got := gracesOf(r); !slices.Equal(got, []int64{1, 600}) {
			return fmt.Errorf("the periods are %v", got)
		}
		return nil
	}
	r.Pod("orders", "orders-replacement")
	lab.Eventually(t, "the replacement to go", hasGraces)
	r.Pod("orders", "orders-another")
	lab.Consistently(t, rig.Quiet, "the next to stay", hasGraces)
}

func TestThePodOfAScaleUpIsNoReplacement(t *testing.T) {
	r, _, _ := running(t, 2)
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 1)
	r.Backlog("orders", 2)
	r.AwaitReplicas("orders", 2)
	r.Pod("orders", "orders-new")
	r.KeepsReplicas("orders", 2)
	wantGraces(r, 600)
}

func TestARolloutIsWaitedOutForAtMostMaxBusyWait(t *testing.T) {
	r, _, _ := running(t, 3)
	// The new ReplicaSet has no pod yet.
	r.ReplicaSet("orders", "old", 3)
	r.ReplicaSet("orders", "new", 1)
	r.Backlog("orders", 1)
	awaitReason(r, "orders", step.BusyPods)
	r.KeepsReplicas("orders", 3)
	r.Clock.Step(time.Hour)
	r.AwaitReplicas("orders", 1)
	wantGraces(r)
	r.AwaitCondition("orders", timeToFinish, autoscaler.ReasonOwnGracePeriod, "rollout")
}

func TestAWriteThatWouldBeRefusedDeletesNothing(t *testing.T) {
	r, scaler, _ := running(t, 3)
	scaler.Intercept(refuse(http.StatusForbidden, isScaleWrite))
	r.Backlog("orders", 1)
	r.AwaitCondition("orders", ready, "Forbidden", "deployments/scale")
	awaitRequests(scaler, t, 3, "PUT", "/scale")
	wantGraces(r)
	scaler.Intercept(nil)
	r.AwaitReplicas("orders", 1)
	wantGraces(r, 600, 600)
}

func TestAfterAFailedWriteOrACrashOnlyTheWriteIsTriedAgain(t *testing.T) {
	r, scaler, _ := running(t, 4)
	failing := refuse(http.StatusServiceUnavailable, isRealScaleWrite)
	scaler.Intercept(failing)
	r.Backlog("orders", 2)
	awaitRequests(scaler, t, 2, "PUT", "/scale")
	r.Run(r.Pod("orders", "orders-replacement-a"))
	r.Run(r.Pod("orders", "orders-replacement-b"))
	awaitRequests(scaler, t, len(scaler.Requests("PUT", "/scale"))+2, "PUT", "/scale")
	wantGraces(r, 600, 600)

	scaler.Stop()
	scaler = r.StartScalerWith(rig.ScalerOptions{Intercept: failing})
	awaitRequests(scaler, t, 2, "PUT", "/scale")
	scaler.Intercept(nil)
	r.AwaitReplicas("orders", 2)
	wantGraces(r, 600, 600)
	r.AwaitStatus("orders", "nothing to be owed", func(s status) bool { return s.Removal != nil && s.Removal.Unwritten == nil })
}

func TestACrashBeforeTheDeletesCostsNoProtection(t *testing.T) {
	r, scaler, _ := running(t, 3)
	var dying atomic.Bool
	scaler.Intercept(func(request *http.Request) (*http.Response, error) {
		if isScaleWrite(request) {
			dying.Store(true)
			<-request.Context().Done()
		}
		return nil, request.Context().Err()
	})
	r.Backlog("orders", 1)
	r.AwaitStatus("orders", "the record", func(s status) bool { return dying.Load() && s.Removal != nil && s.Removal.Unwritten != nil })
	scaler.Stop()
	r.StartScaler()
	r.AwaitReplicas("orders", 1)
	wantGraces(r, 600, 600)
}

func TestReadyStaysFalseWhileARefusedWriteIsTriedAgain(t *testing.T) {
	r, scaler, _ := running(t, 5)
	scaler.Intercept(refuse(http.StatusForbidden, isRealScaleWrite))
	r.Backlog("orders", 1)
	r.AwaitCondition("orders", ready, "Forbidden")
	var retrying atomic.Bool
	scaler.Intercept(func(request *http.Request) (*http.Response, error) {
		if isScaleWrite(request) {
			retrying.Store(true)
			<-request.Context().Done()
		}
		return nil, request.Context().Err()
	})
	r.AwaitStatus("orders", "the next try", func(status) bool { return retrying.Load() })
	stored := r.AwaitStatus("orders", "its record", func(status) bool { return true })
	if c := meta.FindStatusCondition(stored.Conditions, ready); c.Reason != "Forbidden" {
		t.Errorf("Ready is %+v", c)
	}
}

func TestPodsThatWereDeletedInVainCountAgainstMaxDisruption(t *testing.T) {
	r, scaler, _ := running(t, 5, func(s *spec) {
		s.MaxDisruption, s.DisruptionWindow = new(intstr.FromInt32(2)), v1alpha1.NewDuration(time.Hour)
	})
	scaler.Intercept(refuse(http.StatusForbidden, isRealScaleWrite))
	r.Backlog("orders", 1)
	r.AwaitCondition("orders", ready, "Forbidden")
	r.Backlog("orders", 5)
	r.AwaitCondition("orders", ready, autoscaler.ReasonActive)
	scaler.Intercept(nil)
	r.Clock.Step(20 * time.Minute)
	r.Backlog("orders", 1)
	awaitReason(r, "orders", step.MaxDisruption)
	r.KeepsReplicas("orders", 5)
	wantGraces(r, 600, 600)
}

func TestADeleteThatFailsMakesTheStepSmaller(t *testing.T) {
	r, scaler := orders(t, 3, withProbe)
	ownedWorkers(r, true, false, false)
	scaler.Intercept(refuse(http.StatusInternalServerError, func(request *http.Request) bool {
		return request.Method == http.MethodDelete && strings.HasSuffix(request.URL.Path, "/orders-2")
	}))
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 2)
	r.KeepsReplicas("orders", 2)
	scaler.Intercept(nil)
	r.AwaitReplicas("orders", 1)
	wantGraces(r, 600, 600)
}

func TestASecondWriterNeverBecomesALoopOfDeletions(t *testing.T) {
	r, scaler, _ := running(t, 2)
	r.Backlog("orders", 1)
	target := deployment("orders")
	for round := range 5 {
		r.AwaitReplicas("orders", 1)
		r.Run(r.Pod("orders", fmt.Sprint("orders-again-", round)))
		r.Edit(target, func() { target.Spec.Replicas = new(int32(2)) })
		r.Clock.Step(time.Minute)
	}
	r.AwaitReplicas("orders", 1)
	r.AwaitCondition("orders", v1alpha1.ConditionSoleWriter, runtime.ReasonOtherWriter)
	r.AwaitCondition("orders", timeToFinish, autoscaler.ReasonOwnGracePeriod, "another writer")
	if deletes := scaler.Requests("DELETE"); len(deletes) != 3 {
		t.Errorf("the deletes were %q, want one for each write before the fight was known", deletes)
	}
}

func TestWithoutTheRightToDeleteVictimsAreMarked(t *testing.T) {
	r, scaler := orders(t, 3, withProbe)
	ownedWorkers(r, true, false, true)
	scaler.Intercept(refuse(http.StatusForbidden, func(request *http.Request) bool { return request.Method == http.MethodDelete }))
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 2)
	lab.Require(t, hasCosts(r, map[string]string{"orders-1": busy.IdleCost})())
	r.AwaitCondition("orders", timeToFinish, busy.ReasonDeleteRefused, "delete", "terminationGracePeriodSeconds")
}

func TestWithNoRightOnPodsTheSizeStillFalls(t *testing.T) {
	r, scaler, _ := running(t, 3)
	scaler.Intercept(refuse(http.StatusForbidden, func(request *http.Request) bool { return strings.Contains(request.URL.Path, "/pods") }))
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 1)
	r.AwaitCondition("orders", timeToFinish, busy.ReasonDeleteRefused)
}

func TestPodsThatIgnoreSIGTERMCostTheLongPeriodOnce(t *testing.T) {
	r, scaler, _ := running(t, 4)
	r.Backlog("orders", 3)
	r.AwaitReplicas("orders", 3)
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceExtended)
	editSpec(r, "orders", func(s *spec) { s.MinReplicas = 3 })
	r.Backlog("orders", 0)
	// The next leader takes the pod over.
	scaler.Stop()
	scaler = r.StartScaler()
	r.AwaitStatus("orders", "the empty queue", func(s status) bool { return s.Backlog != nil && *s.Backlog == 0 })
	r.Clock.Step(10 * time.Minute)
	r.AwaitCondition("orders", timeToFinish, busy.ReasonSIGTERMIgnored, "ignore SIGTERM")

	scaler.Stop()
	r.StartScaler()
	editSpec(r, "orders", func(s *spec) { s.MinReplicas = 2 })
	r.AwaitReplicas("orders", 2)
	wantGraces(r, 30, 600)

	target := deployment("orders")
	r.Edit(target, func() { target.Spec.Template.Spec.Containers[0].Image = "worker:2" })
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceExtended)
	editSpec(r, "orders", func(s *spec) { s.MinReplicas = 1 })
	r.AwaitReplicas("orders", 1)
	wantGraces(r, 30, 600, 600)
}

func TestAPeriodThatSomePodsUseUpIsLengthened(t *testing.T) {
	r, _, pods := running(t, 4)
	r.Backlog("orders", 2)
	r.AwaitReplicas("orders", 2)
	r.End(deletedPods(r, pods)[0], 0, time.Second)
	r.AwaitStatus("orders", "an exit", func(s status) bool { return s.Removal != nil && s.Removal.OnSIGTERM == v1alpha1.SIGTERMExits })
	r.Clock.Step(10 * time.Minute)
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceExtended, "30m")
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 1)
	wantGraces(r, 600, 1800)
}

func TestAJobInFlightIsNotTakenForIgnoringSIGTERM(t *testing.T) {
	r, _, _ := running(t, 2, func(s *spec) { s.MaxBusyWait = v1alpha1.NewDuration(time.Minute) })
	r.Publish("orders", rig.Counts(0, 1))
	r.AwaitReplicas("orders", 1)
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceExtended)
	r.Clock.Step(time.Minute)
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceUsedUp, "maxBusyWait")
}

func TestAWorkerThatLeavesInMidJobIsNamed(t *testing.T) {
	r, scaler, pods := running(t, 2)
	publish := func(redelivered int64) {
		measures := rig.Counts(0, 1)
		measures.Redeliveries = reading.Known(redelivered)
		r.Publish("orders", measures)
	}
	publish(4)
	r.AwaitReplicas("orders", 1)
	awaitRequests(scaler, t, 1, "/pods?", "watch=true")
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceExtended)
	r.Exit(deletedPods(r, pods)[0], 143, 5*time.Second)
	r.AwaitStatus("orders", "the exit", func(s status) bool { return s.Removal.OnSIGTERM == v1alpha1.SIGTERMExits })
	publish(5)
	r.AwaitCondition("orders", timeToFinish, busy.ReasonLeftMidJob, "shutdown timeout")
}

func TestPrefetchedMessagesAndASlowControllerAreNoFaultOfTheWorker(t *testing.T) {
	r, scaler, pods := running(t, 3)
	publish := func(ready, redelivered int64) {
		measures := rig.Counts(ready, 1)
		measures.Redeliveries, measures.Prefetch = reading.Known(redelivered), reading.Known[int64](250)
		r.Publish("orders", measures)
	}
	publish(0, 4)
	r.AwaitReplicas("orders", 1)
	awaitRequests(scaler, t, 1, "/pods?", "watch=true")
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceExtended)
	r.Exit(deletedPods(r, pods)[0], 143, 5*time.Second)
	r.AwaitStatus("orders", "the exit", func(s status) bool { return s.Removal.OnSIGTERM == v1alpha1.SIGTERMExits })
	// No controller runs here, so the pods of this scale-up never come.
	for _, size := range []int32{3, 4, 5} {
		publish(int64(size-1), 9)
		r.AwaitStatus("orders", "the size", func(s status) bool { return *s.CurrentReplicas == size })
		r.Clock.Step(11 * time.Second)
	}
	r.AwaitCondition("orders", timeToFinish, busy.ReasonGraceExtended)
}

func heartbeats(r *rig.Rig, beats ...reading.Heartbeat) {
	measures := rig.Counts(0, 0)
	measures.HearsWorkers, measures.AcksEarly = true, true
	r.Hub.Publish(reading.Reading{Queue: "orders", System: reading.RabbitMQ, Measures: measures, Heartbeats: beats})
}

func TestSilenceIsNotDemand(t *testing.T) {
	r, _, _ := running(t, 5, func(s *spec) { s.IdleAfter = nil })
	// Neither of these is one of the pods, although the second has a name like theirs.
	heartbeats(r, reading.Heartbeat{Hostname: "celery@worker1", Running: 3}, reading.Heartbeat{Hostname: "celery@orders-5d4f-other", Running: 9})
	r.Clock.Step(busy.StartingFor)
	r.AwaitReplicas("orders", 1)
	wantGraces(r, 600, 600, 600, 600)
	r.AwaitCondition("orders", protected, autoscaler.ReasonWorkersSilent, "--without-heartbeat", "hostname")
	lab.Eventually(t, "the last pod to go", func() error {
		r.Clock.Step(time.Minute)
		return r.HasReplicas("orders", 0)()
	})
}

func TestAWorkerThatFallsSilentKeepsItsPod(t *testing.T) {
	r, _, pods := running(t, 1)
	heartbeats(r, reading.Heartbeat{Hostname: "celery@" + pods[0].Name, Running: 1})
	s := r.AwaitStatus("orders", "the heartbeat", func(s status) bool {
		return *s.Backlog == 0 && s.Reason != string(step.BusyPods) && *s.DesiredReplicas == 1
	})
	if c := meta.FindStatusCondition(s.Conditions, protected); c.Status == metav1.ConditionFalse {
		t.Errorf("the condition is %+v", c)
	}
	heartbeats(r)
	r.Clock.Step(30 * time.Minute)
	r.KeepsReplicas("orders", 1)
	heartbeats(r, reading.Heartbeat{Hostname: "celery@" + pods[0].Name})
	r.AwaitReplicas("orders", 0)
}
