package poll

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/weirscale/weir/exporter/internal/config"
	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// fakeBroker is a Connector and a Source for tests of scheduling, which run on a fake clock.
type fakeBroker struct {
	source.Services
	mu      sync.Mutex
	backlog map[string]int64 // A queue that is not here does not exist.
	reads   map[string]int
	delay   time.Duration
	down    bool
	closed  bool
	note    string
	// pushes means that it promises to call wake.
	pushes bool
	wake   func(id string)
}

func newBroker(queues ...string) *fakeBroker {
	b := &fakeBroker{backlog: map[string]int64{}, reads: map[string]int{}}
	for _, queue := range queues {
		b.backlog[queue] = 0
	}
	return b
}

func (b *fakeBroker) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

// readsDuring lets time pass and returns how often each queue was read.
func (b *fakeBroker) readsDuring(span time.Duration) (reads map[string]int) {
	b.change(func() { clear(b.reads) })
	time.Sleep(span)
	b.change(func() { reads = maps.Clone(b.reads) })
	return reads
}

func (b *fakeBroker) queue(name, id string) config.Entry {
	return config.Entry{
		Kind: settings.Queue, Name: name, Driver: &source.Driver{Defaults: source.Unmetered}, Interval: source.Unmetered.Interval,
		DormantAfter: config.DefaultDormantAfter,
		Target:       source.Target{Connector: b, Queue: source.Queue{ID: id}},
	}
}

func (b *fakeBroker) whole(name, pattern string, limit int) config.Entry {
	entry := b.queue(name, "")
	entry.Kind, entry.DiscoverLimit = settings.Broker, limit
	if pattern != "" {
		entry.Discover, _ = source.ParsePattern(pattern)
	}
	return entry
}

func (*fakeBroker) Address() string                          { return "fake" }
func (*fakeBroker) Locate(name string) (source.Queue, error) { return source.Queue{ID: name}, nil }
func (*fakeBroker) Ping(context.Context) error               { return nil }
func (b *fakeBroker) Close()                                 { b.change(func() { b.closed = true }) }
func (b *fakeBroker) Forget(id string)                       { b.change(func() { delete(b.reads, id) }) }

func (b *fakeBroker) PushTo(wake func(id string)) { b.wake = wake }

func (b *fakeBroker) Open(services source.Services) source.Source {
	b.Services = services
	return b
}

var errDown = source.Fail(reading.ReasonUnreachable, "start it", "the broker is down")

func (b *fakeBroker) Discover(_ context.Context, pattern source.Pattern, found func(string, source.Queue)) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.down {
		return errDown
	}
	for name := range b.backlog {
		if pattern.Match(name) {
			found(name, source.Queue{ID: name})
		}
	}
	return nil
}

func (b *fakeBroker) Read(ctx context.Context, request source.Request) (sample source.Sample, err error) {
	b.ReadBatch(ctx, []source.Request{request}, func(_ string, got source.Sample, failure error) { sample, err = got, failure })
	return sample, err
}

func (b *fakeBroker) ReadBatch(ctx context.Context, requests []source.Request, report source.Report) {
	var delay time.Duration
	b.change(func() { delay = b.delay })
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
	for _, request := range requests {
		err := b.Meter.Spend(ctx, "read")
		b.mu.Lock()
		b.reads[request.ID]++
		backlog, exists := b.backlog[request.ID]
		pushing, note := b.pushes && backlog == 0, b.note
		if b.down {
			err = errDown
		} else if !exists {
			err = source.Fail(reading.ReasonNotFound, "make it", "no such queue")
		}
		b.mu.Unlock()
		report(request.ID, source.Sample{Pushing: pushing, Note: note, Measures: reading.Measures{Ready: reading.Known(backlog), Arrivals: reading.Known(backlog)}}, err)
	}
}

// rig is a Poller with what it has published and logged.
type rig struct {
	*Poller
	mu        sync.Mutex
	published map[string]reading.Reading
	changes   int
	log       bytes.Buffer
}

func start(t testing.TB, entries ...config.Entry) *rig {
	r := &rig{published: map[string]reading.Reading{}}
	r.Poller = Start(t.Context(), Options{Sink: r, CountRequest: func(string, reading.System, string) {}, Log: slog.New(slog.NewTextHandler(r, nil))})
	t.Cleanup(r.Stop)
	r.Configure(entries)
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Count(r.log.Bytes(), []byte(text))
}

func (r *rig) Publish(next reading.Reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !next.SameAs(r.published[next.Queue]) {
		r.changes++
	}
	r.published[next.Queue] = next
}

func (r *rig) Remove(queue string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.published, queue)
}

func (r *rig) latest(queue string) reading.Reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.published[queue]
}

func (r *rig) names() (names []string) {
	for _, state := range r.States() {
		names = append(names, state.Queue)
	}
	return names
}
