package redis

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// laravel reads Laravel's queues, and so Horizon's. Every key holds whole jobs, so they are only counted.
type laravel struct {
	*reader
	source.PerQueue[sighting]
}

func newLaravel(r *reader) layout { return &laravel{reader: r} }

func (l *laravel) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	key := l.prefix + "queues:" + queue.ID
	sample, err := l.readLaravel(ctx, queue, key)
	l.State(queue.ID).note(false, &sample, key)
	return sample, err
}

func (r *reader) readLaravel(ctx context.Context, queue source.Request, key string) (source.Sample, error) {
	var t transaction
	// A reservation that has expired stays in flight, and keeps the worker that will take it back.
	waiting, reserved := t.add("LLEN", key), t.add("ZCARD", key+":reserved")
	delayed := t.countTimers(key+":delayed", 1e-3, time.Now())
	if err := r.snapshot(ctx, queue, &t); err != nil {
		return source.Sample{}, err
	}
	sample := source.Sample{Measures: reading.Measures{Ready: waiting.value(), InFlight: reserved.value(), NoPrefetch: true}}
	delayed.addTo(&sample.Measures)
	return sample, nil
}

func (l *laravel) list(ctx context.Context, prefix string, found func(string)) error {
	before := l.prefix + "queues:"
	return errors.Join(
		l.scan(ctx, "list", before, prefix, "", func(name string) { found(strings.TrimSuffix(name, ":notify")) }),
		l.scan(ctx, "zset", before, prefix, "", func(name string) {
			for _, suffix := range []string{":delayed", ":reserved"} {
				if queue, has := strings.CutSuffix(name, suffix); has {
					found(queue)
				}
			}
		}),
	)
}
