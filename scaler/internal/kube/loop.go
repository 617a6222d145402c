package kube

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Loop is a controller-runtime controller whose queue can be fed before it
// runs, and by things other than informers.
type Loop struct {
	queue   workqueue.TypedRateLimitingInterface[types.NamespacedName]
	name    string
	options controller.TypedOptions[types.NamespacedName]

	mu     sync.Mutex
	alarms map[types.NamespacedName]*time.Timer
}

// Step works on one key, which no other worker has meanwhile. It returns when
// to come back unprompted, or zero for never. That replaces any earlier answer.
type Step func(ctx context.Context, key types.NamespacedName) time.Duration

// NewLoop returns a Loop that runs step on up to workers keys at once.
func NewLoop(name string, workers int, step Step, log *slog.Logger) *Loop {
	type queue = workqueue.TypedRateLimitingInterface[types.NamespacedName]
	loop := &Loop{
		name: name, alarms: map[types.NamespacedName]*time.Timer{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[types.NamespacedName]()),
	}
	logger := logr.FromSlogHandler(log.Handler()).V(4)
	loop.options = controller.TypedOptions[types.NamespacedName]{
		MaxConcurrentReconciles: workers,
		SkipNameValidation:      new(true),
		LogConstructor:          func(*types.NamespacedName) logr.Logger { return logger },
		NewQueue:                func(string, workqueue.TypedRateLimiter[types.NamespacedName]) queue { return loop.queue },
		Reconciler: reconcile.TypedFunc[types.NamespacedName](func(ctx context.Context, key types.NamespacedName) (reconcile.Result, error) {
			loop.setAlarm(key, onBeat(step(ctx, key), time.Now()))
			return reconcile.Result{}, nil
		}),
	}
	return loop
}

// setAlarm stands in for RequeueAfter, which keeps the earliest time that it was
// ever given. A key that is prompted often would then take twice the steps.
func (l *Loop) setAlarm(key types.NamespacedName, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch alarm := l.alarms[key]; {
	case wait > 0 && alarm != nil:
		alarm.Reset(wait)
	case wait > 0:
		l.alarms[key] = time.AfterFunc(wait, func() { l.Add(key) })
	case alarm != nil:
		alarm.Stop()
		delete(l.alarms, key)
	}
}

// beat is the grid on which long waits end. Waking the process costs more than a
// step does, so a thousand keys that return every second should share their wake-ups.
const beat = 100 * time.Millisecond

// onBeat lengthens a wait by at most a tenth, so that it ends on a beat.
func onBeat(wait time.Duration, now time.Time) time.Duration {
	if wait < 10*beat {
		return wait
	}
	return wait + (beat-time.Duration(now.Add(wait).UnixNano())%beat)%beat
}

// Add asks for a step on key. It never blocks.
func (l *Loop) Add(key types.NamespacedName) { l.queue.Add(key) }

// Run works until ctx ends and the steps under way have returned.
func (l *Loop) Run(ctx context.Context) error {
	unmanaged, err := controller.NewTypedUnmanaged(l.name, l.options)
	if err != nil {
		return err
	}
	return unmanaged.Start(ctx)
}

// Soonest returns the least of the waits, where zero means never.
func Soonest(waits ...time.Duration) time.Duration {
	var soonest time.Duration
	for _, wait := range waits {
		if wait > 0 && (soonest == 0 || wait < soonest) {
			soonest = wait
		}
	}
	return soonest
}
