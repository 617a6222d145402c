package busy

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/weirscale/weir/scaler/internal/workload"
)

const (
	// A pod is taken for a replacement only within replacementAge of its creation,
	// when it cannot have a job yet, and within replacementsFor of a scale-down.
	replacementAge  = 3 * time.Second
	replacementsFor = 30 * time.Second
)

// replacements are the pods that a ReplicaSet makes between the deletes and the write.
type replacements struct {
	// expected is one for each victim. It keeps a ReplicaSet that is slow to hear of its size from a loop.
	expected int
	// going are the pods that need no delete, although the watch may not show that yet.
	going map[types.UID]bool
}

func (r *replacements) goes(pod types.UID) {
	if r.going == nil {
		r.going = map[types.UID]bool{}
	}
	r.going[pod] = true
}

// Chosen notes a cut's victims, deleted or not, so that none is taken for a replacement.
func (f *Finisher) Chosen(victims []Pod) {
	for _, pod := range victims {
		f.replacements.goes(pod.UID)
	}
}

// StopReplacements deletes them on sight, since the ReplicaSet takes seconds to and the kubelet
// would start them. They get a grace period of 1 s, also where the ReplicaSet came first: a
// process that has no handler yet misses SIGTERM, and would take jobs until it is killed.
func (f *Finisher) StopReplacements(ctx context.Context, client typedcorev1.PodsGetter, target workload.Target, pods []Lifecycle, now time.Time) {
	r := &f.replacements
	if now.Sub(f.deletedAt) >= replacementsFor {
		*r = replacements{}
		return
	}
	surplus := -int(target.Replicas)
	for _, pod := range pods {
		if pod.Live() && !r.going[pod.UID] {
			surplus++
		}
	}
	var due []Lifecycle
	for _, pod := range pods {
		switch {
		case !pod.Started.IsZero() || r.going[pod.UID]:
		case pod.Finishing() && pod.Grace > time.Second && pod.Deleted.Sub(pod.Created) <= replacementAge:
			due = append(due, pod)
		case pod.Live() && surplus > 0 && r.expected > 0 && now.Sub(pod.Created) <= replacementAge:
			due = append(due, pod)
			surplus--
			r.expected--
		}
	}
	for _, pod := range due {
		r.goes(pod.UID)
	}
	together(ctx, len(due), func(ctx context.Context, i int) {
		_ = deletePod(ctx, client.Pods(target.Namespace), due[i].Name, due[i].UID, time.Second) // One that is missed is left to the ReplicaSet.
	})
}
