package busy

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// Lifecycle is where a pod is between its creation and its end.
type Lifecycle struct {
	Name    string
	UID     types.UID
	Host    Host
	Created time.Time
	// Started is when its last container did, and zero until one has.
	Started time.Time
	// Deleted is zero until it is on its way out. It is killed Grace later.
	Deleted         time.Time
	Grace, OwnGrace time.Duration
	// Ended is when its last container did, and zero until all have.
	Ended time.Time
	// Failed means that a container ended with a status other than 0, as one that dies of SIGTERM does.
	Failed bool

	ours bool
}

// Live reports whether the pod counts as a replica.
func (l Lifecycle) Live() bool { return l.Deleted.IsZero() && l.Ended.IsZero() }

// Finishing reports whether the pod has been removed and still runs.
func (l Lifecycle) Finishing() bool { return !l.Deleted.IsZero() && l.Ended.IsZero() }

func (l Lifecycle) deadline() time.Time { return l.Deleted.Add(l.Grace) }

func lifecycleOf(pod *corev1.Pod) Lifecycle {
	l := Lifecycle{Name: pod.Name, UID: pod.UID, Host: hostOf(pod), Created: pod.CreationTimestamp.Time, OwnGrace: OwnGrace(pod)}
	if pod.DeletionTimestamp != nil {
		l.Grace = time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
		l.Deleted = pod.DeletionTimestamp.Add(-l.Grace)
	}
	ended := l.Created
	for _, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; running != nil {
			l.Started = later(l.Started, running.StartedAt.Time)
		}
		if terminated := status.State.Terminated; terminated != nil {
			l.Started = later(l.Started, terminated.StartedAt.Time)
			l.Failed = l.Failed || terminated.ExitCode != 0
			ended = later(ended, terminated.FinishedAt.Time)
		}
	}
	if pod.Status.Phase == corev1.PodRunning && l.Started.IsZero() {
		l.Started = l.Created
	}
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		l.Ended = ended
	}
	return l
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Watch follows one workload's pods to their end. The zero value starts at the first call of Pods.
type Watch struct{ current *watch }

// Pods returns those that have not ended, and the removed ones that have since
// the last call. The watch calls changed, which must not block.
func (w *Watch) Pods(ctx context.Context, client dynamic.Interface, handle *workload.Handle, target workload.Target, changed func()) ([]Lifecycle, error) {
	if w.current == nil || w.current.target.UID != target.UID {
		w.Stop()
		selector, err := handle.PodSelector(ctx)
		if err != nil {
			return nil, err
		}
		if selector == "" {
			return nil, noSelector(target)
		}
		w.current = startWatch(client, target, selector, changed)
	}
	return w.current.list()
}

// Stop ends the watch until the next call of Pods.
func (w *Watch) Stop() {
	if w.current != nil {
		w.current.stop()
		w.current = nil
	}
}

type watch struct {
	target workload.Target
	stop   context.CancelFunc
	pods   *kube.Watch[Lifecycle]

	mu sync.Mutex
	// ended holds removed pods until list has told of them, since each is gone a moment after it ends.
	ended map[types.UID]Lifecycle
}

func startWatch(client dynamic.Interface, target workload.Target, selector string, changed func()) *watch {
	ctx, stop := context.WithCancel(context.Background())
	w := &watch{target: target, stop: stop, ended: map[types.UID]Lifecycle{}}
	w.pods = kube.NewWatch(kube.WatchOptions[Lifecycle]{
		Resource: corev1.SchemeGroupVersion.WithResource("pods"), Namespace: target.Namespace, LabelSelector: selector,
		View:     kube.View[Lifecycle]{Convert: w.convert, Same: func(a, b Lifecycle) bool { return a == b }},
		OnChange: func(types.NamespacedName) { changed() }, OnState: changed,
	})
	go w.pods.Run(ctx, client)
	return w
}

func (w *watch) convert(object *unstructured.Unstructured) Lifecycle {
	pod, err := kube.Decode[corev1.Pod](object)
	if err != nil || !w.target.Selects(pod) {
		return Lifecycle{}
	}
	l := lifecycleOf(pod)
	l.ours = true
	if !l.Deleted.IsZero() && !l.Ended.IsZero() {
		w.mu.Lock()
		defer w.mu.Unlock()
		// The kubelet's last delete sets the grace period to zero, so the first sight is kept.
		if _, seen := w.ended[l.UID]; !seen {
			w.ended[l.UID] = l
		}
	}
	return l
}

func (w *watch) list() ([]Lifecycle, error) {
	pods, err := w.pods.Select(w.target.Namespace, func(pod Lifecycle) bool { return pod.ours && pod.Ended.IsZero() })
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pod := range w.ended {
		pods = append(pods, pod)
	}
	clear(w.ended)
	return pods, err
}
