package autoscaler

import (
	"context"

	"github.com/weirscale/weir/scaler/internal/panics"
)

// task is slow work on pods. It runs beside the reconciles, so that a reading
// which calls for more replicas never waits for it.
type task[T any] struct {
	cancel context.CancelFunc
	done   chan struct{}
	value  T
	caught *panics.Error
}

// startTask runs work, and then calls wake.
func startTask[T any](term context.Context, wake func(), work func(context.Context) T) *task[T] {
	ctx, cancel := context.WithCancel(term)
	t := &task[T]{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer cancel()
		t.caught = panics.Catch(func() { t.value = work(ctx) })
		close(t.done)
		if ctx.Err() == nil {
			wake()
		}
	}()
	return t
}

// result returns false while the work goes on, and for no task. A panic of the work goes on from here, where a reconcile catches it.
func (t *task[T]) result() (value T, done bool) {
	if t == nil {
		return value, false
	}
	select {
	case <-t.done:
		if t.caught != nil {
			panic(t.caught)
		}
		return t.value, true
	default:
		return value, false
	}
}

// stop calls the work off, and does not wait for it.
func (t *task[T]) stop() {
	if t != nil {
		t.cancel()
	}
}

// wait returns once the work has ended.
func (t *task[T]) wait() {
	if t != nil {
		<-t.done
	}
}
