// Package busy removes the pods of a workload without cutting a job short. It finds
// out which are working, picks the victims, and gives those time to finish.
package busy

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// State is what is known of a pod's work. Pods go in this order.
type State int

// The states of a pod.
const (
	// NotStarted pods cannot be in a job.
	NotStarted State = iota
	// Starting pods may not handle SIGTERM yet, and would then work on until they are killed.
	Starting
	// Stalled pods take no work, although a fresh one does.
	Stalled
	// Idle is only ever set on evidence.
	Idle
	// Unknown is for a workload whose pods cannot be told apart.
	Unknown
	// Busy is also for a pod that says nothing where others do.
	Busy
)

// Pod is one live pod of a workload.
type Pod struct {
	*corev1.Pod
	State State
	// Silent means that it should have told its state by now, and has not.
	Silent bool
	// Jobs is how busy it is, where that is known. The least busy pod goes first.
	Jobs float64

	young bool
}

// NewPod returns a pod in the state that its status alone shows.
func NewPod(pod *corev1.Pod, now time.Time) Pod {
	p := Pod{Pod: trimmed(pod), State: Unknown, young: now.Sub(pod.CreationTimestamp.Time) < StartingFor}
	if !running(pod, now) {
		p.State = NotStarted
	} else if starting(pod, now) {
		p.State = Starting
	}
	return p
}

func (p Pod) mayGo() bool { return p.State != Starting && p.State != Busy }

// ToldBusy reports whether the pod is busy on evidence, and not for its silence.
func (p Pod) ToldBusy() bool { return p.State == Busy && !p.Silent }

// told notes what a pod has said of itself.
func (p *Pod) told(idle bool, jobs float64) {
	p.State, p.Jobs, p.Silent = Busy, jobs, false
	if idle {
		p.State = Idle
	}
}

// saidNothing notes that a pod gave no sign, where one was to be had.
func (p *Pod) saidNothing() {
	if p.State == Starting || p.Status.Phase == corev1.PodPending {
		p.State = Starting
		return
	}
	p.State, p.Silent = Busy, true
}

// List returns the pods of target that are neither finished nor on their way
// out. They are listed when needed, not watched: most of the time nothing shrinks.
func List(ctx context.Context, client typedcorev1.PodsGetter, target workload.Target, selector string, now time.Time) ([]Pod, error) {
	if selector == "" {
		return nil, noSelector(target)
	}
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	var pods []Pod
	options := metav1.ListOptions{LabelSelector: selector, FieldSelector: unfinishedPods, Limit: podsPerPage}
	for {
		page, err := client.Pods(target.Namespace).List(ctx, options)
		if err != nil {
			return nil, kube.Call{Verb: "list", Resource: corev1.Resource("pods"), Namespace: target.Namespace}.Explain(err)
		}
		for i := range page.Items {
			if pod := &page.Items[i]; pod.DeletionTimestamp == nil && target.Selects(pod) {
				pods = append(pods, NewPod(pod, now))
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			break
		}
	}
	// Beside the workload's own pods, one without a controller only shares their labels.
	if slices.ContainsFunc(pods, Pod.controlled) {
		pods = slices.DeleteFunc(pods, func(pod Pod) bool { return !pod.controlled() })
	}
	return pods, nil
}

func (p Pod) controlled() bool { return metav1.GetControllerOfNoCopy(p.Pod) != nil }

// ReasonNoSelector is that of the problem of a kind whose pods cannot be found.
const ReasonNoSelector = "NoPodSelector"

func noSelector(target workload.Target) error {
	return kube.Problemf(ReasonNoSelector, "the /scale of %s gives no pod selector", target.ID)
}

const (
	podsPerPage    = 250
	unfinishedPods = "status.phase!=Succeeded,status.phase!=Failed"
)

// trimmed returns the parts of a pod that this package reads.
func trimmed(pod *corev1.Pod) *corev1.Pod {
	kept := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID, CreationTimestamp: pod.CreationTimestamp, OwnerReferences: pod.OwnerReferences,
			Labels: only(pod.Labels, appsv1.ControllerRevisionHashLabelKey), Annotations: only(pod.Annotations, usedAnnotations...),
		},
		Spec: corev1.PodSpec{
			NodeName: pod.Spec.NodeName, HostNetwork: pod.Spec.HostNetwork, Hostname: pod.Spec.Hostname, Subdomain: pod.Spec.Subdomain,
			TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds,
		},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, PodIP: pod.Status.PodIP, PodIPs: pod.Status.PodIPs},
	}
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		kept.Spec.Containers = append(kept.Spec.Containers, corev1.Container{Name: c.Name, Ports: c.Ports})
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			kept.Status.Conditions = []corev1.PodCondition{condition}
		}
	}
	return kept
}

var usedAnnotations = []string{corev1.PodDeletionCost, MarkAnnotation, ambientAnnotation}

func only(all map[string]string, keys ...string) (some map[string]string) {
	for _, key := range keys {
		if value, set := all[key]; set {
			if some == nil {
				some = map[string]string{}
			}
			some[key] = value
		}
	}
	return some
}

// ambientAnnotation is on the pods of Istio's mesh that has no sidecars.
const ambientAnnotation = "ambient.istio.io/redirection"

// meshed reports whether a service mesh takes the pod's incoming connections.
func (p Pod) meshed() bool {
	return p.Annotations[ambientAnnotation] == "enabled" || slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool {
		return slices.Contains([]string{"istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane"}, c.Name)
	})
}

const (
	// statusLag is how long a new pod may be at work although its status, which
	// lags behind its containers, does not say so yet.
	statusLag = 2 * time.Minute
	// StartingFor is how long a new pod may take to run, and to answer for the first time.
	StartingFor = 30 * time.Second
	// bootingFor is how long a new container may take to install its handler of SIGTERM.
	bootingFor = 10 * time.Second
)

// running reports whether the pod could be in the middle of a job.
func running(pod *corev1.Pod, now time.Time) bool {
	lagging := pod.Spec.NodeName != "" && now.Sub(pod.CreationTimestamp.Time) < statusLag
	statuses := pod.Status.ContainerStatuses
	if len(statuses) == 0 {
		return pod.Status.Phase != corev1.PodPending || lagging
	}
	return slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool {
		if waiting := status.State.Waiting; waiting != nil {
			return lagging && (waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing")
		}
		return status.State.Terminated == nil
	})
}

// starting reports whether a running pod is within its first start. Restarts do not
// count, or a pod that keeps crashing would hold up every scale-down.
func starting(pod *corev1.Pod, now time.Time) bool {
	if !ready(pod) && pod.Spec.NodeName != "" && now.Sub(pod.CreationTimestamp.Time) < StartingFor {
		return true
	}
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.RestartCount == 0 && status.State.Running != nil && now.Sub(status.State.Running.StartedAt.Time) < bootingFor
	})
}

func ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// rank orders pods as a ReplicaSet does, as far as Weir's marks cannot change that.
// The lowest goes first.
func (p Pod) rank() int {
	cost, _ := strconv.Atoi(p.Annotations[corev1.PodDeletionCost])
	switch {
	case p.Status.Phase == corev1.PodPending:
		return 0
	case p.Status.Phase == corev1.PodUnknown:
		return 1
	case !ready(p.Pod):
		return 2
	case cost <= idleCost && !p.marked():
		return 3
	}
	return 4
}

func (p Pod) ordinal() int {
	ordinal, _ := strconv.Atoi(p.Name[strings.LastIndexByte(p.Name, '-')+1:])
	return ordinal
}
