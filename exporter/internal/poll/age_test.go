package poll

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirscale/weir/shared/reading"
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

func TestWaitsAgreeWithTheMessagesOwn(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var h history
		var want Waits
		// The first three were there before the exporter, after a million that it never saw.
		waiting, arrived := []int64{-1, -1, -1}, int64(1_000_003)
		for second := range int64(2000) {
			if second > 0 {
				for range random.IntN(10) {
					waiting, arrived = append(waiting, second), arrived+1
				}
				// The workers come and go.
				for range min(random.IntN(1+20*int(second/40%2)), len(waiting)) {
					if waiting[0] >= 0 {
						want.add(1, float64(second-waiting[0]))
					}
					waiting = waiting[1:]
				}
			}
			h.add(reading.Measures{Ready: reading.Known(int64(len(waiting))), Arrivals: reading.Known(arrived)}, time.Unix(second, 0))
		}
		got := h.fifo.waits
		if got.Count != want.Count || math.Abs(got.Seconds/want.Seconds-1) > 0.03 || math.Abs(float64(got.AtMost[3]-want.AtMost[3])) > 0.03*float64(want.Count) {
			t.Errorf("seed %d: got %+v, want %+v", seed, got, want)
		}
	}
}

func TestWaitsThatCannotBeKnownAreLeftOut(t *testing.T) {
	var h history
	known, unknown := reading.Known[int64], reading.Value[int64]{}
	for second, m := range []reading.Measures{
		{Ready: known(5), Arrivals: unknown}, {Ready: known(0), Arrivals: unknown}, {Ready: known(0), Arrivals: known(900)},
		{Ready: unknown, Arrivals: known(910)}, {Ready: known(0), Arrivals: known(920)},
		{Ready: known(0), Arrivals: known(990), Approximate: true},
	} {
		h.add(m, time.Unix(int64(second), 0))
	}
	if h.fifo.waits.Count != 0 {
		t.Errorf("got %+v", h.fifo.waits)
	}
}
