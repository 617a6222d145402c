// Package celery follows the heartbeats of Celery's workers, whatever broker carries them.
package celery

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

const (
	// A worker is silent after this many of its periods, which are 2 s unless it says otherwise.
	silentAfterPeriods         = 1.75
	usualPeriod, longestPeriod = 2.0, 60.0
	// Of the two gaps between the heartbeats of two workers, one is always under this many periods.
	sharedGapPeriods = 0.75

	// MaxWorkers and the sizes below bound what anybody who can publish events makes the exporter hold.
	MaxWorkers       = 5000
	maxEventBytes    = 4 << 10
	maxHostnameBytes = 320

	// One list serves every queue for listLife, or for listLifePerWorker each if that is longer.
	listLife          = 250 * time.Millisecond
	listLifePerWorker = 250 * time.Microsecond
)

// Roster is the workers that have been heard lately. It is safe for concurrent use.
type Roster struct {
	mu      sync.Mutex
	workers map[string]worker
	list    []reading.Heartbeat
	// listedUntil is when list must be made again.
	listedUntil time.Time
}

// worker is what has been said under one name. Pods of two namespaces may share it.
type worker struct {
	active           int64
	heardAt, expires time.Time
	// busy is the last count above zero, which holds until busyUntil.
	busy      int64
	busyUntil time.Time
	// sharedUntil is until when more heartbeats have come than one worker sends.
	sharedUntil time.Time
}

func (w worker) hear(active int64, period float64, now time.Time) worker {
	expires := now.Add(time.Duration(silentAfterPeriods * period * float64(time.Second)))
	if now.Sub(w.heardAt).Seconds() < sharedGapPeriods*period {
		w.sharedUntil = expires
	}
	if active > 0 {
		w.busy, w.busyUntil = active, expires
	}
	w.active, w.heardAt, w.expires = active, now, expires
	return w
}

// running does not let an idle worker hide a busy one of the same name.
func (w worker) running(now time.Time) int64 {
	if now.Before(w.sharedUntil) && now.Before(w.busyUntil) {
		return w.busy
	}
	return w.active
}

// Hear takes in the body of a worker's event.
func (r *Roster) Hear(body []byte) {
	event := struct {
		Type     string  `json:"type"`
		Hostname string  `json:"hostname"`
		Active   *int64  `json:"active"`
		Period   float64 `json:"freq"`
	}{Period: usualPeriod}
	if len(body) > maxEventBytes || json.Unmarshal(body, &event) != nil || len(event.Hostname) > maxHostnameBytes {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.workers == nil {
		r.workers = map[string]worker{}
	}
	now := time.Now()
	switch w, known := r.workers[event.Hostname]; {
	case event.Type == "worker-offline" && now.Before(w.sharedUntil):
		// Its namesake is still there.
	case event.Type == "worker-offline", event.Active == nil || *event.Active < 0:
		delete(r.workers, event.Hostname)
	case known || len(r.workers) < MaxWorkers:
		r.workers[event.Hostname] = w.hear(min(*event.Active, math.MaxInt32), min(max(event.Period, 0), longestPeriod), now)
	}
}

// Live returns the workers that have not gone silent, by hostname. The caller must not change the list.
func (r *Roster) Live(now time.Time) []reading.Heartbeat {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Before(r.listedUntil) {
		return r.list
	}
	maps.DeleteFunc(r.workers, func(_ string, w worker) bool { return now.After(w.expires) })
	r.list = nil
	for _, name := range slices.Sorted(maps.Keys(r.workers)) {
		r.list = append(r.list, reading.Heartbeat{Hostname: name, Running: r.workers[name].running(now)})
	}
	r.listedUntil = now.Add(max(listLife, time.Duration(len(r.list))*listLifePerWorker))
	return r.list
}

// Clear forgets every worker, for when events may have been missed.
func (r *Roster) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers, r.list = nil, nil
}
