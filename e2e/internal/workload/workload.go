// Package workload makes a Deployment and stands in for the controllers and the
// node behind it: it keeps local worker processes at the Deployment's size, and
// writes its status. There are no Pod objects.
package workload

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
)

// Workload is a Deployment that is being watched.
type Workload struct {
	name        string
	deployments appsclient.DeploymentInterface

	spawn   func(func(context.Context))
	stop    func()
	resized chan struct{}

	mu      sync.Mutex
	sizes   []int32
	workers []*worker
	failure error
}

// Create creates a Deployment. No worker runs until RunWorkers.
func Create(ctx context.Context, client kubernetes.Interface, namespace, name string, replicas int32) (*Workload, error) {
	w := &Workload{
		name:        name,
		deployments: client.AppsV1().Deployments(namespace),
		resized:     make(chan struct{}, 1),
		sizes:       []int32{replicas},
	}
	labels := map[string]string{"app": name}
	created, err := w.deployments.Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "worker", Image: "worker"}}},
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}

	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	w.spawn = func(loop func(context.Context)) { loops.Go(func() { loop(life) }) }
	w.stop = func() {
		cancel()
		loops.Wait()
	}
	w.spawn(func(ctx context.Context) { w.follow(ctx, created.ResourceVersion) })
	return w, nil
}

// Stop kills the workers and stops watching. The Deployment stays.
func (w *Workload) Stop() {
	w.stop()
	for _, worker := range w.everyWorker() {
		worker.Kill()
	}
}

// Sizes returns every value that spec.replicas has had, in order.
func (w *Workload) Sizes() []int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.sizes)
}

// Replicas returns spec.replicas as last seen.
func (w *Workload) Replicas() int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sizes[len(w.sizes)-1]
}

// HasReplicas returns a check that passes while spec.replicas is want.
func (w *Workload) HasReplicas(want int32) func() error {
	return func() error {
		if w.Replicas() != want {
			return fmt.Errorf("%s has had the sizes %v, want %d now", w.name, w.Sizes(), want)
		}
		return nil
	}
}

// follow watches from a version on. An informer would do, but backs off for up
// to half a minute after the API server was away.
func (w *Workload) follow(ctx context.Context, version string) {
	for {
		w.watch(ctx, version)
		version = "" // the first event is then the present state
		select {
		case <-ctx.Done():
			return
		case <-time.After(tick):
		}
	}
}

func (w *Workload) watch(ctx context.Context, version string) {
	events, err := w.deployments.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + w.name, ResourceVersion: version})
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		deployment, ok := event.Object.(*appsv1.Deployment)
		if !ok || *deployment.Spec.Replicas == w.Replicas() {
			continue
		}
		w.mu.Lock()
		w.sizes = append(w.sizes, *deployment.Spec.Replicas)
		w.mu.Unlock()
		select {
		case w.resized <- struct{}{}:
		default:
		}
	}
}
