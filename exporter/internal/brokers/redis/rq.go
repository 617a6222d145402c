package redis

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// rq reads RQ's queues. Its lists hold IDs, and each worker keeps its state in a hash.
type rq struct {
	*reader
	source.PerQueue[rqQueue]
}

type rqQueue struct {
	sighting
	arrivals
	// done is each worker's count of jobs, by its key, and completed the sum of their rises.
	done      map[string]int64
	completed int64
	// mixed means that the workers' counts include the jobs of other queues.
	mixed   bool
	workers sizeCheck
}

func newRQ(r *reader) layout { return &rq{reader: r} }

func (q *rq) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	rq, state := q.namespace("rq:"), q.State(queue.ID)
	key := rq + "queue:" + queue.ID
	var t transaction
	waiting, taken, started, head := t.add("LLEN", key), t.add("LLEN", key+":intermediate"), t.add("ZCARD", rq+"wip:"+queue.ID), t.add("LINDEX", key, "0")
	scheduled, scheduler := t.addTimers(rq+"scheduled:"+queue.ID, 1e-3, time.Now()), t.add("EXISTS", rq+"scheduler-lock:"+queue.ID)
	listed, suspended, workers := t.add("SISMEMBER", rq+"queues", key), t.add("EXISTS", rq+"suspended"), &reply{}
	unlisted := state.workers.check(func() error { return q.checkMembers(ctx, "workers", rq+"workers:"+queue.ID, maxWorkers) })
	if unlisted == nil {
		workers = t.add("SMEMBERS", rq+"workers:"+queue.ID)
	}
	// The workers' counts must be of the same moment as the lists, so a new worker takes a second try, as does a job in two lists.
	hashes := map[string]*reply{}
	takenJobs, executions := &reply{}, &reply{}
	for try, names := 0, slices.Collect(maps.Keys(state.done)); try < 2; try, names = try+1, workers.texts() {
		asked := len(t.commands)
		if forking := taken.count() > 0 && started.count() > 0; forking && taken.count()+started.count() <= maxWorkers &&
			q.checkBytes(ctx, "workers", key+":intermediate", rq+"wip:"+queue.ID) == nil {
			last := strconv.Itoa(maxWorkers - 1)
			takenJobs, executions = t.add("LRANGE", key+":intermediate", "0", last), t.add("ZRANGE", rq+"wip:"+queue.ID, "0", last)
		}
		for _, name := range names {
			if hashes[name] == nil && len(hashes) < maxWorkers {
				hashes[name] = t.add("HMGET", name, "hostname", "state", "queues", "successful_job_count", "failed_job_count")
			}
		}
		if try > 0 && len(t.commands) == asked {
			break
		}
		if err := q.snapshot(ctx, queue, &t); err != nil {
			return source.Sample{}, err
		}
	}
	takenIDs := takenJobs.texts()
	inFlight := taken.count() + started.count() - takenAndStarted(takenIDs, executions.texts())
	leastInFlight := inFlight
	if int64(len(takenIDs)) < taken.count() {
		leastInFlight = max(taken.count(), started.count()) // The keys were not compared, so a job may stand in both.
	}
	sample := source.Sample{Measures: reading.Measures{Ready: waiting.value(), InFlight: reading.Known(inFlight), Paused: suspended.count() > 0}}
	scheduled.addTo(&sample.Measures)
	live, known := state.follow(hashes, workers.texts())
	switch {
	case unlisted != nil:
		sample.AddNote(q.lost("the workers and throughput are unknown", unlisted))
	case !known:
		sample.AddNote(unknownWorkers)
	default:
		setWorkers(&sample, live)
		sample.Prefetch, sample.Concurrency = reading.Known[int64](1), reading.Known[int64](1)
		if !state.mixed {
			state.count(&sample.Measures, leastInFlight, state.completed)
		}
	}
	if id := head.text(); id != "" {
		if job, err := q.ask(ctx, "age", keyed("HMGET", rq+"job:"+id, "enqueued_at")); err == nil {
			if at, err := time.Parse(time.RFC3339, job[0].at(0).text()); err == nil {
				sample.OldestUnixMilli = earlier(sample.OldestUnixMilli, at.UnixMilli())
			}
		}
	}
	state.note(listed.count() > 0 || len(sample.Workers) > 0, &sample, key)
	if scheduled.due.count() > 0 && len(sample.Workers) > 0 && scheduler.count() == 0 {
		sample.AddNote("jobs are due that no worker will take: start the workers with --with-scheduler")
	}
	return sample, nil
}

// takenAndStarted counts the jobs that stand in both keys. A worker registers an
// execution, named JOB:ID, before it forks, and only the child takes the job off the list.
func takenAndStarted(taken, executions []string) (both int64) {
	slices.Sort(taken)
	for _, execution := range executions {
		job, _, _ := strings.Cut(execution, ":")
		if _, found := slices.BinarySearch(taken, job); found {
			both++
		}
	}
	return both
}

// follow adds up what the workers have done, and returns the live ones. The hash of
// one that has left lasts a minute, and has its last jobs. Known is false if one could not be read.
func (q *rqQueue) follow(hashes map[string]*reply, listed []string) (workers []reading.Worker, known bool) {
	done, mixed := map[string]int64{}, false
	known = len(listed) <= maxWorkers
	slices.Sort(listed)
	for _, key := range slices.Sorted(maps.Keys(hashes)) {
		about := hashes[key]
		jobs, state := about.at(3).count()+about.at(4).count(), about.at(1).text()
		if q.done != nil {
			q.completed += max(jobs-q.done[key], 0)
		}
		if _, live := slices.BinarySearch(listed, key); !live {
			continue
		}
		// The set keeps a killed worker for longer than its hash lasts.
		done[key] = jobs
		switch host := about.at(0).text(); state {
		case "busy":
			workers = append(workers, reading.Worker{Tag: host, Held: 1})
		case "idle", "started", "starting", "suspended":
			workers = append(workers, reading.Worker{Tag: host, Idle: true})
		default:
			known = known && state == "" && host == ""
		}
		mixed = mixed || strings.Contains(about.at(2).text(), ",")
	}
	if q.done = done; len(workers) > 0 {
		q.mixed = mixed
	}
	return workers, known
}

func (q *rq) list(ctx context.Context, _ string, found func(string)) error {
	rq := q.namespace("rq:")
	return q.listMembers(ctx, rq+"queues", rq+"queue:", found)
}
