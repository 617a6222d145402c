package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// viewLife is how long a view is reused. The broker renews its stats every 5 s.
	viewLife = 3 * time.Second
	// viewLifePerQueue lengthens that for a large virtual host, whose listing is costly.
	viewLifePerQueue = 3 * time.Millisecond
	// quorumTotalsLife is shorter, since a quorum queue's zero waits on its totals.
	quorumTotalsLife = time.Second
	statsWait        = time.Second

	// After a failure, the management API answers alone for this long.
	amqpPause   = 10 * time.Second
	deniedPause = 5 * time.Minute
)

// managed reads a virtual host through the management API, with passive
// declares where they are safe and tell something sooner or more cheaply.
type managed struct {
	connector
	source.Services
	api      *management
	amqp     *declarer
	celery   *celeryEvents
	fallback apiFallback
	// listing is held during a listing of each view.
	listing [len(views)]sync.Mutex
	// lateStats counts the requests for stats that no read waits for any more.
	lateStats atomic.Int32
	// ignoresTotals means that the broker gives totals only in a listing, as before 3.13.
	ignoresTotals atomic.Bool

	mu     sync.Mutex
	queues map[string]*queue
	// listed is the size of the last listing.
	listed int
	// listAfter holds each view's listing off for small batches after it has failed.
	listAfter  [len(views)]time.Time
	collecting bool
	// amqpDown holds declares off until a redial works. The next is due at redialAfter.
	amqpDown, redialing bool
	redialAfter         time.Time
	amqpNote            string
	consumers           consumerIndex
	// namesWantedAt is when a list of workers was last asked for.
	namesWantedAt time.Time
}

func (c connector) Open(services source.Services) source.Source {
	amqp := newDeclarer(c, services.Meter)
	celery := &celeryEvents{amqp: amqp, named: c.framework == frameworkCelery}
	plain := &amqpOnly{declarer: amqp, celery: celery, services: services}
	if c.management == "" {
		return plain
	}
	return &managed{
		connector: c, celery: celery, Services: services, api: newManagement(c, services.Meter), amqp: amqp,
		fallback: apiFallback{plain: plain}, queues: map[string]*queue{},
	}
}

func (s *managed) Close() {
	s.amqp.conn.Close()
	s.api.client.CloseIdleConnections()
}

func (s *managed) Forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.queues, id)
	s.fallback.plain.Forget(id)
}

// queueRead is the state of one request during a batch.
type queueRead struct {
	source.Request
	queue    *queue
	counts   *liveCounts
	declared bool
	done     bool
}

func (s *managed) readThroughAPI(ctx context.Context, requests []source.Request, report source.Report) {
	s.redial()
	reads := s.begin(requests)
	finish := func(r *queueRead) {
		sample, err := s.sample(r)
		r.done = true
		report(r.ID, sample, err)
	}

	// A sleeping queue needs only a declare, for as long as nothing leaves it.
	source.Each(s.pick(reads, s.canDeclareOnly), declareWidth, declareStall, func(r *queueRead) {
		if s.declare(ctx, r); s.declareSuffices(r) {
			finish(r)
		}
	})

	awaitStats := s.startStats(reads)
	s.refresh(ctx, totals, s.due(reads, totals))
	s.refresh(ctx, totals, s.dueDelays(reads))
	awaitStats()

	// Totals are live for a classic queue; a quorum queue needs a declare as well.
	for _, r := range s.pick(reads, func(r *queueRead) bool { return !r.done && !s.needsDeclare(r) }) {
		finish(r)
	}
	source.Each(s.pick(reads, func(r *queueRead) bool { return !r.done }), declareWidth, declareStall, func(r *queueRead) {
		s.declare(ctx, r)
		finish(r)
	})
}

// startStats refreshes the stats and the consumers, and returns a function that waits
// briefly for them. They hang while any node does, and must not take the counts along.
func (s *managed) startStats(reads []queueRead) (await func()) {
	if s.lateStats.Load() > 0 {
		return func() {}
	}
	queues, done := s.due(reads, stats), make(chan struct{})
	timeout := time.After(statsWait)
	if slices.ContainsFunc(reads, func(r queueRead) bool { return r.Thorough }) {
		timeout = nil
	}
	s.Go(func(ctx context.Context) {
		defer close(done)
		s.refresh(ctx, stats, queues)
		s.refreshConsumers(ctx, reads)
	})
	return func() {
		select {
		case <-done:
		case <-timeout:
			s.lateStats.Add(1)
			s.Go(func(context.Context) {
				<-done
				s.lateStats.Add(-1)
			})
		}
	}
}

// redial tries a failed AMQP port again in the background, since a blocked one takes seconds to fail.
func (s *managed) redial() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.amqpDown || s.redialing || time.Now().Before(s.redialAfter) {
		return
	}
	s.redialing = true
	s.Go(func(ctx context.Context) {
		_, err := s.amqp.conn.Get(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.redialing = false
		s.noteDial(err)
	})
}

func (s *managed) noteDial(err error) {
	s.amqpDown, s.redialAfter, s.amqpNote = err != nil, time.Now().Add(amqpPause), ""
	if err != nil {
		s.amqpNote = fallbackNote(err)
	}
}

func fallbackNote(err error) string {
	return "reading through the management API alone: " + source.AsProblem(err, "RabbitMQ").Advice()
}

func (s *managed) begin(requests []source.Request) []queueRead {
	s.mu.Lock()
	defer s.mu.Unlock()
	reads := make([]queueRead, len(requests))
	for i, request := range requests {
		if s.queues[request.ID] == nil {
			s.queues[request.ID] = &queue{name: request.ID}
		}
		reads[i] = queueRead{Request: request, queue: s.queues[request.ID]}
	}
	return reads
}

func (s *managed) pick(reads []queueRead, wanted func(*queueRead) bool) []*queueRead {
	s.mu.Lock()
	defer s.mu.Unlock()
	var picked []*queueRead
	for i := range reads {
		if wanted(&reads[i]) {
			picked = append(picked, &reads[i])
		}
	}
	return picked
}

func (s *managed) life() time.Duration {
	return max(viewLife, viewLifePerQueue*time.Duration(min(s.listed, len(s.queues)*listedPerGet)))
}

func (s *managed) mayDeclare(q *queue) bool {
	return !s.amqpDown && time.Now().After(q.declareAfter) && q.neverExpires() && q.readError(s.connector) == nil
}

func (s *managed) canDeclareOnly(r *queueRead) bool {
	return r.Asleep && s.mayDeclare(r.queue) && time.Since(r.queue.views[totals].at) < 3*s.life()
}

// declareSuffices is false for a count that has fallen, since the messages may
// be in flight now, and for a zero that the totals have not confirmed.
func (s *managed) declareSuffices(r *queueRead) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := r.queue
	if r.counts != nil && r.counts.ready >= q.accepted.Ready.Or(0) {
		unconfirmed := q.isQuorum() && (r.counts.suspect() || q.views[stats].Ready.Or(0) > 0)
		if r.counts.ready > 0 || q.views[totals].Ready.Or(0) == 0 && !unconfirmed {
			return true
		}
	}
	if !q.isQuorum() {
		r.counts = nil // The totals about to be read will be newer.
	}
	return false
}

func (s *managed) needsDeclare(r *queueRead) bool {
	return !r.declared && (r.queue.isQuorum() || r.Thorough) && s.mayDeclare(r.queue)
}

// due returns the queues whose view should be read again, and marks them so that a concurrent Read does not.
func (s *managed) due(reads []queueRead, v view) []*queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	var queues []*queue
	now := time.Now()
	for i := range reads {
		r, life := &reads[i], s.life()
		switch q := r.queue; {
		case r.done:
		case q.views[totals].err != nil, v == totals && !q.isQuorum(), v == totals && r.declared && r.counts == nil:
			life = 0
		case v == totals:
			life = quorumTotalsLife
		}
		if snapshot := &r.queue.views[v]; now.Sub(snapshot.asked) >= life {
			snapshot.asked = now
			queues = append(queues, r.queue)
		}
	}
	return queues
}

// connects reports whether AMQP can be used. After a failure it is not tried again here.
func (s *managed) connects(ctx context.Context) bool {
	s.mu.Lock()
	down := s.amqpDown
	s.mu.Unlock()
	if down {
		return false
	}
	_, err := s.amqp.conn.Get(ctx)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.noteDial(err)
	}
	return err == nil
}

// declare adds live counts to a read if it can. A failure is not the read's: the totals remain.
func (s *managed) declare(ctx context.Context, r *queueRead) {
	if r.declared = true; !s.connects(ctx) {
		return
	}
	counts, err := s.amqp.declare(ctx, r.ID)

	s.mu.Lock()
	defer s.mu.Unlock()
	problem, _ := errors.AsType[reading.Problem](err)
	switch q := r.queue; {
	case err == nil:
		r.counts, q.declareNote = &counts, ""
	case problem.Reason == reading.ReasonDenied, problem.Reason == reading.ReasonUnsupported:
		q.declareAfter, q.declareNote = time.Now().Add(deniedPause), fallbackNote(err)
	}
}

func (s *managed) sample(r *queueRead) (source.Sample, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := r.queue
	if err := q.readError(s.connector); err != nil {
		q.accepted, q.fellAt = reading.Measures{}, time.Time{}
		return source.Sample{}, err
	}
	measures, err := q.backlog(r.counts, s.collecting, time.Now())
	if err != nil {
		return source.Sample{}, err
	}
	q.addStats(&measures, r.counts)
	q.addLimits(&measures)
	q.addDelayed(&measures)
	measures.ListsWorkers = true
	q.consumed = measures.Consumers.Or(0) > 0
	sample := source.Sample{Measures: measures, Note: s.note(q, measures)}
	consumers := s.consumers.of(q.name, time.Now())
	sample.IdleWorkers, sample.Workers = consumers.describe(measures, r.Workers)
	if consumers != nil {
		sample.AcksEarly, sample.Prefetch, q.celery = consumers.acksEarly, consumers.prefetch, consumers.celery
		sample.Concurrency = dramatiqThreads(consumers, s.consumers.of(q.name+delaySuffix, time.Now()))
	}
	s.celery.addTo(&sample, q.celery, s.Services)
	return sample, nil
}

func (s *managed) note(q *queue, measures reading.Measures) string {
	switch stat := &q.views[stats]; {
	case q.declareNote != "":
		return q.declareNote
	case s.amqpNote != "":
		return s.amqpNote
	case !stat.Ready.IsKnown() && time.Since(q.countedSince) > 3*quorumTick:
		return "throughput, consumers and idle workers are unknown: the broker gives no statistics; check management_agent.disable_metrics_collector"
	case stat.Ready.IsKnown() && !measures.Completions.IsKnown():
		return "throughput is unknown: the broker has not counted this queue's messages, as with AMQP 1.0 clients or management.rates_mode = none"
	case q.consumed && s.consumers.failure != "":
		return "idle workers are unknown, since the consumers cannot be listed: " + s.consumers.failure
	}
	return ""
}
