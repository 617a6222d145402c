package redis

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weirscale/weir/exporter/internal/celery"
	"github.com/weirscale/weir/exporter/internal/source"
)

// celeryEvents listens to the heartbeats that the workers publish anyway.
type celeryEvents struct {
	start   sync.Once
	workers celery.Roster

	mu   sync.Mutex
	note string
}

// addTo adds the live workers to a sample. Where nothing can be heard none are listed, and all count as busy.
func (e *celeryEvents) addTo(sample *source.Sample, r *reader) {
	e.start.Do(func() {
		r.Go(func(ctx context.Context) {
			for pause := time.Duration(0); source.Sleep(ctx, pause); {
				pause = e.stopped(e.listen(ctx, r))
			}
		})
	})
	sample.HearsWorkers, sample.Heartbeats = true, e.workers.Live(time.Now())
	e.mu.Lock()
	defer e.mu.Unlock()
	sample.AddNote(e.note)
}

func (e *celeryEvents) listen(ctx context.Context, r *reader) error {
	l, err := r.dial(ctx, nil)
	if err != nil {
		return err
	}
	defer l.Close()
	channel := fmt.Sprintf("%s/%d.celeryev/worker.", r.prefix, r.database)
	ctx = valkey.WithOnSubscriptionHook(ctx, func(valkey.PubSubSubscription) { e.setNote("") })
	return explain(l.client.Receive(ctx, l.client.B().Subscribe().Channel(channel+"heartbeat", channel+"online", channel+"offline").Build(), func(message valkey.PubSubMessage) {
		e.workers.Hear(decode[struct {
			Body []byte `json:"body"`
		}](message.Message).Body)
	}))
}

// stopped returns how long to wait before listening again.
func (e *celeryEvents) stopped(err error) time.Duration {
	e.workers.Clear()
	if denied(err) {
		e.setNote("Celery's heartbeats cannot be read: grant the user +subscribe and the channels &*.celeryev/worker.*")
		return requestTimeout
	}
	e.setNote("Celery's heartbeats cannot be read while their connection is down")
	return time.Second
}

func (e *celeryEvents) setNote(note string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.note = note
}
