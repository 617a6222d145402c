package jobworlds

import (
	"slices"

	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/shared/reading"
)

type message struct {
	group int
	// since is from when a worker could have had it.
	since float64
	again bool
}

// counts is the true state of the queue at one tick.
type counts struct{ ready, inFlight, arrived, completed, redelivered int64 }

type broker struct {
	*World
	counts
	// waiting are ready, and lost were held by Jobs that died.
	waiting, lost []message
	// busy has the groups that have a message in flight, and freed the time when each last had one.
	busy  map[int]bool
	freed map[int]float64
	past  []counts
}

func (b *broker) publish(m message) {
	b.waiting = append(b.waiting, m)
	b.arrived++
}

// take hands out a message, if there is one.
func (b *broker) take(now float64) (m message, found bool) {
	switch at := slices.IndexFunc(b.waiting, func(m message) bool { return !b.busy[m.group] }); {
	case len(b.lost) > 0 && b.lost[0].since <= now:
		m, b.lost = b.lost[0], b.lost[1:]
		b.inFlight--
	case at >= 0:
		m = b.waiting[at]
		b.waiting = slices.Delete(b.waiting, at, at+1)
	default:
		return m, false
	}
	if m.again {
		b.redelivered++
	}
	b.inFlight++
	if b.grouped {
		b.busy[m.group], m.since = true, max(m.since, b.freed[m.group])
	}
	return m, true
}

func (b *broker) release(m message, now float64) {
	b.inFlight--
	b.busy[m.group], b.freed[m.group] = false, now
}

func (b *broker) acknowledge(m message, now float64) {
	b.release(m, now)
	b.completed++
	if b.handsBack && len(b.waiting) > 0 {
		if b.waiting[0].again {
			b.redelivered++
		}
		b.waiting[0].again = true
	}
}

func (b *broker) lose(m message, now float64) {
	b.lost = append(b.lost, message{group: m.group, since: now + b.redeliverAfter, again: true})
}

// endTick brings back the messages that are due, and notes the counts.
func (b *broker) endTick(now float64) {
	for !b.onRequest && len(b.lost) > 0 && b.lost[0].since <= now {
		b.release(b.lost[0], now)
		b.waiting, b.lost = slices.Insert(b.waiting, 0, b.lost[0]), b.lost[1:]
	}
	b.ready = int64(len(b.waiting))
	b.past = append(b.past, b.counts)
}

// read returns the counts as this kind of broker shows them.
func (b *broker) read() counts {
	at := max(len(b.past)-1-ticks(b.stale), 0)
	shown := b.past[max(at-at%max(ticks(b.statsEvery), 1)-ticks(b.statsAge), 0)]
	shown.ready = b.past[at].ready
	if b.statsAge > 0 {
		shown.inFlight = b.past[at].inFlight
	}
	if !b.counters {
		shown = counts{ready: shown.ready, inFlight: shown.inFlight}
	}
	return shown
}

func (b *broker) observation(c counts) policy.Observation {
	in := policy.Observation{Ready: reading.Known(c.ready), Approximate: b.approximate, Grouped: b.grouped}
	if !b.readyOnly {
		in.InFlight = reading.Known(c.inFlight)
	}
	if b.counters {
		in.Arrived, in.Completed, in.Redelivered = reading.Known(c.arrived), reading.Known(c.completed), reading.Known(c.redelivered)
	}
	return in
}
