package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

// Hub is the exporter's end of the stream. It keeps the latest reading of each
// queue, so a slow subscriber skips readings instead of holding anything up.
type Hub struct {
	onWants func([]Want)
	// announcing keeps calls of onWants in order without holding mu during them.
	announcing sync.Mutex
	announced  []Want

	mu          sync.Mutex
	latest      map[string]reading.Reading
	rosters     map[int64]*roster
	subscribers map[*subscriber]struct{}
}

// roster is the heartbeats that some of the latest readings share, and are kept without.
type roster struct {
	beats    []reading.Heartbeat
	readings int
}

type subscriber struct {
	everything bool
	wants      map[string][]Want
	unsent     map[string]struct{}
	// rosters are those that it has been sent, each with whether it has changed since.
	rosters map[int64]bool
	wake    chan struct{}
}

// NewHub returns a Hub that calls onWants with what all its subscribers need,
// sorted by queue and namespace, whenever that changes.
func NewHub(onWants func([]Want)) *Hub {
	return &Hub{
		onWants:     onWants,
		latest:      map[string]reading.Reading{},
		rosters:     map[int64]*roster{},
		subscribers: map[*subscriber]struct{}{},
	}
}

// Publish stores r and, if it differs from the one before, pushes it.
func (h *Hub) Publish(r reading.Reading) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before, seen := h.latest[r.Queue]
	if r.Roster != 0 {
		h.hear(r.Roster, r.Heartbeats)
		r.Heartbeats = nil
	}
	h.release(before.Roster)
	h.latest[r.Queue] = r
	if !seen || !before.SameAs(r) {
		h.changed(r.Queue)
	}
}

// Remove forgets a queue. Subscribers are told that it has no reading.
func (h *Hub) Remove(queue string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.release(h.latest[queue].Roster)
	delete(h.latest, queue)
	h.changed(queue)
}

// hear takes the heartbeats of one more reading.
func (h *Hub) hear(id int64, beats []reading.Heartbeat) {
	shared := cmp.Or(h.rosters[id], &roster{})
	h.rosters[id] = shared
	shared.readings++
	// Most readings bring the very list that the one before did.
	sameList := len(beats) > 0 && len(beats) == len(shared.beats) && &beats[0] == &shared.beats[0]
	if !sameList && !slices.Equal(beats, shared.beats) {
		h.rosterChanged(id)
	}
	shared.beats = beats
}

func (h *Hub) release(id int64) {
	if shared := h.rosters[id]; shared != nil {
		if shared.readings--; shared.readings == 0 {
			delete(h.rosters, id)
			h.rosterChanged(id)
		}
	}
}

func (h *Hub) rosterChanged(id int64) {
	for s := range h.subscribers {
		if _, sent := s.rosters[id]; sent {
			s.rosters[id] = true
			nudge(s.wake)
		}
	}
}

func (h *Hub) changed(queue string) {
	for s := range h.subscribers {
		if _, wanted := s.wants[queue]; wanted || s.everything {
			s.unsent[queue] = struct{}{}
			nudge(s.wake)
		}
	}
}

// ServeHTTP streams until the subscriber leaves, stalls or sends nonsense.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	// Without this, a refusal would wait for the end of an endless request.
	// HTTP/2 does not support the call because it is always full duplex.
	_ = control.EnableFullDuplex()
	w.Header().Set("Connection", "close")
	if r.Method != http.MethodGet && r.Method != http.MethodPost {
		w.Header().Set("Allow", "GET, POST")
		http.Error(w, "use GET or POST", http.StatusMethodNotAllowed)
		return
	}
	s := h.subscribe(r.Method == http.MethodGet)
	if s == nil {
		http.Error(w, fmt.Sprintf("the stream has %d subscribers already", maxSubscribers), http.StatusServiceUnavailable)
		return
	}
	defer h.unsubscribe(s)

	w.Header().Set("Content-Type", "application/x-ndjson")
	_ = control.SetReadDeadline(time.Time{})
	broken := make(chan struct{})
	var listening sync.WaitGroup
	if !s.everything {
		listening.Go(func() {
			err := readLines(r.Body, func(in interest) error { return h.setWants(s, in.Wants) })
			if !errors.Is(err, io.EOF) {
				close(broken)
			}
		})
	}
	defer listening.Wait()
	defer func() { _ = control.SetReadDeadline(time.Now()) }()

	heartbeat := time.NewTicker(heartbeatEvery)
	defer heartbeat.Stop()
	for {
		next := h.nextFrame(s)
		if next.writeTo(timedWriter{w}) != nil || control.Flush() != nil {
			return
		}
		if n := len(next.Readings); n > 0 && n < readingsPerFrame {
			time.Sleep(frameGap)
		}
		select {
		case <-s.wake:
		case <-heartbeat.C:
		case <-broken:
			return
		case <-r.Context().Done():
			return
		}
	}
}

// timedWriter gives each write the time for which a subscriber may stall.
type timedWriter struct{ to http.ResponseWriter }

func (w timedWriter) Write(line []byte) (int, error) {
	_ = http.NewResponseController(w.to).SetWriteDeadline(time.Now().Add(silenceLimit))
	return w.to.Write(line)
}

func (h *Hub) subscribe(everything bool) *subscriber {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.subscribers) >= maxSubscribers {
		return nil
	}
	s := &subscriber{everything: everything, unsent: map[string]struct{}{}, rosters: map[int64]bool{}, wake: make(chan struct{}, 1)}
	if everything {
		for queue := range h.latest {
			s.unsent[queue] = struct{}{}
		}
	}
	h.subscribers[s] = struct{}{}
	return s
}

func (h *Hub) unsubscribe(s *subscriber) {
	h.mu.Lock()
	delete(h.subscribers, s)
	h.mu.Unlock()
	h.announce()
}

func (h *Hub) setWants(s *subscriber, wants []Want) error {
	if len(wants) > MaxWants {
		return fmt.Errorf("%d queues are wanted, and the limit is %d", len(wants), MaxWants)
	}
	next := make(map[string][]Want, len(wants))
	h.mu.Lock()
	for _, want := range wants {
		next[want.Queue] = merged(next[want.Queue], want)
		_, had := s.wants[want.Queue]
		if _, read := h.latest[want.Queue]; read && !had {
			s.unsent[want.Queue] = struct{}{}
			nudge(s.wake)
		}
	}
	s.wants = next
	h.mu.Unlock()
	h.announce()
	return nil
}

func (h *Hub) announce() {
	h.announcing.Lock()
	defer h.announcing.Unlock()
	union := map[string][]Want{}
	h.mu.Lock()
	for s := range h.subscribers {
		for queue, wants := range s.wants {
			for _, want := range wants {
				union[queue] = merged(union[queue], want)
			}
		}
	}
	h.mu.Unlock()
	wants := slices.Concat(slices.Collect(maps.Values(union))...)
	slices.SortFunc(wants, func(a, b Want) int {
		return cmp.Or(strings.Compare(a.Queue, b.Queue), strings.Compare(a.Namespace, b.Namespace))
	})
	if !slices.Equal(wants, h.announced) {
		h.announced = wants
		h.onWants(slices.Clone(wants))
	}
}

func (h *Hub) nextFrame(s *subscriber) frame {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := frame{Heartbeats: map[int64][]reading.Heartbeat{}}
	for queue := range s.unsent {
		if len(next.Readings) == readingsPerFrame {
			nudge(s.wake)
			break
		}
		delete(s.unsent, queue)
		r, read := h.latest[queue]
		if !read {
			r = pending(queue)
		}
		next.Readings = append(next.Readings, r)
		if _, sent := s.rosters[r.Roster]; !sent && r.Roster != 0 {
			s.rosters[r.Roster] = true
		}
	}
	for id, changed := range s.rosters {
		switch shared := h.rosters[id]; {
		case shared == nil:
			next.Heartbeats[id] = nil
			delete(s.rosters, id)
		case changed:
			next.Heartbeats[id], s.rosters[id] = shared.beats, false
		}
	}
	return next
}
