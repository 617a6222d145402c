package runtime

import (
	"context"
	"errors"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/panics"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// Uninstall is what it takes to undo a controller's work once the scaler has stopped.
type Uninstall struct {
	Cluster *kube.Cluster
	Targets *workload.Client
	Log     *slog.Logger
}

// Announce logs a change, and sends its event before it returns, since the process is about to end.
func (u Uninstall) Announce(ctx context.Context, subject *corev1.ObjectReference, reason, message string) {
	u.Log.Info(message, "kind", subject.Kind, "namespace", subject.Namespace, "name", subject.Name)
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "weir-uninstall-"}, InvolvedObject: *subject,
		Type: corev1.EventTypeNormal, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: kube.FieldManager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	if _, err := u.Cluster.Core.Events(subject.Namespace).Create(ctx, event, metav1.CreateOptions{}); err != nil {
		u.Log.Warn("cannot send an event", "error", err)
	}
}

// forEachAtOnce gets through 10,000 workloads within the hook's deadline.
const forEachAtOnce = 32

// ForEach works on every item, whatever becomes of the others, and joins the errors.
func ForEach[T any](items []T, work func(T) error) error {
	failures := make([]error, len(items))
	group := panics.NewGroup(forEachAtOnce)
	for i, item := range items {
		group.Go(func() { failures[i] = work(item) })
	}
	group.Wait()
	return errors.Join(failures...)
}
