package autoscaler_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

func TestHeartbeatsKeepThePodOfAnAcknowledgedTask(t *testing.T) {
	r, _ := orders(t, 3)
	workers(r, false, false, false)
	beat := func(beats ...reading.Heartbeat) {
		measures := rig.Counts(0, 0)
		measures.HearsWorkers = true
		r.Hub.Publish(reading.Reading{Queue: "orders", System: reading.RabbitMQ, Measures: measures, Heartbeats: beats})
	}
	// orders-2 is silent, and the last worker is another workload's.
	beat(reading.Heartbeat{Hostname: "celery@orders-0", Running: 1}, reading.Heartbeat{Hostname: "celery@orders-1"}, reading.Heartbeat{Hostname: "celery@mail-0"})
	r.AwaitReplicas("orders", 2)
	lab.Require(t, hasCosts(r, map[string]string{"orders-1": busy.IdleCost})())
	r.AwaitCondition("orders", protected, autoscaler.ReasonHeartbeats)
	r.KeepsReplicas("orders", 2)
}

func TestJobsThatCannotBeSeenAreNotCalledProtected(t *testing.T) {
	r, _ := orders(t, 2, func(s *spec) { s.IdleAfter = nil })
	measures := rig.Counts(0, 0)
	measures.AcksEarly = true
	r.Publish("orders", measures)
	if c := r.AwaitCondition("orders", protected, autoscaler.ReasonJobsUnseen, "time to finish", "busyProbe"); c.Status != metav1.ConditionUnknown {
		t.Errorf("the condition is %s", c.Status)
	}
	awaitReason(r, "orders", step.UnseenJobs)
}

func TestTheLeastBusyPodsAreDrained(t *testing.T) {
	r, _ := orders(t, 3, withProbe)
	pods := workers(r, true, true, true)
	for i, jobs := range []int32{3, 1, 2} {
		pods[i].jobs.Store(jobs)
	}
	r.Backlog("orders", 2)
	lab.Eventually(t, "a hold", func() error {
		if !pods[1].held.Load() {
			return fmt.Errorf("%s has had none", pods[1].Name)
		}
		return nil
	})
	r.KeepsReplicas("orders", 3)
	pods[1].busy.Store(false)
	r.AwaitReplicas("orders", 2)
	if pods[0].held.Load() || pods[2].held.Load() {
		t.Error("a pod that stays was held")
	}
}

func TestWithNoWaitTheLeastBusyPodsGo(t *testing.T) {
	r, _ := orders(t, 3, withProbe, func(s *spec) { s.MaxBusyWait = v1alpha1.NewDuration(0) })
	for i, pod := range workers(r, true, true, true) {
		pod.jobs.Store(int32(1 + (i+2)%3))
	}
	r.Backlog("orders", 2)
	r.AwaitReplicas("orders", 2)
	lab.Require(t, hasCosts(r, map[string]string{"orders-1": busy.IdleCost})())
	r.AwaitCondition("orders", protected, autoscaler.ReasonBusyProbe)
}

func TestAGaugeTellsBusyFromIdle(t *testing.T) {
	r, _ := orders(t, 4, withProbe, func(s *spec) { s.BusyProbe.Metric = "jobs" })
	for i, pod := range workers(r, false, false, false, false) {
		page := []string{
			"jobs{q=\"a\"} 0\njobs{q=\"b} 0\"} 1\n", "broken line\njobs_total 9\njobs 0\n", "# TYPE jobs gauge\n", "jobs_total 0\n",
		}[i]
		pod.page.Store(&page)
	}
	r.Backlog("orders", 1)
	r.AwaitReplicas("orders", 2)
	lab.Require(t, hasCosts(r, map[string]string{"orders-1": busy.IdleCost, "orders-2": busy.IdleCost})())
	r.AwaitCondition("orders", protected, autoscaler.ReasonProbeUnanswered, "no metric jobs")
}

func TestJobsThatOutlastTheGracePeriodAreWarnedOf(t *testing.T) {
	r, _ := orders(t, 1, func(s *spec) { s.SecondsToProcessOneJob = new(150.0) })
	r.AwaitCondition("orders", v1alpha1.ConditionGracePeriodSufficient, diagnose.JobsOutlastGrace, "is 30", "Set it to 480 or more")
	r.AwaitEvent("orders", diagnose.JobsOutlastGrace)
	r.AwaitStatus("orders", "the row", func(s status) bool { return s.Trouble == diagnose.JobsOutlastGrace && s.Pods == "0/1" })
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "orders"}}
	r.Edit(deployment, func() { deployment.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(600)) })
	r.Clock.Step(2 * time.Minute)
	lab.Eventually(t, "the warning to go", func() error {
		r.Clock.Step(time.Minute)
		if s := r.AwaitStatus("orders", "a status", func(status) bool { return true }); s.Trouble == diagnose.JobsOutlastGrace {
			return fmt.Errorf("the trouble is %s", s.Trouble)
		}
		return nil
	})
}

func TestEachQueueGivesWhatItHas(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 0)
	paused := rig.Counts(50, 1)
	paused.Paused = true
	r.Publish("paused", paused)
	r.Backlog("orders", 3)
	r.Autoscaler("orders", func(s *spec) { s.Queues = append(s.Queues, v1alpha1.QueueRef{Name: "paused"}) })
	r.StartScaler()
	r.AwaitReplicas("orders", 4)

	late := rig.Counts(0, 0)
	late.Approximate, late.ArrivalsPerMinute = true, reading.Known(600.0)
	r.Publish("paused", late)
	editSpec(r, "orders", func(s *spec) { s.SecondsToProcessOneJob = new(1.0) })
	r.AwaitReplicas("orders", 10)

	editSpec(r, "orders", func(s *spec) { s.Queues[0].MaxConsumers, s.Queues[1].MaxConsumers = 1, 2 })
	r.AwaitReplicas("orders", 3)
	r.AwaitCondition("orders", v1alpha1.ConditionWorkersHealthy, diagnose.MaxConsumers)
}

func TestAnAutoscalerThatNobodyServesSaysSo(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 0)
	r.Backlog("orders", 1)
	object := r.Autoscaler("orders")
	lab.Require(t, r.Refresh(object))
	if object.Status.Reason != "NotPickedUp" || !strings.Contains(object.Status.Message, "No Weir release") {
		t.Fatalf("the status is %+v", object.Status)
	}
	r.StartScaler()
	awaitReason(r, "orders", step.Backlog)
}
