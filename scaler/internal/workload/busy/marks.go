package busy

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/panics"
)

const (
	// MarkAnnotation shows that the pod's deletion cost is Weir's. Its value is
	// the cost to put back, and empty if there was none.
	MarkAnnotation = "weir.dev/previous-deletion-cost"
	// IdleCost is below any cost that a user is likely to have set.
	IdleCost = "-2147483647"
	idleCost = -math.MaxInt32

	concurrentMarks = 8
)

func (p Pod) marked() bool {
	_, marked := p.Annotations[MarkAnnotation]
	return marked
}

// Mark gives the victims the lowest deletion cost, and takes it from any other
// of pods that still has it.
func Mark(ctx context.Context, client typedcorev1.PodsGetter, pods, victims []Pod) error {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	patching, failures := panics.NewGroup(concurrentMarks), make([]error, len(pods))
	for i, pod := range pods {
		victim := slices.ContainsFunc(victims, func(other Pod) bool { return other.UID == pod.UID })
		if victim == pod.marked() {
			continue
		}
		// In a merge patch, null removes the key.
		annotations := map[string]*string{corev1.PodDeletionCost: nil, MarkAnnotation: nil}
		if victim {
			annotations[corev1.PodDeletionCost], annotations[MarkAnnotation] = new(IdleCost), new(pod.Annotations[corev1.PodDeletionCost])
		} else if cost := pod.Annotations[corev1.PodDeletionCost]; cost != IdleCost {
			delete(annotations, corev1.PodDeletionCost) // Somebody has set their own since.
		} else if previous := pod.Annotations[MarkAnnotation]; previous != "" {
			annotations[corev1.PodDeletionCost] = &previous
		}
		patching.Go(func() { failures[i] = Annotate(ctx, client, pod.Pod, annotations) })
	}
	patching.Wait()
	return cmp.Or(failures...)
}

// Annotate sets a pod's annotations, and removes those that are nil. A pod that has gone is no error.
func Annotate(ctx context.Context, client typedcorev1.PodsGetter, pod *corev1.Pod, annotations map[string]*string) error {
	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Annotations = annotations
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: kube.FieldManager})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return kube.Call{Verb: "patch", Resource: corev1.Resource("pods"), Namespace: pod.Namespace}.Explain(err)
}
