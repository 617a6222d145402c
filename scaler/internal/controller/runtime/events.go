package runtime

import (
	"context"
	"log/slog"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/kube"
)

// NewRecorder sends events in the background until ctx ends. It takes objects
// as *corev1.ObjectReference.
func NewRecorder(ctx context.Context, cluster *kube.Cluster) record.EventRecorder {
	broadcaster := record.NewBroadcaster(
		record.WithContext(ctx),
		// The default of one event in five minutes would hide most scalings.
		record.WithCorrelatorOptions(record.CorrelatorOptions{QPS: 0.1}),
	)
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: cluster.Core.Events("")})
	return broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: kube.FieldManager})
}

// EventRecovered is the reason of the event for a condition that is well again.
const EventRecovered = "Recovered"

// EventInternalError is the reason of the event for a reconcile that has panicked.
const EventInternalError = "InternalError"

// Logger returns a logger that names the object.
func (i *Instance) Logger() *slog.Logger {
	return i.Log.With(strings.ToLower(strings.TrimPrefix(i.kind, "Queue")), i.Key.String())
}

// Reference returns the object in the form that events take.
func (i *Instance) Reference(uid types.UID) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: i.kind, Namespace: i.Key.Namespace, Name: i.Key.Name, UID: uid}
}

// Announce logs a change, and sends it as an event about subject unless that is nil.
func (i *Instance) Announce(subject *corev1.ObjectReference, eventType, reason, message string, logArgs ...any) {
	log := i.Logger().With("reason", reason)
	if eventType == corev1.EventTypeWarning {
		log.Warn(message, logArgs...)
	} else {
		log.Info(message, logArgs...)
	}
	if subject != nil {
		i.Events.Event(subject, eventType, reason, message)
	}
}

// AnnounceConditions announces each condition that turns bad or recovers, and returns the former.
func (i *Instance) AnnounceConditions(subject *corev1.ObjectReference, before, next []metav1.Condition) (turnedBad []metav1.Condition) {
	for _, c := range next {
		was := ptr.Deref(meta.FindStatusCondition(before, c.Type), metav1.Condition{})
		switch {
		case Troubled(c) && (!Troubled(was) || was.Reason != c.Reason):
			i.Announce(subject, corev1.EventTypeWarning, c.Reason, c.Message, "condition", c.Type)
			turnedBad = append(turnedBad, c)
		case Troubled(was) && c.Status == metav1.ConditionTrue:
			i.Announce(subject, corev1.EventTypeNormal, EventRecovered, c.Message, "condition", c.Type)
		}
	}
	return turnedBad
}
