package redis_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/redislab"
	"github.com/weirscale/weir/internal/lab/worklab"
	"github.com/weirscale/weir/shared/reading"
)

// These tests are of options and releases that change what a framework writes.

func TestACeleryETAWithoutAZoneIsUTC(t *testing.T) {
	server, app, url := appOn(t, worklab.Celery)
	// Given a time with no zone, the producer adds none.
	eta := time.Now().UTC().Add(time.Hour).Format("2006-01-02T15:04:05.000000")
	app.Producer(t).Add(t, 3, worklab.Job{Options: json.RawMessage(`{"eta":"` + eta + `"}`)})
	exporter := watch(t, url)
	awaitCounts(exporter, 0, 0, 3)
	app.Work(t)
	lab.Eventually(t, "the worker to hold them", server.Says(`"Value":3`, "HLEN", "unacked"))
	awaitCounts(watch(t, url), 0, 0, 3)

	server.Do(t, "HSET", "unacked", "odd", `[{"headers":{"eta":17}},"","mail"]`)
	awaitCounts(exporter, 0, 1, 3)
}

func TestCelerysOwnPriorityStepsAreFound(t *testing.T) {
	_, app, url := appOn(t, worklab.Celery)
	app.Env = []string{`TRANSPORT_OPTIONS={"sep": ":", "priority_steps": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}`}
	producer := app.Producer(t)
	for _, priority := range []int{1, 2, 5, 8} {
		producer.Add(t, 1, worklab.Job{Priority: priority})
	}
	awaitCounts(watch(t, url), 4, 0, 0)
}

func TestRejectedAddsAreNoThroughput(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]string{"own ID": `{"jobId":"job-%d"}`, "deduplication": `{"deduplication":{"id":"job-%d"}}`} {
		t.Run(name, func(t *testing.T) {
			_, app, url := appOn(t, worklab.BullMQ)
			producer := app.Producer(t)
			for i := range 2 {
				producer.Add(t, 50, worklab.Job{Options: fmt.Appendf(nil, options, i)})
			}
			if r := awaitCounts(watch(t, url), 2, 0, 0); r.Arrivals.IsKnown() || r.Completions.IsKnown() {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestBullMQsLimiterCapsTheJobsInFlight(t *testing.T) {
	server, app, url := appOn(t, worklab.BullMQ)
	app.Producer(t).Add(t, 100, quick)
	app.Env = []string{`WORKER_OPTIONS={"limiter": {"max": 70, "duration": 600000}}`}
	app.Work(t)
	exporter := watch(t, url, leastRights(t, server, "BullMQ, Bull")...)
	awaitCounts(exporter, 30, 0, 0)
	if r := awaitNote(exporter, "rate limiter"); r.MaxInFlight != known(1) {
		t.Errorf("got %+v", r)
	}
}

func TestBullMQ4sMarkerIsNoJob(t *testing.T) {
	server, app, url := appOn(t, worklab.BullMQ4)
	producer := app.Producer(t)
	producer.Add(t, 1, worklab.Job{Delay: 24 * time.Hour})
	lab.Require(t, server.Says(`"Value":1`, "LLEN", "bull:mail:wait")())
	exporter := watch(t, url)
	awaitCounts(exporter, 0, 0, 1)
	producer.Add(t, 2, long)
	producer.Add(t, 1, worklab.Job{Takes: time.Hour, Priority: 3})
	awaitCounts(exporter, 3, 0, 1)
	app.Work(t)
	awaitCounts(exporter, 2, 1, 1)
}

func TestBullMQsPythonWorkersAreSeen(t *testing.T) {
	_, app, url := appOn(t, worklab.BullMQ)
	producer, exporter := app.Producer(t), watch(t, url)
	app.Framework, app.Env = worklab.BullMQPython, []string{"WORKER_NAME=pod-a"}
	app.Work(t)
	exporter.Await("q", "one idle worker", func(r reading.Reading) bool {
		return slices.Equal(r.Workers, []reading.Worker{{Tag: "pod-a", Idle: true}})
	})
	// Its jobs do not name it, so any such worker may have one.
	producer.Add(t, 1, long)
	exporter.Await("q", "no worker that counts as idle", func(r reading.Reading) bool {
		return r.InFlight == known(1) && r.Consumers == known(1) && r.IdleWorkers == known(0) && len(r.Workers) == 0
	})
}

// No release that can be installed here writes these.
func TestSidekiqLayoutsToCome(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	describe := func(name string, fields ...string) {
		server.Do(t, append([]string{"HSET", name, "beat", "1"}, fields...)...)
		server.Do(t, "SADD", "processes", name)
	}
	describe("a", "busy", "2", "info", `{"hostname":"pod-a","capsules":{"default":{"concurrency":5,"weights":{"mail":0}}}}`)
	exporter := watch(t, server.URL()+"?queue=mail&framework=sidekiq", leastRights(t, server, "Sidekiq")...)
	if r := exporter.AwaitBacklog("q", 0, 2); !slices.Equal(r.Workers, []reading.Worker{{Tag: "pod-a", Held: 2}}) || r.Concurrency != known(5) {
		t.Errorf("got %+v", r)
	}
	for _, unknown := range [][]string{
		{"busy", "0", "info", `{"hostname":"pod-b","concurrency":5,"lanes":["mail"]}`},
		{"running", "3", "info", `{"hostname":"pod-b","concurrency":5,"queues":["mail"]}`},
		{"busy", "0", "info", `{"hostname":"pod-b","queues":["mail"]}`},
		{"busy", "0", "info", "not JSON"},
	} {
		describe("b", unknown...)
		if r := awaitNote(exporter, "does not know"); r.InFlight.IsKnown() || r.ListsWorkers || r.Ready != known(0) {
			t.Errorf("%v: got %+v", unknown, r)
		}
		server.Do(t, "DEL", "b")
		exporter.AwaitBacklog("q", 0, 2)
	}
}

func TestAWrongLagAfterATrimIsNoBacklog(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Redis72)
	fill(t, server, `redis.call('XGROUP', 'CREATE', 'jobs', 'g', 0, 'MKSTREAM') for i = 1, 300 do redis.call('XADD', 'jobs', i, 'job', i) end`)
	read := func(count string) {
		server.Do(t, "XREADGROUP", "GROUP", "g", "pod-a", "COUNT", count, "NOACK", "STREAMS", "jobs", ">")
	}
	read("10")
	server.Do(t, "XTRIM", "jobs", "MAXLEN", "190")
	read("1000")
	if groups := server.Do(t, "XINFO", "GROUPS", "jobs").String(); !strings.Contains(groups, `"Value":100`) {
		t.Fatalf("the server's lag is not the wrong one: %s", groups)
	}
	exporter := watch(t, server.URL()+"?stream=jobs&group=g")
	exporter.AwaitBacklog("q", 0, 0)
	addEntries(t, server, 301, 303)
	exporter.AwaitBacklog("q", 3, 0)
}
