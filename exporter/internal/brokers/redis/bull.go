package redis

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// bullScore is what a millisecond adds to a delayed job's score. The rest orders jobs within it.
const bullScore = 4096

// maxOptionsBytes bounds the options of a job that are read for its delay.
const maxOptionsBytes = 16 << 10

// bull reads BullMQ's queues and Bull's, whose lists hold IDs and no payloads.
type bull struct {
	*reader
	source.PerQueue[bullQueue]
	// lasting ends the key that an empty queue keeps, and kind is its type.
	lasting, kind string
}

type bullQueue struct {
	sighting
	limiter limiter
	// mayRejectAdds means that a job with its own ID or a deduplication key has been seen.
	// The queue's counter includes the adds that were rejected as duplicates.
	mayRejectAdds bool
}

func newBullMQ(r *reader) layout { return &bull{reader: r, lasting: "meta", kind: "hash"} }
func newBull(r *reader) layout   { return &bull{reader: r, lasting: "id", kind: "string"} }

func (b *bull) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	key, state := b.namespace("bull:")+queue.ID+":", b.State(queue.ID)
	var t transaction
	wait, held, active := t.addIDs(key+"wait"), t.addIDs(key+"paused"), t.addIDs(key+"active")
	added, delayed := t.add("GET", key+"id"), t.addTimers(key+"delayed", bullScore, time.Now())
	lastDone := t.add("ZRANGE", key+"completed", "-1", "-1")
	meta, lasts, prioritized, firstPrioritized, parents, paused, started := &reply{}, added, &reply{}, &reply{}, &reply{}, &reply{}, &reply{}
	if b.lasting == "meta" {
		meta, lasts = t.add("HMGET", key+"meta", "paused", "concurrency", "max"), t.add("EXISTS", key+"meta")
		prioritized, firstPrioritized = t.add("ZCARD", key+"prioritized"), t.add("ZRANGE", key+"prioritized", "0", "0")
		parents, started = t.add("ZCARD", key+"waiting-children"), t.add("GET", key+"limiter")
	} else {
		paused = t.add("EXISTS", key+"meta-paused") // Bull's priority set only repeats its wait list.
	}
	if err := b.snapshot(ctx, queue, &t); err != nil {
		return source.Sample{}, err
	}
	sample := source.Sample{Measures: reading.Measures{
		Ready: reading.Known(wait.jobs() + held.jobs() + prioritized.count()), InFlight: reading.Known(active.jobs()),
		NoPrefetch: true, Paused: paused.count() > 0 || meta.at(0).count() > 0, MaxInFlight: meta.at(1).value(),
	}}
	delayed.addTo(&sample.Measures)
	state.note(lasts.count()+added.count() > 0, &sample, key+b.lasting)
	if slots, limited := state.limiter.observe(started.count(), meta.at(2).count(), sample.Measures, time.Now()); limited {
		sample.MaxInFlight = reading.Known(min(slots, sample.MaxInFlight.Or(slots)))
		sample.AddNote("BullMQ's rate limiter holds the jobs back, so more workers would not help")
	}
	// The first of these is the one that has waited longest, if any waits.
	seen := slices.Concat(wait.ids(), held.ids(), active.ids(), firstPrioritized.texts(), delayed.firstID(), lastDone.texts())
	state.mayRejectAdds = state.mayRejectAdds || slices.ContainsFunc(seen, isOwnID)
	if len(seen) > 0 && (len(wait.ids()) > 0 || !state.mayRejectAdds && !queue.Asleep) {
		job := b.readJob(ctx, key+seen[0])
		state.mayRejectAdds = state.mayRejectAdds || job.deduplicated
		if since, known := job.runnableSince.Get(); known && len(wait.ids()) > 0 {
			sample.OldestUnixMilli = earlier(sample.OldestUnixMilli, since)
		}
	}
	if !state.mayRejectAdds {
		// A job arrives when it can run.
		arrived := max(added.count()-sample.Delayed.Or(0)-parents.count(), 0)
		sample.Arrivals, sample.Completions = reading.Known(arrived), reading.Known(max(arrived-sample.Ready.Or(0)-active.jobs(), 0))
	}
	if !queue.Asleep {
		b.addWorkers(ctx, &sample, queue.ID, key)
	}
	return sample, nil
}

// idList is the replies about a list of job IDs, which workers take from the right.
type idList struct{ length, right, left *reply }

func (t *transaction) addIDs(key string) idList {
	return idList{t.add("LLEN", key), t.add("LINDEX", key, "-1"), t.add("LINDEX", key, "0")}
}

// isMarker is true of what BullMQ 4 puts in an empty list to wake a worker for a delayed or prioritized job.
func isMarker(id string) bool { return strings.HasPrefix(id, "0:") }

func (l idList) jobs() int64 {
	if isMarker(l.right.text()) || isMarker(l.left.text()) {
		return l.length.count() - 1
	}
	return l.length.count()
}

// ids returns the jobs at the list's ends.
func (l idList) ids() []string {
	return slices.DeleteFunc([]string{l.right.text(), l.left.text()}, func(id string) bool { return id == "" || isMarker(id) })
}

// isOwnID is true of an ID that the producer chose. A scheduler's are never added twice.
func isOwnID(id string) bool {
	return strings.Trim(id, "0123456789") != "" && !strings.HasPrefix(id, "repeat:")
}

type bullJob struct {
	// runnableSince is from when it could last have been run.
	runnableSince reading.Value[int64]
	deduplicated  bool
}

// readJob leaves unknown what it cannot read.
func (b *bull) readJob(ctx context.Context, key string) (job bullJob) {
	replies, err := b.ask(ctx, "age", keyed("HMGET", key, "timestamp", "processedOn", "deid"), keyed("HSTRLEN", key, "opts"))
	if err != nil {
		return job
	}
	added, tried := replies[0].at(0).count(), replies[0].at(1).count()
	job.deduplicated = replies[0].at(2).text() != ""
	if added == 0 || replies[1].count() > maxOptionsBytes {
		return job
	}
	if replies, err = b.ask(ctx, "age", keyed("HMGET", key, "opts")); err == nil {
		options := decode[struct {
			Delay int64 `json:"delay"`
		}](replies[0].at(0).text())
		job.runnableSince = reading.Known(max(added+options.Delay, tried))
	}
	return job
}

// addWorkers counts the workers by their connections. Where all have names, their jobs tell which are busy.
func (b *bull) addWorkers(ctx context.Context, sample *source.Sample, queue, key string) {
	clients, known := b.listClients(ctx)
	if !known {
		return
	}
	var workers []reading.Worker
	encoded, plain := b.namespace("bull:")+base64.StdEncoding.EncodeToString([]byte(queue)), b.namespace("bull:")+queue
	pools := map[[2]string]bool{}
	for _, client := range clients {
		own, name, _ := strings.Cut(client.name, ":w:")
		// The Python package writes the queue's name plainly, and on every connection of a worker's pool.
		if pool := [2]string{client.host, name}; own == plain && !pools[pool] {
			pools[pool] = true
		} else if own != encoded {
			continue
		}
		workers = append(workers, reading.Worker{Tag: name})
	}
	active := sample.InFlight.Or(0)
	sample.Consumers, sample.IdleWorkers = reading.Known(int64(len(workers))), reading.Known(max(int64(len(workers))-active, 0))
	if active > maxWorkers || b.lasting != "meta" || slices.Contains(workers, reading.Worker{}) {
		return
	}
	// A job that names no worker may be with any of them.
	if running, err := b.jobsByWorker(ctx, key, active); err == nil && running[""] == 0 {
		for i, worker := range workers {
			workers[i].Held, workers[i].Idle = running[worker.Tag], running[worker.Tag] == 0
		}
		slices.SortFunc(workers, func(a, b reading.Worker) int { return cmp.Compare(a.Tag, b.Tag) })
		setWorkers(sample, workers)
	}
}

func (b *bull) jobsByWorker(ctx context.Context, key string, active int64) (map[string]int64, error) {
	running := map[string]int64{}
	if active == 0 {
		return running, nil
	}
	if err := b.checkBytes(ctx, "workers", key+"active"); err != nil {
		return nil, err
	}
	ids, err := b.ask(ctx, "workers", keyed("LRANGE", key+"active", "0", strconv.Itoa(maxWorkers)))
	if err != nil {
		return nil, err
	}
	var commands []command
	for _, id := range ids[0].texts() {
		commands = append(commands, keyed("HMGET", key+id, "pb", "timestamp"))
	}
	names, err := b.ask(ctx, "workers", commands...)
	for _, name := range names {
		// One that has just finished may have been removed.
		if name.at(1).count() > 0 {
			running[name.at(0).text()]++
		}
	}
	return running, err
}

func (b *bull) list(ctx context.Context, prefix string, found func(string)) error {
	return b.scan(ctx, b.kind, b.namespace("bull:"), prefix, ":"+b.lasting, found)
}
