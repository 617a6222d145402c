package redis

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// unchangedAge is how long a look at lists holds while their length stays.
const unchangedAge = 10 * time.Second

// celeryLists reads Celery's queues, each of which is a list for every step of priority.
// celery_shared.go reads what the workers have taken, and celery_events.go hears what they run.
type celeryLists struct {
	*reader
	source.PerQueue[celeryQueue]
	unacked cached[celeryUnacked]
	events  celeryEvents
}

type celeryQueue struct {
	sighting
	etas celeryETAs
	// separator is what the bindings showed at boundAt.
	separator        string
	unknownSeparator bool
	boundAt          time.Time
}

// celeryETAs is the last look at a queue's lists, which read so many of their length messages.
type celeryETAs struct {
	times          []time.Time
	looked, length int64
	// cutShort means that the look ended at its limit.
	cutShort bool
	err      error
	next     time.Time
}

// celeryMessage is all that is read of a task.
type celeryMessage struct {
	Headers struct {
		ETA string `json:"eta"`
	} `json:"headers"`
}

// eta is zero for a task that has none. Celery takes a time without a zone for UTC.
func (m celeryMessage) eta() time.Time {
	eta, err := time.Parse(time.RFC3339, m.Headers.ETA)
	if err != nil {
		eta, _ = time.Parse("2006-01-02T15:04:05", m.Headers.ETA)
	}
	return eta
}

func newCelery(r *reader) layout { return &celeryLists{reader: r} }

func (c *celeryLists) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	state := c.State(queue.ID)
	lists, bound, err := c.readLists(ctx, queue, state)
	if err != nil {
		return source.Sample{}, err
	}
	taken, err := c.taken(ctx)
	if err != nil {
		return source.Sample{}, err
	}
	var length int64
	for _, list := range lists {
		length += list.count()
	}
	c.lookForETAs(ctx, &state.etas, lists, length)
	now := time.Now()
	held, later := taken.of(queue.ID, now), state.etas.later(length, now)
	sample := source.Sample{Measures: reading.Measures{Ready: reading.Known(length - later), InFlight: reading.Known(held.due), LongDelays: true}}
	switch {
	case c.payloadAccess == never:
		sample.AddNote(c.lost("tasks with an ETA count as work", errPayloadsOff))
	case length > 0 && state.etas.err != nil:
		sample.AddNote(c.lost("tasks with an ETA count as work", state.etas.err))
	case taken.unread == nil:
		sample.Delayed = reading.Known(later + held.later)
	}
	// One worker stays for tasks that may be this queue's, that may be due unseen, or that
	// could not be told from work once they were handed back.
	unreadable := state.etas.err != nil || held.later >= maxPayloads || held.laterBytes > maxPayloadBytes/2
	if taken.unread != nil || later > 0 && state.etas.cutShort || held.later > 0 && unreadable {
		sample.InFlight = reading.Known(max(held.due, 1))
	}
	if taken.unread != nil {
		sample.AddNote(c.lost("workers hold tasks of unknown queues, so this one counts at least one in flight", taken.unread))
	}
	if state.unknownSeparator {
		sample.AddNote("the queue's bindings have another separator, so tasks with a priority are not counted; give it as sep in the URL")
	}
	state.note(bound, &sample, c.bindings()+queue.ID)
	c.events.addTo(&sample, c.reader)
	return sample, nil
}

// readLists returns the length of each list, and whether the queue has been declared.
func (c *celeryLists) readLists(ctx context.Context, queue source.Request, state *celeryQueue) (lists map[string]*reply, bound bool, err error) {
	var t transaction
	lists = map[string]*reply{}
	// Priorities run from 0 to 9, so these cover any steps.
	for step := range strings.SplitSeq(cmp.Or(c.prioritySteps, "0,1,2,3,4,5,6,7,8,9"), ",") {
		key := c.prefix + queue.ID
		if step != "0" {
			key += cmp.Or(state.separator, c.sep()) + step
		}
		lists[key] = t.add("LLEN", key)
	}
	binding := t.add("EXISTS", c.bindings()+queue.ID)
	if err := c.snapshot(ctx, queue, &t); err != nil {
		return nil, false, err
	}
	if binding.count() > 0 && time.Since(state.boundAt) > refusedAge && c.learnSeparator(ctx, queue.ID, state) {
		return c.readLists(ctx, queue, state)
	}
	return lists, binding.count() > 0, nil
}

// learnSeparator reads it from the queue's bindings, and reports whether it has changed.
func (c *celeryLists) learnSeparator(ctx context.Context, queue string, state *celeryQueue) bool {
	before := cmp.Or(state.separator, c.sep())
	bindings, _ := c.bindingsOf(ctx, queue) // Without them it stays as it is.
	slices.SortFunc(bindings, func(a, b celeryBinding) int { return strings.Compare(a.separator, b.separator) })
	state.boundAt, state.unknownSeparator = time.Now(), len(bindings) > 0
	for _, binding := range bindings {
		state.unknownSeparator = state.unknownSeparator && binding.separator == ""
		// The set keeps the bindings of earlier settings, of which the default is the likeliest. It sorts first.
		if binding.queue == queue && c.separator == "" {
			state.separator = binding.separator
		}
	}
	return cmp.Or(state.separator, c.sep()) != before
}

// later is how many of the messages in the lists are not due.
func (q *celeryETAs) later(length int64, now time.Time) int64 {
	later := int64(len(q.times))
	for _, eta := range q.times {
		if !eta.After(now) {
			later--
		}
	}
	if later == 0 {
		return 0
	}
	if later == q.looked {
		return length // Those not looked at yet are taken to be alike, so that one more wakes nobody.
	}
	// What has left the lists since may have been those.
	return max(later-max(q.length-length, 0), 0)
}

// lookForETAs reads the lists from the end that workers take from. A task for later
// waits there like any other until a worker takes it, and is put back when that stops.
func (c *celeryLists) lookForETAs(ctx context.Context, etas *celeryETAs, lists map[string]*reply, length int64) {
	if length == 0 {
		*etas = celeryETAs{err: etas.err, next: etas.next}
		return
	}
	// Lists of the same length are most likely the same lists.
	if now := time.Now(); now.Before(etas.next) || length == etas.length && etas.err == nil && now.Before(etas.next.Add(unchangedAge)) {
		return
	}
	l := c.newLook()
	*etas = celeryETAs{length: length}
	for key, list := range lists {
		etas.err = l.each(ctx, listTail(key, list.count(), list.count()), func(task reply) {
			if eta := decode[celeryMessage](task.text()).eta(); !eta.IsZero() {
				etas.times = append(etas.times, eta)
			}
		})
		if etas.err != nil {
			etas.times = nil
			break
		}
	}
	etas.looked, etas.cutShort, etas.next = int64(l.read), l.spent() && int64(l.read) < length, time.Now().Add(l.pause(etas.err))
}

func (c *celeryLists) list(ctx context.Context, _ string, found func(string)) error {
	var exchanges []string
	err := c.scan(ctx, "set", c.bindings(), "", "", func(exchange string) {
		// These are for the workers' own events and commands.
		if exchange != "celeryev" && !strings.HasSuffix(exchange, ".pidbox") && len(exchanges) < maxDiscoveredMembers {
			exchanges = append(exchanges, exchange)
		}
	})
	for _, exchange := range exchanges {
		err = cmp.Or(err, c.listMembers(ctx, c.bindings()+exchange, "", func(binding string) { found(parseBinding(binding, c.sep()).queue) }))
	}
	return err
}
