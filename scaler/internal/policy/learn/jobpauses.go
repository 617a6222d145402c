package learn

import (
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// Jobs that do no good are started after a pause that doubles between these.
const (
	FirstJobPause   = 10 * time.Second
	LongestJobPause = 5 * time.Minute
)

const (
	// Where an arrival can hide a take, fewestIdlers in a row must end while the count stands still, or
	// fewestUnseen while it never falls. That says nothing if it rises in more than busyRising of the polls.
	fewestIdlers, fewestUnseen = 3, 30
	busyRising                 = 0.6
)

// backoff is a pause that doubles each time.
type backoff struct {
	times int
	until time.Time
}

// begin does nothing during a pause, since Jobs that were started together end together.
func (b *backoff) begin(first time.Duration, now time.Time) {
	if !b.holds(now) {
		b.until = now.Add(min(first<<min(b.times, 8), LongestJobPause))
		b.times++
	}
}

func (b *backoff) holds(now time.Time) bool { return now.Before(b.until) }

// jobPauses holds back Jobs that would fail, or would get no message.
type jobPauses struct {
	// These count the Jobs in a row that failed, that ended well while nothing moved, and that were not seen to take a message.
	failures, idlers, unseen int
	failing, idling, rescues backoff
	settled, unheld          float64
}

func (p *jobPauses) observe(found *Jobs, c *jobCensus, t *takes, boot time.Duration, unheld float64, in *observe.Observation, clock *step.Clock) {
	if c.settled > p.settled {
		p.failures, p.failing = 0, backoff{}
	}
	if t.takenAt.Equal(t.at) {
		p.idlers, p.unseen, p.idling = 0, 0, backoff{}
	}
	if unheld < p.unheld {
		p.rescues = backoff{}
	}
	p.settled, p.unheld = c.settled, unheld
	for i := range c.recent {
		j := &c.recent[i]
		if !j.ended.IsZero() && !j.endNoted {
			p.noteEnd(j, c, in)
		}
		if !j.judged && !j.liveAt(t.at) && t.overdue(j, boot) {
			j.judged = true
			p.judge(j, t, c.now)
		}
	}
	if !in.Approximate && !p.rescues.holds(c.now) {
		found.Abandoned = abandoned(c, t, unheld, in)
	}
	switch {
	case p.failing.times > 0:
		found.Trouble, found.PausedUntil = step.JobsFailing, p.failing.until
	case p.idling.times > 0 && in.Backlog() > 0:
		found.Trouble, found.PausedUntil = step.JobsTakeNothing, p.idling.until
		found.OnTrial = t.movedAt.Before(p.idling.until) // Otherwise an arrival may have hidden its take.
	}
	clock.RecheckAt(p.rescues.until)
}

// noteEnd pauses once more Jobs have failed in a row than are at work, so that a rare failure holds up no message.
func (p *jobPauses) noteEnd(j *job, c *jobCensus, in *observe.Observation) {
	if !j.failed {
		p.failures, p.failing = 0, backoff{}
		if j.taken == 0 && p.unheld > 0 && in.Ready.Or(0) == 0 {
			p.rescues.begin(FirstJobPause, c.now)
		}
		return
	}
	if p.failures++; p.failures > 1 && float64(p.failures) > c.holders(c.now) {
		p.failing.begin(FirstJobPause, c.now)
	}
}

// judge pauses for Jobs that ended well beside waiting messages, of which none was seen to go.
func (p *jobPauses) judge(j *job, t *takes, now time.Time) {
	switch {
	case j.failed || !t.saw(j):
		return
	case j.taken > 0 || t.takenAt.After(j.created) || t.emptyAt.After(j.started) || t.rising > busyRising:
		p.idlers, p.unseen = 0, 0
	case t.movedAt.After(j.created):
		p.idlers = 0
		p.unseen++
	default:
		p.idlers++
		p.unseen++
	}
	if t.counted && p.idlers > 0 || p.idlers >= fewestIdlers || p.unseen >= fewestUnseen {
		p.idling.begin(FirstJobPause, now)
	}
}

// abandoned is how many messages in flight to start Jobs for. NATS, BullMQ and Redis streams give a dead
// worker's message only to one that asks. Unless Jobs have just died, one Job finds out whose they are.
func abandoned(c *jobCensus, t *takes, unheld float64, in *observe.Observation) int64 {
	var died, dying float64
	for i := range c.recent {
		switch j := &c.recent[i]; {
		case !j.failed:
		case j.liveAt(t.at.Add(-t.lag)):
			dying++ // The broker may have taken its message back already.
		default:
			died++
		}
	}
	at := t.at
	if died == 0 {
		at = at.Add(-t.lag)
	}
	if died == 0 && at.Before(t.blindAt) {
		return 0 // A late count may still have the messages of Jobs that ended unseen.
	}
	unheld = min(unheld-dying, inFlight(in)/c.perJob-c.holders(at), max(died, 1))
	return int64(math.Ceil(max(unheld, 0) * c.perJob))
}
