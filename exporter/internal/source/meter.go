package source

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Meter counts the requests to one broker and keeps them within its budget.
type Meter struct {
	limiter *rate.Limiter
	count   func(call string)
}

// NewMeter returns a Meter that passes the name of each request to count.
func NewMeter(perSecond float64, count func(call string)) *Meter {
	return &Meter{limiter: rate.NewLimiter(rate.Limit(perSecond), max(1, int(perSecond))), count: count}
}

// Spend waits until the budget allows a request. Start its deadline afterwards.
func (m *Meter) Spend(ctx context.Context, call string) error {
	if err := m.limiter.Wait(ctx); err != nil {
		return err
	}
	m.count(call)
	return nil
}

// Count notes a request that was made without waiting, such as an SDK's retry.
// Later requests wait the longer for it.
func (m *Meter) Count(call string) {
	m.limiter.Reserve()
	m.count(call)
}

// timeFor returns how long the budget needs to allow so many more requests.
func (m *Meter) timeFor(requests int) time.Duration {
	return time.Duration(max(0, float64(requests)-m.limiter.Tokens()) / float64(m.limiter.Limit()) * float64(time.Second))
}

// Each calls do for every item, width at a time, and waits for them all. Whenever
// no call has started for as long as stallAfter, it takes those under way to be
// stuck and starts width more. A call's panic becomes the caller's, once the others have ended.
func Each[T any](items []T, width int, stallAfter time.Duration, do func(T)) {
	if len(items) == 1 {
		do(items[0])
		return
	}
	var calls sync.WaitGroup
	var first atomic.Pointer[bug]
	// A call that ends makes room for the next. There is always room to say so.
	ended := make(chan struct{}, len(items))
	room := width
	for _, item := range items {
		if room == 0 {
			select {
			case <-ended:
				room++
			case <-time.After(stallAfter):
				room += width
			}
		}
		room--
		calls.Go(func() {
			first.CompareAndSwap(nil, catch(func() { do(item) }))
			ended <- struct{}{}
		})
	}
	calls.Wait()
	if caught := first.Load(); caught != nil {
		panic(caught)
	}
}

// Sleep waits for span, and reports false if ctx ends first.
func Sleep(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}
