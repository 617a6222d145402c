package redis

import (
	"math"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

const (
	// limitedFor is how long after a limiter last held jobs back it is expected to again.
	limitedFor = 2 * time.Minute
	// activeMemory is the time constant of the mean number of running jobs.
	activeMemory = time.Minute
	// limiterMargin leaves enough slots that the limiter, and not the workers, stays the bottleneck.
	limiterMargin = 1.25
)

// limiter follows BullMQ's rate limiter. Its key counts the jobs started in the present window. A limit
// that is an option of the workers is in no key, and is taken to be the count at which they stop taking jobs.
type limiter struct {
	limit, started, active int64
	meanActive             float64
	readAt, reachedAt      time.Time
}

// observe returns how many jobs at once the limiter can feed, if it is holding jobs back.
// The queue's own limit is 0 where it has none.
func (l *limiter) observe(started, queueLimit int64, m reading.Measures, now time.Time) (slots int64, limited bool) {
	waiting, active := m.Ready.Or(0) > 0 && !m.Paused, m.InFlight.Or(0)
	if started > l.limit {
		l.limit, l.reachedAt = 0, time.Time{}
	}
	if waiting && started > 0 && (started == queueLimit || active == 0 || started == l.started && active < l.active) {
		l.limit = started
	}
	if now.Sub(l.reachedAt) > limitedFor {
		l.meanActive = float64(active)
	}
	if waiting && started > 0 && started == l.limit {
		l.reachedAt = now
	}
	l.meanActive += (float64(active) - l.meanActive) * -math.Expm1(-now.Sub(l.readAt).Seconds()/activeMemory.Seconds())
	l.started, l.active, l.readAt = started, active, now
	return int64(limiterMargin*l.meanActive) + 1, waiting && now.Sub(l.reachedAt) <= limitedFor
}
