package learn

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// An unchanged reading is not sent again, but is no older than a poll.
	usualPoll, approximatePoll = time.Second, 2 * time.Second
	// These are how long after the fact a count, a counter and an approximate count may show it.
	countLag, counterLag, approximateLag = 2 * time.Second, 10 * time.Second, time.Minute
	// latestCounter is the most that a counter lags: RabbitMQ takes up to 9 s, and the exporter reuses its answer for 3.
	latestCounter = 15 * time.Second
	// risePolls is how many polls are remembered of whether the ready count rose.
	risePolls = 10
)

// takes finds the messages that workers took. It may miss some, and never counts one twice.
type takes struct {
	// at is the time up to which the reading holds.
	at        time.Time
	poll, lag time.Duration
	// counted means that the broker counts what it hands out. Otherwise an arrival can hide a take.
	counted bool
	// blocking means that messages in flight may keep the others of their groups from a Job that waits.
	blocking bool
	// blindAt is when takes were last missed, and emptyAt when nothing was ready.
	blindAt, emptyAt time.Time
	// freeAt is when nothing was last in flight, and busyAt when something was.
	freeAt, busyAt time.Time
	// takenAt is when a take was last seen, and movedAt when there last may have been one.
	takenAt, movedAt time.Time

	// handedOut is the counters' highest sum. It dips while one of them lags, and may last have begun to at dipAt.
	handedOut float64
	dipAt     time.Time
	// countedFrom is when that sum was first read. It may lack takes from before then.
	countedFrom time.Time
	// Of the redeliveries, retaken followed the death of a Job. Lost messages are still to come again.
	retaken, lost float64
	// arrivedAt is when the counters or the backlog last showed that a message had come.
	arrivedAt time.Time
	// ahead is how many takes the counts have shown and the counters have yet to.
	ahead float64
	// rising is the recent share of polls in which the ready count rose.
	rising float64
	roseAt time.Time
	// risen is a counter of the arrivals that the counts have shown.
	risen float64
}

// observe returns how many messages were newly seen to be taken.
func (t *takes) observe(s *span, c *jobCensus) float64 {
	last, in := s.last, s.in
	t.counted = in.Completed.IsKnown() && in.InFlight.IsKnown()
	switch {
	case in.Approximate, in.Jobs.Scraped:
		t.poll, t.lag = approximatePoll, approximateLag
	case t.counted:
		t.poll, t.lag = usualPoll, counterLag
	default:
		t.poll, t.lag = usualPoll, countLag
	}
	t.at = step.Later(t.at, c.now.Add(-min(step.Duration(in.Jobs.ReadingAgeSeconds), t.poll)))
	if ready(last) == 0 || ready(in) == 0 {
		t.emptyAt = t.at
	}
	if inFlight(last) == 0 || inFlight(in) == 0 {
		t.freeAt = t.at
	}
	if inFlight(last) > 0 {
		t.busyAt = t.at
	}
	t.blocking = in.Grouped && inFlight(last)+inFlight(in) > 0
	t.rising *= 1 - s.weight(risePolls*t.poll.Seconds())
	handedOut := float64(in.Completed.Or(0)) + inFlight(in) + t.countRetaken(s, c)
	if !s.comparable {
		t.blindAt, t.countedFrom, t.handedOut, t.ahead = c.now, t.at, handedOut, 0
		return 0
	}

	taken := max(ready(last)-ready(in), float64(in.Jobs.Falls-last.Jobs.Falls), 0)
	if t.counted {
		taken = t.withCounters(taken, handedOut, s, c)
	} else {
		t.handedOut = handedOut
		if last.InFlight.IsKnown() {
			taken = max(taken, inFlight(in)-inFlight(last))
		}
		if come := ready(in) + taken - ready(last); come > 0 {
			t.noteArrival(come)
		}
	}
	if taken > 0 {
		t.takenAt, t.movedAt = t.at, t.at
	}
	return taken
}

// countRetaken returns the redeliveries that were a second Job's take. The others were sent
// to a Job that had just acknowledged its own message, and that handed them back as it exited.
func (t *takes) countRetaken(s *span, c *jobCensus) float64 {
	var lately float64
	for i := range c.recent {
		if j := &c.recent[i]; j.failed {
			if lately += c.perJob; !j.endNoted {
				t.lost += c.perJob
			}
		}
	}
	t.lost = min(t.lost, lately) // A Job may have died before it took any.
	again := min(s.redelivered.Or(0), t.lost)
	t.retaken, t.lost = t.retaken+again, t.lost-again
	return t.retaken
}

// withCounters adds to a fall in the ready count what only the counters show. They may show the same takes later.
func (t *takes) withCounters(fall, handedOut float64, s *span, c *jobCensus) float64 {
	latest := max(t.lag, latestCounter)
	if !s.completed.IsKnown() || !s.last.InFlight.IsKnown() {
		t.handedOut, t.countedFrom = handedOut, t.at
	}
	if s.arrived.Or(1)+s.redelivered.Or(0) > 0 || s.rise > 0 {
		t.arrivedAt = t.at
	}
	// Counters that disagree with the counts are late. They may show takes from before they were first read,
	// and only an arrival can hide a new one.
	if off, _ := s.unaccounted(); (off != 0 || t.ahead > 0) && t.arrivedAt.Sub(t.countedFrom) < latest {
		t.handedOut = max(t.handedOut, handedOut)
	}
	// Messages that were purged or have expired never reach the counters.
	lately := max(c.pending, c.early)
	for i := range c.recent {
		if j := &c.recent[i]; !j.fed() || t.at.Sub(j.tookAt) < latest {
			lately += j.taken
		}
	}
	counted, shown := max(handedOut-t.handedOut, 0), min(t.ahead, lately*c.perJob)+fall
	t.ahead = max(shown-counted, 0)
	if inFlight(s.in) < inFlight(s.last) {
		t.dipAt = t.at // The count in flight may be live, and their completions yet to be counted.
	}
	if handedOut >= t.handedOut || t.at.Sub(t.dipAt) > latest {
		t.handedOut, t.dipAt = handedOut, t.at
	}
	return fall + max(counted-shown, 0)
}

func (t *takes) noteArrival(count float64) {
	t.movedAt, t.risen = t.at, t.risen+count
	if t.at.Sub(t.roseAt) >= t.poll*3/4 {
		t.rising, t.roseAt = t.rising+1.0/risePolls, t.at
	}
}

// hiddenShare is the odds that an arrival hides a take. In the busiest queue only half the polls
// show a rise, and one rise alone is a burst.
func (t *takes) hiddenShare() float64 { return min(5*max(t.rising-1.0/risePolls, 0), 1) }

// saw reports whether the queues have been read for as long as the Job has existed. Ages are rounded.
func (t *takes) saw(j *job) bool { return j.created.After(t.blindAt.Add(-10 * time.Millisecond)) }

// patience is how long a Job runs before it is thought to have taken a message unseen.
func (t *takes) patience(boot time.Duration) time.Duration {
	if t.counted {
		return 2*boot + t.lag
	}
	return boot*3/2 + t.poll
}

// overdue reports whether the reading would have shown the Job's take by now. One that
// still runs may only be slow to boot, so the queue must have moved meanwhile.
func (t *takes) overdue(j *job, boot time.Duration) bool {
	late := t.at.Sub(j.started) >= t.patience(boot)
	if j.liveAt(t.at) {
		return late && t.movedAt.After(j.started) && !t.blocking
	}
	return late || t.at.Sub(j.ended) >= t.lag
}
