package learn

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// silence is a time with work in which no job ends. Workers that acknowledge early
// complete a message as it starts, so completions can go on until every slot is taken.
type silence struct {
	since time.Time
	// idleSlots is how many completions there may yet be with no job ending.
	idleSlots float64
}

// noSlotIdle reports whether the next completion must be a job's end, in pods that hold so many.
func noSlotIdle(s *span, holds float64) bool {
	if ready(s.last) == 0 {
		return s.rise < 0 && s.steady > s.poll // A pod has let go of a message, though the counter may show that later.
	}
	return s.lastBacklog > 0 && s.steady > s.settle() && (holds == 0 || inFlight(s.last) > (pods(s.last)-1)*holds) // The pods have taken their fill of a backlog.
}

// observe takes in a span, where a pod may acknowledge so many messages early. It reports whether the span was not silent.
func (q *silence) observe(s *span, eachPod float64, noneIdle, working bool, clock *step.Clock) (broken bool) {
	if noneIdle {
		q.idleSlots = 0
	} else if !s.last.Ready.IsKnown() && ready(s.in) == 0 && !q.since.IsZero() {
		q.idleSlots = pods(s.in) * eachPod // The silence is from before a restart.
	}
	completed := s.completed.Or(s.ended.completed.Or(0))
	if !s.counted {
		completed = max(-s.rise, 0) // There were at least so many.
	}
	q.idleSlots += max(pods(s.in)-pods(s.last), 0)*eachPod - completed
	if broken = !working || q.idleSlots < 0 || s.comparable && s.in.Running.Or(0) < s.last.Running.Or(0); broken {
		q.since = time.Time{}
		if s.backlog == 0 {
			q.idleSlots = pods(s.in) * eachPod
		}
	}
	q.idleSlots = min(max(q.idleSlots, 0), pods(s.in)*eachPod)
	clock.Track(&q.since, working)
	return broken
}
