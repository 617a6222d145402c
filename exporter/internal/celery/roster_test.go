package celery

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func beat(active int) []byte {
	return fmt.Appendf(nil, `{"type":"worker-heartbeat","hostname":"celery@worker-0","pid":1,"active":%d,"freq":2.0}`, active)
}

func runs(t *testing.T, r *Roster, when string, want int64) {
	t.Helper()
	if live := r.Live(time.Now()); len(live) != 1 || live[0].Running != want {
		t.Fatalf("%s: got %+v, want %d running", when, live, want)
	}
}

func TestAnIdleWorkerDoesNotHideItsBusyNamesake(t *testing.T) {
	for _, offset := range []time.Duration{0, 300 * time.Millisecond, time.Second, 1700 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var r Roster
			for round := range 10 {
				r.Hear(beat(3))
				time.Sleep(offset)
				r.Hear(beat(0))
				if round > 0 {
					runs(t, &r, fmt.Sprint(offset, " apart"), 3)
				}
				time.Sleep(2*time.Second - offset)
			}
			r.Hear(beat(3))
			r.Hear([]byte(`{"type":"worker-offline","hostname":"celery@worker-0","active":0}`))
			runs(t, &r, "after the idle one has left", 3)
		})
	}
}

func TestALoneWorkerIsIdleAsSoonAsItSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r Roster
		for _, active := range []int{2, 0, 1, 0} {
			r.Hear(beat(active))
			runs(t, &r, "alone", int64(active))
			time.Sleep(2 * time.Second)
		}
	})
}

func FuzzHeartbeat(f *testing.F) {
	f.Add(beat(1), beat(0))
	f.Add([]byte(`{"hostname":"a","active":9223372036854775807,"freq":1e300}`), []byte("\x80\x04pickle"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var r Roster
		r.Hear(first)
		r.Hear(second)
		for _, live := range r.Live(time.Now()) {
			if live.Running < 0 || live.Running*MaxWorkers < 0 || len(live.Hostname) > maxHostnameBytes {
				t.Errorf("got %+v", live)
			}
		}
		if left := r.Live(time.Now().Add(2 * time.Minute)); len(left) > 0 {
			t.Errorf("%+v never falls silent", left)
		}
	})
}
