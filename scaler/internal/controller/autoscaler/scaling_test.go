package autoscaler_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

func TestMain(m *testing.M) { lab.Main(m, rig.Cluster) }

type (
	spec   = v1alpha1.QueueAutoscalerSpec
	status = v1alpha1.QueueAutoscalerStatus
)

const ready = v1alpha1.ConditionReady

// orders is a Deployment, its autoscaler and its queue, all of that name, with
// a scaler that has taken them up and found the size right.
func orders(t *testing.T, replicas int32, edits ...func(*spec)) (*rig.Rig, *rig.Scaler) {
	t.Helper()
	r := rig.New(t)
	r.Deployment("orders", replicas)
	r.Backlog("orders", int64(replicas))
	r.Autoscaler("orders", edits...)
	scaler := r.StartScaler()
	r.AwaitStatus("orders", "the first decision", func(s status) bool { return s.DesiredReplicas != nil && s.Backlog != nil })
	return r, scaler
}

func editSpec(r *rig.Rig, name string, edit func(*spec)) {
	r.T.Helper()
	object := &v1alpha1.QueueAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: name}}
	r.Edit(object, func() { edit(&object.Spec) })
}

func deployment(name string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func awaitReason(r *rig.Rig, name string, reason step.Reason) status {
	r.T.Helper()
	return r.AwaitStatus(name, "the reason "+string(reason), func(s status) bool { return s.Reason == string(reason) })
}

func awaitWants(r *rig.Rig, want ...stream.Want) {
	r.T.Helper()
	lab.Eventually(r.T, "the exporter's wants", func() error {
		if got := r.Wants(); !slices.Equal(got, want) {
			return fmt.Errorf("got %+v, want %+v", got, want)
		}
		return nil
	})
}

func TestScalesFromZeroAndBackWithOneWriteForEachChange(t *testing.T) {
	r, scaler := orders(t, 0)
	awaitWants(r, stream.Want{Queue: "orders", Namespace: r.Namespace, Asleep: true})

	r.Backlog("orders", 35)
	r.AwaitReplicas("orders", 35)
	r.AwaitEvent("orders", autoscaler.EventScaledUp, "35")
	awaitWants(r, stream.Want{Queue: "orders", Namespace: r.Namespace, Workers: true})
	got := r.AwaitStatus("orders", "the new size", func(s status) bool { return *s.CurrentReplicas == 35 })
	if *got.Backlog != 35 || *got.DesiredReplicas != 35 || got.LastScaleTime == nil || got.Conditions[0].Type != ready || got.Conditions[0].Status != metav1.ConditionTrue {
		t.Errorf("status is %+v", got)
	}

	r.Backlog("orders", 0)
	r.AwaitReplicas("orders", 0)
	r.AwaitEvent("orders", autoscaler.EventScaledDown)
	if writes := scaler.Requests("PUT", "/deployments/"); len(writes) != 2 || !strings.Contains(writes[0], "/scale") {
		t.Errorf("the writes were %q, want two, to /scale", writes)
	}

	r.Delete(&v1alpha1.QueueAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "orders"}})
	awaitWants(r)
}

func TestSecondMessageGivesASecondWorkerAndTheSameReadingNoMore(t *testing.T) {
	r, _ := orders(t, 1)
	r.Publish("orders", rig.Counts(1, 1))
	r.AwaitReplicas("orders", 2)
	for pods := range int32(3) {
		target := deployment("orders")
		r.EditStatus(target, func() { target.Status.Replicas, target.Status.ReadyReplicas = pods, pods })
	}
	r.KeepsReplicas("orders", 2)
}

func TestRollingUpdateSurgeLeavesDesiredAlone(t *testing.T) {
	r, scaler := orders(t, 10)
	target := deployment("orders")
	r.EditStatus(target, func() { target.Status.Replicas, target.Status.ReadyReplicas = 11, 11 })
	got := r.AwaitStatus("orders", "the surge", func(s status) bool { return *s.ReadyReplicas == 11 })
	if *got.DesiredReplicas != 10 || len(scaler.Requests("PUT", "/scale")) > 0 {
		t.Errorf("desired is %d, after writes %q", *got.DesiredReplicas, scaler.Requests("PUT", "/scale"))
	}
}

func TestJobInFlightKeepsTheLastReplicaUntilIdleAfterHasPassed(t *testing.T) {
	r, _ := orders(t, 1, func(s *spec) { s.IdleAfter = v1alpha1.NewDuration(rig.Quiet / 3) })
	r.Publish("orders", rig.Counts(0, 1))
	r.KeepsReplicas("orders", 1)
	r.Backlog("orders", 0)
	r.AwaitReplicas("orders", 0) // No further reading comes: the deadline alone does it.
}

func TestUnknownHoldsTheSizeAndNamesItsCause(t *testing.T) {
	r, _ := orders(t, 4)
	r.Fail("orders", reading.ReasonNotFound, "stream JOBS does not exist")
	if got := r.AwaitCondition("orders", ready, "QueueNotFound", "queue orders", "stream JOBS does not exist"); got.Status != metav1.ConditionFalse {
		t.Errorf("Ready is %s", got.Status)
	}
	r.AwaitEvent("orders", "QueueNotFound")
	r.AwaitStatus("orders", "no backlog", func(s status) bool { return s.Backlog == nil && s.Reason == "QueueNotFound" })

	r.Backlog("orders", 4)
	r.AwaitCondition("orders", ready, autoscaler.ReasonActive)
	r.AwaitEvent("orders", runtime.EventRecovered)

	r.StopExporter()
	r.AwaitCondition("orders", ready, "ExporterUnreachable", "connection refused")
	r.KeepsReplicas("orders", 4)
}

func TestFallbackWaitsAndThenHoldsSteady(t *testing.T) {
	r, scaler := orders(t, 2, func(s *spec) { s.Fallback = &v1alpha1.Fallback{Replicas: 6, After: v1alpha1.NewDuration(time.Hour)} })
	r.Fail("orders", reading.ReasonUnreachable, "no answer")
	r.AwaitCondition("orders", ready, "BrokerUnreachable")
	r.KeepsReplicas("orders", 2)

	r.Clock.Step(time.Hour)
	r.AwaitReplicas("orders", 6)
	r.Fail("orders", reading.ReasonUnreachable, "still no answer")
	r.KeepsReplicas("orders", 6)
	if writes := scaler.Requests("PUT", "/scale"); len(writes) != 1 {
		t.Errorf("the writes were %q, want one", writes)
	}
}

func TestQueuesAreSummedAndAPartialSumOnlyAdds(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 0)
	r.Backlog("orders", 3)
	r.Backlog("main/refunds", 4)
	r.Autoscaler("orders", func(s *spec) {
		s.Queues = []v1alpha1.QueueRef{{Name: "orders"}, {Broker: "main", Name: "refunds"}, {Name: "orders"}}
	})
	r.StartScaler()
	r.AwaitReplicas("orders", 7)

	r.Fail("main/refunds", reading.ReasonDenied, "login refused")
	r.AwaitCondition("orders", ready, "BrokerAccessDenied", "main/refunds")
	r.KeepsReplicas("orders", 7)
	r.Backlog("orders", 20)
	r.AwaitReplicas("orders", 20)
}

func TestQueueReservedForOtherNamespacesGivesNothingAway(t *testing.T) {
	r, _ := orders(t, 1)
	reserved := reading.Reading{Queue: "orders", Measures: rig.Counts(50, 0), Namespaces: []string{"elsewhere"}}
	r.Hub.Publish(reserved)
	r.AwaitCondition("orders", ready, "QueueNotAllowed", r.Namespace)
	r.AwaitStatus("orders", "no backlog", func(s status) bool { return s.Backlog == nil })
	r.KeepsReplicas("orders", 1)

	reserved.Namespaces = []string{"elsewhere", r.Namespace}
	r.Hub.Publish(reserved)
	r.AwaitReplicas("orders", 50)
}

func TestWarmUpRunsANewWorkerAndEachLaterRelease(t *testing.T) {
	r := rig.New(t)
	r.Fail("orders", reading.ReasonNotFound, "no such queue")
	r.Autoscaler("orders", func(s *spec) { s.WarmUp = v1alpha1.NewDuration(time.Hour) })
	scaler := r.StartScaler()
	r.AwaitCondition("orders", ready, "TargetNotFound", "Deployment orders")
	target := r.Deployment("orders", 0)
	r.AwaitReplicas("orders", 1)

	r.Backlog("orders", 0)
	editSpec(r, "orders", func(s *spec) { s.WarmUp = v1alpha1.NewDuration(5 * time.Second) })
	r.AwaitReplicas("orders", 0)

	// A release while no scaler runs counts too.
	scaler.Stop()
	r.Edit(target, func() { target.Spec.Template.Spec.Containers[0].Image = "worker:2" })
	scaler = r.StartScaler()
	lab.Eventually(t, "the release to run once", func() error {
		if writes := scaler.Requests("PUT", "/scale"); len(writes) < 2 {
			return fmt.Errorf("the writes are %q", writes)
		}
		return r.HasReplicas("orders", 0)()
	})
}

func TestPauseEndsAtTheLastSetting(t *testing.T) {
	r, _ := orders(t, 2, func(s *spec) { s.Paused = true })
	r.Backlog("orders", 9)
	awaitReason(r, "orders", step.Paused)
	r.KeepsReplicas("orders", 2)

	for i := range 11 {
		editSpec(r, "orders", func(s *spec) { s.Paused = i%2 == 1 })
	}
	r.AwaitReplicas("orders", 9)
	for i := range 11 {
		editSpec(r, "orders", func(s *spec) { s.Paused = i%2 == 0 })
	}
	awaitReason(r, "orders", step.Paused)
	r.Backlog("orders", 30)
	r.KeepsReplicas("orders", 9)

	r.Publish("orders", rig.Counts(30, 9))
	editSpec(r, "orders", func(s *spec) { s.PausedReplicas = new(int32(3)) })
	r.AwaitReplicas("orders", 3)
}

func TestDryRunReportsAndCanBeSwitchedLive(t *testing.T) {
	r, scaler := orders(t, 2, func(s *spec) { s.DryRun = true })
	r.Backlog("orders", 8)
	r.AwaitStatus("orders", "the proposal", func(s status) bool { return *s.DesiredReplicas == 8 && *s.CurrentReplicas == 2 })
	r.AwaitEvent("orders", autoscaler.EventWouldScale, "Dry run", "8")
	if writes := scaler.Requests("PUT", "/scale"); len(writes) > 0 {
		t.Errorf("a dry run wrote %q", writes)
	}

	editSpec(r, "orders", func(s *spec) { s.DryRun = false })
	r.AwaitReplicas("orders", 8)
	editSpec(r, "orders", func(s *spec) { s.DryRun = true })
	r.AwaitCondition("orders", ready, autoscaler.ReasonDryRun)
	r.Backlog("orders", 1)
	r.KeepsReplicas("orders", 8)
}

func TestWindowsHoldUnderManyReadingsAndAcrossARestart(t *testing.T) {
	r, scaler := orders(t, 20, func(s *spec) {
		s.MaxDisruption, s.MaxScaleUp = new(intstr.FromString("10%")), new(intstr.FromInt32(3))
		s.DisruptionWindow = v1alpha1.NewDuration(time.Hour)
	})
	for i := range int64(200) {
		r.Backlog("orders", 1+i%2)
	}
	r.AwaitReplicas("orders", 18)
	r.KeepsReplicas("orders", 18)
	r.Backlog("orders", 90)
	r.AwaitReplicas("orders", 21)

	scaler.Stop()
	editSpec(r, "orders", func(s *spec) { s.MaxReplicas = 99 }) // So that the new scaler's status can be told.
	r.StartScaler()
	awaitReason(r, "orders", step.MaxScaleUp)
	r.Backlog("orders", 1)
	awaitReason(r, "orders", step.MaxDisruption)
	r.KeepsReplicas("orders", 21)
}

func TestNothingIsRemovedUntilReadingsSpanTheDelay(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 8)
	r.Backlog("orders", 1)
	r.Autoscaler("orders", func(s *spec) { s.ScaleDownDelay = v1alpha1.NewDuration(time.Hour) })
	r.StartScaler()
	awaitReason(r, "orders", step.RestartHold)
	r.KeepsReplicas("orders", 8)
	r.Clock.Step(time.Hour)
	r.AwaitReplicas("orders", 1)
}

func TestWithoutARecordItScalesUpButNotDown(t *testing.T) {
	r, scaler := orders(t, 5)
	scaler.Intercept(func(request *http.Request) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/status") {
			return rig.Refusal(request, http.StatusInternalServerError), nil
		}
		return nil, nil
	})
	r.Backlog("orders", 1)
	r.AwaitEvent("orders", autoscaler.ReasonNotRecorded)
	r.KeepsReplicas("orders", 5)
	r.Backlog("orders", 9)
	r.AwaitReplicas("orders", 9)

	r.Backlog("orders", 1)
	scaler.Intercept(nil)
	r.AwaitReplicas("orders", 1)
	r.AwaitCondition("orders", ready, autoscaler.ReasonActive)
}

func TestBrokerLimitsCapTheWorkers(t *testing.T) {
	r, _ := orders(t, 0)
	paused := rig.Counts(48, 0)
	paused.Paused = true
	r.Publish("orders", paused)
	r.AwaitCondition("orders", v1alpha1.ConditionWorkersHealthy, diagnose.ConsumerPaused)
	r.KeepsReplicas("orders", 0)

	capped := rig.Counts(48, 2)
	capped.MaxInFlight = reading.Known[int64](2)
	r.Publish("orders", capped)
	r.AwaitReplicas("orders", 2)
	r.KeepsReplicas("orders", 2)
}

func TestVelocityMinimumHoldsTheFleetWithNoBacklog(t *testing.T) {
	r, _ := orders(t, 20, func(s *spec) { s.SecondsToProcessOneJob = new(0.01) })
	flowing := rig.Counts(0, 0)
	flowing.ArrivalsPerMinute = reading.Known(2000.0 * 60)
	r.Publish("orders", flowing)
	r.KeepsReplicas("orders", 20)
	flowing.ArrivalsPerMinute = reading.Known(0.0)
	r.Publish("orders", flowing)
	r.AwaitReplicas("orders", 0)
}

func TestScheduleSetsOtherBoundsAndABadOneFailsAlone(t *testing.T) {
	r, _ := orders(t, 0)
	zone, err := time.LoadLocation("Asia/Kolkata")
	lab.Require(t, err)
	cron := func(at time.Time) string { return fmt.Sprintf("%d %d * * *", at.In(zone).Minute(), at.In(zone).Hour()) }
	schedule := v1alpha1.Schedule{Start: cron(time.Now().Add(-time.Hour)), End: cron(time.Now().Add(time.Hour)), TimeZone: "Mars/Olympus", MinReplicas: new(int32(4))}

	r.Deployment("nightly", 0)
	r.Backlog("nightly", 0)
	r.Autoscaler("nightly", func(s *spec) { s.Schedules = []v1alpha1.Schedule{schedule} })
	r.AwaitCondition("nightly", ready, autoscaler.ReasonInvalidSpec, "schedules[0].timeZone")
	r.Backlog("orders", 2)
	r.AwaitReplicas("orders", 2)

	editSpec(r, "nightly", func(s *spec) { s.Schedules[0].TimeZone = zone.String() })
	r.AwaitReplicas("nightly", 4)
}

func TestEditingTheTargetMovesToTheNewOne(t *testing.T) {
	r, _ := orders(t, 3)
	r.Deployment("orders-v2", 0)
	editSpec(r, "orders", func(s *spec) { s.ScaleTargetRef.Name = "orders-v2" })
	r.AwaitReplicas("orders-v2", 3)
	r.Backlog("orders", 6)
	r.AwaitReplicas("orders-v2", 6)
	r.KeepsReplicas("orders", 3)
}

func TestInFlightCountThatFailedIsNotZero(t *testing.T) {
	r, _ := orders(t, 5)
	r.Fail("orders", reading.ReasonUnavailable, "no leader")
	r.AwaitCondition("orders", ready, "QueueUnavailable")
	measures := reading.Measures{Ready: reading.Known[int64](1)}
	r.Publish("orders", measures)
	awaitReason(r, "orders", step.PartialReading)
	r.KeepsReplicas("orders", 5)
}

func TestSourceThatNeverTellsInFlightStillScalesDown(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 5)
	r.Publish("orders", reading.Measures{Ready: reading.Known[int64](1), ReadyOnly: true})
	r.Autoscaler("orders")
	r.StartScaler()
	r.AwaitReplicas("orders", 1)
}

func TestStatusNamesTheQueueThatDroveTheSize(t *testing.T) {
	r, _ := orders(t, 0)
	editSpec(r, "orders", func(s *spec) {
		s.Queues = append(s.Queues, v1alpha1.QueueRef{Broker: "main", Vhost: "eu/shop", Name: "bulk", TargetMessagesPerWorker: new(int32(100))})
	})
	r.Backlog("main@eu%2Fshop/bulk", 400)
	r.AwaitReplicas("orders", 4)
	r.Backlog("orders", 9)
	r.AwaitStatus("orders", "the urgent queue", func(s status) bool {
		return s.DrivingQueue == "orders" && s.CurrentReplicas != nil && *s.CurrentReplicas == 13
	})
}
