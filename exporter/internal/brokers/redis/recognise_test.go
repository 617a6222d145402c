package redis_test

import (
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

func TestAPlainKeyIsCountedByItsType(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *redislab.Server) {
		exporter := watch(t, server.URL()+"?queue=jobs")
		for size, add := range []string{
			`'ZADD', 'jobs', 1, 'a'`, `'HSET', 'jobs', 'a', 1, 'b', 2`, `'SADD', 'jobs', 'a', 'b', 'c'`, `'LPUSH', 'jobs', 1, 2, 3, 4`,
		} {
			fill(t, server, `redis.call('DEL', 'jobs') redis.call(`+add+`)`)
			exporter.Await("q", "its size", ready(int64(size+1)))
		}
	})
}

func TestCeleryIsRecognised(t *testing.T) {
	onEachRelease(t, worklab.Celery, func(t *testing.T, server *redislab.Server, app worklab.App, _ string) {
		url := server.URL() + "?queue=mail"
		exporter := watch(t, url, leastRights(t, server, "Celery")...)
		exporter.Await("q", "a plain list", func(r reading.Reading) bool { return r.ReadyOnly })
		producer := app.Producer(t)
		producer.Add(t, 1, worklab.Job{Takes: time.Hour, Priority: 6})
		producer.Add(t, 2, later)
		awaitCounts(exporter, 1, 0, 2)
		watch(t, url+"&framework=list").Await("q", "only the list", func(r reading.Reading) bool { return r.Ready == known(2) && r.ReadyOnly && r.Note == "" })
		app.Work(t, "--hostname=celery@pod-a")
		exporter.Await("q", "a heartbeat", running(1))

		server.Do(t, "LPUSH", "other", "a")
		watch(t, server.URL()+"?queue=other").Await("q", "a plain list beside it", func(r reading.Reading) bool { return r.Ready == known(1) && !r.HearsWorkers })
	})
}

func TestWithFewRightsAFrameworksKeyIsCountedWithANote(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	server.Do(t, "ACL", "SETUSER", "weir", "on", ">secret", "%R~*", "+multi", "+exec", "+llen")
	for key, framework := range map[string]string{"celery": "celery", "app_queues:default": "laravel", "dramatiq:default": "dramatiq"} {
		server.Do(t, "LPUSH", key, "a")
		if r := awaitNote(watch(t, server.URL()+"?queue="+key, "USERNAME=weir", "PASSWORD=secret"), "framework="+framework); r.Ready != known(1) {
			t.Errorf("got %+v", r)
		}
	}
}

func TestOneKeyOfAFrameworksQueueGetsANote(t *testing.T) {
	t.Parallel()
	for framework, key := range map[string]string{worklab.RQ: "rq:queue:mail", worklab.Sidekiq: "queue:mail", worklab.BullMQ: "bull:mail:wait"} {
		t.Run(framework, func(t *testing.T) {
			server, app, _ := appOn(t, framework)
			app.Producer(t).Add(t, 2, long)
			app.Work(t)
			watch(t, server.URL()+"?queue="+key).Await("q", "a note", func(r reading.Reading) bool {
				return r.Ready == known(1) && strings.Contains(r.Note, "with framework="+framework)
			})
		})
	}
}

func TestLaravel(t *testing.T) {
	server, app, url := appOn(t, worklab.Laravel)
	const prefix = "&prefix=shop-database-"
	named := watch(t, url+prefix, leastRights(t, server, "Laravel")...)
	// At this interval only a push can have it read.
	plain := testbed.Start(t, variables(server.URL()+"?queue=shop-database-queues:mail", "POLL_INTERVAL=7h")...)
	plain.Want(stream.Want{Queue: "q", Asleep: true})
	lab.Eventually(t, "tracked keys", server.Says("tracking_total_keys:4", "INFO", "stats"))
	awaitNote(named, "shop-database-queues:mail has not been seen")

	producer := app.Producer(t)
	producer.Add(t, 1, later)
	awaitCounts(plain, 0, 0, 1)
	discovered(t, server.URL()+"?framework=laravel"+prefix, "mail")
	producer.Add(t, 1, worklab.Job{Takes: time.Hour, Delay: 2 * time.Second})
	if r := awaitCounts(named, 1, 0, 1); !r.LongDelays || r.Note != "" {
		t.Errorf("got %+v", r)
	}
	producer.Add(t, 2, quick)
	awaitCounts(named, 3, 0, 1)
	discovered(t, server.URL()+"?framework=laravel"+prefix, "mail")
	worker := app.Work(t)
	awaitCounts(named, 0, 1, 1)
	worker.Kill()
	awaitCounts(watch(t, url+prefix), 0, 1, 1)
}

func TestDramatiq(t *testing.T) {
	server, app, url := appOn(t, worklab.Dramatiq)
	named, plain := watch(t, url, leastRights(t, server, "Dramatiq")...), watch(t, server.URL()+"?queue=dramatiq:mail")
	producer := app.Producer(t)
	producer.Add(t, 2, later)
	if r := awaitCounts(plain, 0, 0, 2); r.LongDelays {
		t.Errorf("no worker would be kept: %+v", r)
	}
	discovered(t, server.URL()+"?framework=dramatiq", "mail")
	producer.Add(t, 3, quick)
	producer.Add(t, 1, long)
	awaitCounts(named, 4, 0, 2)
	app.Concurrency = 4
	app.Work(t)
	awaitCounts(named, 0, 1, 2)
}
