package redis_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/redislab"
	"github.com/weirscale/weir/internal/lab/worklab"
	"github.com/weirscale/weir/shared/reading"
)

// Every key in these tests is written by the framework itself, and read with the rights that the docs give.

// onEachRelease runs a test with the oldest release of a framework that the docs name, and with the newest.
func onEachRelease(t *testing.T, framework string, test func(*testing.T, *redislab.Server, worklab.App, string)) {
	t.Parallel()
	for _, release := range []string{"oldest", "newest"} {
		t.Run(release, func(t *testing.T) {
			server, app, url := appOn(t, framework)
			app.Newest = release == "newest"
			test(t, server, app, url)
		})
	}
}

func appOn(t *testing.T, framework string) (*redislab.Server, worklab.App, string) {
	t.Helper()
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	app := worklab.App{Framework: framework, URL: server.URL(), Queue: "mail"}
	return server, app, server.URL() + "?queue=mail&framework=" + strings.TrimRight(framework, "45")
}

func assertAge(t *testing.T, r reading.Reading, from, to time.Time) {
	t.Helper()
	if oldest := r.OldestUnixMilli.Or(0); oldest < from.UnixMilli() || oldest > to.UnixMilli() {
		t.Errorf("the oldest job is not from between %v and %v: %+v", from, to, r)
	}
}

func TestBullMQAndBull(t *testing.T) {
	t.Parallel()
	for _, framework := range []string{worklab.BullMQ, worklab.BullMQ5, worklab.Bull} {
		t.Run(framework, func(t *testing.T) {
			server, app, url := appOn(t, framework)
			producer, began := app.Producer(t), time.Now()
			producer.Add(t, 2, quick)
			producer.Add(t, 1, worklab.Job{Takes: time.Hour, Priority: 5})
			first := time.Now() // Bull puts that one at the head.
			producer.Add(t, 1, worklab.Job{Takes: time.Hour, Delay: time.Second})
			producer.Add(t, 3, later)
			exporter := watch(t, url, leastRights(t, server, "BullMQ, Bull")...)
			// With no worker to move it, the job that is due is still among the delayed ones.
			r := awaitCounts(exporter, 4, 0, 3)
			if assertAge(t, r, began, first); r.Arrivals != known(4) || r.Completions != known(0) || r.Consumers.IsKnown() || r.Note != "" {
				t.Errorf("got %+v", r)
			}
			discovered(t, strings.Replace(url, "queue=mail&", "", 1), "mail")

			app.Concurrency, app.Env = 3, []string{"WORKER_NAME=pod-a"}
			app.Work(t)
			if r := awaitCounts(exporter, 0, 2, 3); r.Arrivals != known(4) || r.Completions != known(2) {
				t.Errorf("got %+v", r)
			}
			app.Env = []string{"WORKER_NAME=pod-b"}
			app.Work(t)
			r = watch(t, url).Await("q", "two workers", func(r reading.Reading) bool { return r.Consumers == known(2) })
			if want := []reading.Worker{{Tag: "pod-a", Held: 2}, {Tag: "pod-b", Idle: true}}; framework != worklab.Bull && !slices.Equal(r.Workers, want) || r.ListsWorkers != (framework != worklab.Bull) {
				t.Errorf("got %+v", r)
			}

			producer.Add(t, 1, worklab.Job{Pause: true})
			producer.Add(t, 2, quick)
			if r := awaitCounts(exporter, 2, 2, 3); !r.Paused {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestRQ(t *testing.T) { onEachRelease(t, worklab.RQ, testRQ) }

func testRQ(t *testing.T, server *redislab.Server, app worklab.App, url string) {
	exporter := watch(t, url, leastRights(t, server, "RQ")...)
	awaitNote(exporter, "rq:queue:mail has not been seen")
	producer, began := app.Producer(t), time.Now()
	producer.Add(t, 2, quick)
	first := time.Now()
	producer.Add(t, 1, long)
	producer.Add(t, 1, worklab.Job{Delay: 2 * time.Second})
	producer.Add(t, 3, later)
	assertAge(t, awaitCounts(exporter, 4, 0, 3), began, first)
	discovered(t, server.URL()+"?framework=rq", "mail")

	busy := app.Work(t)
	awaitCounts(exporter, 1, 1, 3)
	// A worker says that it is busy only after it has taken its job.
	exporter.Await("q", "the worker in its third job, and a note", func(r reading.Reading) bool {
		return r.Completions == known(2) && slices.Equal(r.Workers, []reading.Worker{{Tag: hostname(t), Held: 1}}) && strings.Contains(r.Note, "--with-scheduler")
	})
	app.Work(t, "--with-scheduler")
	exporter.Await("q", "three done, and one worker idle", func(r reading.Reading) bool {
		return r.Completions == known(3) && r.Arrivals == known(4) && r.Consumers == known(2) && r.IdleWorkers == known(1) && r.Note == ""
	})

	// A killed worker's job is still to be done.
	busy.Kill()
	server.Do(t, "SET", "rq:suspended", "1")
	exporter.Await("q", "a pause", func(r reading.Reading) bool { return r.Paused && r.InFlight == known(1) })
}

// While a worker forks, its job is both taken and started. The test makes that moment last.
func TestRQCountsAJobOnceWhileItsWorkerForks(t *testing.T) {
	server, app, url := appOn(t, worklab.RQ)
	app.Producer(t).Add(t, 2, long)
	server.Do(t, "COPY", "rq:queue:mail", "both")
	app.Work(t)
	awaitCounts(watch(t, url), 1, 1, 0)
	lab.Eventually(t, "the fork", server.Says(`"Value":0`, "EXISTS", "rq:queue:mail:intermediate"))
	server.Do(t, "RENAME", "both", "rq:queue:mail:intermediate")
	server.Do(t, "DEL", "rq:queue:mail")
	if r := awaitCounts(watch(t, url), 0, 2, 0); r.Arrivals != known(2) {
		t.Errorf("got %+v", r)
	}
}

func TestRQWorkersOfSeveralQueuesGiveNoThroughput(t *testing.T) {
	_, app, url := appOn(t, worklab.RQ)
	app.Queue = "mail,sms"
	app.Work(t)
	watch(t, url).Await("q", "a worker, and no counters", func(r reading.Reading) bool {
		return r.Consumers == known(1) && !r.Completions.IsKnown() && !r.Arrivals.IsKnown()
	})
}

func TestSidekiq(t *testing.T) { onEachRelease(t, worklab.Sidekiq, testSidekiq) }

func testSidekiq(t *testing.T, server *redislab.Server, app worklab.App, url string) {
	exporter := watch(t, url, leastRights(t, server, "Sidekiq")...)
	producer, began := app.Producer(t), time.Now()
	producer.Add(t, 2, quick)
	first := time.Now()
	producer.Add(t, 1, long)
	producer.Add(t, 1, worklab.Job{Delay: time.Second})
	producer.Add(t, 3, later)
	assertAge(t, awaitCounts(exporter, 4, 0, 3), began, first)

	app.Concurrency, app.Queue = 3, "mail,sms"
	app.Work(t)
	r := exporter.Await("q", "three done", func(r reading.Reading) bool { return r.Completions == known(3) && r.InFlight == known(1) })
	if want := []reading.Worker{{Tag: hostname(t), Held: 1}}; !slices.Equal(r.Workers, want) || r.Ready != known(0) || r.Arrivals != known(4) || r.Concurrency != known(3) {
		t.Errorf("got %+v", r)
	}

	// The jobs of another queue share the process, the schedule and the counter.
	app.Queue = "sms"
	other := app.Producer(t)
	other.Add(t, 1, long)
	other.Add(t, 5, later)
	awaitCounts(watch(t, strings.Replace(url, "mail", "sms", 1)), 0, 1, 5)
	exporter.Await("q", "only its own jobs", func(r reading.Reading) bool {
		return r.Workers[0].Held == 2 && r.InFlight == known(1) && r.Delayed == known(3) && !r.Completions.IsKnown()
	})
	discovered(t, server.URL()+"?framework=sidekiq", "mail", "sms")
}

func TestSidekiqThreadsShowAJobBeforeItsProcessDoes(t *testing.T) {
	onEachRelease(t, worklab.Sidekiq, testSidekiqThreads)
}

func testSidekiqThreads(t *testing.T, _ *redislab.Server, app worklab.App, url string) {
	app.Concurrency = 2
	producer, exporter := app.Producer(t), watch(t, url)
	app.Work(t)
	exporter.Await("q", "one idle worker", func(r reading.Reading) bool {
		return slices.Equal(r.Workers, []reading.Worker{{Tag: hostname(t), Idle: true}})
	})
	producer.Add(t, 1, long)
	exporter.Await("q", "a busy address", func(r reading.Reading) bool {
		return slices.Contains(r.Workers, reading.Worker{Host: "127.0.0.1", Held: 1})
	})
}

func TestSidekiqDueJobsWakeOneFleetWithoutPayloads(t *testing.T) {
	server, app, _ := appOn(t, worklab.Sidekiq)
	app.Queue = "sms"
	app.Producer(t).Add(t, 2, worklab.Job{Delay: time.Second})
	exporter := testbed.Start(t, "WEIR_BROKER_B_URL="+server.URL()+"?framework=sidekiq", "WEIR_BROKER_B_READ_PAYLOADS=false")
	exporter.AwaitBacklog("b/mail", 1, 0)
	if r := exporter.AwaitBacklog("b/sms", 0, 0); r.Delayed.IsKnown() || !strings.Contains(r.Note, "_READ_PAYLOADS") || exporter.Requests("payloads") > 0 {
		t.Errorf("got %+v", r)
	}
}

func running(count int64) func(reading.Reading) bool {
	return func(r reading.Reading) bool {
		return slices.Equal(r.Heartbeats, []reading.Heartbeat{{Hostname: "celery@pod-a", Running: count}})
	}
}

func TestCelery(t *testing.T) { onEachRelease(t, worklab.Celery, testCelery) }

func testCelery(t *testing.T, server *redislab.Server, app worklab.App, url string) {
	exporter := watch(t, url, leastRights(t, server, "Celery")...)
	producer := app.Producer(t)
	for priority := range 14 {
		producer.Add(t, 1, worklab.Job{Takes: time.Hour, Priority: priority % 10})
	}
	awaitCounts(exporter, 14, 0, 0)

	// Two run, in no key, and eight are prefetched.
	app.Concurrency = 2
	app.Work(t, "--hostname=celery@pod-a")
	awaitCounts(exporter, 4, 8, 0)
	if r := exporter.Await("q", "a heartbeat", running(2)); r.Note != "" || r.Arrivals.IsKnown() || r.OldestUnixMilli.IsKnown() {
		t.Errorf("got %+v", r)
	}
	awaitCounts(watch(t, strings.Replace(url, "mail", "sms", 1)), 0, 0, 0)
	discovered(t, server.URL()+"?framework=celery", "mail")
	blind := watch(t, strings.Replace(url, "mail", "sms", 1), "READ_PAYLOADS=false")
	if r := blind.AwaitBacklog("q", 0, 1); r.Delayed.IsKnown() || !strings.Contains(r.Note, "unknown queues") || blind.Requests("payloads") > 0 {
		t.Errorf("got %+v", r)
	}
}

func TestCeleryTasksForLaterAreNeverWork(t *testing.T) {
	server, app, url := appOn(t, worklab.Celery)
	app.Env = []string{`TRANSPORT_OPTIONS={"global_keyprefix": "shop:", "sep": ":", "priority_steps": [0, 1, 2]}`}
	producer := app.Producer(t)
	producer.Add(t, 20, worklab.Job{Delay: time.Hour, Priority: 1})
	exporter := watch(t, url+"&prefix=shop:&sep=:&priority_steps=0,1,2")
	awaitCounts(exporter, 0, 0, 20)

	worker := app.Work(t, "--hostname=celery@pod-a")
	lab.Eventually(t, "the worker to hold them", server.Says(`"Value":20`, "HLEN", "shop:unacked"))
	exporter.Await("q", "a heartbeat", running(0))
	awaitCounts(exporter, 0, 0, 20)
	worker.Stop()
	lab.Eventually(t, "them to be put back", server.Says(`"Value":20`, "LLEN", "shop:mail:1"))
	awaitCounts(exporter, 0, 0, 20)

	producer.Add(t, 1, worklab.Job{Delay: 3 * time.Second})
	awaitCounts(exporter, 1, 0, 20)
}
