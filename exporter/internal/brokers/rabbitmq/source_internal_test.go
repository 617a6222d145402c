package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// standIn opens a source on a stand-in for the API, for failures that a broker cannot be made to have.
func standIn(t *testing.T, api http.HandlerFunc) *managed {
	t.Helper()
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	var tasks sync.WaitGroup
	s := connector{vhost: "v", management: server.URL}.Open(source.Services{
		Meter: source.NewMeter(1000, func(string) {}), Log: slog.New(slog.DiscardHandler),
		Go: func(task func(context.Context)) { tasks.Go(func() { task(t.Context()) }) },
	}).(*managed)
	s.amqp.conn.Dial = func(context.Context) (*connection, error) { return nil, net.ErrClosed }
	t.Cleanup(s.Close)
	t.Cleanup(tasks.Wait)
	return s
}

func serveQueue(w http.ResponseWriter, r *http.Request) {
	_, _ = fmt.Fprintf(w, `{"name":%q,"type":"quorum","messages_ready":1,"messages_unacknowledged":0,"effective_policy_definition":{}}`,
		path.Base(r.URL.Path))
}

// readUp reads the queues and returns how many were up.
func readUp(t *testing.T, s *managed, names ...string) int32 {
	t.Helper()
	requests := make([]source.Request, len(names))
	for i, name := range names {
		requests[i].ID = name
	}
	var up atomic.Int32
	s.ReadBatch(t.Context(), requests, func(_ string, _ source.Sample, err error) {
		if err == nil {
			up.Add(1)
		}
	})
	return up.Load()
}

func TestAFailedListingFallsBackToSingleRequests(t *testing.T) {
	for status, want := range map[int]struct{ up, listings int32 }{
		http.StatusInternalServerError: {3, 1}, http.StatusUnauthorized: {0, 2}, http.StatusTooManyRequests: {0, 2},
	} {
		var listings atomic.Int32
		s := standIn(t, func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("page") {
				serveQueue(w, r)
				return
			}
			if r.URL.Query().Has("disable_stats") {
				listings.Add(1)
			}
			w.WriteHeader(status)
		})
		for range 2 {
			if up := readUp(t, s, "a", "b", "c"); up != want.up {
				t.Errorf("status %d: %d queues up, want %d", status, up, want.up)
			}
			for _, name := range []string{"a", "b", "c"} {
				s.Forget(name) // So that no view is reused.
			}
		}
		if got := listings.Load(); got != want.listings {
			t.Errorf("status %d: %d listings, want %d", status, got, want.listings)
		}
	}
}

func TestReadsDoNotWaitForARedial(t *testing.T) {
	s := standIn(t, serveQueue)
	if readUp(t, s, "a") != 1 || !s.amqpDown {
		t.Fatal("want the queue up and AMQP down")
	}
	dialing := make(chan struct{})
	s.redialAfter = time.Time{}
	s.amqp.conn = source.Redialer[*connection]{Dial: func(ctx context.Context) (*connection, error) {
		close(dialing)
		<-ctx.Done() // A read that waited for this would never end.
		return nil, ctx.Err()
	}}
	readUp(t, s, "a")
	<-dialing
	if readUp(t, s, "a") != 1 {
		t.Error("the queue is down during a redial")
	}
}

func TestConsumersAreListedWithoutStatisticsAndExpire(t *testing.T) {
	s := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/consumers/") {
			_, _ = fmt.Fprint(w, `[{"consumer_tag":"one","queue":{"name":"a"}}]`)
			return
		}
		_, _ = fmt.Fprint(w, "[]")
	})
	s.refreshConsumers(t.Context(), []queueRead{{queue: &queue{name: "a", consumed: true}}})
	if s.consumers.of("a", s.consumers.next) == nil {
		t.Error("the consumers were not listed")
	}
	if s.consumers.of("a", time.Now().Add(indexGrace*indexLife+time.Second)) != nil {
		t.Error("an old index is still believed")
	}
}

func TestAListingThatIsTooLongIsNotAskedFor(t *testing.T) {
	s := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("page") {
			t.Errorf("%s was asked for", r.URL)
		}
		_, _ = fmt.Fprint(w, `{"items":[],"page_count":201}`)
	})
	if err := s.Ping(t.Context()); !errors.Is(err, errLongListing) {
		t.Errorf("got %v", err)
	}
	s.refreshConsumers(t.Context(), []queueRead{{queue: &queue{name: "a", consumed: true}}})
	if wait := time.Until(s.consumers.next); wait < 4*time.Minute || !strings.Contains(s.consumers.failure, "over 100000") {
		t.Errorf("the next try is in %s, after %q", wait, s.consumers.failure)
	}
}

// RabbitMQ 4.3 cannot be installed here. Its source gives the field's name, and leaves those messages out of the ready ones.
func TestDelayedRetriesAreRead(t *testing.T) {
	s := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		delayed := ""
		if strings.Contains(r.URL.Query().Get("columns"), "messages_delayed") {
			delayed = `,"messages_delayed":4`
		}
		_, _ = fmt.Fprintf(w, `{"name":"a","type":"quorum","messages_ready":1,"messages_unacknowledged":0%s}`, delayed)
	})
	got, err := s.Read(t.Context(), source.Request{Queue: source.Queue{ID: "a"}, Thorough: true})
	if err != nil || got.Delayed != reading.Known[int64](4) || !got.LongDelays {
		t.Errorf("got %+v, with %v", got, err)
	}
}
