package source

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

const (
	// readTimeout is twice the age at which a reading goes stale, so a slow broker is reported as slow.
	readTimeout = 30 * time.Second
	// requestsPerRead is how many requests a read's deadline leaves the budget time for.
	requestsPerRead = 4
	// A source without batches gets readWidth reads at once, and as many more when they all stall.
	readWidth = 8
	readStall = time.Second
)

// Client is how the poller and check use any Source. It stands in for the
// optional interfaces that the source lacks, and gives every read a deadline.
type Client struct {
	source     Source
	meter      *Meter
	log        *slog.Logger
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open returns a Client that lasts until Close. A Pusher calls wake.
func Open(ctx context.Context, connector Connector, meter *Meter, log *slog.Logger, wake func(id string)) *Client {
	ctx, stop := context.WithCancel(ctx)
	c := &Client{meter: meter, log: log, stop: stop}
	c.source = connector.Open(Services{meter, log, func(task func(context.Context)) {
		c.background.Go(func() { c.survives(func() { task(ctx) }) })
	}})
	if pusher, ok := c.source.(Pusher); ok {
		pusher.PushTo(wake)
	}
	return c
}

// Read reports once for each request.
func (c *Client) Read(ctx context.Context, requests []Request, report Report) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout+c.meter.timeFor(requestsPerRead*len(requests)))
	defer cancel()
	var reported sync.Map
	noting := func(id string, sample Sample, err error) {
		reported.Store(id, true)
		report(id, sample, err)
	}
	if c.survives(func() { c.read(ctx, requests, noting) }) {
		return
	}
	for _, request := range requests {
		if _, done := reported.Load(request.ID); !done {
			report(request.ID, Sample{}, errBug)
		}
	}
}

func (c *Client) read(ctx context.Context, requests []Request, report Report) {
	if batcher, ok := c.source.(Batcher); ok && len(requests) > 1 {
		batcher.ReadBatch(ctx, requests, report)
		return
	}
	Each(requests, readWidth, readStall, func(request Request) {
		sample, err := c.source.Read(ctx, request)
		report(request.ID, sample, err)
	})
}

// Discover fails for a source that is no Discoverer.
func (c *Client) Discover(ctx context.Context, pattern Pattern, found func(name string, queue Queue)) (err error) {
	if discoverer, ok := c.source.(Discoverer); ok {
		if !c.survives(func() { err = discoverer.Discover(ctx, pattern, found) }) {
			return errBug
		}
		return err
	}
	return Fail(reading.ReasonUnsupported, "name each queue, and unset _DISCOVER", "this broker cannot list its queues")
}

// Ping does nothing for a source that is no Pinger.
func (c *Client) Ping(ctx context.Context) error {
	if pinger, ok := c.source.(Pinger); ok {
		return pinger.Ping(ctx)
	}
	return nil
}

// Forget tells the source that a queue is no longer read.
func (c *Client) Forget(id string) {
	if forgetter, ok := c.source.(Forgetter); ok {
		forgetter.Forget(id)
	}
}

// Close ends the source's background tasks, and then the source.
func (c *Client) Close() {
	c.stop()
	c.background.Wait()
	if closer, ok := c.source.(Closer); ok {
		closer.Close()
	}
}

// PerQueue holds what a source remembers of each queue. Embedding it makes a Forgetter.
type PerQueue[T any] struct{ states sync.Map }

// State returns a queue's state, which starts as the zero value.
func (p *PerQueue[T]) State(id string) *T {
	state, _ := p.states.LoadOrStore(id, new(T))
	return state.(*T)
}

// States yields the state of every queue.
func (p *PerQueue[T]) States(yield func(id string, state *T) bool) {
	p.states.Range(func(id, state any) bool { return yield(id.(string), state.(*T)) })
}

// Forget drops a queue's state.
func (p *PerQueue[T]) Forget(id string) { p.states.Delete(id) }
