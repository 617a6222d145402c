package busy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/panics"
)

// concurrentDeletes is high because a ReplicaSet replaces each deleted pod until the size is written.
const concurrentDeletes = 64

// OwnGrace returns a pod's terminationGracePeriodSeconds.
func OwnGrace(pod *corev1.Pod) time.Duration {
	return time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
}

// Deletable reports whether Weir should delete a victim itself. One that has no node
// cannot start a job and goes first anyway, and one with no controller may be anybody's.
func (p Pod) Deletable() bool {
	return p.controlled() && (p.State != NotStarted || p.Spec.NodeName != "")
}

// Delete deletes the victims at once, each with grace or its own period if that is longer.
// It returns those that it deleted or found gone, and the first error.
func Delete(ctx context.Context, client typedcorev1.PodsGetter, victims []Pod, grace time.Duration) (deleted []Pod, err error) {
	failures := make([]error, len(victims))
	together(ctx, len(victims), func(ctx context.Context, i int) {
		pod := victims[i]
		failures[i] = deletePod(ctx, client.Pods(pod.Namespace), pod.Name, pod.UID, max(grace, OwnGrace(pod.Pod)))
	})
	for i, failure := range failures {
		if failure == nil {
			deleted = append(deleted, victims[i])
		}
		err = cmp.Or(err, kube.Call{Verb: "delete", Resource: corev1.Resource("pods"), Namespace: victims[i].Namespace}.Explain(failure))
	}
	return deleted, err
}

func together(ctx context.Context, count int, call func(ctx context.Context, i int)) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	calls := panics.NewGroup(concurrentDeletes)
	for i := range count {
		calls.Go(func() { call(ctx, i) })
	}
	calls.Wait()
}

func deletePod(ctx context.Context, pods typedcorev1.PodInterface, name string, uid types.UID, grace time.Duration) error {
	err := pods.Delete(ctx, name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(grace.Seconds())), Preconditions: &metav1.Preconditions{UID: &uid},
	})
	// A conflict means that another pod has its name by now.
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// Refused reports whether a call on pods failed for want of a right or by an
// admission policy, so that trying again would not help.
func Refused(err error) bool {
	if err == nil {
		return false
	}
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return kube.ReasonOf(err) == ReasonNoSelector
	}
	code := status.Status().Code
	return code == http.StatusForbidden || code == http.StatusBadRequest || code == http.StatusUnprocessableEntity
}
