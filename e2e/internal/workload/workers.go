package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/internal/lab"
)

const tick = 100 * time.Millisecond

// worker is what would be a pod.
type worker struct {
	*lab.Process

	ready bool
}

// RunWorkers keeps as many processes of the worker program running as the
// Deployment asks for, until Stop. As in a ReplicaSet, the newest go first.
func (w *Workload) RunWorkers(path string, env ...string) {
	command := lab.Command{Path: path, Env: append([]string{"WORKER_ADDRESS=off", "GORACE=atexit_sleep_ms=0"}, env...)}
	w.spawn(func(ctx context.Context) {
		var active []*worker
		var written string
		for {
			active = w.resize(active, command)
			if status := statusOf(active); status != written && w.writeStatus(ctx, status) == nil {
				written = status
			}
			select {
			case <-ctx.Done():
				return
			case <-w.resized:
			case <-time.After(tick):
			}
		}
	})
}

func (w *Workload) resize(active []*worker, command lab.Command) []*worker {
	want := int(w.Replicas())
	for len(active) > want {
		active[len(active)-1].Signal(syscall.SIGTERM)
		active = active[:len(active)-1]
	}
	for len(active) < want {
		process, err := lab.StartProcess(command)
		w.mu.Lock()
		if w.failure = err; err != nil {
			w.mu.Unlock()
			break
		}
		started := &worker{Process: process}
		w.workers, active = append(w.workers, started), append(active, started)
		w.mu.Unlock()
	}
	return active
}

func statusOf(active []*worker) string {
	ready := 0
	for _, worker := range active {
		worker.ready = worker.Running() && (worker.ready || len(job.Events(worker.Logs(), job.Consuming)) > 0)
		if worker.ready {
			ready++
		}
	}
	return fmt.Sprintf(`{"status":{"replicas":%d,"updatedReplicas":%[1]d,"readyReplicas":%d,"availableReplicas":%[2]d}}`, len(active), ready)
}

func (w *Workload) writeStatus(ctx context.Context, patch string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := w.deployments.Patch(ctx, w.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	return err
}

func (w *Workload) everyWorker() []*worker {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.workers)
}

// Events returns the lines with this message from the logs of all workers, past
// and present.
func (w *Workload) Events(message string) []job.Event {
	var events []job.Event
	for _, worker := range w.everyWorker() {
		events = append(events, job.Events(worker.Logs(), message)...)
	}
	return events
}

// Finished returns nil if a worker has finished each of these jobs.
func (w *Workload) Finished(ids []string) error {
	finished := map[string]bool{}
	for _, event := range w.Events(job.Finished) {
		finished[event.ID] = true
	}
	left := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return finished[id] })
	if len(left) == 0 {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.failure, fmt.Errorf("%d of %d jobs are not finished, such as %s; the sizes were %v", len(left), len(ids), left[0], w.sizes))
}

// Waits returns how long each job that has started had waited, shortest first.
func (w *Workload) Waits() []time.Duration {
	var waits []time.Duration
	for _, event := range w.Events(job.Started) {
		waits = append(waits, event.Waited)
	}
	slices.Sort(waits)
	return waits
}
