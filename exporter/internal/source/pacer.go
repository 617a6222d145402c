package source

import (
	"context"
	"sync"
	"time"
)

const (
	// pausePerRun keeps a server busy for Weir for a tenth of the time.
	pausePerRun   = 9
	shortestPause = 100 * time.Millisecond
	// longestPause leaves a read the time for the run that follows it.
	longestPause = 20 * time.Second
)

// Pacer is for a request whose price Weir cannot know, and whose answer serves many
// queues. It runs one at a time, and pauses the longer after it, the longer it took.
type Pacer[T any] struct {
	Run func(context.Context) (T, error)

	mu          sync.Mutex
	answer      T
	err         error
	ended       time.Time
	took, pause time.Duration
}

// Get returns an answer that came after the call, and the time from one run to the next.
// A failure answers for the whole pause after it.
func (p *Pacer[T]) Get(ctx context.Context) (answer T, cycle time.Duration, err error) {
	called := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	left := time.Until(p.ended.Add(p.pause))
	if p.ended.After(called) || p.err != nil && left > 0 {
		return p.answer, p.took + p.pause, p.err
	}
	if !Sleep(ctx, left) {
		return answer, 0, ctx.Err()
	}
	began := time.Now()
	p.answer, p.err = p.Run(ctx)
	p.ended = time.Now()
	p.took = p.ended.Sub(began)
	p.pause = min(max(pausePerRun*p.took, shortestPause), longestPause)
	return p.answer, p.took + p.pause, p.err
}

// Paced are the defaults for a source with a Pacer. They are slower, since the server has other work.
var Paced = Defaults{
	Interval: 4 * time.Second, Moving: time.Second, Asleep: 500 * time.Millisecond, Dormant: time.Second, Waking: 250 * time.Millisecond,
	RequestsPerSecond: 1000, DiscoverLimit: 10_000,
}
