package learn

import (
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
)

// boots learns how long it is from a pod's start until a reading shows its take.
type boots struct {
	latest [5]time.Duration
	count  int
	// guess stands in until there is one. It is from Jobs that ran unobserved, whose age includes their time as pending.
	guess   time.Duration
	guessed bool
}

func (b *boots) note(took time.Duration) {
	b.latest[b.count%len(b.latest)] = max(took, 0)
	b.count++
}

// last is for when one has been noted.
func (b *boots) last() time.Duration { return b.latest[(b.count-1)%len(b.latest)] }

// time notes a Job's take, unless it had to wait for a message, or the take may be another's.
func (b *boots) time(earlier []job, j *job, at time.Time, t *takes) {
	took := max(at.Sub(j.started), 0)
	mistakable := slices.ContainsFunc(earlier, func(e job) bool {
		return e.tookAt.After(j.started) || !e.fed() && j.started.Sub(e.started) < took
	})
	waited := t.emptyAt.After(j.started.Add(took/2)) || t.blocking && !t.busyAt.Before(j.started)
	switch {
	case !t.saw(j):
		if !b.guessed || took < b.guess {
			b.guess, b.guessed = took, true
		}
	case b.count == 0 && b.guessed:
		b.note(min(took, b.guess))
	case b.count == 0:
		b.note(took)
	case mistakable || waited:
	case took < b.last()/2 && t.roseAt.After(j.started.Add(-b.last())):
		b.note(b.last() * 9 / 10) // The take may be that of an older Job, which was wrongly thought to have had its message.
	case t.roseAt.After(j.started):
		b.note(min(took, b.last())) // An arrival may have hidden its own take.
	default:
		b.note(took)
	}
}

// estimate is the median, or the last if that is longer. No boot is longer than a whole Job that succeeded.
func (b *boots) estimate(c *jobCensus, t *takes) time.Duration {
	boot := observe.LongestJobBoot
	switch latest := b.latest; {
	case b.count > 0:
		timed := latest[:min(b.count, len(latest))]
		slices.Sort(timed)
		boot = max(timed[len(timed)/2], b.last())
	case b.guessed:
		boot = b.guess
	}
	for i := range c.recent {
		if j := &c.recent[i]; !j.ended.IsZero() && !j.failed {
			boot = min(boot, j.ended.Sub(j.started)+t.lag)
		}
	}
	return boot
}
