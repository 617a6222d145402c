package autoscaler

import (
	"context"
	"time"

	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
)

const (
	// restoreAfter is the time that a workload is given to act on marks, and
	// markLifetime the most that it gets.
	restoreAfter = 5 * time.Second
	markLifetime = time.Minute
	// marksRetry is how long marks are done without once they have failed.
	marksRetry = 10 * time.Second
)

// marks tracks the deletion costs that may have to be put back.
type marks struct {
	// target and selector are those of the pods that this term last marked.
	target              *workload.Target
	selector            string
	markedAt, restoreAt time.Time
	restoring           *task[bool]

	failure  error
	failedAt time.Time
}

func (m *marks) pending() bool { return !m.restoreAt.IsZero() }

// expect comes before the record, so that the next leader knows of the marks whenever this one dies.
func (m *marks) expect(s survey, now time.Time) {
	m.restoring.stop()
	m.target, m.selector, m.restoring = &s.Target, s.selector, nil
	m.markedAt, m.restoreAt = now, now.Add(restoreAfter)
}

// fail notes that victims could not be marked, and reports whether the plan did not know that yet.
func (m *marks) fail(err error, now time.Time) (news bool) {
	news = !m.failed(now)
	m.failure, m.failedAt = err, now
	return news
}

func (m *marks) failed(now time.Time) bool {
	return m.failure != nil && now.Sub(m.failedAt) < marksRetry
}

// restore clears the marks of pods that stayed, once the scale-down is over. It returns when to come back.
func (m *marks) restore(term context.Context, pods *surveyor, in observation, wake func()) time.Duration {
	if !m.pending() || in.target == nil || in.def.Spec.DryRun && m.target == nil {
		return 0
	}
	if restored, done := m.restoring.result(); done {
		m.restoring, m.restoreAt = nil, in.now.Add(restoreAfter)
		if restored {
			m.target, m.restoreAt = nil, time.Time{}
			return 0
		}
	}
	if m.restoring != nil || in.now.Before(m.restoreAt) {
		return max(m.restoreAt.Sub(in.now), 0)
	}
	target, overdue := *in.target, in.now.Sub(m.markedAt) >= markLifetime
	selector, err := in.handle.PodSelector(term)
	m.restoring = startTask(term, wake, func(ctx context.Context) bool {
		return err == nil && unmark(ctx, pods, target, selector, overdue) || overdue
	})
	return 0
}

// restoreNow is for an autoscaler that is leaving its target.
func (m *marks) restoreNow(instance *runtime.Instance, pods *surveyor) {
	m.restoring.stop()
	if m.target == nil {
		return
	}
	if term, leading := instance.Term(); leading {
		unmark(term, pods, *m.target, m.selector, true)
	}
}

// unmark reports whether it cleared the marks. Unless forced, it waits for the workload to have shrunk.
func unmark(ctx context.Context, pods *surveyor, target workload.Target, selector string, forced bool) bool {
	found, err := pods.list(ctx, target, selector)
	if err != nil || !forced && len(found.Pods) > int(target.Replicas) {
		return false
	}
	err = busy.Mark(ctx, pods.Cluster.Core, found.Pods, nil)
	if err != nil && forced {
		pods.Log.Warn("cannot clear pod marks", "namespace", target.Namespace, "target", target.String(), "error", err)
	}
	return err == nil
}
