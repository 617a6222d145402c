package rabbitmq

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// Dramatiq's delayed messages and retries wait in a second queue, and only a worker moves them on.
const delaySuffix = ".DQ"

const (
	// delaysLife is how long the counts of a delay queue are reused, and noDelaysLife the answer that there is none.
	delaysLife   = time.Second
	noDelaysLife = 15 * time.Second
)

// mayHaveDelays is false for a queue that was only discovered, since its delay queue is discovered too.
func mayHaveDelays(r source.Request) bool {
	return (r.Named || r.Wanted || r.Thorough) && !strings.HasSuffix(r.ID, delaySuffix) && readable(r.ID+delaySuffix)
}

// dueDelays returns the delay queues that should be read again.
func (s *managed) dueDelays(reads []queueRead) (queues []*queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, r := range reads {
		if !mayHaveDelays(r.Request) || r.queue.views[totals].Name == "" {
			continue
		}
		if r.queue.delays == nil {
			r.queue.delays = &queue{name: r.ID + delaySuffix}
		}
		last, life := &r.queue.delays.views[totals], max(delaysLife, s.life()-viewLife)
		if errors.Is(last.err, errAbsent) {
			life = max(life, noDelaysLife)
		}
		if now.Sub(last.asked) >= life {
			last.asked = now
			queues = append(queues, r.queue.delays)
		}
	}
	return queues
}

// storeDelays takes from a listing the delay queues, and that the other queues have none.
func (s *managed) storeDelays(listed map[string]entry, at time.Time) {
	for _, q := range s.queues {
		if q.delays == nil {
			continue
		}
		got := snapshot{err: errAbsent, at: at}
		if e, found := listed[q.delays.name]; found {
			got = snapshot{entry: e, at: at}
		}
		s.store(q.delays, totals, got)
	}
}

// addDelayed counts what waits in a delay queue, whether a worker holds it or not, and a quorum queue's delayed retries.
func (q *queue) addDelayed(measures *reading.Measures) {
	// The broker itself makes those ready, so no worker has to wait for them.
	measures.Delayed = q.views[stats].Delayed.Value
	measures.LongDelays = measures.Delayed.IsKnown()
	if q.delays == nil {
		return
	}
	if delays := &q.delays.views[totals]; delays.err == nil && delays.Ready.Plus(delays.Unacked.Value).IsKnown() {
		measures.Delayed, measures.LongDelays = reading.Known(measures.Delayed.Or(0)+delays.Ready.Or(0)+delays.Unacked.Or(0)), false
	}
}

// addDelayed does without the API, and so misses the messages that a worker holds.
func (s *amqpOnly) addDelayed(ctx context.Context, request source.Request, state *plainQueue, measures *reading.Measures) {
	if !mayHaveDelays(request) || !state.noDelays.over() {
		return
	}
	counts, err := s.declare(ctx, request.ID+delaySuffix)
	if err != nil {
		state.noDelays.lengthen()
		return
	}
	state.noDelays, measures.Delayed = backoff{}, reading.Known(counts.ready)
}

// dramatiqThreads is how many jobs a worker process runs at once. For each thread, Dramatiq prefetches two messages
// and a thousand delayed ones. Either can be set by hand, so the two must agree.
func dramatiqThreads(ofQueue, ofDelays *queueConsumers) reading.Value[int64] {
	threads := ofQueue.prefetch.Or(0) / 2
	if ofDelays == nil || ofQueue.prefetch.Or(1)%2 != 0 || ofDelays.prefetch.Or(0) != min(1000*threads, math.MaxUint16) {
		return reading.Value[int64]{}
	}
	return reading.Known(threads)
}

// backoff spaces out asking for what may never be there, since the broker logs an error each time.
type backoff struct {
	until time.Time
	wait  time.Duration
}

func (b *backoff) over() bool { return time.Now().After(b.until) }

func (b *backoff) lengthen() {
	const shortest, longest = 5 * time.Second, time.Hour
	b.wait = min(max(4*b.wait, shortest), longest)
	b.until = time.Now().Add(b.wait)
}
