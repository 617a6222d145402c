package promql

import (
	"context"
	"slices"
	"sync"
)

// maxQueries leaves some of Prometheus's own 20 slots to others.
const maxQueries = 16

// share is whom a query under way counts against. A namespace has two, so
// that its slow or failing queries do not hold up those that work.
type share struct {
	namespace string
	// quick means that the query's last try gave an answer within quickAnswer.
	quick bool
}

// slots bounds the queries under way. A share takes a slot only while it holds fewer
// than are free: the first to ask gets half of them, and the next half of the rest.
type slots struct {
	mu    sync.Mutex
	taken int
	held  map[share]int
	// waiting has each share's turns in the order of their coming, and order the shares that have any.
	waiting map[share][]chan struct{}
	order   []share
}

func newSlots() *slots {
	return &slots{held: map[share]int{}, waiting: map[share][]chan struct{}{}}
}

// acquire reports whether it got a slot before ctx ended. Release that.
func (s *slots) acquire(ctx context.Context, who share) bool {
	turn := make(chan struct{})
	s.mu.Lock()
	if len(s.waiting[who]) == 0 {
		s.order = append(s.order, who)
	}
	s.waiting[who] = append(s.waiting[who], turn)
	s.grant()
	s.mu.Unlock()
	select {
	case <-turn:
		return true
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.Index(s.waiting[who], turn)
	if at >= 0 {
		s.dequeue(who, at)
	}
	return at < 0
}

func (s *slots) release(who share) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken--
	s.held[who]--
	if s.held[who] == 0 {
		delete(s.held, who)
	}
	s.grant()
}

// grant hands out free slots, each to the share that holds fewest. Equal shares take turns.
func (s *slots) grant() {
	for len(s.order) > 0 {
		who := slices.MinFunc(s.order, func(a, b share) int { return s.held[a] - s.held[b] })
		if s.held[who] >= maxQueries-s.taken {
			return
		}
		s.taken++
		s.held[who]++
		close(s.waiting[who][0])
		s.dequeue(who, 0)
		if at := slices.Index(s.order, who); at >= 0 {
			s.order = append(slices.Delete(s.order, at, at+1), who)
		}
	}
}

func (s *slots) dequeue(who share, at int) {
	s.waiting[who] = slices.Delete(s.waiting[who], at, at+1)
	if len(s.waiting[who]) == 0 {
		delete(s.waiting, who)
		s.order = slices.DeleteFunc(s.order, func(other share) bool { return other == who })
	}
}
