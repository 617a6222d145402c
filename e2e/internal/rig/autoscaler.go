package rig

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weirscale/weir/internal/lab/kubelab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// Autoscaler is a QueueAutoscaler object in a cluster.
type Autoscaler struct {
	client client.Client
	key    client.ObjectKey
}

// CreateAutoscaler creates a QueueAutoscaler. Unless the spec says otherwise,
// its target and its queue have the same name as itself.
func CreateAutoscaler(ctx context.Context, cluster *kubelab.Cluster, namespace, name string, spec v1alpha1.QueueAutoscalerSpec) (*Autoscaler, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	c, err := client.New(cluster.Config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	if spec.ScaleTargetRef.Name == "" {
		spec.ScaleTargetRef.Name = name
	}
	if spec.Queues == nil {
		spec.Queues = []v1alpha1.QueueRef{{Name: name}}
	}
	object := &v1alpha1.QueueAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec}
	return &Autoscaler{client: c, key: client.ObjectKeyFromObject(object)}, c.Create(ctx, object)
}

// Status reads the object's status.
func (a *Autoscaler) Status(ctx context.Context) (v1alpha1.QueueAutoscalerStatus, error) {
	var object v1alpha1.QueueAutoscaler
	err := a.client.Get(ctx, a.key, &object)
	return object.Status, err
}

// Ready reads the Ready condition. It is an error if there is none yet.
func (a *Autoscaler) Ready(ctx context.Context) (metav1.Condition, error) {
	status, err := a.Status(ctx)
	if err != nil {
		return metav1.Condition{}, err
	}
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil {
		return metav1.Condition{}, fmt.Errorf("%s has no Ready condition", a.key.Name)
	}
	return *ready, nil
}

// IsReady returns a check that passes while Ready is true.
func (a *Autoscaler) IsReady(ctx context.Context) func() error {
	return a.readyIs(ctx, func(ready metav1.Condition) bool { return ready.Status == metav1.ConditionTrue })
}

// IsNotReady returns a check that passes while Ready is not true, for one of
// these reasons.
func (a *Autoscaler) IsNotReady(ctx context.Context, reasons ...string) func() error {
	return a.readyIs(ctx, func(ready metav1.Condition) bool {
		return ready.Status != metav1.ConditionTrue && slices.Contains(reasons, ready.Reason)
	})
}

func (a *Autoscaler) readyIs(ctx context.Context, wanted func(metav1.Condition) bool) func() error {
	return func() error {
		ready, err := a.Ready(ctx)
		if err == nil && !wanted(ready) {
			err = fmt.Errorf("%s has Ready=%s, %s: %s", a.key.Name, ready.Status, ready.Reason, ready.Message)
		}
		return err
	}
}
