package redis_test

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/redislab"
	"github.com/weirscale/weir/internal/lab/worklab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

var (
	quick = worklab.Job{Takes: time.Millisecond}
	long  = worklab.Job{Takes: time.Hour}
	later = worklab.Job{Delay: time.Hour}
)

func TestMain(m *testing.M) {
	// These tests mostly wait for a framework's timers, so more can run than there are cores.
	_ = flag.Set("test.parallel", "6")
	m.Run()
}

func known(n int64) reading.Value[int64] { return reading.Known(n) }

// onEachServer runs a test on Valkey, Redis and the oldest Redis.
func onEachServer(t *testing.T, test func(*testing.T, *redislab.Server)) {
	t.Parallel()
	for _, flavor := range []redislab.Flavor{redislab.Valkey, redislab.Redis, redislab.OldRedis} {
		t.Run("on-"+string(flavor), func(t *testing.T) {
			t.Parallel()
			test(t, redislab.New(t, flavor))
		})
	}
}

// watch starts an exporter whose queue q has this URL, and more settings such as "READ_PAYLOADS=false".
func watch(t *testing.T, url string, settings ...string) *testbed.Exporter {
	t.Helper()
	exporter := testbed.Start(t, variables(url, append([]string{"POLL_INTERVAL=100ms"}, settings...)...)...)
	exporter.Want(stream.Want{Queue: "q", Workers: true})
	return exporter
}

func variables(url string, settings ...string) []string {
	environ := []string{"WEIR_QUEUE_Q_URL=" + url}
	for _, setting := range settings {
		environ = append(environ, "WEIR_QUEUE_Q_"+setting)
	}
	return environ
}

func awaitCounts(e *testbed.Exporter, ready, inFlight, delayed int64) reading.Reading {
	return e.Await("q", "its counts", func(r reading.Reading) bool {
		return r.Ready == known(ready) && r.InFlight == known(inFlight) && r.Delayed == known(delayed)
	})
}

func awaitNote(e *testbed.Exporter, text string) reading.Reading {
	return e.Await("q", "a note with "+text, func(r reading.Reading) bool { return r.Up() && strings.Contains(r.Note, text) })
}

// leastRights makes the user "weir" with the rules that docs/redis.md gives for a framework.
func leastRights(t *testing.T, server *redislab.Server, framework string) []string {
	t.Helper()
	page, err := os.ReadFile("../../../../docs/redis.md")
	lab.Require(t, err)
	words := []string{"ACL", "SETUSER", "weir", "on", ">secret"}
	for _, row := range []string{"All", framework} {
		_, rules, found := strings.Cut(string(page), "\n| "+row+" | `")
		if !found {
			t.Fatalf("docs/redis.md has no rights for %s", row)
		}
		rules, _, _ = strings.Cut(rules, "`")
		words = append(words, strings.Fields(strings.ReplaceAll(rules, `\|`, "|"))...)
	}
	server.Do(t, words...)
	return []string{"USERNAME=weir", "PASSWORD=secret"}
}

func hostname(t *testing.T) string {
	name, err := os.Hostname()
	lab.Require(t, err)
	return name
}

// discovered waits until a broker's URL finds exactly these queues.
func discovered(t *testing.T, url string, names ...string) {
	t.Helper()
	exporter := testbed.Start(t, "WEIR_BROKER_B_URL="+url, "WEIR_BROKER_B_DISCOVER=*")
	exporter.AwaitUp(len(names), len(names))
	for _, name := range names {
		if _, series := exporter.Sum("weir_queue_up", `queue="b/`+name+`"`, `system="redis"`); series != 1 {
			t.Errorf("%s was not discovered:\n%s", name, exporter.Scrape())
		}
	}
}
