package redis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// sidekiq reads Sidekiq's queues. Only the waiting jobs have a key for each queue;
// sidekiq_shared.go reads the rest.
type sidekiq struct {
	*reader
	source.PerQueue[sidekiqQueue]
	processes cached[sidekiqFleet]
	timers    cached[[2]sidekiqTimers]
}

type sidekiqQueue struct {
	sighting
	arrivals
	// oldest is from the last look at the first job, and lookAt the time for the next.
	oldest reading.Value[int64]
	err    error
	lookAt time.Time
	// wanted is read for other queues too.
	wanted atomic.Bool
}

func newSidekiq(r *reader) layout { return &sidekiq{reader: r} }

func (s *sidekiq) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	key, state := s.namespace("")+"queue:"+queue.ID, s.State(queue.ID)
	// The workers are read first, so that a job that one takes meanwhile is not counted as two arrivals.
	fleet, err := s.fleet(ctx)
	if err != nil {
		return source.Sample{}, err
	}
	var t transaction
	waiting := t.add("LLEN", key)
	if err := s.snapshot(ctx, queue, &t); err != nil {
		return source.Sample{}, err
	}
	state.wanted.Store(queue.Wanted)
	sample := source.Sample{Measures: reading.Measures{Ready: waiting.value()}}
	s.addProcesses(ctx, &sample, queue, fleet)
	listed := slices.Contains(fleet.queues, queue.ID)
	// One counter serves all queues. A scheduled job arrives when it is moved to the list.
	if fleet.unknown == "" && fleet.queuesKnown && (len(fleet.queues) == 0 || len(fleet.queues) == 1 && listed) {
		state.count(&sample.Measures, sample.InFlight.Or(0), fleet.processed)
	}
	if err := s.addTimers(ctx, &sample, queue.ID, len(fleet.processes) > 0 || fleet.unknown != ""); err != nil {
		return source.Sample{}, err
	}
	s.addAge(ctx, &sample, state, key, waiting.count())
	state.note(listed || len(sample.Workers) > 0, &sample, key)
	return sample, nil
}

// sidekiqJob is all that is read of a job.
type sidekiqJob struct {
	Queue      string  `json:"queue"`
	EnqueuedAt float64 `json:"enqueued_at"`
}

// enqueued reads a time in seconds or, from Sidekiq 8, in milliseconds.
func (j sidekiqJob) enqueued() reading.Value[int64] {
	const earliestMilli, latestMilli = 1e12, 1e13
	for _, milliseconds := range []float64{j.EnqueuedAt, 1000 * j.EnqueuedAt} {
		if milliseconds >= earliestMilli && milliseconds < latestMilli {
			return reading.Known(int64(milliseconds))
		}
	}
	return reading.Value[int64]{}
}

func (s *sidekiq) addAge(ctx context.Context, sample *source.Sample, state *sidekiqQueue, key string, waiting int64) {
	if waiting == 0 {
		state.oldest, state.err = reading.Value[int64]{}, nil
	} else if time.Now().After(state.lookAt) {
		l := s.newLook()
		state.oldest = reading.Value[int64]{}
		state.err = l.each(ctx, listTail(key, waiting, 1), func(job reply) { state.oldest = decode[sidekiqJob](job.text()).enqueued() })
		state.lookAt = time.Now().Add(l.pause(state.err))
	}
	if sample.OldestUnixMilli = state.oldest; state.err != nil {
		sample.AddNote(s.lost("the oldest job's age is not read", state.err))
	}
}

func (s *sidekiq) addProcesses(ctx context.Context, sample *source.Sample, queue source.Request, fleet sidekiqFleet) {
	if fleet.unknown != "" {
		sample.AddNote(fleet.unknown)
		return
	}
	var workers []reading.Worker
	var running int64
	var threads []int64
	var shared bool
	for _, process := range fleet.byQueue[queue.ID] {
		jobs := process.running[queue.ID]
		if process.running == nil {
			jobs, shared = process.busy, shared || process.busy > 0 && len(process.queues) > 1
		}
		running, threads = running+jobs, append(threads, process.concurrency)
		workers = append(workers, reading.Worker{Tag: process.hostname, Idle: process.busy == 0, Held: process.busy})
	}
	if shared {
		sample.AddNote("the running jobs of some processes could not be read, and count for each of their queues")
	}
	sample.InFlight = reading.Known(running)
	if setWorkers(sample, workers); len(workers) == 0 {
		return
	}
	if slices.Min(threads) == slices.Max(threads) {
		// A thread takes a job only when it is free.
		sample.Prefetch, sample.Concurrency = reading.Known(threads[0]), reading.Known(threads[0])
	}
	if queue.Workers {
		clients, _ := s.listClients(ctx)
		sample.Workers = append(sample.Workers, busyAddresses(clients, slices.Min(threads))...)
	}
}

// reliableFetches are what super_fetch takes jobs with. Its idle threads poll, and so are not blocked.
var reliableFetches = []string{"lmove", "blmove", "rpoplpush", "brpoplpush"}

// busyAddresses makes up for a process telling of its jobs only every few seconds. An idle thread
// is blocked in a fetch right now, so an address with fewer of those than a process has threads is busy.
func busyAddresses(clients []client, threads int64) (workers []reading.Worker) {
	busy, polls := map[string]int64{}, map[string]bool{}
	for _, client := range clients {
		if _, seen := busy[client.host]; !seen {
			busy[client.host] = threads
		}
		if client.blocked {
			busy[client.host]--
		}
		polls[client.host] = polls[client.host] || slices.Contains(reliableFetches, client.command)
	}
	for _, host := range slices.Sorted(maps.Keys(busy)) {
		if busy[host] > 0 && !polls[host] {
			workers = append(workers, reading.Worker{Host: host, Held: busy[host]})
		}
	}
	return workers
}

func (s *sidekiq) addTimers(ctx context.Context, sample *source.Sample, queue string, anyProcess bool) error {
	sets, err := s.scheduled(ctx)
	if err != nil {
		return err
	}
	sample.Delayed, sample.LongDelays = reading.Known[int64](0), true
	var unread error
	for _, set := range sets {
		due, delayed := set.of(queue)
		// Any process moves the due jobs of every queue, so waking one fleet is enough.
		if set.err != nil && set.due > 0 && !anyProcess && s.isFirst(queue) {
			due = 1
		}
		sample.Ready, sample.Delayed, unread = sample.Ready.Plus(reading.Known(due)), sample.Delayed.Plus(delayed), cmp.Or(unread, set.err)
	}
	if unread != nil {
		sample.AddNote(s.lost("the queues of scheduled jobs and retries are unknown", unread))
	}
	return nil
}

// isFirst reports whether a queue comes first by name among those that have an autoscaler.
func (s *sidekiq) isFirst(queue string) bool {
	for other, state := range s.States {
		if other < queue && state.wanted.Load() {
			return false
		}
	}
	return s.State(queue).wanted.Load()
}

func (s *sidekiq) list(ctx context.Context, _ string, found func(string)) error {
	return s.listMembers(ctx, s.namespace("")+"queues", "", found)
}
