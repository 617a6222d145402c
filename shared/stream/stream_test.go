package stream

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirscale/weir/shared/reading"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// link is a hub and a follower joined over loopback.
type link struct {
	hub      *Hub
	server   *httptest.Server
	follower *Follower

	mu      sync.Mutex
	wants   []Want
	changes map[string]int
}

func newLink(t *testing.T) *link {
	l := &link{changes: map[string]int{}}
	l.hub = NewHub(func(wants []Want) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.wants = wants
	})
	l.serve(t, l.hub)
	return l
}

func (l *link) serve(t *testing.T, handler http.Handler) {
	l.server = httptest.NewServer(handler)
	t.Cleanup(l.server.Close)
	l.follower = NewFollower(l.server.Listener.Addr().String(), slog.New(slog.DiscardHandler), func(queue string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.changes[queue]++
	})
	var running sync.WaitGroup
	running.Go(func() { l.follower.Run(t.Context()) })
	t.Cleanup(running.Wait)
}

func (l *link) wanted(want ...Want) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Equal(l.wants, want)
}

func (l *link) ready(queue string, want int64) bool {
	r, _ := l.follower.Reading(queue)
	return r.Ready == reading.Known(want)
}

func (l *link) problem(queue string) reading.Problem {
	r, _ := l.follower.Reading(queue)
	return r.Problem
}

func backlog(queue string, ready int64) reading.Reading {
	return reading.Reading{Queue: queue, At: time.Now(), Measures: reading.Measures{Ready: reading.Known(ready)}}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func TestSnapshotThenOnlyChanges(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	l.hub.Publish(backlog("orders", 3))
	l.hub.Publish(backlog("unwanted", 1))
	l.follower.Want(Want{Queue: "orders"})
	l.follower.Want(Want{Queue: "marker"})
	await(t, "the snapshot", func() bool { return l.ready("orders", 3) })

	l.hub.Publish(backlog("marker", 1))
	await(t, "the first marker", func() bool { return l.ready("marker", 1) })
	l.mu.Lock()
	clear(l.changes)
	l.mu.Unlock()
	l.hub.Publish(backlog("orders", 3))
	l.hub.Publish(backlog("unwanted", 2))
	l.hub.Publish(backlog("marker", 2))
	await(t, "the second marker", func() bool { return l.ready("marker", 2) })
	l.mu.Lock()
	if l.changes["orders"] != 0 || l.changes["unwanted"] != 0 {
		t.Errorf("an equal or unwanted reading was pushed: %v", l.changes)
	}
	l.mu.Unlock()

	l.hub.Remove("orders")
	await(t, "a removed queue to be unknown", func() bool { return l.problem("orders").Reason == reading.ReasonPending })
}

func TestWantsReachTheExporter(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	asleep, awake := Want{Queue: "main/a", Asleep: true}, Want{Queue: "main/a", Workers: true}
	l.follower.Want(asleep)
	await(t, "the want", func() bool { return l.wanted(asleep) })
	l.follower.Want(awake)
	await(t, "the changed want", func() bool { return l.wanted(awake) })
	l.follower.Drop("main/a")
	await(t, "the want to go", func() bool { return l.wanted() })
}

func TestQueueWantedAgainKeepsItsReading(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	l.hub.Publish(backlog("orders", 3))
	for range 20 {
		l.follower.Want(Want{Queue: "orders"})
		await(t, "the reading", func() bool { return l.ready("orders", 3) })
		l.follower.Drop("orders")
	}
}

func TestLargeSnapshot(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	const queues = 5 * readingsPerFrame
	for i := range int64(queues) {
		l.hub.Publish(backlog(fmt.Sprint("q", i), i))
		l.follower.Want(Want{Queue: fmt.Sprint("q", i)})
	}
	for i := range int64(queues) {
		await(t, "every reading", func() bool { return l.ready(fmt.Sprint("q", i), i) })
	}
}

func TestReconnectStartsAnEpochAndALostStreamIsUnknown(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	l.hub.Publish(backlog("orders", 3))
	l.follower.Want(Want{Queue: "orders"})
	await(t, "the snapshot", func() bool { return l.ready("orders", 3) })
	_, first := l.follower.Reading("orders")

	l.server.CloseClientConnections()
	await(t, "a new epoch", func() bool {
		_, epoch := l.follower.Reading("orders")
		return epoch > first && l.ready("orders", 3)
	})

	_ = l.server.Listener.Close()
	l.server.CloseClientConnections()
	await(t, "the outage", func() bool { return strings.Contains(l.problem("orders").Message, "connection refused") })
	if r, _ := l.follower.Reading("orders"); r.Ready.IsKnown() || r.Problem.Reason != reading.ReasonExporterDown || l.follower.Connected() {
		t.Errorf("a lost stream gave %+v", r)
	}
	await(t, "the exporter to drop the wants", func() bool { return l.wanted() })
}

func TestSilentExporterIsUnknown(t *testing.T) {
	t.Parallel()
	l := &link{changes: map[string]int{}}
	l.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, "{}\n")
		_ = control.Flush()
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	l.follower.Want(Want{Queue: "orders"})
	await(t, "the stream", l.follower.Connected)
	await(t, "the follower to hang up", func() bool {
		_, epoch := l.follower.Reading("orders")
		return epoch > 1
	})
}

func get(t *testing.T, url string) *http.Response {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func TestStalledReaderIsDroppedAndDelaysNobody(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	l.follower.Want(Want{Queue: "orders"})
	stalled := get(t, l.server.URL)
	defer func() { _ = stalled.Body.Close() }()
	await(t, "the stream", l.follower.Connected)

	var n int64
	await(t, "the stalled reader to be dropped", func() bool {
		n++
		bulky := backlog("bulky", n)
		bulky.Workers = []reading.Worker{{Tag: strings.Repeat("x", 1<<20)}}
		l.hub.Publish(bulky)
		l.hub.Publish(backlog("orders", n))
		await(t, "the healthy reader", func() bool { return l.ready("orders", n) })
		l.hub.mu.Lock()
		defer l.hub.mu.Unlock()
		return len(l.hub.subscribers) == 1
	})
}

func TestGetFollowsEveryQueueUpToTheSubscriberLimit(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	l.hub.Publish(backlog("orders", 3))
	await(t, "the stream", l.follower.Connected)
	for range maxSubscribers - 1 {
		response := get(t, l.server.URL)
		defer func() { _ = response.Body.Close() }()
		if line, _ := bufio.NewReader(response.Body).ReadString('\n'); !strings.Contains(line, `"ready":3`) {
			t.Fatalf("the snapshot is %q", line)
		}
	}
	refused := get(t, l.server.URL)
	defer func() { _ = refused.Body.Close() }()
	if refused.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("one subscriber too many got %s", refused.Status)
	}
}
