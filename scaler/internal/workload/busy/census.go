package busy

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// Census counts one workload's pods as they come and go.
type Census struct {
	// Target is the workload as it was when the census began.
	Target workload.Target
	watch  *kube.Watch[podState]
	// Stop ends the census.
	Stop context.CancelFunc
}

type podState struct{ ours, terminating bool }

// StartCensus watches the pods that selector picks. It calls changed, which must not block.
func StartCensus(client dynamic.Interface, target workload.Target, selector string, changed func()) *Census {
	ctx, stop := context.WithCancel(context.Background())
	c := &Census{Target: target, Stop: stop, watch: kube.NewWatch(kube.WatchOptions[podState]{
		Resource: corev1.SchemeGroupVersion.WithResource("pods"), Namespace: target.Namespace, LabelSelector: selector, FieldSelector: unfinishedPods,
		View: kube.View[podState]{
			Convert: func(pod *unstructured.Unstructured) podState {
				return podState{ours: target.Selects(pod), terminating: pod.GetDeletionTimestamp() != nil}
			},
			Same: func(a, b podState) bool { return a == b },
		},
		OnChange: func(types.NamespacedName) { changed() }, OnState: changed,
	})}
	go c.watch.Run(ctx, client)
	return c
}

// Count returns the pods that have not finished: those that stay, and those on their way out.
func (c *Census) Count() (live, terminating int32, err error) {
	pods, err := c.watch.Select(c.Target.Namespace, func(pod podState) bool { return pod.ours })
	for _, pod := range pods {
		if pod.terminating {
			terminating++
		} else {
			live++
		}
	}
	return live, terminating, err
}
