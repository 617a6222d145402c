package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/input/feed"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
)

const (
	// A scale-down needs its record, and waits for it. A scale-up barely does.
	recordBeforeDown = 3 * time.Second
	recordBeforeUp   = 500 * time.Millisecond

	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second
)

var (
	errOutdated = errors.New("what the decision rested on changed before its write")
	// errPending means that work on the pods is under way, and errReplan that it has shown the plan to be wrong.
	errPending = errors.New("the scale-down has not come to its write")
	errReplan  = errors.New("the scale-down must be planned again")
)

// recorder stores what a limit needs to hold after a restart.
type recorder struct {
	buffer *statusBuffer
	live   *v1alpha1.QueueAutoscalerStatus
	// failure is that of the last try, and stands until a write has worked.
	failure error
}

func (r recorder) save(in observation, plan plan, m memory, timeout time.Duration) error {
	in.memory = m
	return r.buffer.save(nextStatus(r.live, in, plan, cmp.Or(r.failure, feed.Problem(in.readings))), timeout)
}

// writer makes every write to the target and its pods.
type writer struct {
	*runtime.Instance
	down     scaleDown
	conflict writeConflict
	retry    writeRetry
	// startingJobs means that the last write was one batch of a larger number of Jobs.
	startingJobs bool
}

func newWriter(instance *runtime.Instance, surveyor *surveyor) writer {
	return writer{Instance: instance, down: scaleDown{Instance: instance, surveyor: surveyor}}
}

// writeRetry is the state of a write that keeps failing.
type writeRetry struct {
	runtime.Backoff
	up bool
	// cause is nil where nothing is wrong but the timing.
	cause error
}

// outcome is what became of a plan. The last look may have made its step smaller.
type outcome struct {
	plan
	scaled  bool
	removed []busy.Pod
	// pending means that the plan still depends on the pods, so there is nothing to report yet.
	pending bool
	// failure keeps the plan from being carried out.
	failure error
	errors  []string
	recheck time.Duration
}

// pausedFor is how long a write must still wait. A failed scale-down, which
// needs more to work, never holds up a scale-up.
func (w *writer) pausedFor(now time.Time, up bool) time.Duration {
	if w.retry.Until.IsZero() || w.retry.up != up {
		return w.conflict.Pause(now)
	}
	return max(w.conflict.Pause(now), w.retry.Until.Sub(now))
}

// apply carries out the plan, or the next step of it.
func (w *writer) apply(term context.Context, in observation, plan plan, store recorder) outcome {
	out, up := outcome{plan: plan}, !plan.shrinks()
	if !plan.wantsFewer {
		w.down.rest()
		out.past = w.down.deleter.abandon(out.past, in)
	}
	switch wait := w.pausedFor(in.now, up); {
	case !plan.moves() || in.def.Spec.DryRun:
		w.retry, w.startingJobs = writeRetry{}, false
		if plan.wantsFewer {
			out.recheck = w.down.wait(term, in, !plan.shrinks())
			out.pending = plan.shrinks() && w.down.survey == nil
		}
	case wait > 0:
		out.failure, out.recheck = w.retry.cause, wait
	case up:
		w.settle(&out, in, w.scaleUp(term, in, &out, store))
	default:
		w.settle(&out, in, w.down.advance(term, in, &out, store))
	}
	if w.down.phase < preparing {
		out.recheck = runtime.Soonest(out.recheck, w.down.marks.restore(term, w.down.surveyor, in, w.Wake))
	}
	return out
}

// settle notes how a write went, and when to try again.
func (w *writer) settle(out *outcome, in observation, err error) {
	continued := w.startingJobs
	w.startingJobs = errors.Is(err, workload.ErrMoreJobs)
	switch {
	case continued && (err == nil || w.startingJobs):
		w.Wake() // The first batch was announced for all. Status follows the others.
	case err == nil, w.startingJobs:
		w.retry, out.scaled = writeRetry{}, true
		w.conflict.written = out.Decision.Replicas
		w.conflict.Wrote(w.Clock.Now())
	case errors.Is(err, errPending):
		out.pending = true
	case errors.Is(err, errReplan):
		out.pending = true
		w.Wake()
	case errors.Is(err, workload.ErrMoved):
		out.failure, out.recheck = w.retry.cause, time.Second // The watch tells of the new size long before.
	default:
		if !errors.Is(err, errOutdated) {
			out.failure, out.errors = err, []string{kube.ReasonOf(err)}
		}
		w.retry.cause, w.retry.up = out.failure, !out.shrinks()
		w.retry.Fail(w.Clock.Now(), firstRetry, lastRetry)
		out.recheck = w.retry.Until.Sub(in.now)
	}
}

func (w *writer) scaleUp(term context.Context, in observation, out *outcome, store recorder) error {
	if in.def.Spec.MaxScaleUp != nil {
		_ = store.save(in, out.announced(in.now), w.down.memory(), recordBeforeUp) // A failure shows in the buffer's problem.
	}
	if _, leading := w.Term(); !leading {
		return errOutdated
	}
	if in.def.Spec.Budget != nil && !w.Owners.Budgets.Reserve(in.def.budget(), w.Key.Name, out.Decision.Replicas) {
		return workload.ErrMoved
	}
	return write(term, in, out)
}

// write sets the target's size, and puts the change into the history unless it certainly failed.
func write(term context.Context, in observation, out *outcome) error {
	err := in.handle.Scale(term, *in.target, out.Decision.Replicas)
	if err == nil || mayHaveWorked(err) {
		out.plan = out.announced(in.now)
	}
	return err
}

// announced returns the plan with its change in the history.
func (p plan) announced(now time.Time) plan {
	p.past.History = p.past.Scaled(p.Observation.Replicas, p.Decision.Replicas, now)
	return p
}

// mayHaveWorked is false for a write that was certainly refused.
func mayHaveWorked(err error) bool {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return answer.Status().Code >= http.StatusInternalServerError
	}
	return !errors.Is(err, workload.ErrMoved)
}
