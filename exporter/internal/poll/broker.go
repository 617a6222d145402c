package poll

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/weirscale/weir/exporter/internal/config"
	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/settings"
)

// broker schedules the reads that share one connection. The Poller's lock guards it.
type broker struct {
	poller *Poller
	// id is the Roster of its readings.
	id        int64
	source    *source.Client
	address   string
	defaults  source.Defaults
	budget    float64 // requests a second
	log       *slog.Logger
	changeLog changeLog
	stop      context.CancelFunc
	wake      chan struct{}
	// onDemand means that no setting names it, but only an autoscaler's vhost.
	onDemand bool

	watches map[string]*watch // by queue ID
	groups  map[groupKey]*pollGroup
	// forgotten are the queues that the source has yet to be told of.
	forgotten []string
	// slowdown is how much the budget stretches every poll interval; at least 1.
	slowdown float64
}

// startBroker starts polling for the entries that share a connector, brokers first.
func (p *Poller) startBroker(users []*config.Entry) *broker {
	first := users[0]
	p.started++
	b := &broker{
		poller: p, id: p.started, address: first.Connector.Address(), defaults: first.Driver.Defaults, budget: config.Budget(users), slowdown: 1,
		wake: make(chan struct{}, 1), watches: map[string]*watch{}, groups: map[groupKey]*pollGroup{},
	}
	label, system := b.address, first.Driver.System
	if first.Kind == settings.Broker {
		label = first.Name
	}
	b.log = p.Log.With("broker", label)
	ctx, stop := context.WithCancel(p.ctx)
	meter := source.NewMeter(b.budget, func(call string) { p.CountRequest(label, system, call) })
	b.source, b.stop = source.Open(ctx, first.Connector, meter, b.log, b.readNow), stop
	p.running.Go(func() { b.run(ctx) })
	return b
}

// longestSleep bounds how long a change waits to be logged.
const longestSleep = time.Second

func (b *broker) run(ctx context.Context) {
	defer b.source.Close()
	var reads sync.WaitGroup
	defer reads.Wait()
	timer := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.wake:
		case <-timer.C:
		}
		now := time.Now()
		b.poller.mu.Lock()
		wasSlowed := b.slowdown > 1
		batches, next := b.dispatch(now)
		slowdown, lines, forgotten := b.slowdown, b.changeLog.take(now), b.forgotten
		b.forgotten = nil
		b.poller.mu.Unlock()

		for _, id := range forgotten {
			b.source.Forget(id)
		}
		for _, batch := range batches {
			reads.Go(func() { b.read(ctx, batch) })
		}
		lines.write(ctx, b.log)
		if slowdown > 1 && !wasSlowed {
			b.log.Warn("there are too many queues to read each at its poll interval; raise _REQUESTS_PER_SECOND to read them sooner",
				"requests_per_second", b.budget)
		}
		timer.Reset(min(time.Until(next), longestSleep))
	}
}

func (b *broker) read(ctx context.Context, batch []source.Request) {
	began := time.Now()
	b.source.Read(ctx, batch, func(id string, sample source.Sample, err error) {
		problem := source.AsProblem(err, b.address)
		b.poller.mu.Lock()
		defer b.poller.mu.Unlock()
		if w := b.watches[id]; w != nil && ctx.Err() == nil {
			w.record(sample, problem, began)
		}
	})
}

// readNow reads a queue at once, and often for a while, since the message may not be counted yet.
func (b *broker) readNow(id string) {
	b.poller.mu.Lock()
	defer b.poller.mu.Unlock()
	if w := b.watches[id]; w != nil {
		w.urgent, w.wakingUntil = true, time.Now().Add(wakingFor)
		w.reschedule()
	}
}

// distrustPushes reads every listening queue, since a broker that cannot be reached pushes nothing.
func (b *broker) distrustPushes() {
	for _, w := range b.watches {
		if w.listens() {
			w.urgent = true
			w.reschedule()
		}
	}
}

func (b *broker) watch(queue source.Queue) *watch {
	w := b.watches[queue.ID]
	if w == nil {
		w = &watch{broker: b}
		b.watches[queue.ID] = w
	}
	if w.URL == "" {
		w.Queue = queue
	}
	return w
}

func (b *broker) wakeUp() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}
