package poll

import (
	"slices"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

// maxCheckpoints bounds the memory for one queue. A long backlog keeps coarser checkpoints.
const maxCheckpoints = 48

// counterLag is how long a broker's counter may take to show an arrival.
const counterLag = 15 * time.Second

// shortestGap is the least time without readings that leaves the age of what came meanwhile unknown.
const shortestGap = 5 * time.Second

// fifo tells when the message at the head of a queue arrived, without touching
// it. It numbers messages as they arrive and notes when each number was first
// seen; the head's number is that of the last arrival less those still waiting.
type fifo struct {
	// joined and left count the messages that have joined the queue, and left its head.
	joined, left int64
	checkpoints  []checkpoint
	// uncounted are those that the counter never showed, such as messages that outlasted a restart.
	uncounted int64
	// awaited is the number that the counter is to reach next.
	awaited checkpoint
	// gap is how long the queue has gone unseen before the coming reading, if that was long.
	gap time.Duration
	// counting means that the arrivals have been counted without a break up to the last reading.
	counting bool
	waits    Waits
}

// checkpoint says that the messages after the checkpoint before, up to number last, were first seen at a time.
type checkpoint struct {
	last      int64
	unixMilli int64
	// gap is by how much earlier they may have come, where that is more than a poll.
	gap time.Duration
	// timed is false for messages that may have come at any time before.
	timed bool
}

// missed says that no reading could be made for a while.
func (f *fifo) missed(span time.Duration) {
	if span > shortestGap {
		f.gap, f.counting = span, false
	}
}

// head returns when the oldest ready message was first seen, which is never before it arrived.
func (f *fifo) head(arrivals, ready int64, now time.Time) reading.Value[int64] {
	// The counter can lag behind the backlog, which then shows the arrivals first.
	f.joined = max(f.joined, arrivals+f.uncounted, f.left+ready)
	if f.counting {
		f.timeDepartures(f.joined-ready, now)
	}
	f.left = f.joined - ready
	gap := f.gap
	if f.gap = 0; gap > 0 {
		f.awaited.unixMilli = now.UnixMilli() // The counter has had no chance to catch up.
	}
	f.realign(arrivals, now)
	if ready == 0 {
		f.checkpoints = nil
		return reading.Value[int64]{}
	}
	f.checkpoints = slices.DeleteFunc(f.checkpoints, func(m checkpoint) bool { return m.last <= f.left })
	if n := len(f.checkpoints); n == 0 || f.checkpoints[n-1].last < f.joined {
		f.checkpoints = append(f.checkpoints, checkpoint{f.joined, now.UnixMilli(), gap, f.counting})
	}
	if len(f.checkpoints) > maxCheckpoints {
		f.thin()
	}
	// Once they have waited as long again, the gap is under half of their age.
	first := f.checkpoints[0]
	if first.gap > 0 && now.Sub(time.UnixMilli(first.unixMilli)) < first.gap {
		return reading.Value[int64]{}
	}
	return reading.Known(first.unixMilli)
}

// timeDepartures adds the waits of the messages that have left since the last reading, up to number last.
func (f *fifo) timeDepartures(last int64, now time.Time) {
	timed := f.left
	for _, m := range f.checkpoints {
		if upTo := min(m.last, last); upTo > timed {
			if m.timed {
				f.waits.add(upTo-timed, now.Sub(time.UnixMilli(m.unixMilli)).Seconds())
			}
			timed = upTo
		}
	}
	f.waits.add(last-timed, 0) // These came and went between two readings.
}

// realign gives up on arrivals that the counter is too late with. Otherwise it
// would take new ones for those, and the queue would seem to stand still.
func (f *fifo) realign(arrivals int64, now time.Time) {
	if now.Sub(time.UnixMilli(f.awaited.unixMilli)) > counterLag {
		f.uncounted = max(f.uncounted, f.awaited.last-arrivals)
	}
	if arrivals+f.uncounted >= f.awaited.last {
		f.awaited = checkpoint{last: f.joined, unixMilli: now.UnixMilli()}
	}
}

// thin drops the checkpoint that is worth least. It keeps the first, which is the answer now.
func (f *fifo) thin() {
	gap := func(i int) int64 { return f.checkpoints[i+1].unixMilli - f.checkpoints[i-1].unixMilli }
	least := 1
	for i := 2; i < len(f.checkpoints)-1; i++ {
		if gap(i) < gap(least) {
			least = i
		}
	}
	f.checkpoints = slices.Delete(f.checkpoints, least, least+1)
}
