package rabbitmq

import (
	"errors"
	"slices"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// quorumTick is how far a quorum queue's totals can lag, with a second to spare.
	quorumTick = 6 * time.Second
	// unconfirmedLimit is how long the last counts stand in while a zero is unconfirmed.
	unconfirmedLimit = 15 * time.Second
)

// queue is what is known about one queue, from both views and from declares.
type queue struct {
	name  string
	views [len(views)]snapshot
	// countedSince is when its totals began to have counts without a break.
	countedSince time.Time
	// declareAfter holds declares off after a refusal, which declareNote describes.
	declareAfter time.Time
	declareNote  string
	// consumed is whether its last sample had consumers.
	consumed   bool
	throughput throughput
	// celery is what its consumers were last seen to be.
	celery celerySign
	// delays is its delay queue, once that has been looked for.
	delays *queue
	zeroHistory
}

// zeroHistory is the history that it takes to confirm a zero.
type zeroHistory struct {
	accepted reading.Measures
	// waiting is the last declared count above zero.
	waiting          int64
	waitingAt        time.Time
	unconfirmedSince time.Time
	// suspectSince is when an unbroken run of slow zeros began.
	suspectSince time.Time
	// level is the last ready count that was reported, and fellAt when lower ones began.
	level  int64
	fellAt time.Time
}

// delayFall holds the ready count for a tick against a fall that no consumer explains.
// While a quorum queue changes its leader, both totals and declares can be behind.
func (z *zeroHistory) delayFall(ready int64, consumed bool, now time.Time) int64 {
	if ready < z.level && !consumed {
		if z.fellAt.IsZero() {
			z.fellAt = now
		}
		if now.Sub(z.fellAt) < quorumTick {
			return z.level
		}
	}
	z.fellAt = time.Time{}
	return ready
}

func (z *zeroHistory) noteDeclare(counts liveCounts, now time.Time) {
	if counts.ready > 0 {
		z.waiting, z.waitingAt = counts.ready, now
	}
	if !counts.suspect() {
		z.suspectSince = time.Time{}
	} else if z.suspectSince.IsZero() {
		z.suspectSince = now
	}
}

func (z *zeroHistory) accept(measures reading.Measures) reading.Measures {
	z.accepted, z.unconfirmedSince = measures, time.Time{}
	if ready := measures.Ready.Or(0); ready != z.level {
		z.level, z.fellAt = ready, time.Time{}
	}
	return measures
}

// unconfirmedZero returns the previous counts for a while, and then an error. Previous counts
// of zero give the error at once, since they would pass for an empty queue.
func (z *zeroHistory) unconfirmedZero(name string, now time.Time) (reading.Measures, error) {
	if z.unconfirmedSince.IsZero() {
		z.unconfirmedSince = now
	}
	if z.accepted.Ready.Or(0)+z.accepted.InFlight.Or(0) > 0 && now.Sub(z.unconfirmedSince) < unconfirmedLimit {
		return z.accepted, nil
	}
	return reading.Measures{}, source.Fail(reading.ReasonUnavailable, "wait for its election, or bring back a majority of its nodes",
		"queue %q reads as empty, but that cannot be confirmed", name)
}

func (q *queue) isQuorum() bool { return q.views[totals].Type == "quorum" }

// neverExpires reports whether the queue is known to have no expiry for a declare to renew.
func (q *queue) neverExpires() bool {
	known := false
	for v := range q.views {
		e := &q.views[v].entry
		if e.expires() {
			return false
		}
		known = known || e.Policy.present
	}
	return known
}

// readError says why the totals give no backlog, if they do not.
func (q *queue) readError(c connector) error {
	total, stat := &q.views[totals], &q.views[stats]
	state := total.State
	switch absent := errors.Is(total.err, errAbsent); {
	case absent && errors.Is(stat.err, errAbsent):
		return c.noSuchQueue(q.name)
	case absent:
		state = stat.State // Totals leave out a queue whose node or majority is gone.
	case total.err != nil:
		return total.err
	case total.Type == "stream":
		return source.Fail(reading.ReasonUnsupported, "scale on a classic or quorum queue",
			"queue %q is a stream, whose length is what it retains and not what waits", q.name)
	case total.Ready.IsKnown() && total.Unacked.IsKnown() && !isDown(state):
		return nil
	}
	if state == "minority" {
		return source.Fail(reading.ReasonUnavailable, "bring back a majority of its nodes", "quorum queue %q has lost its majority", q.name)
	}
	return source.Fail(reading.ReasonUnavailable, "check the node that holds the queue", "the broker has no counts for queue %q", q.name)
}

func isDown(state string) bool {
	return slices.Contains([]string{"minority", "down", "crashed", "stopped", "terminated"}, state)
}

// backlog works out the ready and in-flight counts of a queue whose totals can be read.
// Counts is nil if no declare was made. Collecting is whether the broker gathers stats.
func (q *queue) backlog(counts *liveCounts, collecting bool, now time.Time) (reading.Measures, error) {
	total, stat := &q.views[totals], &q.views[stats]
	measures := reading.Measures{Ready: total.Ready.Value, InFlight: total.Unacked.Value}
	if counts != nil {
		q.noteDeclare(*counts, now)
		measures.Ready = reading.Known(counts.ready)
	}
	if !q.isQuorum() {
		return q.accept(measures), nil
	}

	// A new or restarted quorum queue has zeros for totals until its first tick.
	ticked := total.Ready.Or(0)+total.Unacked.Or(0) > 0 || stat.Ready.IsKnown() && !isDown(stat.State) ||
		!collecting && total.at.Sub(q.countedSince) > quorumTick
	caughtUp := total.at.Sub(q.waitingAt) > quorumTick
	switch {
	case measures.Ready.Or(0) > 0:
		consumed := total.Unacked.Or(0) > 0 || counts != nil && counts.consumers > 0
		measures.Ready = reading.Known(q.delayFall(measures.Ready.Or(0), consumed, now))
		if !ticked {
			measures.InFlight = reading.Value[int64]{}
		}
	case !ticked:
		q.accepted = reading.Measures{}
		return reading.Measures{}, source.Fail(reading.ReasonUnavailable, "wait a few seconds; if it lasts, check the queue's nodes",
			"quorum queue %q is new or has no leader, and has not reported its counts", q.name)
	case counts != nil && counts.consumers > 0:
		// Only the leader knows of consumers, so this zero is real. What was
		// waiting a moment ago is with them until the totals show otherwise.
		if !caughtUp && total.Unacked.Or(0) == 0 {
			measures.InFlight = reading.Known(q.waiting)
		}
	case counts == nil && total.Unacked.Or(0) > 0:
	case counts != nil && counts.suspect() && total.at.Sub(q.suspectSince) <= quorumTick:
		// A slow zero says nothing, so it waits for a prompt one or for the next tick.
		return q.unconfirmedZero(q.name, now)
	case !caughtUp || total.Ready.Or(0) > 0 || stat.Ready.Or(0) > 0:
		return q.unconfirmedZero(q.name, now)
	}
	return q.accept(measures), nil
}

// addStats fills in what only the stats view has.
func (q *queue) addStats(measures *reading.Measures, counts *liveCounts) {
	stat := &q.views[stats]
	measures.Consumers = stat.Consumers.Value
	// Older brokers count a quorum queue's single active consumer alone.
	if counts != nil && (!q.isQuorum() || !stat.Consumers.IsKnown()) {
		measures.Consumers = reading.Known(counts.consumers)
	}
	if !stat.Ready.IsKnown() {
		return
	}
	q.throughput.add(measures, stat.Counters.value, stat.at)

	// The head's timestamp is the publisher's, lags, and covers unacknowledged messages
	// too. It is used only where it can be about the message that is first in line.
	const earliest = 1_000_000_000
	stamp, lagging := stat.HeadTimestamp.Or(0), stat.Ready.Or(0)
	if stamp > earliest && stamp <= stat.at.Unix() && lagging > 0 && lagging <= measures.Ready.Or(0) && measures.InFlight.Or(1) == 0 {
		measures.OldestUnixMilli = reading.Known(stamp * 1000)
	}
}

// addLimits fills in what the queue's arguments and policy restrict.
func (q *queue) addLimits(measures *reading.Measures) {
	for v := range q.views {
		e := &q.views[v].entry
		measures.DeletedWhenUnused = measures.DeletedWhenUnused || e.AutoDelete || e.expires()
		if string(e.Arguments.value.SingleActive) == "true" {
			measures.MaxConsumers = reading.Known[int64](1)
		}
		// Where both are set, the lower one applies.
		for _, limit := range []count{e.Arguments.value.MaxLength, e.Policy.value.MaxLength} {
			if length, set := limit.Get(); set {
				measures.MaxReady = reading.Known(min(length, measures.MaxReady.Or(length)))
			}
		}
	}
}
