package rabbitmq_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/rabbitlab"
	"github.com/weirscale/weir/internal/lab/worklab"
	"github.com/weirscale/weir/shared/reading"
)

func TestCeleryIsRecognised(t *testing.T) {
	t.Parallel()
	for name, app := range map[string]struct {
		newest bool
		flags  []string
	}{"oldest": {}, "newest, without gossip": {true, []string{"--without-gossip", "--without-mingle"}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := newVhost(t, rabbit.Get(t))
			v.declare("other", "classic")
			v.consume("other", "a", false)
			celery := worklab.App{Framework: worklab.Celery, URL: v.URL(v.name), Queue: "mail", Concurrency: 2, Newest: app.newest}
			celery.Producer(t).Add(t, 1, worklab.Job{Takes: time.Hour})
			celery.Work(t, append(app.flags, "--hostname=celery@pod-a")...)
			busy := func(r reading.Reading) bool {
				return r.HearsWorkers && slices.Equal(r.Heartbeats, []reading.Heartbeat{{Hostname: "celery@pod-a", Running: 1}})
			}

			exporter := v.export()
			// The older release limits its whole channel, which this broker does not show.
			exporter.Await("main/mail", "its heartbeat and prefetch", func(r reading.Reading) bool { return busy(r) && app.newest == (r.Prefetch.Or(0) == 8) })
			if r := exporter.Await("main/other", "its consumer", func(r reading.Reading) bool { return r.Prefetch.IsKnown() }); r.HearsWorkers {
				t.Errorf("another program's queue is taken for Celery's: %+v", r)
			}
			v.export("WEIR_BROKER_MAIN_MANAGEMENT_URL=off").Await("main/mail", "its heartbeat, without the API", busy)

			lab.Require(t, v.SetUser(v.name, "secret", "monitoring"))
			lab.Require(t, v.Permit(v.name, v.name, rabbitlab.Permissions{Write: "^mail$"}))
			deaf := v.export("WEIR_BROKER_MAIN_URL=amqp://" + v.name + ":secret@" + v.Address + "/" + v.name)
			deaf.Await("main/mail", "the rights to grant", func(r reading.Reading) bool {
				return r.HearsWorkers && len(r.Heartbeats) == 0 && strings.Contains(r.Note, "grant the user read on celeryev")
			})
		})
	}
}

func TestDramatiqsThreadsShowInItsPrefetch(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	exporter := v.export()
	for queue, c := range map[string]struct {
		env               []string
		prefetch, threads int64
	}{"stock": {nil, 6, 3}, "changed": {[]string{"dramatiq_queue_prefetch=4"}, 4, 0}} {
		worklab.App{Framework: worklab.Dramatiq, URL: v.URL(v.name), Queue: queue, Concurrency: 3, Env: c.env}.Work(t)
		exporter.Await("main/"+queue+".DQ", "the delay queue's prefetch", func(r reading.Reading) bool { return r.Prefetch.Or(0) == 3000 })
		exporter.Await("main/"+queue, "the prefetch and the threads", func(r reading.Reading) bool {
			return r.Prefetch.Or(0) == c.prefetch && r.Concurrency.Or(0) == c.threads
		})
	}
}

func TestDramatiqsDelayQueueCountsAsDelayed(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	app := worklab.App{Framework: worklab.Dramatiq, URL: v.URL(v.name), Queue: "mail"}
	producer := app.Producer(t)
	producer.Add(t, 2, worklab.Job{Delay: time.Hour})
	awaitDelayed := func(exporter *testbed.Exporter, queue string, count int64) {
		t.Helper()
		exporter.Await(queue, "delayed messages that keep a worker", func(r reading.Reading) bool {
			return r.Ready.Or(1) == 0 && r.Delayed.Or(0) == count && !r.LongDelays
		})
	}
	exporter := v.export()
	awaitDelayed(exporter, "main/mail", 2)
	awaitDelayed(v.export("WEIR_BROKER_MAIN_MANAGEMENT_URL=off"), "main/mail", 2)

	app.Work(t)
	exporter.AwaitBacklog("main/mail.DQ", 0, 2)
	producer.Add(t, 1, worklab.Job{Delay: time.Hour})
	awaitDelayed(exporter, "main/mail", 3)

	// Among many queues they come from a listing.
	many := v.export()
	for _, name := range []string{"a", "b", "c", "d"} {
		v.declare(name, "classic")
		many.Latest("main/" + name)
	}
	awaitDelayed(many, "main/mail", 3)
	many.AwaitRequests("queues.totals", 3)
	if mail, plain := many.Latest("main/mail"), many.AwaitBacklog("main/a", 0, 0); mail.Delayed.Or(0) != 3 || plain.Delayed.IsKnown() {
		t.Errorf("got %+v and %+v", mail, plain)
	}
}
