package importer

import (
	"regexp"
	"slices"
	"strings"
)

// framework is a job framework whose keys on Redis Weir reads.
type framework struct {
	name, defaultPrefix string
	// key matches only what is this framework's beyond fair doubt. It has the prefix and then the queue's name.
	key *regexp.Regexp
	// alsoReads are other keys that Weir counts with the queue, and adds says what that brings.
	alsoReads []string
	adds      string
	// busyBy is what shows its busy pods with no change to the worker, if anything does.
	busyBy string
}

var celery = &framework{
	name: "celery", key: regexp.MustCompile(`^()(celery)$|^()(.+)\x06\x16\d+$`), alsoReads: []string{"QUEUE", "unacked", "unacked_index"},
	adds: "every priority and prefetched tasks, and leaves out those with an ETA", busyBy: "Celery's heartbeats",
}

var frameworks = []*framework{
	{
		name: "rq", defaultPrefix: "rq", key: regexp.MustCompile(`^(rq):queue:(.+)$`), alsoReads: []string{"rq:wip:QUEUE", "rq:scheduled:QUEUE"},
		adds: "started and due jobs", busyBy: "RQ's keys",
	},
	{name: "laravel", key: regexp.MustCompile(`^(|.*[_:-])queues:([^:]+)(?::delayed|:reserved|:notify)?$`), adds: "reserved and due jobs"},
	{
		name: "bullmq", defaultPrefix: "bull", key: regexp.MustCompile(`^(.+):([^:]+):(?:wait|prioritized)$|^(.*\bbull(?:mq)?\b.*):([^:]+):(?:paused|active|delayed)$`),
		alsoReads: []string{"PREFIX:QUEUE:paused", "PREFIX:QUEUE:active", "PREFIX:QUEUE:delayed"},
		adds:      "active, prioritized and due jobs (write framework=bull for the older Bull)",
	},
	{name: "dramatiq", defaultPrefix: "dramatiq", key: regexp.MustCompile(`^(dramatiq):([^.:]+)(?:\.DQ)?(?:\.msgs)?$`), adds: "running and delayed messages"},
	// With a prefix, such a key may as well be Resque's or anybody's.
	{name: "sidekiq", key: regexp.MustCompile(`^()queue:(.+)$`), alsoReads: []string{"schedule", "retry"}, adds: "running and due jobs", busyBy: "Sidekiq's keys"},
	celery,
}

// redisKey is a trigger's key as Weir will read it. A plain key has no framework, and is its own queue.
type redisKey struct {
	framework     *framework
	prefix, queue string
}

func recognize(key string) redisKey {
	for _, f := range frameworks {
		if f.key.MatchString(key) {
			return redisKey{f, f.key.ReplaceAllString(key, "$1$3"), f.key.ReplaceAllString(key, "$2$4")}
		}
	}
	return redisKey{queue: key}
}

func isCeleryUnacked(key string) bool { return key == "unacked" || key == "unacked_index" }

// recognizeAmong also goes by the keys of the object's other triggers on the same database. Shared
// means that the key is one that another trigger's queue counts already.
func recognizeAmong(key string, all []string) (found redisKey, shared bool) {
	alone := func(key string) redisKey {
		k := recognize(key)
		if k.framework == nil && !isCeleryUnacked(key) && slices.ContainsFunc(all, isCeleryUnacked) {
			k.framework = celery
		}
		return k
	}
	if found = alone(key); found.framework != nil {
		return found, false
	}
	for _, other := range all {
		k := alone(other)
		filled := strings.NewReplacer("PREFIX", k.prefix, "QUEUE", k.queue)
		if k.framework != nil && slices.ContainsFunc(k.framework.alsoReads, func(form string) bool { return filled.Replace(form) == key }) {
			return k, key != k.queue
		}
	}
	return found, false
}
