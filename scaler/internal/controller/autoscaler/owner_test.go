package autoscaler_test

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// byCPU gives orders an HPA, and waits until its autoscaler has stood aside.
func byCPU(r *rig.Rig) *autoscalingv2.HorizontalPodAutoscaler {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "by-cpu"}, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "orders"}, MaxReplicas: 5,
	}}
	r.Create(hpa)
	r.AwaitCondition("orders", ready, ownership.ReasonTargetHasHPA, "by-cpu")
	return hpa
}

func TestTargetWithAnHPAIsRefusedExceptInADryRun(t *testing.T) {
	r, _ := orders(t, 2)
	hpa := byCPU(r)
	r.Backlog("orders", 9)
	r.KeepsReplicas("orders", 2)

	editSpec(r, "orders", func(s *spec) { s.DryRun = true })
	r.AwaitStatus("orders", "a proposal", func(s status) bool { return s.DesiredReplicas != nil && *s.DesiredReplicas == 9 })
	editSpec(r, "orders", func(s *spec) { s.DryRun = false })
	r.AwaitCondition("orders", ready, ownership.ReasonTargetHasHPA)
	r.Delete(hpa)
	r.AwaitReplicas("orders", 9)
}

func TestTargetThatIsHandedBackIsNotCutAtOnce(t *testing.T) {
	r, _ := orders(t, 10, func(s *spec) { s.ScaleDownDelay = v1alpha1.NewDuration(time.Hour) })
	r.Backlog("orders", 8)
	awaitReason(r, "orders", step.RestartHold)
	r.Clock.Step(time.Hour)
	r.AwaitReplicas("orders", 8)
	hpa := byCPU(r)
	r.Backlog("orders", 1)
	r.Clock.Step(2 * time.Hour)
	r.KeepsReplicas("orders", 8)
	r.Delete(hpa)
	awaitReason(r, "orders", step.RestartHold)
	r.KeepsReplicas("orders", 8)
	r.Clock.Step(time.Hour)
	r.AwaitReplicas("orders", 1)
}

func TestOlderAutoscalerWinsUntilItGoes(t *testing.T) {
	r, _ := orders(t, 2)
	r.Backlog("refunds", 30)
	r.Autoscaler("refunds", func(s *spec) { s.ScaleTargetRef.Name = "orders" })
	r.AwaitCondition("refunds", ready, ownership.ReasonTargetOwned, "QueueAutoscaler orders")
	r.KeepsReplicas("orders", 2)

	r.Delete(&v1alpha1.QueueAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "orders"}})
	r.AwaitReplicas("orders", 30)
}

func TestEnvironmentBeatsAnObjectHoweverTheKindIsSpelled(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 0)
	r.Backlog("orders", 50)
	r.Backlog("mail", 3)
	r.Autoscaler("orders")
	// A warm-up needs no reading, so it could be a write of its own before the first one.
	scaler := r.StartScaler("WEIR_QUEUE_MAIL_TARGET=deploy/orders", "WEIR_QUEUE_MAIL_MAX_REPLICAS=9",
		"WEIR_QUEUE_MAIL_TARGET_MESSAGES_PER_WORKER=1", "WEIR_QUEUE_MAIL_WARM_UP=0")
	r.AwaitCondition("orders", ready, ownership.ReasonTargetOwned, "mail from the environment")
	r.AwaitReplicas("orders", 3)
	if writes := scaler.Requests("PUT", "/scale"); len(writes) != 1 {
		t.Errorf("the writes were %q, want one", writes)
	}
}

func TestWriterThatKeepsResettingIsNamedWithNoHotLoop(t *testing.T) {
	r, scaler := orders(t, 1)
	r.Backlog("orders", 8)
	target := deployment("orders")
	selfHeal := func() {
		lab.Require(t, r.Refresh(target))
		if *target.Spec.Replicas != 1 {
			r.Edit(target, func() { target.Spec.Replicas = new(int32(1)) }, client.FieldOwner("gitops-tool"))
		}
	}
	for range 5 {
		r.AwaitReplicas("orders", 8)
		selfHeal()
	}
	r.AwaitCondition("orders", v1alpha1.ConditionSoleWriter, runtime.ReasonOtherWriter, `"gitops-tool"`)
	r.AwaitEvent("orders", runtime.ReasonOtherWriter)

	// By now it pauses for 8 s, then 16 s, so at most one write fits in here.
	before := len(scaler.Requests("PUT", "/scale"))
	lab.Consistently(t, 2*rig.Quiet, "resets", func() error {
		selfHeal()
		return nil
	})
	if writes := len(scaler.Requests("PUT", "/scale")) - before; writes > 1 {
		t.Errorf("%d writes answered the resets", writes)
	}
}
