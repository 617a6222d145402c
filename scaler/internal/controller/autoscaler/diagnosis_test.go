package autoscaler_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

func TestPendingPodsAreNotOrderedAgainAndAreReportedStuck(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 0)
	r.Backlog("orders", 6)
	r.Autoscaler("orders")
	scaler := r.StartScaler()
	r.AwaitReplicas("orders", 6)
	r.AwaitStatus("orders", "the new size", func(s status) bool { return *s.CurrentReplicas == 6 })
	r.Clock.Step(2 * time.Minute)
	r.AwaitCondition("orders", v1alpha1.ConditionWorkersHealthy, diagnose.PodsStuck)
	if writes := scaler.Requests("PUT", "/scale"); len(writes) != 1 {
		t.Errorf("the writes were %q, want one", writes)
	}
}

func TestStalledWorkDoesNotRunToTheMaximum(t *testing.T) {
	r := rig.New(t)
	target := r.Deployment("orders", 4)
	r.EditStatus(target, func() { target.Status.Replicas, target.Status.ReadyReplicas = 4, 4 })
	stalled := func(backlog int64) {
		measures := rig.Counts(backlog, 0)
		measures.Arrivals, measures.Completions, measures.IdleWorkers = reading.Known(backlog), reading.Known[int64](0), reading.Known[int64](4)
		r.Publish("orders", measures)
	}
	stalled(4)
	r.Autoscaler("orders")
	r.StartScaler()
	r.AwaitCondition("orders", ready, autoscaler.ReasonActive)
	r.Clock.Step(30 * time.Second)

	if got := r.AwaitCondition("orders", v1alpha1.ConditionWorkersHealthy, diagnose.Stalled); got.Status != metav1.ConditionFalse {
		t.Errorf("the condition is %s", got.Status)
	}
	stalled(5000)
	awaitReason(r, "orders", step.Stalled)
	// One fresh pod tests whether the old ones are at fault.
	r.AwaitReplicas("orders", 5)
	r.KeepsReplicas("orders", 5)
}
