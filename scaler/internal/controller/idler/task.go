package idler

import (
	"errors"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/panics"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// callsAtOnce keeps a slow target from holding up the rest of its group.
const callsAtOnce = 16

// syncResult is the result of going over every member once.
type syncResult struct {
	idle    bool
	records []v1alpha1.IdlerRecord
	// waiting says what is under way, and failed names the members that a call
	// failed for. The phase waits for both.
	waiting, failed []string
	problems        []error
	// unfinished means that no watch will tell when to go on.
	unfinished bool
	// unplaced means that a Service did not lead to Weir yet.
	unplaced bool
	// hopeless means that no member can be woken until somebody mends something.
	hopeless bool
	// expires is when the first problem ends by itself, if any does.
	expires time.Time
}

// task is the work on one member in one sync.
type task struct {
	member
	// watched is nil for a record whose member is no longer the group's.
	watched *watchedTarget
	record  *v1alpha1.IdlerRecord
	// awake is set once the member is read and recorded, and has yet to be put to sleep.
	awake state
	// firstTry means that it had no record before this sync.
	firstTry bool

	waiting string
	// failure holds up the phase, and problem does not.
	failure, problem error
	problemEnds      time.Time
}

func (t *task) fail(err error) {
	if errors.Is(err, workload.ErrMoved) {
		t.waiting = "changed meanwhile"
		return
	}
	t.waiting, t.failure = "", err
}

func summarize(idle bool, tasks []*task) syncResult {
	s := syncResult{idle: idle, hopeless: !idle && len(tasks) > 0}
	for _, t := range tasks {
		if t.record != nil {
			s.records = append(s.records, *t.record)
		}
		if t.waiting != "" {
			s.waiting = append(s.waiting, t.String()+" "+t.waiting)
		}
		problem := t.problem
		if t.failure != nil {
			s.failed, problem = append(s.failed, t.String()+" has an error"), t.failure
		}
		if problem != nil {
			s.problems = append(s.problems, kube.Problemf(kube.ReasonOf(problem), "%s: %v", t, problem))
		}
		if !t.problemEnds.IsZero() && (s.expires.IsZero() || t.problemEnds.Before(s.expires)) {
			s.expires = t.problemEnds
		}
		s.hopeless = s.hopeless && (gone(problem) || slices.Contains([]string{kube.ReasonForbidden, workload.ReasonNotScalable}, kube.ReasonOf(problem)))
		settled := []string{"", workload.ReasonNotFound, ReasonFieldNotAllowed, ownership.ReasonTargetOwned, ownership.ReasonTargetIsWeir, runtime.ReasonOtherWriter}
		s.unfinished = s.unfinished || t.waiting != "" || t.failure != nil || !slices.Contains(settled, kube.ReasonOf(problem))
	}
	return s
}

func each(tasks []*task, work func(*task)) {
	running := panics.NewGroup(callsAtOnce)
	for _, t := range tasks {
		running.Go(func() { work(t) })
	}
	running.Wait()
}
