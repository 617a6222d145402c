package redis

import (
	"context"
	"strings"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// dramatiq reads Dramatiq's queues. A list has the IDs that wait, and a hash every message until it is done.
type dramatiq struct {
	*reader
	source.PerQueue[sighting]
}

func newDramatiq(r *reader) layout { return &dramatiq{reader: r} }

func (d *dramatiq) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	key := d.namespace("dramatiq:") + queue.ID
	sample, err := d.readDramatiq(ctx, queue, key)
	d.State(queue.ID).note(false, &sample, key)
	return sample, err
}

func (r *reader) readDramatiq(ctx context.Context, queue source.Request, key string) (source.Sample, error) {
	var t transaction
	waiting, unfinished, delayed := t.add("LLEN", key), t.add("HLEN", key+".msgs"), t.add("HLEN", key+".DQ.msgs")
	if err := r.snapshot(ctx, queue, &t); err != nil {
		return source.Sample{}, err
	}
	// Only a worker knows when a delayed message is due, so these are no LongDelays.
	return source.Sample{Measures: reading.Measures{
		Ready: waiting.value(), InFlight: reading.Known(max(unfinished.count()-waiting.count(), 0)), Delayed: delayed.value(),
	}}, nil
}

func (d *dramatiq) list(ctx context.Context, prefix string, found func(string)) error {
	return d.scan(ctx, "hash", d.namespace("dramatiq:"), prefix, ".msgs", func(name string) {
		if !strings.HasSuffix(name, ".XQ") { // Those are dead letters.
			found(strings.TrimSuffix(name, ".DQ"))
		}
	})
}
