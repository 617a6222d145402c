package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
)

// NewRecorder sends events in the background until ctx ends. It takes objects
// as *corev1.ObjectReference.
func NewRecorder(ctx context.Context, cluster *Cluster) record.EventRecorder {
	broadcaster := record.NewBroadcaster(
		record.WithContext(ctx),
		// The default of one event in five minutes would hide most scalings.
		record.WithCorrelatorOptions(record.CorrelatorOptions{QPS: 0.1}),
	)
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: cluster.Core.Events("")})
	return broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: FieldManager})
}
