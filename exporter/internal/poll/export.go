package poll

import (
	"slices"
	"time"

	"github.com/weirscale/weir/exporter/internal/config"
	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

// export is one name under which a queue is published. Several may share a watch.
type export struct {
	name  string
	entry *config.Entry
	watch *watch
	need

	State
	// heldUntil is when the reading was last known to hold, or else when reading started.
	heldUntil time.Time
	history   history
	// goneNote is the last note that gave way to another or to none, at goneAt.
	goneNote string
	goneAt   time.Time
}

// need is what the scalers ask of a name.
type need struct {
	want stream.Want
	// light means that it is wanted by a namespace with few queues.
	wanted, light bool
	// namespaces are those that it is reserved for, if any.
	namespaces []string
}

func newExport(name string) *export {
	pending := reading.Problem{Reason: reading.ReasonPending, Message: "the first read has not finished"}
	return &export{name: name, heldUntil: time.Now(), State: State{Reading: reading.Reading{Queue: name, Problem: pending}}}
}

// attach has the export served by its broker's watch of queue.
func (e *export) attach(b *broker, queue source.Queue) {
	reserved := !slices.Equal(e.Namespaces, e.namespaces)
	if e.System, e.Namespaces = e.entry.Driver.System, e.namespaces; reserved && e.watch != nil {
		b.poller.Sink.Publish(e.Reading)
	}
	if old := e.watch; old != nil && old.broker == b && old.ID == queue.ID {
		old.reschedule()
		return
	} else if old != nil {
		if old.ID != queue.ID || old.broker.address != b.address {
			e.history.moved()
		}
		e.detach()
	}
	e.watch = b.watch(queue)
	e.watch.exports = append(e.watch.exports, e)
	e.watch.urgent = true
	e.watch.reschedule()
}

func (e *export) detach() {
	w := e.watch
	w.exports = slices.DeleteFunc(w.exports, func(other *export) bool { return other == e })
	e.watch = nil
	w.reschedule()
}

// record publishes the result of a read that began at began.
func (e *export) record(sample source.Sample, problem reading.Problem, began time.Time) {
	b := e.watch.broker
	switch {
	case problem.Reason != "":
		e.fail(problem, began)
		return
	case e.isStale(began, time.Now()):
		e.fail(b.staleProblem(), time.Now())
		return
	case e.failing():
		b.changeLog.add(recovered, e.name, reading.Problem{})
	}
	if sample.Note != e.Note {
		e.logNote(sample.Note, began)
	}
	b.poller.noteRunning(time.Now())
	if !e.LastSuccess.IsZero() && (e.failing() || e.LastSuccess.Before(b.poller.resumedAt)) {
		e.history.fifo.missed(began.Sub(e.LastSuccess))
	}
	e.At, e.LastSuccess, e.heldUntil = began, began, began
	e.Measures, e.Problem, e.Note = e.history.add(sample.Measures, began), reading.Problem{}, sample.Note
	e.Waits = e.history.fifo.waits
	e.Workers, e.Heartbeats, e.Roster = nil, sample.Heartbeats, 0
	if sample.HearsWorkers {
		e.Roster = b.id
	}
	if e.want.Workers {
		e.Workers = sample.Workers
	}
	b.poller.Sink.Publish(e.Reading)
}

// logNote logs the note that replaces the present one, unless it has only just gone.
func (e *export) logNote(note string, at time.Time) {
	if note != "" && (note != e.goneNote || at.Sub(e.goneAt) > noteMemory) {
		e.watch.broker.changeLog.add(incomplete, e.name, reading.Problem{Message: note})
	}
	if e.Note != "" {
		e.goneNote, e.goneAt = e.Note, at
	}
}

func (e *export) fail(problem reading.Problem, at time.Time) {
	b := e.watch.broker
	if problem != e.Problem {
		b.changeLog.add(failed, e.name, problem)
	}
	e.At, e.Measures, e.Problem = at, reading.Measures{}, problem
	e.Workers, e.Heartbeats, e.Roster = nil, nil, 0
	b.poller.Sink.Publish(e.Reading)
}

func (e *export) expire(now time.Time) {
	if !e.failing() && e.watch.netAt.Before(now) && e.isStale(e.heldUntil, now) && e.isStale(e.watch.netAt, now) {
		e.fail(e.watch.broker.staleProblem(), now)
	}
}

func (e *export) failing() bool { return !e.Up() && e.Problem.Reason != reading.ReasonPending }

func (e *export) isStale(began, now time.Time) bool {
	return now.Sub(began) > reading.StaleAfter(max(e.watch.broker.restPeriod(e.entry.Interval), e.watch.cycle))
}

func (b *broker) staleProblem() reading.Problem {
	return source.Fail(reading.ReasonStale, "check the broker's health and load, and _REQUESTS_PER_SECOND",
		"reads from %s are taking too long", b.address)
}
