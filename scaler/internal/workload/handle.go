package workload

import (
	"context"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/weirscale/weir/scaler/internal/kube"
)

// Handle follows one workload. It is for one goroutine at a time.
type Handle struct {
	Ref     Ref
	client  *Client
	changed func()

	kind     Kind
	workload *kube.Subscription[Target]
	hpas     *kube.Subscription[HPA]
	jobs     *jobs
	// scale is the last answer of /scale, and scaleFor the generation that it was read for.
	scale    *autoscalingv1.Scale
	scaleFor int64
}

// Open starts following ref. It calls changed, which must not block, when Get
// or HPA would answer differently. Only a kind that is unknown, or a call that
// failed, needs a retry without being told.
func (c *Client) Open(ref Ref, changed func()) *Handle {
	return &Handle{Ref: ref, client: c, changed: changed}
}

// Close releases the handle's watches.
func (h *Handle) Close() {
	if h.workload != nil {
		h.workload.Close()
	}
	if h.hpas != nil {
		h.hpas.Close()
	}
	if h.jobs != nil {
		h.jobs.watch.Close()
	}
}

// Get returns the workload as last seen, with this handle's own writes in it.
func (h *Handle) Get(ctx context.Context) (Target, error) {
	if h.workload == nil {
		kind, err := h.client.findTarget(h.Ref)
		if err != nil {
			return Target{}, err
		}
		h.kind = kind
		h.workload = h.client.workloads.Subscribe(kind.Resource, h.Ref.Object(), h.changed)
	}
	target, found, err := h.workload.Get(h.Ref.Object())
	switch {
	case apierrors.IsNotFound(err):
		return Target{}, kube.Problemf(ReasonKindUnknown, "the API server no longer serves %s in %s", h.kind.Name, h.kind.APIVersion())
	case err != nil && h.Ref.IsCronJob():
		return Target{}, hintAtRights(err)
	case err != nil:
		return Target{}, err
	case !found:
		return Target{}, notFound(h.kind, h.Ref.Object())
	case h.Ref.IsCronJob():
		return h.countJobs(target)
	}

	if h.scaleIsNewer(target) {
		target.Replicas, target.resourceVersion = h.scale.Spec.Replicas, h.scale.ResourceVersion
		return target, nil
	}
	if target.builtIn() {
		return target, nil
	}
	if h.scale == nil || target.UID != h.scale.UID || target.generation == 0 || target.generation != h.scaleFor {
		if h.scale, err = h.client.ReadScale(ctx, h.kind, h.Ref.Object()); err != nil {
			return Target{}, err
		}
		h.scaleFor = target.generation
	}
	target.Replicas = h.scale.Spec.Replicas
	return target, nil
}

// scaleIsNewer reports whether the watch has yet to catch up with /scale.
func (h *Handle) scaleIsNewer(target Target) bool {
	if h.scale == nil || h.scale.UID != target.UID {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(h.scale.ResourceVersion, target.resourceVersion)
	return err == nil && order > 0
}

// Scale changes the size of target, which Get returned, unless it has moved.
func (h *Handle) Scale(ctx context.Context, target Target, replicas int32) error {
	if h.Ref.IsCronJob() {
		return h.startJobs(ctx, target, replicas-target.Replicas)
	}
	written, err := h.client.WriteScale(ctx, h.kind, target.scale(), replicas)
	if err == nil {
		h.scale = written
	}
	return err
}

// DryRunScale returns the error that Scale would. Unlike the other methods, any goroutine may call it.
func (h *Handle) DryRunScale(ctx context.Context, target Target, replicas int32) error {
	return h.client.DryRunScale(ctx, h.kind, target.scale(), replicas)
}

func (t Target) scale() *autoscalingv1.Scale {
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: t.Name, UID: t.UID, ResourceVersion: t.resourceVersion},
		Spec:       autoscalingv1.ScaleSpec{Replicas: t.Replicas},
	}
}

// PodSelector returns the label selector of the workload's pods. A custom kind
// need not have one, and then it is empty.
func (h *Handle) PodSelector(ctx context.Context) (string, error) {
	scale, err := h.client.ReadScale(ctx, h.kind, h.Ref.Object())
	if err != nil {
		return "", err
	}
	h.scale = scale
	return scale.Status.Selector, nil
}
