package cli

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
)

// It sets the process's environment, so it is not parallel.
func TestUninstallStopsTheScalerAndThenWakesWhatItPutToSleep(t *testing.T) {
	r := rig.On(t, rig.Cluster.Get(t))
	for name, size := range map[string]int32{"weir": 2, "orders": 1, "mail": 1, "api": 4, "off": 1, "foreign": 0} {
		r.Deployment(name, size)
		r.Backlog(name, 0)
	}
	r.Autoscaler("orders")
	r.Autoscaler("off", func(s *v1alpha1.QueueAutoscalerSpec) { s.ReplicasOnDelete = new(int32(0)) })
	r.Autoscaler("api", func(s *v1alpha1.QueueAutoscalerSpec) { s.Paused = true })
	group := &v1alpha1.Idler{ObjectMeta: metav1.ObjectMeta{Name: "staging"}, Spec: v1alpha1.IdlerSpec{
		WantIdle: new(true), Targets: []v1alpha1.IdlerTarget{{TargetRef: v1alpha1.TargetRef{Name: "api"}}},
	}}
	r.Create(group)
	scaler := r.StartScaler("WEIR_QUEUE_MAIL_TARGET=deploy/mail", "WEIR_QUEUE_MAIL_MAX_REPLICAS=5", "WEIR_QUEUE_MAIL_WARM_UP=0s",
		"WEIR_QUEUE_MAIL_IDLE_AFTER=0s", "WEIR_QUEUE_MAIL_SCALE_DOWN_DELAY=0s")
	for _, name := range []string{"orders", "mail", "api", "off"} {
		r.AwaitReplicas(name, 0)
	}
	t.Setenv("KUBECONFIG", r.Cluster.Kubeconfig)
	t.Setenv("WEIR_POD_NAMESPACE", r.Namespace)

	// Applied as plain manifests, the hook runs at the install.
	_, err := runWithInput(t, "", "uninstall", "--helm-hook")
	lab.Require(t, errors.Join(err, r.HasReplicas("weir", 2)(), r.HasReplicas("api", 0)()))

	own := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "weir"}}
	r.Edit(own, func() { metav1.SetMetaDataAnnotation(&own.ObjectMeta, "meta.helm.sh/release-name", "weir") })
	done := make(chan error, 1)
	go func() {
		_, err := runWithInput(t, "", "uninstall", "--helm-hook")
		done <- err
	}()
	r.AwaitReplicas("weir", 0)
	r.KeepsReplicas("api", 0)
	scaler.Stop()
	lab.Require(t, <-done)
	for name, want := range map[string]int32{"orders": 1, "mail": 1, "api": 4, "off": 0, "foreign": 0} {
		lab.Require(t, r.HasReplicas(name, want)())
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "weir"}}
	if lab.Require(t, r.Refresh(lease)); *lease.Spec.HolderIdentity == "" {
		t.Error("the Lease is free for a standby that has yet to stop")
	}
	r.AwaitEvent("orders", "Restored", "uninstalled")
	r.AwaitEvent("staging", "Restored", "at 4")
	lab.Require(t, r.Refresh(group))
	if len(group.Finalizers) > 0 || len(group.Status.Records) > 0 || group.Status.Phase != v1alpha1.PhaseAwake {
		t.Errorf("the Idler is left as %+v", group)
	}
}

func TestTheHookFailsNoUninstall(t *testing.T) {
	nobody, err := rig.Cluster.Get(t).AddUser("no-rights")
	lab.Require(t, err)
	for _, kubeconfig := range []string{nobody.Kubeconfig, writeTemporary(t, "nonsense")} {
		t.Setenv("KUBECONFIG", kubeconfig)
		if _, err := runWithInput(t, "", "uninstall", "--helm-hook", "--timeout=1s"); err != nil {
			t.Errorf("the hook failed: %v", err)
		}
		if _, err := runWithInput(t, "", "uninstall", "--timeout=1s"); err == nil || !strings.Contains(err.Error(), "Lease") && !strings.Contains(err.Error(), "KUBECONFIG") {
			t.Errorf("by hand it gives %v", err)
		}
	}
}
