// Package guard is a mutating webhook on evictions. It makes a drain wait for a
// busy pod, and gives any other pod that Weir scales time to finish.
//
// An API server may show a webhook no credential, so a request is taken only as
// a pod's name. All else is read from the cluster, and a pod is touched only
// while its node is really being drained.
package guard

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
)

const (
	// WaitAnnotation is when a pod's eviction was first refused. Every replica, and the next, counts from it.
	WaitAnnotation = "weir.dev/eviction-refused-at"
	// EventEvictionDelayed is the reason of the event that goes with it.
	EventEvictionDelayed = "EvictionDelayed"
)

// drainTaints are those of kubectl, the cluster autoscaler, and Karpenter since and before 1.0.
var drainTaints = []string{corev1.TaintNodeUnschedulable, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}

// Guard judges evictions. It needs no Lease, so a standby answers as the leader does.
type Guard struct {
	runtime.Options
	autoscalers *autoscaler.Controller
	// callers holds a *rate.Limiter by address, and ownFirstAsked a time.Time by the UID of one of Weir's own pods.
	callers, ownFirstAsked *lru.Cache
}

// New returns a Guard for the pods of autoscalers' targets.
func New(options runtime.Options, autoscalers *autoscaler.Controller) *Guard {
	return &Guard{Options: options, autoscalers: autoscalers, callers: lru.New(mostCallers), ownFirstAsked: lru.New(mostOwnPods)}
}

// eviction is a request to remove a pod.
type eviction struct {
	pod    types.NamespacedName
	dryRun bool
	// grace is the period that the caller asks for, if any.
	grace *int64
}

// verdict is the answer to one. The zero value leaves it as it is.
type verdict struct {
	// refusal, if set, says why the caller should try again.
	refusal string
	// grace, if set, replaces the period.
	grace time.Duration
}

// judge returns the best verdict that it has come to, with an error too.
func (g *Guard) judge(ctx context.Context, e eviction) (verdict, error) {
	if !g.Namespaces.Serves(e.pod.Namespace) && e.pod.Namespace != g.Owners.Self().Namespace {
		return verdict{}, nil
	}
	found, err := g.listPods(ctx, e.pod.Namespace, fields.OneTermEqualSelector("metadata.name", e.pod.Name))
	if err != nil || len(found) == 0 {
		return verdict{}, err
	}
	pod := &found[0]
	if g.isOwn(pod) {
		return g.judgeOwn(ctx, pod)
	}
	terms, guarded := g.termsOf(ctx, pod)
	if !guarded {
		return verdict{}, nil
	}

	var v verdict
	// The cluster autoscaler spells out the pod's own period. A caller who asks for less is in a hurry.
	asked := busy.OwnGrace(pod)
	if e.grace != nil {
		asked = time.Duration(min(*e.grace, 1<<31)) * time.Second
	}
	if asked >= busy.OwnGrace(pod) && asked < terms.Grace {
		// A pod that is already finishing keeps what it has.
		v.grace = max(terms.Grace, time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))*time.Second)
	}
	// A gauge takes no hold, so its pod might never fall idle.
	if terms.Probe == nil || terms.Probe.Metric != "" || pod.DeletionTimestamp != nil {
		return v, nil
	}
	waits, err := g.waitsFor(ctx, pod, terms, e.dryRun)
	if waits {
		v.refusal = fmt.Sprintf("Weir: pod %s is in the middle of a job, and has been asked to take no more. It can go once it is idle, or after maxBusyWait (%s).", pod.Name, terms.MaxBusyWait)
	}
	return v, err
}

// waitsFor reports whether a drain should wait for a pod, and asks such a one to take no new job.
func (g *Guard) waitsFor(ctx context.Context, pod *corev1.Pod, terms autoscaler.EvictionTerms, dryRun bool) (bool, error) {
	drain, err := g.drainOf(ctx, pod)
	if drain == nil {
		return false, err
	}
	now := g.Clock.Now()
	since, waiting := refusedAt(pod, *drain)
	if terms.MaxBusyWait == 0 || waiting && now.Sub(since) >= terms.MaxBusyWait {
		return false, nil
	}
	asked := []busy.Pod{busy.NewPod(pod, now)}
	if dryRun || !waiting {
		busy.Probe(ctx, *terms.Probe, asked)
		if !asked[0].ToldBusy() || dryRun {
			return asked[0].ToldBusy(), nil
		}
		// The wait and the hold end by this record, so neither begins without it.
		if err := busy.Annotate(ctx, g.Cluster.Core, pod, map[string]*string{WaitAnnotation: new(now.UTC().Format(time.RFC3339))}); err != nil {
			return false, err
		}
		subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
		g.Events.Eventf(subject, corev1.EventTypeNormal, EventEvictionDelayed, "The pod is in the middle of a job, so its eviction waits for at most %s.", terms.MaxBusyWait)
	}
	busy.Hold(ctx, *terms.Probe, asked)
	return asked[0].ToldBusy(), nil
}

// drain is that of a node. Began is zero where the drainer leaves no time.
type drain struct{ began time.Time }

// drainOf returns nil unless the pod's node is being drained.
func (g *Guard) drainOf(ctx context.Context, pod *corev1.Pod) (*drain, error) {
	if pod.Spec.NodeName == "" {
		return nil, nil
	}
	node, err := g.Cluster.Core.Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Call{Verb: "get", Resource: corev1.Resource("nodes")}.Explain(err)
	}
	var d drain
	draining := node.Spec.Unschedulable || node.DeletionTimestamp != nil
	for _, taint := range node.Spec.Taints {
		if !slices.Contains(drainTaints, taint.Key) {
			continue
		}
		draining = true
		if added := taint.TimeAdded; added != nil && (d.began.IsZero() || added.Time.Before(d.began)) {
			d.began = added.Time
		}
	}
	if !draining {
		return nil, nil
	}
	return &d, nil
}

// taintLag is how long after a cordon its taint may be added.
const taintLag = time.Minute

// refusedAt returns since when a drain has waited for a pod. A drain that was called off does not count against the next.
func refusedAt(pod *corev1.Pod, d drain) (since time.Time, waiting bool) {
	since, err := time.Parse(time.RFC3339, pod.Annotations[WaitAnnotation])
	return since, err == nil && since.Add(taintLag).After(d.began)
}

// listPods needs no right beyond those of a scale-down, as a get would.
func (g *Guard) listPods(ctx context.Context, namespace string, selector fields.Selector) ([]corev1.Pod, error) {
	list, err := g.Cluster.Core.Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, kube.Call{Verb: "list", Resource: corev1.Resource("pods"), Namespace: namespace}.Explain(err)
	}
	return list.Items, nil
}

// termsOf returns false for a pod that this release does not scale.
func (g *Guard) termsOf(ctx context.Context, pod *corev1.Pod) (autoscaler.EvictionTerms, bool) {
	if g.Namespaces.Serves(pod.Namespace) {
		for _, owner := range g.Targets.OwnersOf(ctx, pod) {
			if terms, scaled := g.autoscalers.EvictionTerms(ctx, owner); scaled {
				return terms, true
			}
		}
	}
	return autoscaler.EvictionTerms{}, false
}
