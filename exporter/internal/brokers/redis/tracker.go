package redis

import (
	"context"
	"slices"
	"sync"

	"github.com/valkey-io/valkey-go"

	"github.com/weirscale/weir/exporter/internal/source"
)

// tracker wakes a sleeping queue when the server says that one of its keys has changed.
// The server says so once for each read.
type tracker struct {
	wake func(id string)

	mu sync.Mutex
	// readers are the queues that have read each key, and keys the reverse.
	readers map[string][]string
	keys    map[string][]string
}

func (t *tracker) add(id string, commands []command) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keys == nil {
		t.readers, t.keys = map[string][]string{}, map[string][]string{}
	}
	for _, c := range commands {
		if key := c.words[c.key]; !slices.Contains(t.keys[id], key) {
			t.readers[key], t.keys[id] = append(t.readers[key], id), append(t.keys[id], key)
		}
	}
}

func (t *tracker) has(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.keys[id] != nil
}

func (t *tracker) forget(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(id)
}

func (t *tracker) remove(id string) {
	for _, key := range t.keys[id] {
		if t.readers[key] = slices.DeleteFunc(t.readers[key], func(reader string) bool { return reader == id }); len(t.readers[key]) == 0 {
			delete(t.readers, key)
		}
	}
	delete(t.keys, id)
}

// invalidated takes the keys that changed, or nil after a flush or a lost connection.
func (t *tracker) invalidated(keys []valkey.ValkeyMessage) {
	woken := map[string]bool{}
	t.mu.Lock()
	for _, key := range asReplies(keys) {
		for _, id := range t.readers[key.text()] {
			woken[id] = true
		}
	}
	if keys == nil {
		for id := range t.keys {
			woken[id] = true
		}
	}
	for id := range woken {
		t.remove(id)
	}
	t.mu.Unlock()
	for id := range woken {
		t.wake(id)
	}
}

func (r *reader) trackingNote(ctx context.Context) string {
	if l, err := r.counts.Get(ctx); err != nil || l.tracks {
		return ""
	}
	return "no instant wake-up, only polling: grant the user +client|tracking and +client|caching, " + source.PushSaving
}
