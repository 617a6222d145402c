package autoscaler

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// store keeps the status of autoscalers.
type store interface {
	load(ctx context.Context, def *definition) (v1alpha1.QueueAutoscalerStatus, error)
	// save replaces the status. With guard, it gives a conflict if load may
	// have missed a write of the previous leader.
	save(ctx context.Context, def *definition, status v1alpha1.QueueAutoscalerStatus, guard bool) error
}

// statusBuffer is the stored status of one autoscaler during one term. Its writes go
// one at a time and always carry the newest status, so that a routine write
// can never undo a record.
type statusBuffer struct {
	term  context.Context
	store store
	clock clock.PassiveClock
	// wake is called when problem changes.
	wake    func()
	writing chan struct{}

	mu       sync.Mutex
	def      *definition
	loaded   bool
	proposed *v1alpha1.QueueAutoscalerStatus
	unsaved  bool
	// owned is true once a write has worked, and so nothing older is on its way.
	owned     bool
	lastWrite time.Time
	failure   error
	// callOff ends the write that is under way. A context for each buffer would take more memory than its status.
	callOff context.CancelFunc
	closed  bool
}

func newStatusBuffer(term context.Context, store store, def *definition, instance *runtime.Instance) *statusBuffer {
	return &statusBuffer{term: term, store: store, def: def, proposed: noStatus, clock: instance.Clock, wake: instance.Wake, writing: make(chan struct{}, 1)}
}

// close drops what is not stored yet.
func (b *statusBuffer) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed = true; b.callOff != nil {
		b.callOff()
	}
}

func (b *statusBuffer) load() (*v1alpha1.QueueAutoscalerStatus, bool) {
	ctx, cancel := context.WithTimeout(b.term, recordBeforeDown)
	defer cancel()
	status, err := b.store.load(ctx, b.def)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure = err; err == nil {
		b.loaded, b.proposed, b.unsaved = true, &status, false
	}
	return &status, b.loaded
}

func (b *statusBuffer) isLoaded() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.loaded
}

// outdatedBy reports whether def shows a status that the previous leader wrote
// after this one had loaded its own. If not, the buffer moves on to def.
func (b *statusBuffer) outdatedBy(def *definition) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if def == b.def || !b.owned && len(b.writing) > 0 {
		return false
	}
	if !b.owned && !equality.Semantic.DeepEqual(def.Status, b.def.Status) {
		return true
	}
	if b.def = def; equality.Semantic.DeepEqual(b.proposed, &def.Status) {
		b.proposed = &def.Status // One copy will do.
	}
	return false
}

// latest returns the status that is stored or about to be.
func (b *statusBuffer) latest() *v1alpha1.QueueAutoscalerStatus {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.proposed
}

func (b *statusBuffer) propose(status *v1alpha1.QueueAutoscalerStatus) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.proposed, b.unsaved = status, true
}

// pending reports whether a status is waiting, and when the last write began.
func (b *statusBuffer) pending() (bool, time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unsaved && b.loaded && !b.closed && b.term.Err() == nil, b.lastWrite
}

// problem says why status cannot be stored, or is nil.
func (b *statusBuffer) problem() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return notRecorded(b.failure)
}

func notRecorded(cause error) error {
	if cause == nil {
		return nil
	}
	return kube.Problemf(ReasonNotRecorded, "nothing is removed, because it could not be recorded first: %v", cause)
}

// save stores status now.
func (b *statusBuffer) save(status *v1alpha1.QueueAutoscalerStatus, timeout time.Duration) error {
	b.propose(status)
	err := b.flush(timeout)
	if apierrors.IsConflict(err) {
		return workload.ErrMoved
	}
	return notRecorded(err)
}

// flush stores the newest status, unless a write that was under way has done so.
func (b *statusBuffer) flush(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(b.term, timeout)
	defer cancel()
	select {
	case b.writing <- struct{}{}:
	case <-ctx.Done():
		return errors.New("an earlier write of status has not finished")
	}

	b.mu.Lock()
	def, status, guard, needed, err := b.def, b.proposed, !b.owned, b.unsaved && b.loaded, b.failure
	if b.closed {
		needed, err = false, context.Canceled
	}
	if needed {
		b.unsaved, b.lastWrite, b.callOff = false, b.clock.Now(), cancel
	}
	b.mu.Unlock()
	if !needed {
		<-b.writing
		return err
	}
	err = b.store.save(ctx, def, *status, guard)

	b.mu.Lock()
	b.callOff = nil
	wasFailing := b.failure != nil
	b.owned, b.unsaved = b.owned || err == nil, b.unsaved || err != nil
	if b.failure = err; apierrors.IsConflict(err) {
		b.failure = nil
	}
	<-b.writing
	b.mu.Unlock()
	if wasFailing != (err != nil) {
		b.wake()
	}
	return err
}
