package redis_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/redislab"
	"github.com/weirscale/weir/shared/reading"
)

// fill runs a script that makes more or larger values than a producer could in a test's time.
func fill(t *testing.T, server *redislab.Server, script string) {
	t.Helper()
	server.Do(t, "EVAL", script, "0")
}

// stat returns a number of INFO, or 0 if it has none of that name.
func stat(t *testing.T, server *redislab.Server, name string) int {
	t.Helper()
	text, _ := server.Do(t, "INFO", "everything").ToString()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `[:=](\d+)`).FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1])
	return number
}

// The server has room for less than one of the large jobs, so reading any would get keys evicted.
func TestLargeJobsAreNotReadWhateverTheirOrder(t *testing.T) {
	t.Parallel()
	const small, large = `'{"queue":"mail"}'`, `string.rep('x', 12e6)`
	for name, c := range map[string]struct {
		query, script   string
		ready, inFlight reading.Value[int64]
		note            string
	}{
		"Celery, small tasks first": {
			"queue=mail&framework=celery", `for i = 1, 28 do redis.call('LPUSH', 'mail', i <= 25 and ` + small + ` or ` + large + `) end`,
			known(28), known(0), "tasks with an ETA count as work",
		},
		"Celery, one large task among many": {
			"queue=mail&framework=celery", `for i = 1, 20000 do redis.call('LPUSH', 'mail\6\0223', i == 2 and ` + large + ` or 'x') end`,
			known(20_000), known(0), "tasks with an ETA count as work",
		},
		"Celery, a held task": {
			"queue=mail&framework=celery", `redis.call('HSET', 'unacked', 'a', ` + large + `)`,
			known(0), known(1), "tasks of unknown queues",
		},
		"Sidekiq's first job": {
			"queue=mail&framework=sidekiq", `redis.call('LPUSH', 'queue:mail', ` + large + `, ` + small + `)`,
			known(2), known(0), "age is not read",
		},
		"Sidekiq's retry": {
			"queue=mail&framework=sidekiq", `redis.call('ZADD', 'retry', 1, ` + large + `)`,
			known(1), known(0), "retries are unknown",
		},
		"Sidekiq's running job": {
			"queue=mail&framework=sidekiq", `redis.call('SADD', 'processes', 'p') redis.call('HSET', 'p:work', 't', ` + large + `)
			redis.call('HSET', 'p', 'busy', 1, 'beat', 1, 'info', '{"hostname":"a","concurrency":2,"queues":["mail","sms"]}')`,
			known(0), known(1), "count for each of their queues",
		},
		"BullMQ's options": {
			"queue=mail&framework=bullmq", `redis.call('LPUSH', 'bull:mail:wait', 1) redis.call('HSET', 'bull:mail:1', 'timestamp', 1, 'opts', ` + large + `)`,
			known(1), known(0), "",
		},
		"the IDs of RQ's running jobs": {
			"queue=mail&framework=rq", `redis.call('LPUSH', 'rq:queue:mail:intermediate', ` + large + `) redis.call('ZADD', 'rq:wip:mail', 1, ` + large + `)`,
			known(0), known(2), "",
		},
		"the names of RQ's workers": {
			"queue=mail&framework=rq", `redis.call('SADD', 'rq:workers:mail', ` + large + `)`,
			known(0), known(0), "is over 4 MiB",
		},
		"the names of Sidekiq's processes": {
			"queue=mail&framework=sidekiq", `redis.call('SADD', 'processes', ` + large + `)`,
			known(0), reading.Value[int64]{}, "is over 4 MiB",
		},
		"a stream with no lag": {
			"stream=mail&group=g", `for i = 1, 3 do redis.call('XADD', 'mail', i, 'job', i == 1 and ` + large + ` or 'x') end
			redis.call('XGROUP', 'CREATE', 'mail', 'g', 0) redis.call('XDEL', 'mail', 2)`,
			reading.Value[int64]{}, known(0), "cannot be counted",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redislab.New(t, redislab.Redis)
			fill(t, server, c.script)
			server.Do(t, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", strconv.Itoa(stat(t, server, "used_memory")+6<<20))
			exporter := watch(t, server.URL()+"?"+c.query)
			exporter.Await("q", "the counts, and a note", func(r reading.Reading) bool {
				return r.Ready == c.ready && r.InFlight == c.inFlight && strings.Contains(r.Note, c.note)
			})
			exporter.AwaitRequests("read", 5)
			if evicted, sent := stat(t, server, "evicted_keys"), stat(t, server, "total_net_output_bytes"); evicted > 0 || sent == 0 || sent > 1<<20 {
				t.Errorf("%d keys were evicted, and %d bytes sent", evicted, sent)
			}
		})
	}
}

func TestACompressedListIsNotTakenForSmall(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey, "list-compress-depth 1")
	fill(t, server, `for i = 1, 20 do redis.call('LPUSH', 'mail', string.rep('x', 1e6)) end`)
	awaitNote(watch(t, server.URL()+"?queue=mail&framework=celery"), "compresses lists")
}

func TestAskedToALargeKeyIsReadOneJobAtATime(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	fill(t, server, `for i = 1, 30 do redis.call('LPUSH', 'mail', '{"headers":{"eta":"2999-01-01T00:00:00"},"body":"' .. string.rep('x', 1e6) .. '"}') end`)
	watch(t, server.URL()+"?queue=mail&framework=celery", "READ_PAYLOADS=true").Await("q", "30 delayed", func(r reading.Reading) bool { return r.Delayed == known(30) })
	if sent := stat(t, server, "total_net_output_bytes"); sent > 6<<20 {
		t.Errorf("%d bytes were sent", sent)
	}
	fill(t, server, `redis.call('LPUSH', 'huge', string.rep('x', 40e6))`)
	if r := awaitNote(watch(t, server.URL()+"?queue=huge&framework=celery", "READ_PAYLOADS=true"), "larger than 32 MiB"); r.Ready != known(1) {
		t.Errorf("got %+v", r)
	}
}

func TestAFullServerIsRead(t *testing.T) {
	t.Parallel()
	for _, flavor := range []redislab.Flavor{redislab.OldRedis, redislab.Redis72, redislab.Valkey} {
		t.Run("on-"+string(flavor), func(t *testing.T) {
			t.Parallel()
			server := redislab.New(t, flavor)
			fill(t, server, `redis.call('LPUSH', 'bull:mail:wait', 1, 2) redis.call('LPUSH', 'bull:mail:active', 3) redis.call('LPUSH', 'jobs', 'a')`)
			server.Do(t, "CONFIG", "SET", "maxmemory", "1")
			if _, err := server.Try("LPUSH", "jobs", "b"); err == nil {
				t.Fatal("the server is not full")
			}
			watch(t, server.URL()+"?queue=mail&framework=bullmq").AwaitBacklog("q", 2, 1)
			testbed.Start(t, variables(server.URL()+"?queue=jobs")...).Await("q", "1 ready", ready(1))
		})
	}
}

func TestDepartedConsumersAreNotListed(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Redis)
	addEntries(t, server, 1, 5)
	fill(t, server, `redis.call('XGROUP', 'CREATE', 'jobs', 'g', 0) for i = 1, 100000 do redis.call('XGROUP', 'CREATECONSUMER', 'jobs', 'g', 'gone-' .. i) end`)
	server.Do(t, "XREADGROUP", "GROUP", "g", "pod-a", "COUNT", "2", "STREAMS", "jobs", ">")
	exporter := watch(t, server.URL()+"?stream=jobs&group=g", leastRights(t, server, "Streams")...)
	exporter.Await("q", "only the busy consumer", func(r reading.Reading) bool {
		return r.Ready == known(3) && slices.Equal(r.Workers, []reading.Worker{{Tag: "pod-a", Held: 2}})
	})
	exporter.AwaitRequests("read", 5)
	// These two go through every consumer.
	if calls := stat(t, server, "cmdstat_xinfo|consumers:calls") + stat(t, server, "cmdstat_memory|usage:calls"); calls > 0 || stat(t, server, "cmdstat_xpending:calls") == 0 {
		t.Errorf("%d calls went through the consumers", calls)
	}
}

func TestTooManyHeldTasksKeepOneWorker(t *testing.T) {
	t.Parallel()
	// The first are too many to list, and the second too many to read at once after a restart.
	for _, held := range []string{"20001", "15000"} {
		server := redislab.New(t, redislab.Valkey)
		fill(t, server, `for i = 1, `+held+` do redis.call('HSET', 'unacked', i, '[{"headers":{"eta":"2999-01-01T00:00:00Z"}},"","mail"]') end`)
		if r := awaitNote(watch(t, server.URL()+"?queue=other&framework=celery"), "unknown queues"); r.Ready != known(0) || r.InFlight != known(1) {
			t.Errorf("with %s held, got %+v", held, r)
		}
	}
}

func TestTooManyWorkersAreUnknownAndTheLimitIsNamed(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	fill(t, server, `for i = 1, 6000 do redis.call('SADD', 'processes', i) redis.call('SADD', 'rq:workers:mail', i) end
		redis.call('LPUSH', 'queue:mail', 'a') redis.call('LPUSH', 'rq:queue:mail', 'a')`)
	for _, framework := range []string{"sidekiq", "rq"} {
		if r := awaitNote(watch(t, server.URL()+"?queue=mail&framework="+framework), "over 5000 members"); r.Ready != known(1) || r.Consumers.IsKnown() || r.ListsWorkers {
			t.Errorf("%s: got %+v", framework, r)
		}
	}
}

func TestWithoutTheRightToMeasureNoJobIsRead(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	server.Do(t, "LPUSH", "mail", "{}")
	login := leastRights(t, server, "Celery")
	server.Do(t, "ACL", "SETUSER", "weir", "-memory", "-hstrlen", "-scard")
	exporter := watch(t, server.URL()+"?queue=mail&framework=celery", login...)
	if r := awaitNote(exporter, "+memory|usage"); r.Ready != known(1) || !r.Whole() || stat(t, server, "cmdstat_lrange:calls") > 0 {
		t.Errorf("got %+v", r)
	}
	server.Do(t, "HSET", "unacked", "a", "[]")
	awaitNote(exporter, "'hstrlen'")
}

func TestEveryQueueHearsThousandsOfWorkers(t *testing.T) {
	t.Parallel()
	const queues, workers = 200, 4000
	server := redislab.New(t, redislab.Valkey)
	exporter := testbed.Start(t, "WEIR_BROKER_B_URL="+server.URL()+"?framework=celery")
	for i := range queues {
		exporter.Latest(fmt.Sprint("b/q", i))
	}
	lab.Eventually(t, "a listener", server.Says("worker.heartbeat", "PUBSUB", "CHANNELS"))
	publish := []string{"EVAL", "for _, event in ipairs(ARGV) do redis.call('PUBLISH', '/0.celeryev/worker.heartbeat', event) end", "0"}
	for i := range workers {
		beat := fmt.Appendf(nil, `{"hostname":"celery@orders-worker-5d8f7c9b64-%d","active":1,"freq":60}`, i)
		publish = append(publish, `{"body":"`+base64.StdEncoding.EncodeToString(beat)+`"}`)
	}
	// The exporter forgets the heartbeats when it reconnects, so each subscription is sent them once.
	served := 0
	for i := range queues {
		exporter.Await(fmt.Sprint("b/q", i), "every heartbeat", func(r reading.Reading) bool {
			if subscriptions := stat(t, server, "cmdstat_subscribe:calls"); subscriptions > served {
				server.Do(t, publish...)
				served = subscriptions
			}
			return len(r.Heartbeats) == workers
		})
	}
}
