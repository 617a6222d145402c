package learn

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// statusLag is how long a pod may run before its Job says so.
	statusLag = 30 * time.Second
	// hiddenPerSeen is how many arrivals may have hidden a take for each that was seen. A trickle cannot hide a burst's takes.
	hiddenPerSeen = 4
)

// Jobs is what follows from a CronJob's Jobs and the latest reading.
type Jobs struct {
	// Unfed is how many Jobs will take a message that the reading shows as waiting.
	Unfed float64
	// Abandoned is how many messages in flight need a new Job, because none holds them.
	Abandoned int64
	// Width, unless zero, is how many Jobs the message groups are known or hoped to feed.
	Width int32
	// Trouble is why Jobs are started only after a pause, which ends at PausedUntil.
	Trouble     step.Reason
	PausedUntil time.Time
	// OnTrial means that only one Job at a time should wait for a message, since the last ones took none.
	OnTrial bool
}

// jobs works out which Jobs have taken a message. That is kept with each Job, so an error ends with its Job.
type jobs struct {
	marks map[int64]jobMark
	// early has a time for each Job's worth that was taken while no running Job could have taken it.
	early []time.Time
	// unheld is how many of the messages in flight are with no Job.
	unheld float64

	takes  takes
	boots  boots
	pauses jobPauses
	groups groups
}

// jobMark is what the readings have shown of one Job.
type jobMark struct {
	// taken is its share of the messages that it is to take, and tookAt is when that became whole.
	taken  float64
	tookAt time.Time
	// hidden is the odds that it took them unseen.
	hidden float64
	// risen is how many arrivals had been seen when it began to run.
	risen float64
	// endNoted means that its end has been taken in, and judged that the readings have had time to show what it did.
	endNoted, judged bool
}

// job is a Job whose pod has run.
type job struct {
	jobMark
	id                      int64
	created, started, ended time.Time
	failed                  bool
}

func (j *job) fed() bool                { return j.taken >= 1 }
func (j *job) liveAt(at time.Time) bool { return j.ended.IsZero() || j.ended.After(at) }

// feed gives the Job up to so much, and returns the rest.
func (j *job) feed(share float64, at time.Time) float64 {
	given := min(share, 1-j.taken)
	if j.taken += given; j.taken > 1-1e-9 {
		j.taken, j.tookAt = 1, at
	}
	return share - given
}

// jobCensus is the Jobs at one decision.
type jobCensus struct {
	// recent are in the order in which they began to run.
	recent []job
	// pending Jobs do not run yet, and settled ones have run too long to be listed.
	pending, settled float64
	// early is how many Jobs are known to have taken a message before their status said that they run.
	early, perJob float64
	now           time.Time
}

// holders counts the Jobs that had taken a message and had not ended by then.
func (c *jobCensus) holders(at time.Time) float64 {
	count := c.settled
	for i := range c.recent {
		if j := &c.recent[i]; j.liveAt(at) {
			count += j.taken
		}
	}
	return count
}

// feed gives so many Jobs' worth to the oldest that can take it, and returns the rest.
func (c *jobCensus) feed(share float64, at time.Time, can func(*job) bool) float64 {
	for i := 0; i < len(c.recent) && share > 1e-9; i++ {
		if j := &c.recent[i]; !j.fed() && can(j) {
			share = j.feed(share, at)
		}
	}
	return share
}

func (m *jobs) observe(p *spec.Policy, s *span, clock *step.Clock) Jobs {
	in, c := s.in, m.census(p, s.in, clock.Now)
	if s.redeployed {
		m.boots = boots{}
	}
	before := m.takes
	taken := m.takes.observe(s, &c)
	m.credit(&c, taken/c.perJob, &before)
	m.matchInFlight(&c, s)

	found := Jobs{Unfed: m.unfed(&c, in)}
	boot := m.boots.estimate(&c, &m.takes)
	m.pauses.observe(&found, &c, &m.takes, boot, m.unheld, in, clock)
	if in.Grouped && !in.MaxConsumers.IsKnown() {
		found.Width = m.groups.observe(&c, &m.takes, taken, boot, s)
	}
	m.marks = make(map[int64]jobMark, len(c.recent))
	for _, j := range c.recent {
		j.endNoted = !j.ended.IsZero()
		m.marks[j.id] = j.jobMark
	}
	if in.Backlog() > 0 && len(c.recent)+len(m.early) > 0 {
		clock.RecheckIn(time.Second) // The Jobs' ages count.
	}
	return found
}

func (m *jobs) census(p *spec.Policy, in *observe.Observation, now time.Time) jobCensus {
	c := jobCensus{pending: float64(in.Replicas - in.ReadyPods()), settled: pods(in), early: float64(len(m.early)), perJob: float64(p.PerWorker), now: now}
	for _, run := range in.Jobs.Recent {
		mark, known := m.marks[run.ID]
		if !known {
			mark.risen = m.takes.risen
		}
		j := job{jobMark: mark, id: run.ID, started: now.Add(-step.Duration(run.AgeSeconds)), failed: run.Failed}
		j.created = j.started.Add(-step.Duration(run.PendingSeconds))
		if ago, ended := run.EndedSeconds.Get(); ended {
			j.ended = now.Add(-step.Duration(ago))
		} else {
			c.settled = max(c.settled-1, 0)
		}
		if step.Duration(run.AgeSeconds) >= observe.LongestJobBoot {
			j.taken = 1
		}
		c.recent = append(c.recent, j)
	}
	slices.SortFunc(c.recent, func(a, b job) int { return cmp.Or(a.started.Compare(b.started), cmp.Compare(a.id, b.id)) })
	return c
}

// credit gives what was taken to the Jobs that have run longest. Before is what was known without it.
func (m *jobs) credit(c *jobCensus, share float64, before *takes) {
	t, boot := &m.takes, m.boots.estimate(c, &m.takes)
	for len(m.early) > 0 && c.feed(1, m.early[0], func(j *job) bool { return !j.started.Before(m.early[0]) }) < 1 {
		m.early = m.early[1:]
	}
	waiting := func(j *job) bool { return !j.fed() && !j.judged && !before.overdue(j, boot) }
	if first := slices.IndexFunc(c.recent, func(j job) bool { return waiting(&j) }); first >= 0 && c.recent[first].taken+share >= 1 {
		m.boots.time(c.recent[:first], &c.recent[first], t.at, before)
	}
	// A Job that may have its message already comes after the others that run, or the error would pass to later Jobs.
	observed := func(j *job) bool { return waiting(j) && (!t.counted || t.saw(j)) }
	timely := func(j *job) bool { return observed(j) && (j.hidden < 0.5 || t.at.Sub(j.started) < boot+t.poll) }
	share = c.feed(share, t.at, timely)
	share = c.feed(share, t.at, observed)
	m.creditPending(c, c.feed(share, t.at, waiting), before)
}

// creditPending keeps what was taken for the Jobs whose status has yet to say that they run.
func (m *jobs) creditPending(c *jobCensus, share float64, before *takes) {
	nobodyElse := before.emptyAt.Before(before.at) && !slices.ContainsFunc(c.recent, func(j job) bool { return !j.fed() && !j.judged })
	if share >= 0.5 && c.pending > 0 && len(m.early) == 0 && nobodyElse {
		m.boots.note(0)
	}
	m.early = slices.Clip(m.early[max(len(m.early)-int(c.pending), 0):])
	for ; share >= 0.5 && len(m.early) < int(c.pending); share-- {
		m.early = append(m.early, m.takes.at)
	}
}

// matchInFlight finds the messages in flight that dead Jobs left behind. It gives the others to Jobs whose
// take was missed. A late count still has the messages of Jobs that ended, so those that may be booting get none.
func (m *jobs) matchInFlight(c *jobCensus, s *span) {
	t, in, held := &m.takes, s.in, inFlight(s.in)/c.perJob
	if !in.Ready.IsKnown() {
		return
	}
	live := c.pending + c.settled
	for i := range c.recent {
		switch j := &c.recent[i]; {
		case j.failed && !j.endNoted:
			m.unheld++
		case j.liveAt(t.at) && !j.failed:
			live++
		}
	}
	if live == 0 {
		m.unheld = held
	}
	spare := max(held-c.holders(step.Later(t.at, c.lastFailure())), 0)
	if again, counted := s.redelivered.Get(); counted {
		m.unheld = min(max(m.unheld-again/c.perJob, 0), held)
	} else {
		m.unheld = min(m.unheld, spare)
	}
	patience := t.patience(m.boots.estimate(c, t))
	spare = c.feed(spare, t.at, func(j *job) bool { return j.liveAt(t.at) && !in.Grouped && t.at.Sub(j.started) >= patience })
	c.feed(spare-m.unheld-float64(len(m.early)), t.at, func(j *job) bool {
		return j.liveAt(t.at) && (in.Grouped || !t.saw(j) && (!t.counted || t.at.Sub(j.started) >= t.lag))
	})
}

func (c *jobCensus) lastFailure() (at time.Time) {
	for i := range c.recent {
		if j := &c.recent[i]; j.failed {
			at = step.Later(at, j.ended)
		}
	}
	return at
}

// unfed counts the Jobs that are yet to take a message, as far as the reading can show.
func (m *jobs) unfed(c *jobCensus, in *observe.Observation) float64 {
	t, boot := &m.takes, m.boots.estimate(c, &m.takes)
	open := func(j *job) bool { return !j.fed() && !j.judged && !t.overdue(j, boot) }
	count := c.pending
	for _, at := range m.early {
		if c.now.Sub(at) < statusLag {
			count--
		}
	}
	for i := range c.recent {
		if j := &c.recent[i]; open(j) {
			count += 1 - j.taken
		}
	}
	if in.Whole() {
		// Weir starts no more Jobs than there are messages, so those beyond that took theirs unseen.
		excess := max(count-math.Ceil(ready(in)/c.perJob+m.unheld), 0)
		count -= excess - c.feed(excess, t.at, func(j *job) bool {
			return open(j) && (!t.saw(j) || !t.counted && ready(in) == 0 && t.at.Sub(j.started) >= boot)
		})
	}
	likely, lone := 0.0, 0.0
	for i := range slices.Backward(c.recent) {
		switch j := &c.recent[i]; {
		case !open(j):
		case j.taken > 0 && ready(in) == 0:
			count -= 1 - j.taken // It got what there was.
			j.feed(1, t.at)
		case t.counted || t.blocking && j.ended.IsZero():
		case t.at.Sub(j.started) >= t.patience(boot):
			lone = 1
		case t.at.Sub(j.started) >= boot*3/4:
			j.hidden = max(j.hidden, min(t.hiddenShare(), hiddenPerSeen*(t.risen-j.risen)-likely))
			likely += j.hidden * (1 - j.taken)
		}
	}
	// While nothing moves, one message may have come just as one was taken. It is not likely of more.
	return max(count-math.Round(likely)-lone, 0)
}
