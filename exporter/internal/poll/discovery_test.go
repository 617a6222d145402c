package poll

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirscale/weir/exporter/internal/config"
	"github.com/weirscale/weir/exporter/internal/source"
)

func TestADiscoveredQueueGoesAfterTwoMissesInARow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		entry := newBroker("a").whole("main", "*", 10)
		r := start(t, entry)
		time.Sleep(time.Second)
		for i, step := range []struct{ seen, kept bool }{{false, true}, {true, true}, {false, true}, {false, false}} {
			found := map[string]source.Queue{}
			if step.seen {
				found["a"] = source.Queue{ID: "a"}
			}
			r.Poller.mu.Lock()
			r.updateDiscovery(r.discoveries["main"], &entry, found, nil)
			r.Poller.mu.Unlock()
			if kept := slices.Contains(r.names(), "main/a"); kept != step.kept {
				t.Errorf("search %d: kept is %v", i, kept)
			}
		}
	})
}

func TestANarrowerPatternDropsQueuesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBroker("a", "b")
		r := start(t, b.whole("main", "*", 10))
		time.Sleep(time.Second)
		r.Configure([]config.Entry{b.whole("main", "a", 10)})
		time.Sleep(time.Second)
		if !slices.Equal(r.names(), []string{"main/a"}) {
			t.Errorf("got %v", r.names())
		}
	})
}

func TestASearchEndsOnceFarTooManyQueuesMatch(t *testing.T) {
	b := newBroker()
	for i := range maxDropped + 50 {
		b.backlog[strconv.Itoa(i)] = 0
	}
	entry := b.whole("main", "*", 10)
	from := source.Open(t.Context(), b, nil, nil, nil)
	defer from.Close()
	if found, err := Search(t.Context(), from, &entry); len(found) != maxDropped+10 || !errors.Is(err, errTooManyMatches) {
		t.Errorf("found %d, with %v", len(found), err)
	}
}
