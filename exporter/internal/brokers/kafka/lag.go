package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// stuckAfter is the default max.poll.interval.ms, within which a member comes back for more or is put out.
const stuckAfter = 5 * time.Minute

// place is where a group stands in one partition.
type place struct {
	*partition
	commit
	*partitionMemory
}

// partitionMemory is what a queue keeps of one partition.
type partitionMemory struct {
	// position is where the live members are known to have started or got to, or none.
	position int64
	// lastStable is the stable offset at the last read, or none.
	lastStable int64
	// stillSince is since when members have left the same lag at the offset stillAt.
	stillSince time.Time
	stillAt    int64
	// examined is the end at which the last offset was last examined, and marker whether that is a transaction's marker.
	examined int64
	marker   bool
}

func (q *queue) findPlaces() {
	if _, err := q.failure(); err != nil {
		return
	}
	if q.memory.partitions == nil {
		q.memory.partitions = map[partitionID]*partitionMemory{}
	}
	for _, t := range q.topics {
		for _, p := range t.partitions {
			id := p.id()
			committed, told := q.group.commits[id]
			if !told {
				q.group.err = errLeftOut
				return
			}
			if q.memory.partitions[id] == nil {
				q.memory.partitions[id] = &partitionMemory{position: none, lastStable: none}
			}
			q.places = append(q.places, place{p, committed, q.memory.partitions[id]})
		}
	}
}

// partitionsWhere returns each partition once in which some queue that can still be read passes the test.
func partitionsWhere(queues []*queue, test func(*queue, place) bool) (found []*partition) {
	seen := map[*partition]bool{}
	for _, q := range queues {
		if _, err := q.failure(); err != nil {
			continue
		}
		for _, p := range q.places {
			if test(q, p) && !seen[p.partition] {
				seen[p.partition], found = true, append(found, p.partition)
			}
		}
	}
	return found
}

// readLogs asks for a partition's start and end only where its stable offset does not settle the lag.
func readLogs(ctx context.Context, conn client, queues []*queue) {
	list := func(isolation int8, timestamp int64, where func(*queue, place) bool, found func(*partition, int64)) {
		listOffsets(ctx, conn, partitionsWhere(queues, where), isolation, func(*partition) int64 { return timestamp }, found,
			func(p *partition, err error) { p.topic.fail(err) })
	}
	list(readCommitted, newest, func(*queue, place) bool { return true }, func(p *partition, offset int64) { p.stable, p.end = offset, offset })
	list(readUncommitted, newest, func(_ *queue, p place) bool { return p.offset > p.stable }, func(p *partition, offset int64) { p.end = offset })
	list(readUncommitted, oldest, func(_ *queue, p place) bool { return p.offset != p.stable }, func(p *partition, offset int64) { p.start = offset })
}

// waiting returns how many offsets a consumer would get through, and whether its commit is one that it would resume at.
func (q *queue) waiting(p place, attended bool) (lag int64, committed bool) {
	from, to := p.offset, p.stable
	if from > p.stable && from <= p.end {
		to = p.end // Only a consumer that reads open transactions gets so far.
	}
	if q.group.isShare() && from != none {
		from = max(from, p.start) // The broker moves a share group on past what it deletes.
	}
	committed = from >= p.start && from <= to
	switch {
	case committed:
	case q.earliest:
		from = p.start
	case attended && p.position != none && p.position <= to:
		from = max(p.position, p.start)
	default:
		from = to // A consumer would skip all that is there.
	}
	// A member that is given a partition with no commit starts at its end anew.
	if p.position = from; !attended || q.group.rebalancing && !committed {
		p.position = none
	}
	lag = max(to-from, 0)
	if committed && p.lag >= 0 {
		lag = min(lag, p.lag)
	}
	if lag == 1 && p.marker && p.examined == to {
		lag = 0
	}
	return lag, committed
}

// members returns those of the group's members that may read the queue's topics.
func (q *queue) members() []member {
	return slices.DeleteFunc(slices.Clone(q.group.members), func(m member) bool {
		return m.topics != nil && !slices.ContainsFunc(q.topics, func(t *topic) bool { return slices.Contains(m.topics, t.name) })
	})
}

func (q *queue) measure(now time.Time) source.Sample {
	members := q.members()
	attended := len(members) > 0
	var ready, arrivals int64
	var uncommitted, stuck int
	lags := make([]int64, len(q.places))
	for i, p := range q.places {
		lag, committed := q.waiting(p, attended)
		lags[i] = lag
		ready, arrivals = ready+lag, arrivals+p.stable
		if !committed {
			uncommitted++
		}
		if lag == 0 || !attended || p.position != p.stillAt || p.stillSince.IsZero() {
			p.stillAt, p.stillSince = p.position, now
		} else if now.Sub(p.stillSince) > stuckAfter {
			stuck++
		}
	}
	sample := source.Sample{Measures: reading.Measures{
		Ready: reading.Known(ready), ReadyOnly: true, ReadyUntilDone: true,
		Arrivals: reading.Known(arrivals), Completions: reading.Known(max(arrivals-ready, 0)), Consumers: reading.Known(int64(len(members))),
	}}
	if !q.group.isShare() {
		sample.Partitions = q.spread(members, lags)
		sample.MaxConsumers = reading.Known(int64(sample.Partitions.Count))
	}
	switch name := source.Quote(q.group.name); {
	case !q.group.found && uncommitted == len(q.places):
		sample.AddNote(fmt.Sprintf("group %q does not exist yet; if it should, check its name", name))
	case !q.group.found:
		sample.Consumers = reading.Value[int64]{}
		sample.AddNote(fmt.Sprintf("group %q is of a kind whose members Weir cannot see", name))
	}
	if uncommitted > 0 && !q.earliest {
		sample.KeepAwake = reading.NoCommit
		sample.AddNote("a partition has no valid commit, so a consumer that starts would skip its messages, and an autoscaler keeps one replica; " +
			"if the consumers reset to the earliest offset, add offsetReset=earliest to the URL")
	}
	if stuck > 0 {
		sample.AddNote("a partition's lag has not fallen in 5 minutes with members: a job is long or stuck, or the rest are transaction markers and aborted records")
	}
	return sample
}
