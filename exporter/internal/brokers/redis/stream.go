package redis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

var errNoGroup = source.Fail(reading.ReasonNotFound, "create them with XGROUP CREATE and MKSTREAM, or check their names and the database",
	"the stream or its consumer group does not exist")

// maxConsumers bounds the consumers that are listed. Departed ones stay, so a group may have any number.
const maxConsumers = 1000

// lagTrustedFor spares a busy stream most checks of its lag, which cost more requests than its counts.
const lagTrustedFor = 15 * time.Second

var errTooManyGroups = source.Fail(reading.ReasonUnsupported, "remove the groups that are no longer used, with XGROUP DESTROY",
	"the stream has over %d consumer groups, and the server tells of them only all at once", maxWorkers)

// streams reads a stream's consumer group.
type streams struct {
	*reader
	source.PerQueue[streamQueue]
}

type streamQueue struct {
	groups sizeCheck
	// unread is the entries that were last counted one by one, and whole is false if that stopped at a limit.
	unread int64
	whole  bool
	err    error
	lookAt time.Time
	// wrongLag means that the server has reported a lag with no entry behind it, as some do after a trim.
	wrongLag bool
	// trustUntil is when a lag that had an entry behind it is checked again.
	trustUntil time.Time
}

// streamGroup is what the server says of a group and its stream.
type streamGroup struct {
	key, name, delivered string
	length, consumers    int64
	// elements is the entries, and the consumers of every group.
	elements           int64
	pending, lag, read reading.Value[int64]
}

func newStreams(r *reader) layout { return &streams{reader: r} }

func (s *streams) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	state := s.State(queue.ID)
	group, err := s.readGroup(ctx, queue, state)
	if errors.Is(err, errNoGroup) && group.length > 0 {
		// Workers often create their group. Its name may be mistyped too, so the entries must not order a fleet.
		return source.Sample{
			Measures: reading.Measures{InFlight: reading.Known[int64](0)},
			Note:     "the stream has entries but no such group, so they cannot be counted; one worker may create it, or else check its name",
		}, nil
	}
	if err != nil {
		return source.Sample{}, err
	}
	sample := source.Sample{Measures: reading.Measures{InFlight: group.pending, ListsWorkers: true, ListsJobs: true}}
	s.addReady(ctx, &sample, group, state)
	if !queue.Workers {
		return sample, nil
	}
	if sample.Workers, err = s.consumers(ctx, group); err != nil {
		sample.ListsWorkers, sample.ListsJobs = false, false
		sample.AddNote(s.lost("which consumers are busy is unknown", err))
	}
	return sample, nil
}

func (s *streams) readGroup(ctx context.Context, queue source.Request, state *streamQueue) (streamGroup, error) {
	name, groupName, _ := strings.Cut(queue.ID, groupSeparator)
	group := streamGroup{key: s.prefix + name, name: groupName}
	listGroups := command{[]string{"XINFO", "GROUPS", group.key}, 2}
	// Nothing counts the groups without listing them, so that is first tried where a long reply holds up no count.
	if err := state.groups.check(func() error {
		replies, err := s.send(ctx, &s.payloads, "groups", []command{listGroups})
		if errors.Is(err, source.ErrReplyTooLarge) || err == nil && len(replies[0].list()) > maxWorkers {
			return errTooManyGroups
		}
		return nil
	}); err != nil {
		return group, err
	}
	var t transaction
	length, groups := t.add("XLEN", group.key), t.addCommand(listGroups)
	if err := s.snapshot(ctx, queue, &t); err != nil {
		return group, err
	}
	group.length, group.elements = length.count(), length.count()
	for _, listed := range groups.list() {
		about := listed.fields()
		group.elements += about["consumers"].count()
		if about["name"].text() == group.name {
			group.pending, group.lag, group.read = about["pending"].value(), about["lag"].value(), about["entries-read"].value()
			group.delivered, group.consumers = about["last-delivered-id"].text(), about["consumers"].count()
		}
	}
	switch group.delivered {
	case "":
		return group, errNoGroup
	case "0-0":
		group.read = reading.Known(group.read.Or(0))
	}
	return group, nil
}

func (s *streams) addReady(ctx context.Context, sample *source.Sample, group streamGroup, state *streamQueue) {
	lag, known := group.lag.Get()
	if known {
		sample.Arrivals, sample.Completions = group.read.Plus(group.lag), group.read.Plus(reading.Known(-group.pending.Or(0)))
	}
	if known && lag == 0 || group.length == 0 {
		sample.Ready, state.wrongLag = reading.Known[int64](0), false
		return
	}
	if now := time.Now(); now.After(state.lookAt) && (!known || now.After(state.trustUntil)) {
		s.countUnread(ctx, group, state)
	}
	switch {
	case known && (!state.wrongLag || state.err != nil || !state.whole):
		// Entries that were trimmed away stay in the lag.
		sample.Ready = reading.Known(min(lag, group.length))
		if lag > group.length {
			sample.AddNote("the stream was trimmed past the group, which has lost entries; some servers then overstate its lag until XGROUP SETID")
		}
	case state.err != nil:
		sample.AddNote(s.lost("the server does not know the group's lag, and the entries that wait cannot be counted", state.err))
	default:
		if sample.Ready = reading.Known(state.unread); !state.whole {
			sample.AddNote("the server does not know the group's lag, and more entries wait than Weir counts one by one")
		}
	}
}

// countUnread counts the entries after the last that was delivered. One is enough to show that a lag is real.
func (s *streams) countUnread(ctx context.Context, group streamGroup, state *streamQueue) {
	l, last := s.newLook(), group.delivered
	unread := span{key: group.key, elements: group.elements, wanted: maxPayloads, page: func(_, count int) command {
		return keyed("XRANGE", group.key, nextID(last), "+", "COUNT", strconv.Itoa(count))
	}}
	checking := group.lag.IsKnown() && !state.wrongLag
	if checking {
		unread.wanted = 1
	}
	state.err = l.each(ctx, unread, func(entry reply) { last = entry.at(0).text() })
	state.unread, state.whole = int64(l.read), int64(l.read) < unread.wanted && !l.spent()
	if checking {
		state.wrongLag = state.err == nil && state.whole
		if !state.wrongLag {
			state.trustUntil = time.Now().Add(lagTrustedFor)
		}
	}
	state.lookAt = time.Now().Add(l.pause(state.err))
}

// nextID is the least ID after id. Redis 6.0 has no exclusive ranges.
func nextID(id string) string {
	first, second, _ := strings.Cut(id, "-")
	milliseconds, _ := strconv.ParseUint(first, 10, 64)
	sequence, _ := strconv.ParseUint(second, 10, 64)
	if sequence++; sequence == 0 {
		milliseconds++
	}
	return fmt.Sprintf("%d-%d", milliseconds, sequence)
}

// consumers returns them all or, of a group that has many, those that hold an entry.
func (s *streams) consumers(ctx context.Context, group streamGroup) (workers []reading.Worker, err error) {
	if group.consumers <= maxConsumers {
		replies, err := s.ask(ctx, "workers", command{[]string{"XINFO", "CONSUMERS", group.key, group.name}, 2})
		if err != nil {
			return nil, err
		}
		for _, consumer := range replies[0].list() {
			about := consumer.fields()
			held := about["pending"].count()
			workers = append(workers, reading.Worker{Tag: about["name"].text(), Idle: held == 0, Held: held})
		}
		return workers, nil
	}
	if group.pending.Or(0) > maxWorkers {
		return nil, source.Fail(reading.ReasonUnsupported, "remove those that have departed, with XGROUP DELCONSUMER",
			"the group has over %d consumers and over %d pending entries", maxConsumers, maxWorkers)
	}
	replies, err := s.ask(ctx, "workers", keyed("XPENDING", group.key, group.name, "-", "+", strconv.Itoa(2*maxWorkers)))
	if err != nil {
		return nil, err
	}
	held := map[string]int64{}
	for _, entry := range replies[0].list() {
		held[entry.at(1).text()]++
	}
	for _, name := range slices.Sorted(maps.Keys(held)) {
		workers = append(workers, reading.Worker{Tag: name, Held: held[name]})
	}
	return workers, nil
}

func (s *streams) list(ctx context.Context, prefix string, found func(string)) error {
	return s.scan(ctx, "stream", s.prefix, prefix, "", func(name string) {
		replies, err := s.send(ctx, &s.payloads, "scan", []command{{[]string{"XINFO", "GROUPS", s.prefix + name}, 2}})
		// One that cannot be asked is listed, so that its read says why.
		if err != nil || slices.ContainsFunc(replies[0].list(), func(group reply) bool { return group.fields()["name"].text() == s.group }) {
			found(name)
		}
	})
}
