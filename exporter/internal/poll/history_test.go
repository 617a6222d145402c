package poll

import (
	"testing"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

func TestCountersNeverFall(t *testing.T) {
	var c counter
	for _, step := range [][2]int64{{10, 10}, {15, 15}, {-1, -1}, {17, 17}, {0, 17}, {4, 21}} {
		raw := reading.Known(step[0])
		if step[0] < 0 {
			raw = reading.Value[int64]{}
		}
		if got := c.add(raw).Or(-1); got != step[1] {
			t.Errorf("after %d: got %d, want %d", step[0], got, step[1])
		}
	}
}

func TestTheAgeOfTheFirstMessage(t *testing.T) {
	type step struct{ second, arrivals, ready, arrivedAt int64 }
	for name, steps := range map[string][]step{
		"first in, first out":          {{0, 0, 0, -1}, {1, 10, 10, 1}, {2, 20, 15, 1}, {3, 20, 10, 2}, {4, 30, 10, 4}, {5, 30, 0, -1}},
		"a lagging counter":            {{0, 100, 0, -1}, {1, 100, 10, 1}, {2, 100, 20, 1}, {6, 120, 20, 1}, {7, 120, 5, 2}},
		"a steady backlog":             {{1, 10, 10, 1}, {2, 20, 10, 2}, {3, 30, 10, 3}},
		"drained after a restart":      {{0, 0, 1000, 0}, {20, 0, 0, -1}, {21, 10, 10, 21}, {22, 20, 10, 22}, {23, 30, 10, 23}},
		"turning over after a restart": {{0, 0, 100, 0}, {16, 0, 100, 0}, {17, 50, 100, 0}, {18, 100, 100, 17}, {19, 150, 100, 18}},
		"requeued":                     {{1, 5, 0, -1}, {2, 5, 5, 2}, {3, 5, 0, -1}, {4, 6, 1, 4}},
	} {
		var l fifo
		for _, s := range steps {
			if got := l.head(s.arrivals, s.ready, time.Unix(s.second, 0)).Or(-1000) / 1000; got != s.arrivedAt {
				t.Errorf("%s, second %d: the head arrived at %d, want %d", name, s.second, got, s.arrivedAt)
			}
		}
	}
}

func TestALongBacklogTakesBoundedMemoryAndStaysClose(t *testing.T) {
	const seconds = 10_000
	var l fifo
	for second := int64(1); second <= seconds; second++ {
		if got := l.head(second, second, time.Unix(second, 0)); got.Or(0) != 1000 || len(l.checkpoints) > maxCheckpoints {
			t.Fatalf("second %d: got %v with %d marks", second, got, len(l.checkpoints))
		}
	}
	got := l.head(seconds, seconds/2, time.Unix(seconds, 0)).Or(0) / 1000
	if got <= seconds/2 || got > seconds/2+seconds/20 {
		t.Errorf("the middle message is dated %d", got)
	}
}

func TestFallsAreSummedWhereNothingIsCounted(t *testing.T) {
	var h history
	var last reading.Measures
	for _, ready := range []int64{5, 3, 9, 8, 8} {
		last = h.add(reading.Measures{Ready: reading.Known(ready)}, time.Time{})
	}
	if last.Falls != 3 {
		t.Errorf("got %d, want 3", last.Falls)
	}
}
