package poll

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAgeDoesNotStartAgainAfterAGap(t *testing.T) {
	const gap = 35 * time.Second
	for name, lose := range map[string]func(*rig, *fakeBroker){
		"an outage": func(_ *rig, b *fakeBroker) {
			b.change(func() { b.down = true })
			time.Sleep(gap)
			b.change(func() { b.down, b.backlog["old"], b.backlog["new"] = false, 9, 9 })
		},
		// A fake clock cannot pass while everything stands still, so the last readings are put back instead.
		"a frozen process": func(r *rig, b *fakeBroker) {
			b.change(func() { b.backlog["old"], b.backlog["new"] = 9, 9 })
			r.Poller.mu.Lock()
			defer r.Poller.mu.Unlock()
			r.ranAt = r.ranAt.Add(-gap)
			for _, e := range r.exports {
				e.LastSuccess = e.LastSuccess.Add(-gap)
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBroker("old", "new")
			b.backlog["old"] = 5
			r := start(t, b.queue("old", "old"), b.queue("new", "new"))
			time.Sleep(10 * time.Second)
			synctest.Wait()
			before := r.latest("old").OldestUnixMilli
			lose(r, b)
			time.Sleep(30 * time.Second)
			if old, fresh := r.latest("old"), r.latest("new"); !before.IsKnown() || old.OldestUnixMilli != before || fresh.Ready.Or(0) != 9 || fresh.OldestUnixMilli.IsKnown() {
				t.Errorf("after %s, got %+v and %+v", name, old, fresh)
			}
			time.Sleep(2 * time.Minute)
			if !r.latest("new").OldestUnixMilli.IsKnown() {
				t.Errorf("after %s, a backlog that stays never gets an age", name)
			}
		})
	}
}
