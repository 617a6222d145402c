package poll

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

const (
	// wakingFor is how long a queue is polled fastest after its first message, to see the whole burst.
	wakingFor = 2 * time.Second
	// movingFor is how long a backlog counts as moving after it last changed.
	movingFor = 10 * time.Second

	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// maxWantedBackoff is lower because an autoscaler is blind until the next try.
	maxWantedBackoff = 4 * time.Second
)

// watch is one queue that a broker reads, for one export or more.
type watch struct {
	source.Request
	broker  *broker
	exports []*export
	group   *pollGroup
	// busy means that a read is under way, and urgent that the next should not wait.
	busy, urgent bool

	failures  int
	throttled bool
	// ready and inFlight are from the last good read.
	ready, inFlight          reading.Value[int64]
	wakingUntil, movingUntil time.Time
	// stillSince is since when it has been asleep and unchanged.
	stillSince time.Time
	// netAt is when a queue that the broker will push for is read all the same. It is zero for any other.
	netAt    time.Time
	interval time.Duration
	// cycle is the source's own time between requests, as of the last good read.
	cycle time.Duration
}

func (w *watch) record(sample source.Sample, problem reading.Problem, began time.Time) {
	w.busy, w.throttled = false, problem.Reason == reading.ReasonThrottled
	listened := w.listens()
	if w.netAt = (time.Time{}); problem.Reason != "" {
		w.failures++
	} else {
		w.failures, w.cycle = 0, sample.Cycle
		w.noteBacklog(sample.Measures)
	}
	switch {
	case problem.Reason == "" && sample.Pushing && w.Asleep:
		// Queues that fall asleep together must not be read together ever after.
		part := rand.Float64() //nolint:gosec // Jitter needs no secrecy.
		if listened {
			part = 1 - jitter*part
		}
		w.netAt = began.Add(time.Duration(part * float64(w.broker.netPeriod(w.interval))))
	case listened && problem.Reason == reading.ReasonUnreachable:
		w.broker.distrustPushes()
	}
	for _, e := range w.exports {
		e.record(sample, problem, began)
	}
	w.reschedule()
	if problem.Reason == reading.ReasonNotFound {
		for _, e := range slices.Clone(w.exports) {
			w.broker.poller.undiscover(e)
		}
	}
}

func (w *watch) listens() bool { return !w.netAt.IsZero() }

func (w *watch) noteBacklog(measures reading.Measures) {
	if w.ready.IsKnown() && (measures.Ready != w.ready || measures.InFlight != w.inFlight) {
		now := time.Now()
		w.movingUntil, w.stillSince = now.Add(movingFor), now
		if w.Asleep && w.ready.Or(0) == 0 && measures.Ready.Or(0) > 0 {
			w.wakingUntil = now.Add(wakingFor)
		}
	}
	w.ready, w.inFlight = measures.Ready, measures.InFlight
}

// reschedule puts the watch in the group that suits it now, or ends it if nothing needs it.
func (w *watch) reschedule() {
	b := w.broker
	if len(w.exports) == 0 {
		b.move(w, nil)
		if !w.busy {
			delete(b.watches, w.ID)
			b.forgotten = append(b.forgotten, w.ID)
		}
		return
	}
	interval, light := w.exports[0].entry.Interval, false
	request := source.Request{Queue: w.Queue}
	var dormantAfter time.Duration
	for _, e := range w.exports {
		interval, light = min(interval, e.entry.Interval), light || e.light
		dormantAfter = max(dormantAfter, e.entry.DormantAfter)
		request.Named = request.Named || e.entry.Kind == settings.Queue
		request.Wanted = request.Wanted || e.wanted
		request.Asleep = request.Asleep || e.want.Asleep
		request.Workers = request.Workers || e.want.Workers
		request.InstantWake = request.InstantWake || e.entry.InstantWake
	}
	// It takes a read to set a wake-up or to list the workers.
	if request.Asleep && !w.Asleep && request.InstantWake || request.Workers && !w.Workers {
		w.urgent = true
	}
	if request.Asleep && !w.Asleep {
		w.stillSince = time.Now()
	}
	if w.listens() && (!request.Asleep || w.urgent || interval != w.interval) {
		w.stopListening()
	}
	w.Request, w.interval = request, interval
	key := w.groupKey(dormantAfter)
	key.light = light && key.mode != resting && key.mode != immediate && key.mode != listening
	b.move(w, b.group(key))
}

// stopListening has the queue read at once. Until now its reading held, however old.
func (w *watch) stopListening() {
	for _, e := range w.exports {
		e.heldUntil = time.Now()
	}
	w.netAt, w.urgent = time.Time{}, true
}

func (w *watch) groupKey(dormantAfter time.Duration) groupKey {
	defaults, interval, now := w.broker.defaults, w.interval, time.Now()
	// A longer interval slows the faster modes in proportion; a shorter one only caps them.
	faster := func(mode pollMode, period time.Duration) groupKey {
		scaled := time.Duration(float64(period) * max(1, float64(interval)/float64(defaults.Interval)))
		return groupKey{mode: mode, period: min(scaled, interval), interval: interval}
	}
	switch {
	case w.urgent && !w.busy:
		return groupKey{mode: immediate, period: gatherFor, interval: interval}
	case w.failures > 0:
		limit := maxBackoff
		if w.Wanted && !w.throttled && !defaults.Metered {
			limit = maxWantedBackoff
		}
		first := firstBackoff
		if w.throttled || defaults.Metered {
			first = defaults.Moving
		}
		return groupKey{mode: backingOff, period: min(first<<min(w.failures-1, 8), limit), interval: interval}
	case now.Before(w.wakingUntil):
		return faster(waking, defaults.Waking)
	case w.listens():
		return groupKey{mode: listening, period: min(interval, time.Second), interval: interval}
	case w.Asleep && defaults.Dormant > 0 && now.Sub(w.stillSince) >= dormantAfter:
		return faster(dormant, defaults.Dormant)
	case w.Asleep:
		return faster(asleep, defaults.Asleep)
	case now.Before(w.movingUntil), w.Wanted && !defaults.Metered:
		return faster(moving, defaults.Moving)
	}
	return groupKey{mode: resting, period: interval, interval: interval}
}
