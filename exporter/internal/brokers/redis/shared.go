package redis

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// sharedAge is how old the answer about keys that all queues share may be.
	sharedAge = 400 * time.Millisecond
	// refusedAge is how long an optional command that was refused is left alone.
	refusedAge = time.Minute
	// maxWorkers bounds the workers that are looked up, and the running jobs.
	maxWorkers = 5000
	// pausePerItem makes a long listing rarer, which keeps it near 1% of the server's time.
	pausePerItem = 300 * time.Microsecond
	// maxClients bounds CLIENT LIST. It is the server's default limit.
	maxClients = 10_000
)

// cached is an answer that serves every queue for a while.
type cached[T any] struct {
	mu      sync.Mutex
	value   T
	err     error
	expires time.Time
}

// get calls fetch if the answer is too old. That returns how long the next one holds.
func (c *cached[T]) get(fetch func(previous T) (T, time.Duration, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.expires) {
		var age time.Duration
		c.value, age, c.err = fetch(c.value)
		c.expires = time.Now().Add(age)
	}
	return c.value, c.err
}

// sizeCheck is whether a key was small enough to list, as of the last minute.
type sizeCheck struct{ cached[struct{}] }

func (s *sizeCheck) check(measure func() error) error {
	_, err := s.get(func(none struct{}) (struct{}, time.Duration, error) { return none, refusedAge, measure() })
	return err
}

// client is a line of CLIENT LIST.
type client struct {
	host, name string
	// blocked means that it waits in a fetch.
	blocked bool
	// command is the last one that it sent.
	command string
}

// listClients returns the connections to the database. They are unknown without
// the right, which is an administrator's, in a cluster, and past maxClients.
func (r *reader) listClients(ctx context.Context) (clients []client, known bool) {
	clients, err := r.clients.get(func([]client) ([]client, time.Duration, error) {
		if l, err := r.counts.Get(ctx); err != nil || l.cluster {
			return nil, sharedAge, errSeveralSlots
		}
		if about, err := r.ask(ctx, "clients", keyless("INFO", "clients")); err == nil {
			_, rest, _ := strings.Cut(about[0].text(), "connected_clients:")
			count, _, _ := strings.Cut(rest, "\r")
			if connected, _ := strconv.Atoi(count); connected > maxClients {
				return nil, refusedAge, source.ErrReplyTooLarge
			}
		}
		replies, err := r.ask(ctx, "clients", keyless("CLIENT", "LIST"))
		if err != nil {
			return nil, refusedAge, err
		}
		text := replies[0].text()
		return parseClients(text, strconv.Itoa(r.database)), listingAge(strings.Count(text, "\n")), nil
	})
	return clients, err == nil
}

// listingAge is how long a listing of so many items holds.
func listingAge(items int) time.Duration { return max(sharedAge, time.Duration(items)*pausePerItem) }

func parseClients(text, database string) (clients []client) {
	for line := range strings.Lines(text) {
		field := func(name string) string {
			_, rest, _ := strings.Cut(line, " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		}
		if address := field("addr"); field("db") == database {
			host := strings.Trim(address[:max(strings.LastIndexByte(address, ':'), 0)], "[]")
			clients = append(clients, client{
				host: strings.Clone(host), name: strings.Clone(field("name")),
				blocked: strings.Contains(field("flags"), "b"), command: strings.Clone(field("cmd")),
			})
		}
	}
	return clients
}

// sighting is whether a queue has ever been there. Redis answers for a mistyped name as for an empty queue.
type sighting bool

func (s *sighting) note(present bool, sample *source.Sample, key string) {
	*s = *s || sighting(present || sample.Ready.Or(0)+sample.InFlight.Or(0)+sample.Delayed.Or(0) > 0)
	if !*s {
		sample.AddNote("key " + source.Quote(key) + " has not been seen yet, so the queue counts as empty; if it should have had jobs, check its name, database, framework and prefix")
	}
}

// counterLag is how long a job may be neither in the backlog nor among the completions.
const counterLag = 15 * time.Second

// arrivals follows from completions and the backlog, where no key counts them.
type arrivals struct {
	total int64
	// lost is the jobs that went without being completed, and reachedAt when the sum last made up the total.
	lost      int64
	reachedAt time.Time
}

// count sets the counters. It never takes an arrival back, so inFlight must count no job twice.
func (a *arrivals) count(m *reading.Measures, inFlight, completed int64) {
	sum := completed + m.Ready.Or(0) + inFlight + a.lost
	if sum < a.total && time.Since(a.reachedAt) > counterLag {
		a.lost, sum = a.lost+a.total-sum, a.total
	}
	if sum >= a.total {
		a.total, a.reachedAt = sum, time.Now()
	}
	m.Arrivals, m.Completions = reading.Known(a.total), reading.Known(completed)
}

const unknownWorkers = "the workers describe themselves in a way that Weir does not know, so none counts as idle; check the framework's release against docs/redis.md"

// setWorkers takes the workers from the framework's own record of them.
func setWorkers(sample *source.Sample, workers []reading.Worker) {
	var idle int64
	for _, worker := range workers {
		if worker.Idle {
			idle++
		}
	}
	sample.Workers, sample.ListsWorkers, sample.ListsJobs = workers, true, true
	sample.Consumers, sample.IdleWorkers = reading.Known(int64(len(workers))), reading.Known(idle)
}
