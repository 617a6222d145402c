package redis_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/redislab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

func TestList(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *redislab.Server) {
		exporter := watch(t, server.URL()+"?queue=jobs+%2A&prefix=app:")
		if r := awaitNote(exporter, "app:jobs * has not been seen"); r.Ready != known(0) || r.InFlight.IsKnown() || !r.Whole() {
			t.Errorf("got %+v", r)
		}
		server.Do(t, "LPUSH", "app:jobs *", "a", "b", "c")
		server.Do(t, "LPUSH", "other", "a")
		exporter.Await("q", "3 ready", func(r reading.Reading) bool { return r.Ready == known(3) })
		discovered(t, server.URL()+"?prefix=app:", "jobs *")
		server.Do(t, "DEL", "app:jobs *")
		exporter.Await("q", "none ready, and no note", func(r reading.Reading) bool { return r.Ready == known(0) && r.Note == "" })
		server.Do(t, "SET", "app:jobs *", "text")
		exporter.AwaitProblem("q", reading.ReasonUnsupported, "another type")
	})
}

func addEntries(t *testing.T, server *redislab.Server, from, to int) {
	for id := from; id <= to; id++ {
		server.Do(t, "XADD", "jobs", strconv.Itoa(id), "job", "payload")
	}
}

func TestStream(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *redislab.Server) {
		exporter := watch(t, server.URL()+"?stream=jobs&group=workers")
		exporter.AwaitProblem("q", reading.ReasonNotFound, "does not exist")
		addEntries(t, server, 1, 10)
		if r := awaitNote(exporter, "no such group"); r.Ready.IsKnown() || r.Waiting() != 1 {
			t.Errorf("got %+v", r)
		}
		server.Do(t, "XGROUP", "CREATE", "jobs", "workers", "0")
		exporter.AwaitBacklog("q", 10, 0)
		server.Do(t, "XREADGROUP", "GROUP", "workers", "pod-a", "COUNT", "1", "STREAMS", "jobs", ">")
		server.Do(t, "XREADGROUP", "GROUP", "workers", "pod-b", "COUNT", "2", "STREAMS", "jobs", ">")
		server.Do(t, "XACK", "jobs", "workers", "1-0")
		r := exporter.AwaitBacklog("q", 7, 2)
		if want := []reading.Worker{{Tag: "pod-a", Idle: true}, {Tag: "pod-b", Held: 2}}; !slices.Equal(r.Workers, want) || r.Consumers.IsKnown() {
			t.Errorf("got %+v", r)
		}
		// Redis 6 has no counters.
		if old := server.Says("redis_version:6", "INFO", "server")() == nil; old != !r.Arrivals.IsKnown() || !old && (r.Arrivals != known(10) || r.Completions != known(1)) {
			t.Errorf("got %+v", r)
		}
		server.Do(t, "XADD", "other", "*", "job", "payload")
		discovered(t, server.URL()+"?group=workers", "jobs")

		// The server no longer knows the lag.
		server.Do(t, "XDEL", "jobs", "5-0")
		exporter.AwaitBacklog("q", 6, 2)
		// Some servers keep a lag for entries that are gone.
		server.Do(t, "XTRIM", "jobs", "MAXLEN", "0")
		exporter.AwaitBacklog("q", 0, 2)
		server.Do(t, "XGROUP", "DESTROY", "jobs", "workers")
		exporter.AwaitProblem("q", reading.ReasonNotFound, "does not exist")
	})
}

func TestAStreamThatCannotBeCountedIsNotEmpty(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	addEntries(t, server, 1, 3)
	server.Do(t, "XGROUP", "CREATE", "jobs", "workers", "0")
	server.Do(t, "XDEL", "jobs", "2-0")
	url := server.URL() + "?stream=jobs&group=workers"
	blind := watch(t, url, "READ_PAYLOADS=false")
	if r := awaitNote(blind, "cannot be counted"); r.Ready.IsKnown() || r.Whole() || r.Waiting() != 1 || blind.Requests("payloads") > 0 {
		t.Errorf("got %+v", r)
	}
	seeing := watch(t, url, leastRights(t, server, "Streams")...)
	seeing.AwaitBacklog("q", 2, 0)
	server.Do(t, "EVAL", "for i = 1, 1500 do redis.call('XADD', 'jobs', '*', 'job', i) end", "0")
	if r := awaitNote(seeing, "more entries wait"); r.Ready != known(1000) {
		t.Errorf("got %+v", r)
	}
}

func TestAJobBetweenTwoKeysIsAlwaysCounted(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	server.Do(t, "LPUSH", "bull:mail:wait", "1")
	exporter := watch(t, server.URL()+"?queue=mail&framework=bullmq", "POLL_INTERVAL=50ms")
	exporter.AwaitBacklog("q", 1, 0)
	for from, to := "wait", "active"; exporter.Requests("read") < 40; from, to = to, from {
		server.Do(t, "RPOPLPUSH", "bull:mail:"+from, "bull:mail:"+to)
		if r := exporter.Latest("q"); r.Ready.Plus(r.InFlight) != known(1) {
			t.Fatalf("got %+v", r)
		}
	}
}

func TestTrackingWakesWithoutAPoll(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *redislab.Server) {
		// At this interval a sleeping queue is polled every ten minutes.
		exporter := testbed.Start(t, variables(server.URL()+"?queue=jobs", "POLL_INTERVAL=7h")...)
		exporter.Want(stream.Want{Queue: "q", Asleep: true})
		for length := range int64(3) {
			exporter.Await("q", "the length", func(r reading.Reading) bool { return r.Ready == known(length) })
			lab.Eventually(t, "the key and the two that would show Celery to be tracked", server.Says("tracking_total_keys:3", "INFO", "stats"))
			server.Do(t, "LPUSH", "jobs", "a")
		}
	})
}

func TestAThousandQueuesShareAConnection(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	server.Do(t, "EVAL", "for i = 1, 1000 do redis.call('LPUSH', 'jobs-' .. i, 'a', 'b') end", "0")
	exporter := testbed.Start(t, "WEIR_BROKER_B_URL="+server.URL(), "WEIR_BROKER_B_DISCOVER=jobs-*")
	exporter.AwaitUp(1000, 1000)
	clients, _ := server.Do(t, "CLIENT", "LIST").ToString()
	if ready, _ := exporter.Sum("weir_queue_messages"); ready != 2000 || strings.Count(clients, "name=weir") != 1 {
		t.Errorf("%v are ready, and the clients are:\n%s", ready, clients)
	}
}
