package promql

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"time"
)

// ErrPending is the state of a query that has not been answered yet.
var ErrPending = errors.New("waiting for the first answer from Prometheus")

// Sample is the latest answer to a query.
type Sample struct {
	Value float64
	Err   error
	// At is when the query was sent.
	At time.Time
}

// Poll repeats some queries in the background, so that a slow Prometheus holds
// up no decision.
type Poll struct {
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	samples []Sample
}

// Poll asks each query now and then every interval, until Stop. It calls
// answered, which must not block, after each answer.
func (t Tenant) Poll(queries []string, interval time.Duration, answered func()) *Poll {
	ctx, stop := context.WithCancel(context.Background())
	poll := &Poll{stop: stop, samples: make([]Sample, len(queries))}
	for i, text := range queries {
		query := t.Query(text)
		poll.samples[i].Err = ErrPending
		poll.running.Go(func() {
			repeat(ctx, interval, func() {
				sent := time.Now()
				answer, err := query.instant(ctx, url.Values{})
				sample := Sample{Value: answer.value, Err: err, At: sent}
				poll.mu.Lock()
				poll.samples[i] = sample
				poll.mu.Unlock()
				answered()
			})
		})
	}
	return poll
}

// Samples returns the latest answer to each query, in order.
func (p *Poll) Samples() []Sample {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]Sample(nil), p.samples...)
}

// Stop ends the polling and waits for it. A nil Poll has none.
func (p *Poll) Stop() {
	if p == nil {
		return
	}
	p.stop()
	p.running.Wait()
}

// repeat has no ticker, since receiving from overdue ones can crash the race detector under synctest.
func repeat(ctx context.Context, interval time.Duration, ask func()) {
	for ctx.Err() == nil {
		began := time.Now()
		ask()
		if wait := interval - time.Since(began); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
	}
}
