package poll

import (
	"slices"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

// maxMarks bounds the memory for one queue. A long backlog keeps coarser marks.
const maxMarks = 48

// counterLag is how long a broker's counter may take to show an arrival.
const counterLag = 15 * time.Second

// line tells when the message at the head of a queue arrived, without touching
// it. It numbers messages as they arrive and notes when each number was first
// seen; the head's number is that of the last arrival less those still waiting.
type line struct {
	// joined and left count the messages that have joined the line, and left its head.
	joined, left int64
	marks        []mark
	// uncounted are those that the counter never showed, such as messages that outlasted a restart.
	uncounted int64
	// awaited is the number that the counter is to reach next.
	awaited mark
}

// mark says that the messages after the mark before, up to number last, were first seen at a time.
type mark struct {
	last      int64
	unixMilli int64
}

// head returns when the oldest ready message was first seen, which is never before it arrived.
func (l *line) head(arrivals, ready int64, now time.Time) reading.Value[int64] {
	// The counter can lag behind the backlog, which then shows the arrivals first.
	l.joined = max(l.joined, arrivals+l.uncounted, l.left+ready)
	l.left = l.joined - ready
	l.realign(arrivals, now)
	if ready == 0 {
		l.marks = nil
		return reading.Value[int64]{}
	}
	l.marks = slices.DeleteFunc(l.marks, func(m mark) bool { return m.last <= l.left })
	if n := len(l.marks); n == 0 || l.marks[n-1].last < l.joined {
		l.marks = append(l.marks, mark{l.joined, now.UnixMilli()})
	}
	if len(l.marks) > maxMarks {
		l.thin()
	}
	return reading.Known(l.marks[0].unixMilli)
}

// realign gives up on arrivals that the counter is too late with. Otherwise it
// would take new ones for those, and the line would seem to stand still.
func (l *line) realign(arrivals int64, now time.Time) {
	if now.Sub(time.UnixMilli(l.awaited.unixMilli)) > counterLag {
		l.uncounted = max(l.uncounted, l.awaited.last-arrivals)
	}
	if arrivals+l.uncounted >= l.awaited.last {
		l.awaited = mark{l.joined, now.UnixMilli()}
	}
}

// thin drops the mark that is worth least. It keeps the first, which is the answer now.
func (l *line) thin() {
	gap := func(i int) int64 { return l.marks[i+1].unixMilli - l.marks[i-1].unixMilli }
	least := 1
	for i := 2; i < len(l.marks)-1; i++ {
		if gap(i) < gap(least) {
			least = i
		}
	}
	l.marks = slices.Delete(l.marks, least, least+1)
}
