package idler

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// Release says which Idlers a release runs, and what it may set for them.
type Release struct {
	// Name is namespace/name, as in status.release.
	Name       string
	Namespaces kube.Namespaces
	Selector   labels.Selector
	Fields     []workload.AllowedField
}

// WakeAll restores every group of a release that is being uninstalled, and removes the finalizers.
// An Idler with a target that cannot be restored keeps its finalizer and that record.
func WakeAll(ctx context.Context, u runtime.Uninstall, release Release) error {
	var objects []unstructured.Unstructured
	var failures []error
	for _, scope := range release.Namespaces {
		listing, cancel := context.WithTimeout(ctx, kube.CallTimeout)
		list, err := u.Cluster.Dynamic.Resource(v1alpha1.Idlers).Namespace(scope).List(listing, metav1.ListOptions{LabelSelector: release.Selector.String()})
		cancel()
		if err == nil {
			objects = append(objects, list.Items...)
		} else if !apierrors.IsNotFound(err) {
			failures = append(failures, kube.Call{Verb: "list", Resource: v1alpha1.Idlers.GroupResource(), Namespace: scope}.Explain(err))
		}
	}
	return errors.Join(append(failures, runtime.ForEach(objects, func(object unstructured.Unstructured) error {
		idler, err := decode(&object)
		if err == nil && (idler.Status.Release == "" || idler.Status.Release == release.Name) {
			err = wakeForGood(ctx, u, release, idler)
		}
		if err != nil {
			return fmt.Errorf("waking Idler %s/%s: %w", object.GetNamespace(), object.GetName(), err)
		}
		return nil
	}))...)
}

func wakeForGood(ctx context.Context, u runtime.Uninstall, release Release, idler *v1alpha1.Idler) error {
	members := memberReader{client: u.Cluster.Dynamic, workloads: u.Targets, allowed: release.Fields}
	subject := &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: ownership.Idler, Namespace: idler.Namespace, Name: idler.Name, UID: idler.UID}
	var left []v1alpha1.IdlerRecord
	var failures []error
	for _, record := range idler.Status.Records {
		live, err := members.read(ctx, recordedMember(idler.Namespace, record))
		if err == nil && live.asleep() {
			if err = live.restore(ctx, record); err == nil {
				u.Announce(ctx, subject, EventRestored, "Restored "+describe(idler.Namespace, record)+", since Weir is being uninstalled.")
			}
		}
		if err != nil && !gone(err) {
			left = append(left, record)
			failures = append(failures, err)
		}
	}

	stored := store{
		client: u.Cluster.Dynamic.Resource(v1alpha1.Idlers).Namespace(idler.Namespace), release: release.Name, idler: idler,
		update: func(*v1alpha1.Idler) {}, saved: func(_, _ v1alpha1.IdlerStatus) {},
	}
	// A later install must find the group awake with no window running, or it would put it to sleep at once.
	now := metav1.NewTime(time.Now().Truncate(time.Second))
	err := stored.save(ctx, v1alpha1.IdlerStatus{
		ObservedGeneration: idler.Generation, Phase: v1alpha1.PhaseAwake, PhaseSince: &now, Records: left,
		Reason: ReasonUninstalled, Message: "Weir was uninstalled, and nothing runs this Idler.",
	})
	if err == nil {
		err = stored.setFinalizer(ctx, len(left) > 0)
	}
	return errors.Join(append(failures, err)...)
}
