package autoscaler_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
)

func leavesThree(s *spec) { s.ReplicasOnDelete = new(int32(3)) }

func awaitOnDeleteEntries(r *rig.Rig, want int) {
	r.T.Helper()
	lab.Eventually(r.T, "what is to be restored", func() error {
		stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "weir" + v1alpha1.OnDeleteSuffix}}
		if err := r.Refresh(stored); err != nil {
			return err
		}
		var entries []v1alpha1.OnDeleteEntry
		text, err := gzip.NewReader(bytes.NewReader(stored.BinaryData[v1alpha1.OnDeleteKey]))
		lab.Require(r.T, err)
		if err := json.NewDecoder(text).Decode(&entries); err != nil || len(entries) != want {
			return fmt.Errorf("got %v: %w", entries, err)
		}
		return nil
	})
}

func TestDeletingAnAutoscalerRestoresItsWorkersWithNoFinalizer(t *testing.T) {
	r, _ := orders(t, 0)
	object := &v1alpha1.QueueAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "orders"}}
	if lab.Require(t, r.Refresh(object)); len(object.Finalizers) > 0 {
		t.Errorf("it has the finalizers %q", object.Finalizers)
	}
	r.Delete(object)
	r.AwaitReplicas("orders", 1)
	r.AwaitEvent("orders", autoscaler.EventRestored, "from 0 to 1")
}

func TestWhatWasDeletedWhileTheScalerWasDownIsRestoredLater(t *testing.T) {
	r := rig.New(t)
	sizes := map[string]int32{"asleep": 3, "larger": 7, "succeeded": 0, "recreated": 0, "kept": 0, "dry": 0, "zero": 0, "unset": 1, "declared": 1}
	objects := map[string]*v1alpha1.QueueAutoscaler{}
	for name := range sizes {
		r.Deployment(name, 0)
		if r.Backlog(name, 0); name != "declared" {
			objects[name] = r.Autoscaler(name, leavesThree, func(s *spec) { s.DryRun = name == "dry" })
		}
	}
	r.Backlog("larger", 7)
	scaler := r.StartScaler("WEIR_QUEUE_DECLARED_TARGET=deploy/declared", "WEIR_QUEUE_DECLARED_MAX_REPLICAS=5", "WEIR_QUEUE_DECLARED_WARM_UP=0s")
	r.AwaitReplicas("larger", 7)
	awaitOnDeleteEntries(r, 8)
	editSpec(r, "unset", func(s *spec) { s.ReplicasOnDelete = nil })
	r.AwaitStatus("unset", "the edit", func(s v1alpha1.QueueAutoscalerStatus) bool { return s.ObservedGeneration == 2 })
	editSpec(r, "zero", func(s *spec) { s.ReplicasOnDelete = new(int32(0)) })
	awaitOnDeleteEntries(r, 7)
	scaler.Stop()

	for name, object := range objects {
		if name != "kept" {
			r.Delete(object)
		}
	}
	r.Autoscaler("successor", func(s *spec) { s.ScaleTargetRef.Name, s.Paused = "succeeded", true })
	r.Delete(deployment("recreated"))
	r.Deployment("recreated", 0)
	r.StartScaler()
	awaitOnDeleteEntries(r, 2)
	for name, want := range sizes {
		lab.Require(t, r.HasReplicas(name, want)())
	}
}
