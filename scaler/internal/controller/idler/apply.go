package idler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// targetSync moves every member towards the desired state, once. It makes all
// of a reconcile's writes.
type targetSync struct {
	*runtime.Instance
	store     *store
	targets   *watchedTargets
	conflicts writeConflicts
	in        observation
	desired   desiredState
	// interrupted reports whether the idling may have been called off.
	interrupted func() bool
}

// run returns the error of a write to the Idler. A member's own is in the result.
func (s targetSync) run(ctx context.Context) (syncResult, error) {
	tasks := s.plan()
	each(tasks, func(t *task) {
		if t.watched == nil {
			return
		}
		if err := s.targets.watch(ctx, t.watched); !errors.Is(err, kube.ErrSyncing) {
			t.problem = err
		}
	})
	// A group that is idle already has nothing left to lose.
	if s.in.unplaced != "" && s.store.idler.Status.Phase != v1alpha1.PhaseIdle {
		result := summarize(true, tasks)
		result.waiting, result.unplaced = append(result.waiting, s.in.unplaced), true
		return result, s.updateStatus(ctx, result)
	}
	move := s.wakeUp
	if s.desired.idle {
		move = s.putToSleep
	}
	err := move(ctx, tasks)
	result := summarize(s.desired.idle, tasks)
	if result.unplaced = s.in.unplaced != ""; err != nil {
		return result, err
	}
	return result, s.finish(ctx, result)
}

// finish stores the status, and lets the Idler go once it has nothing to restore.
func (s targetSync) finish(ctx context.Context, result syncResult) error {
	if err := s.updateStatus(ctx, result); err != nil {
		return err
	}
	if recorded := len(result.records) > 0; recorded || !s.desired.idle {
		return s.store.setFinalizer(ctx, recorded)
	}
	return nil
}

func (s targetSync) updateStatus(ctx context.Context, result syncResult) error {
	s.in.terminations, s.in.timeToFinish = s.targets.terminations(s.in.now)
	return s.store.save(ctx, nextStatus(s.store.idler, s.in, s.desired, result, s.Clock.Now()))
}

// plan pairs the members with their records.
func (s targetSync) plan() []*task {
	var tasks []*task
	for _, f := range s.targets.list {
		t := &task{member: f.member, problem: f.disowned}
		if t.problem == nil {
			t.watched = f
		}
		tasks = append(tasks, t)
	}
	for _, record := range s.store.idler.Status.Records {
		m := recordedMember(s.Key.Namespace, record)
		if at := slices.IndexFunc(tasks, func(t *task) bool { return t.memberKey == m.memberKey }); at >= 0 {
			tasks[at].record = &record
		} else {
			tasks = append(tasks, &task{member: m, record: &record})
		}
	}
	return tasks
}

func (s targetSync) wakeUp(ctx context.Context, tasks []*task) error {
	clear(s.conflicts)
	if s.store.idler.Status.Phase.Asleep() && len(s.store.idler.Status.Records) > 0 {
		// Restoring loses nothing, so it goes ahead even if this cannot be stored.
		turning := summarize(false, tasks)
		turning.waiting = []string{"the targets are being restored"}
		if err := s.updateStatus(ctx, turning); outdated(err) {
			return err
		}
	}
	each(tasks, func(t *task) {
		if t.record != nil {
			s.restore(ctx, t)
		} else if t.watched != nil && t.field != nil && t.field.WaitUntil != nil && s.store.idler.Status.Phase != v1alpha1.PhaseAwake {
			if live := s.readFor(ctx, t); live != nil && !live.asleep() {
				t.waiting = live.lag()
			}
		}
	})
	return nil
}

// restore gives a member what its record holds, and only then drops the record.
// One that somebody has woken already keeps what they gave it.
func (s targetSync) restore(ctx context.Context, t *task) {
	live, err := s.targets.members.read(ctx, t.member)
	if err == nil && live.asleep() {
		if err = live.restore(ctx, *t.record); err == nil {
			s.Announce(s.Reference(s.store.idler.UID), corev1.EventTypeNormal, EventRestored, "Restored "+describe(s.Key.Namespace, *t.record)+".")
		}
	}
	switch {
	case err == nil:
		t.record = nil
		if t.watched != nil && !live.asleep() {
			t.waiting = live.lag()
		}
	case !gone(err):
		t.fail(err)
	case t.watched != nil && s.store.idler.DeletionTimestamp == nil:
		t.problem = err // It may be created again, from a backup that has it at zero.
	default:
		s.Announce(s.Reference(s.store.idler.UID), corev1.EventTypeWarning, EventRecordDropped, fmt.Sprintf("Cannot restore %s: %v.", describe(s.Key.Namespace, *t.record), err))
		t.record = nil
	}
}

// putToSleep stores every record before it writes to any member.
func (s targetSync) putToSleep(ctx context.Context, tasks []*task) error {
	each(tasks, func(t *task) {
		if t.watched == nil && t.record != nil {
			s.restore(ctx, t)
		}
	})
	var unrestored []memberKey
	for _, t := range tasks {
		if t.watched == nil && t.record != nil {
			unrestored = append(unrestored, t.memberKey)
		}
	}
	each(tasks, func(t *task) {
		if t.watched != nil && !slices.ContainsFunc(unrestored, t.sameSetting) {
			s.record(ctx, t)
		}
	})
	s.conflicts.observe(tasks, s.in.now)
	due := slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.awake == nil })
	if len(due) == 0 {
		return nil
	}

	if err := s.store.setFinalizer(ctx, true); err != nil {
		return s.reportUnrecorded(ctx, err)
	}
	due = slices.DeleteFunc(due, func(t *task) bool { return s.conflicts[t.memberKey].Pause(s.in.now) > 0 })
	if err := s.updateStatus(ctx, summarize(true, tasks)); err != nil {
		return err
	}
	each(due, func(t *task) {
		if s.interrupted() {
			return
		}
		if err := s.sleep(ctx, t); err != nil {
			t.fail(err)
			return
		}
		t.waiting, t.awake = t.awake.lag(), nil
		s.conflicts[t.memberKey].Wrote(s.Clock.Now())
	})
	return nil
}

// reportUnrecorded puts the cause in status, which may still be writable.
func (s targetSync) reportUnrecorded(ctx context.Context, cause error) error {
	if !outdated(cause) {
		_ = s.updateStatus(ctx, syncResult{
			idle: true, records: s.store.idler.Status.Records, problems: []error{cause},
			waiting: []string{"the Idler needs its finalizer"},
		})
	}
	return cause
}

// record reads a member and notes what it has. One that is asleep keeps the
// record that it has, or stays without: then it was somebody's choice.
func (s targetSync) record(ctx context.Context, t *task) {
	live := s.readFor(ctx, t)
	switch {
	case live == nil:
	case live.asleep():
		t.waiting = live.lag()
	case live.busy():
		t.waiting = "reports that it is busy"
	default:
		record, err := live.record(ctx)
		if err != nil {
			t.fail(err)
			return
		}
		t.firstTry = t.record == nil
		t.record, t.awake, t.waiting = &record, live, "is not asleep yet"
	}
}

// readFor returns nil if the member cannot be read. One that does not exist, or
// that Weir refuses, is a problem but nothing to wait for.
func (s targetSync) readFor(ctx context.Context, t *task) state {
	live, err := s.targets.members.read(ctx, t.member)
	switch {
	case err == nil:
		return live
	case gone(err), kube.ReasonOf(err) == ReasonFieldNotAllowed, kube.ReasonOf(err) == workload.ReasonNotScalable:
		t.problem = err
	default:
		t.fail(err)
	}
	return nil
}
