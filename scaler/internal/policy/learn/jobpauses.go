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
	// firstWidth is how many message groups are hoped for at first, and firstWidthPause how long a hope that failed is left alone.
	firstWidth      = 2
	firstWidthPause = time.Minute
	// widthGrowth multiplies the width while there is no sign of a limit to the groups.
	widthGrowth = 3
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
	groups                   groups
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
			p.groups.judge(j, t, c.now)
		}
	}
	if in.Grouped && !in.MaxConsumers.IsKnown() {
		found.Width = p.groups.observe(c, t, in)
	}
	if !in.Approximate && !p.rescues.holds(c.now) {
		found.Abandoned = abandoned(c, t, unheld, in)
	}
	switch {
	case p.failing.times > 0:
		found.Trouble, found.PausedUntil = step.JobsFailing, p.failing.until
	case p.idling.times > 0 && in.Backlog() > 0:
		found.Trouble, found.PausedUntil = step.JobsTakeNothing, p.idling.until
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
	unheld = min(unheld-dying, inFlight(in)/c.perJob-c.holders(at), max(died, 1))
	return int64(math.Ceil(max(unheld, 0) * c.perJob))
}

// groups finds how many Jobs a queue can feed if it hands out one message of a group at a time.
// The width grows when that many Jobs have been fed, and falls by one for each that was not.
type groups struct {
	width, fed int32
	// most is the most Jobs that have held a message at once.
	most int32
	// at is the time up to which takes have been counted.
	at    time.Time
	pause backoff
}

// judge takes in a Job that ended well and was not seen to take a message. If an arrival may have
// hidden that it did, it counts as fed: a Job too many does less harm than a backlog without end.
func (g *groups) judge(j *job, t *takes, now time.Time) {
	switch {
	case g.width == 0 || j.failed || j.taken > 0 || !t.saw(j) || t.emptyAt.After(j.started):
	case t.roseAt.After(j.started) && t.freeAt.After(j.started):
		g.fed++
	default:
		g.width, g.fed = max(g.width-1, 1), 0
		g.pause.begin(firstWidthPause, now)
	}
}

func (g *groups) observe(c *jobCensus, t *takes, in *observe.Observation) int32 {
	if g.width == 0 {
		g.width, g.at = max(firstWidth, in.Replicas), c.now
	}
	var doubtful int32
	for i := range c.recent {
		switch j := &c.recent[i]; {
		case j.tookAt.After(g.at):
			g.fed++
		case !j.ended.IsZero() && !j.judged && !j.failed && j.taken == 0:
			doubtful++ // It is not replaced until it has been judged.
		}
	}
	held, all := step.RoundUp(inFlight(in)/c.perJob), step.RoundUp(float64(in.Backlog())/c.perJob)
	g.at, g.width = t.at, max(g.width, held)
	switch {
	case g.pause.holds(c.now) || all <= g.width:
		g.fed = 0 // Only a width that holds messages back is put to the test.
	case g.fed < g.width && held < g.width:
	case held > max(g.most, 1) || g.pause.times == 0 && g.most > 1:
		g.width, g.fed = step.Size(widthGrowth*int64(g.width)), 0
	case g.pause.times == 0 || g.width < 2*g.most && g.most > 1:
		g.width, g.fed = step.Size(2*int64(g.width)), 0
	default:
		g.width, g.fed = g.width+1, 0
	}
	g.most = max(g.most, held)
	width := max(g.width-doubtful, 1)
	if held > 0 {
		return min(width, all)
	}
	return width
}
