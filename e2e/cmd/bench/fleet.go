package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

const (
	// With 10, a burst would ask for just 100, and the backlog rule's tolerance could stop short of that.
	messagesPerWorker = 9
	maxReplicas       = 100
)

// fleet is one pair with a number of autoscalers, each of which has a queue and
// a Deployment of the same name.
type fleet struct {
	*bench
	kind brokerKind
	size int

	broker    broker
	server    server
	pair      *rig.Pair
	namespace string
	client    client.WithWatch
	seen      *observer
	stops     []func()

	// brokerAlone is the broker's use of CPU, in cores, before Weir reads it.
	brokerAlone float64
	// readyAfter is how long each of the first autoscalers took from its creation, and allReady all of them.
	readyAfter samples
	allReady   time.Duration

	mu sync.Mutex
	// asleep are the autoscalers that have had no message yet.
	asleep []string
	made   int
}

func (f *fleet) stop() {
	for _, stop := range slices.Backward(f.stops) {
		stop()
	}
}

// showLogs prints the end of each program's log, which says why a part failed.
func (f *fleet) showLogs() {
	if f.pair == nil {
		return
	}
	for _, program := range []*rig.Program{f.pair.Exporter, f.pair.Scaler} {
		lines := slices.Collect(strings.Lines(program.Logs()))
		fmt.Fprintln(os.Stderr, strings.Join(lines[max(0, len(lines)-10):], ""))
	}
}

func (f *fleet) start(ctx context.Context) (err error) {
	if f.broker, err = f.kind.start(ctx); err != nil {
		return err
	}
	f.server, f.stops = f.broker.server(), append(f.stops, f.broker.Stop)
	f.report.uses(f.server.version)
	if err := f.connect(ctx); err != nil {
		return err
	}
	if f.asleep, err = f.provide(ctx, f.size); err != nil {
		return err
	}
	if f.rows.has(rowIdle) {
		if f.brokerAlone, err = coresOf(ctx, f.server.process, idleWindow/2+time.Duration(f.size)*3*time.Millisecond); err != nil {
			return err
		}
	}
	if err := f.startPair(); err != nil {
		return err
	}

	began := time.Now()
	created := make([]time.Time, f.size)
	if err := inParallel(ctx, f.size, func(ctx context.Context, i int) error {
		created[i] = time.Now()
		return f.client.Create(ctx, f.autoscaler(f.asleep[i]))
	}); err != nil {
		return err
	}
	for i, name := range f.asleep {
		ready, err := f.seen.ready(ctx, name)
		if err != nil {
			return err
		}
		f.readyAfter, f.allReady = append(f.readyAfter, ready.Sub(created[i])), max(f.allReady, ready.Sub(began))
	}
	return nil
}

// startPair starts another pair, which becomes the fleet's.
func (f *fleet) startPair() error {
	pair, err := rig.StartPair(f.binaries, rig.ScalerEnv(f.cluster, f.namespace), f.server.env, f.kind.env)
	if err == nil {
		f.pair, f.stops = pair, append(f.stops, pair.Stop)
	}
	return err
}

func (f *fleet) connect(ctx context.Context) (err error) {
	if f.namespace, err = f.cluster.AddNamespace(ctx); err != nil {
		return err
	}
	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)); err != nil {
		return err
	}
	if f.client, err = client.NewWithWatch(f.cluster.Config, client.Options{Scheme: kinds}); err != nil {
		return err
	}
	watching, stop := context.WithCancel(ctx)
	f.stops = append(f.stops, stop)
	f.seen, err = observe(watching, f.client, f.namespace)
	return err
}

// provide makes n queues and their Deployments, and returns their names.
func (f *fleet) provide(ctx context.Context, n int) ([]string, error) {
	names := make([]string, n)
	for i := range names {
		f.made++
		names[i] = fmt.Sprint("jobs-", f.made)
	}
	return names, inParallel(ctx, n, func(ctx context.Context, i int) error {
		return errors.Join(f.broker.create(ctx, names[i]), f.client.Create(ctx, f.deployment(names[i])))
	})
}

func (f *fleet) deployment(name string) *appsv1.Deployment {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: name}}
	spec := &deployment.Spec
	spec.Replicas, spec.Template.Labels = new(int32(0)), map[string]string{"app": name}
	spec.Selector = metav1.SetAsLabelSelector(spec.Template.Labels)
	spec.Template.Spec.Containers = []corev1.Container{{Name: "worker", Image: "worker"}}
	return deployment
}

// autoscaler is stock but for warmUp, which would keep a new Deployment awake.
func (f *fleet) autoscaler(name string) *v1alpha1.QueueAutoscaler {
	return &v1alpha1.QueueAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: name},
		Spec: v1alpha1.QueueAutoscalerSpec{
			ScaleTargetRef:          v1alpha1.TargetRef{Name: name},
			Queues:                  []v1alpha1.QueueRef{{Broker: brokerName, Name: f.server.prefix + name + f.server.suffix}},
			MaxReplicas:             maxReplicas,
			TargetMessagesPerWorker: new(int32(messagesPerWorker)),
			WarmUp:                  v1alpha1.NewDuration(0),
		},
	}
}

// takeSleeper returns the autoscaler that has slept longest.
func (f *fleet) takeSleeper() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	name := f.asleep[0]
	f.asleep = f.asleep[1:]
	return name
}

// replace keeps the fleet at its size and asleep. Waking the same queue again
// would flatter Weir, which follows a queue closely after it has woken.
func (f *fleet) replace(ctx context.Context, woken, spare string) error {
	if err := errors.Join(f.client.Delete(ctx, f.autoscaler(woken)), f.client.Create(ctx, f.autoscaler(spare))); err != nil {
		return err
	}
	_, err := f.seen.ready(ctx, spare)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asleep = append(f.asleep, spare)
	return err
}

// addPods gives a Deployment pods that are ready, as its controllers would.
func (f *fleet) addPods(ctx context.Context, name string, count int) error {
	template := f.deployment(name).Spec.Template
	for i := range count {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: fmt.Sprintf("%s-5d8f-%d", name, i), Labels: template.Labels}, Spec: template.Spec}
		if err := f.client.Create(ctx, pod); err != nil {
			return err
		}
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		if err := f.client.Status().Update(ctx, pod); err != nil {
			return err
		}
	}
	ready := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"replicas":%d,"readyReplicas":%[1]d}}`, count))
	return f.client.Status().Patch(ctx, f.deployment(name), ready)
}

func (f *fleet) scaleByHand(ctx context.Context, name string, replicas int32) error {
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
	_, err := f.cluster.Client.AppsV1().Deployments(f.namespace).UpdateScale(ctx, name, scale, metav1.UpdateOptions{})
	return err
}

// inParallel does n things, a few at a time.
func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	return atOnce(ctx, 8, n, do)
}

func atOnce(ctx context.Context, width, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(width)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
