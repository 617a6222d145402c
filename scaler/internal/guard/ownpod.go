package guard

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
)

const (
	// drainerRetry is longer than any drainer takes to ask for each pod, or to ask again.
	drainerRetry = 20 * time.Second
	// The workers' evictions come together with Weir's own. Looking again spares a drain of idle pods a retry of 5 s.
	ownLooks   = 4
	ownLookGap = 150 * time.Millisecond

	mostOwnPods = 64
)

func (g *Guard) isOwn(pod *corev1.Pod) bool {
	self := g.Owners.Self()
	deployment := workload.Target{ID: workload.IDOf(self.Namespace, "apps/v1", "Deployment", self.Name)}
	return pod.Namespace == self.Namespace && deployment.Controls(pod)
}

// judgeOwn makes one of Weir's pods leave a node after the workers, whose evictions would otherwise go unguarded.
func (g *Guard) judgeOwn(ctx context.Context, own *corev1.Pod) (verdict, error) {
	drain, err := g.drainOf(ctx, own)
	if drain == nil || own.DeletionTimestamp != nil {
		return verdict{}, err
	}
	stored, _ := g.ownFirstAsked.Get(own.UID)
	first, asked := stored.(time.Time)
	if !asked || first.Add(taintLag).Before(drain.began) {
		first = g.Clock.Now()
		g.ownFirstAsked.Add(own.UID, first)
	}
	// Until the drainer has had time to ask for the workers, not knowing is a reason to stay.
	early := g.Clock.Since(first) < drainerRetry
	stay := verdict{refusal: "Weir: this pod guards the evictions of workers on the same node, and goes after them."}
	for look := 1; ; look++ {
		needed, err := g.neededOn(ctx, own.Spec.NodeName, *drain, early)
		switch {
		case err != nil && (early || look > 1):
			return stay, err
		case !needed:
			return verdict{}, err
		case look == ownLooks:
			return stay, nil
		}
		select {
		case <-ctx.Done():
			return stay, nil
		case <-time.After(ownLookGap):
		}
	}
}

// neededOn reports whether a node has a worker that the drain waits for, or early on any worker.
func (g *Guard) neededOn(ctx context.Context, node string, d drain, early bool) (bool, error) {
	type known struct {
		autoscaler.EvictionTerms
		guarded bool
	}
	byOwner, now := map[types.UID]known{}, g.Clock.Now()
	for _, namespace := range g.Namespaces {
		pods, err := g.listPods(ctx, namespace, fields.OneTermEqualSelector("spec.nodeName", node))
		if err != nil {
			return false, err
		}
		for i := range pods {
			pod := &pods[i]
			owner := metav1.GetControllerOfNoCopy(pod)
			since, waiting := refusedAt(pod, d)
			if owner == nil || pod.DeletionTimestamp != nil || !early && !waiting || busy.NewPod(pod, now).State == busy.NotStarted {
				continue
			}
			terms, seen := byOwner[owner.UID]
			if !seen {
				terms.EvictionTerms, terms.guarded = g.termsOf(ctx, pod)
				byOwner[owner.UID] = terms
			}
			if terms.guarded && terms.MaxBusyWait > 0 && (early || now.Sub(since) < terms.MaxBusyWait+drainerRetry) {
				return true, nil
			}
		}
	}
	return false, nil
}
