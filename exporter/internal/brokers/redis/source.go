package redis

import (
	"context"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// batchWidth is how many queues are read at once. The client pipelines their commands.
const batchWidth = 128

// layout is how one framework arranges a queue in keys.
type layout interface {
	source.Source
	source.Forgetter
	// list calls found with the name of each queue, which need not start with prefix.
	list(ctx context.Context, prefix string, found func(name string)) error
}

// keyspace is the Source: one database, read by one layout.
type keyspace struct {
	*reader
	layout layout
}

func (c connector) Open(services source.Services) source.Source {
	r := &reader{connector: c, Services: services, looks: lookQueue{turn: make(chan struct{}, 1)}}
	if c.sentinel != "" {
		r.sentinels = newSentinels(c, services)
	}
	r.payloads.Dial = func(ctx context.Context) (*link, error) { return r.dial(ctx, nil) }
	if r.counts.Dial = r.payloads.Dial; c.track {
		r.counts.Dial = func(ctx context.Context) (*link, error) { return r.dial(ctx, r.tracked.invalidated) }
	}
	if c.framework == "" {
		return keyspace{r, newUnnamed(r)}
	}
	return keyspace{r, layouts[c.framework](r)}
}

func (r keyspace) Close() {
	r.counts.Close()
	r.payloads.Close()
	if r.sentinels != nil {
		r.sentinels.close()
	}
}

func (r keyspace) PushTo(wake func(id string)) { r.tracked.wake = wake }

func (r keyspace) Forget(id string) {
	r.layout.Forget(id)
	r.tracked.forget(id)
}

func (r keyspace) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	sample, err := r.layout.Read(ctx, queue)
	if err == nil && queue.Thorough && r.track {
		sample.AddNote(r.trackingNote(ctx))
	}
	// Nothing tells when a delayed job falls due, and Sidekiq keeps those in keys that every queue shares.
	empty := sample.Ready == reading.Known[int64](0) && sample.InFlight.Or(0) == 0 && sample.Delayed.Or(0) == 0
	_, sharesTimers := r.layout.(*sidekiq)
	sample.Pushing = empty && !sharesTimers && r.tracked.has(queue.ID)
	return sample, err
}

func (r keyspace) ReadBatch(ctx context.Context, queues []source.Request, report source.Report) {
	source.Each(queues, batchWidth, time.Second, func(queue source.Request) {
		sample, err := r.Read(ctx, queue)
		report(queue.ID, sample, err)
	})
}

func (r *reader) Ping(ctx context.Context) error {
	replies, err := r.ask(ctx, "ping", hello)
	if err != nil {
		return err
	}
	return checkRole(replies[0])
}

func (r keyspace) Discover(ctx context.Context, pattern source.Pattern, found func(string, source.Queue)) error {
	if err := r.Ping(ctx); err != nil {
		return err
	}
	return r.layout.list(ctx, pattern.Prefix, func(name string) {
		if queue, err := r.Locate(name); err == nil && pattern.Match(name) {
			found(name, queue)
		}
	})
}
