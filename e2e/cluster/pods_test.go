//go:build e2e

package cluster

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/internal/lab"
)

// history remembers what goes when a pod does: every container's log, and every size of each Deployment.
type history struct {
	mu    sync.Mutex
	logs  map[container]*strings.Builder
	sizes map[string][]int32
	pods  map[types.UID]life
}

// life is a pod as it was last seen.
type life struct {
	*corev1.Pod
	// grace is the period of its first delete. The kubelet's last one sets zero.
	grace time.Duration
	// deleted and gone are zero until it is.
	deleted, gone time.Time
}

func (l life) started() bool {
	return slices.ContainsFunc(l.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.ContainerID != "" })
}

func (h *history) notePod(pod *corev1.Pod, gone bool) {
	l := h.pods[pod.UID]
	l.Pod = pod
	if pod.DeletionTimestamp != nil && l.deleted.IsZero() {
		l.deleted, l.grace = time.Now(), time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second
	}
	if gone {
		l.gone = time.Now()
	}
	h.pods[pod.UID] = l
}

// podsOf returns every pod that an app has ever had, oldest first.
func (h *history) podsOf(app string) []life {
	h.mu.Lock()
	defer h.mu.Unlock()
	pods := slices.DeleteFunc(slices.Collect(maps.Values(h.pods)), func(l life) bool { return l.Labels["app.kubernetes.io/name"] != app })
	slices.SortFunc(pods, func(a, b life) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return pods
}

// podsInAJob returns those of an app whose log shows a job that has not finished.
func (h *history) podsInAJob(app string) (pods []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c, log := range h.logs {
		if c.app == app && strings.Count(log.String(), job.Started) > strings.Count(log.String(), job.Finished) {
			pods = append(pods, c.pod)
		}
	}
	return pods
}

type container struct {
	app, pod, name string
	// id tells apart a restart, and a StatefulSet's next pod of the same name.
	id string
}

func (s *site) recordHistory(tb testing.TB) *history {
	tb.Helper()
	h := &history{logs: map[container]*strings.Builder{}, sizes: map[string][]int32{}, pods: map[types.UID]life{}}
	record := func(object any) {
		h.mu.Lock()
		defer h.mu.Unlock()
		switch o := object.(type) {
		case *appsv1.Deployment:
			h.sizes[o.Name] = slices.Compact(append(h.sizes[o.Name], *o.Spec.Replicas))
		case *corev1.Pod:
			h.notePod(o, false)
			for _, status := range o.Status.ContainerStatuses {
				c := container{o.Labels["app.kubernetes.io/name"], o.Name, status.Name, status.ContainerID}
				if h.logs[c] == nil && status.ContainerID != "" {
					h.logs[c] = &strings.Builder{}
					go h.follow(tb.Context(), s, c)
				}
			}
		}
	}
	forget := func(object any) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if pod, isPod := object.(*corev1.Pod); isPod {
			h.notePod(pod, true)
		}
	}
	factory := informers.NewSharedInformerFactoryWithOptions(s.client, 0, informers.WithNamespace(s.Namespace))
	for _, informer := range []cache.SharedIndexInformer{factory.Apps().V1().Deployments().Informer(), factory.Core().V1().Pods().Informer()} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: record, UpdateFunc: func(_, now any) { record(now) }, DeleteFunc: forget})
		lab.Require(tb, err)
	}
	factory.Start(tb.Context().Done())
	tb.Cleanup(func() {
		if tb.Failed() {
			state, err := s.run(context.Background(), "kubectl", "", "get", "pods,deployments,weir", "--output=wide", "--request-timeout=30s")
			tb.Logf("Weir's logs:\n%s\nThe namespace (%v):\n%s", h.logOf("weir"), err, state)
		}
	})
	return h
}

func (h *history) follow(ctx context.Context, s *site, c container) {
	write := func(line string) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.logs[c].WriteString(line + "\n")
	}
	var stream io.ReadCloser
	// A busy kubelet may not know yet of the container that it has reported.
	err := retry.OnError(wait.Backoff{Steps: 20, Duration: 250 * time.Millisecond}, func(err error) bool { return !apierrors.IsNotFound(err) }, func() (err error) {
		stream, err = s.client.CoreV1().Pods(s.Namespace).GetLogs(c.pod, &corev1.PodLogOptions{Container: c.name, Follow: true}).Stream(ctx)
		return err
	})
	if err != nil {
		write("no log: " + err.Error())
		return
	}
	defer stream.Close()
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		write(lines.Text())
	}
}

// logsOf returns the log of each container that an app has ever had.
func (h *history) logsOf(app string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var logs []string
	for c, log := range h.logs {
		if c.app == app {
			logs = append(logs, fmt.Sprintf("--- %s, %s\n%s", c.pod, c.name, log))
		}
	}
	return logs
}

func (h *history) logOf(app string) string { return strings.Join(h.logsOf(app), "") }

func (h *history) sizesOf(deployment string) []int32 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.sizes[deployment])
}

// fleet is a Deployment of real workers, named after its queue.
type fleet struct {
	queue

	history *history
}

func (s *site) deployWorkers(tb testing.TB, h *history, q queue, replicas int) fleet {
	tb.Helper()
	s.apply(tb, "worker.yaml", struct {
		Name     string
		Replicas int
		Env      map[string]string
	}{q.Name, replicas, q.workerEnv})
	return fleet{q, h}
}

func (f fleet) events(message string) []job.Event {
	return job.Events(f.history.logOf(f.Name), message)
}

func (f fleet) sizes() []int32 { return f.history.sizesOf(f.Name) }

func (f fleet) hasSize(want int32) func() error {
	return func() error {
		if sizes := f.sizes(); len(sizes) == 0 || sizes[len(sizes)-1] != want {
			return fmt.Errorf("the sizes of %s were %v, want %d now", f.Name, sizes, want)
		}
		return nil
	}
}

// finishedAll passes once a worker has finished each job that was published.
func (f fleet) finishedAll() error {
	left := f.Published()
	for _, event := range f.events(job.Finished) {
		left = slices.DeleteFunc(left, func(id string) bool { return id == event.ID })
	}
	if len(left) > 0 {
		return fmt.Errorf("no worker finished %v; the sizes were %v", left, f.sizes())
	}
	return nil
}
