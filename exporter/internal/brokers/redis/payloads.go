package redis

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// The server builds a whole reply in memory that counts against maxmemory, so a large one can get
// the queue evicted. Payloads are therefore asked for only once their size is known to be small.
const (
	// maxPayloadBytes bounds one reply. A look ends once it has read that much, or maxPayloads, or has taken lookTime.
	maxPayloadBytes = 4 << 20
	maxPayloads     = 1000
	lookTime        = time.Second
	// maxMeasured bounds the elements that the server goes through to tell a key's size.
	maxMeasured = 50_000

	// The next look waits for each payload, or each kibibyte if those are more: by the first
	// for the same queue's, and by the second for those of all queues of the connection.
	pausePerPayload       = 5 * time.Millisecond
	sharedPausePerPayload = 250 * time.Microsecond
	// mostSharedWait is how many times its own pause a look may wait for the others.
	mostSharedWait = 200
	// pausePerMeasured is added for each element that the server went through.
	pausePerMeasured = 10 * time.Microsecond
	// failedLookPause follows a look that could not be made.
	failedLookPause = 10 * time.Second

	orOneByOne = ", or set _READ_PAYLOADS=true to read them one at a time, whatever their size"
)

// payloadAccess is the meaning of _READ_PAYLOADS.
type payloadAccess int

const (
	whereSmall payloadAccess = iota
	never
	whateverTheSize
)

var (
	errPayloadsOff = source.Fail(reading.ReasonUnsupported, "", "_READ_PAYLOADS is false")
	errKeyTooLarge = source.Fail(reading.ReasonUnsupported, "wait for it to shrink"+orOneByOne,
		"the key is over %d MiB or %d elements, so its jobs may be too large to read safely", maxPayloadBytes>>20, maxMeasured)
	errUnmeasured = source.Fail(reading.ReasonUnsupported, "grant the user +memory|usage"+orOneByOne,
		"the server does not tell the key's size, so its jobs may be too large to read safely")
	errCompressed = source.Fail(reading.ReasonUnsupported, "set list-compress-depth to 0"+orOneByOne,
		"the server compresses lists, so their jobs may be too large to read safely")
	errSlowLook = source.Fail(reading.ReasonUnavailable, "check the server's load", "jobs are taking too long to read")
)

// lookQueue has the looks of a connection take turns, so that the server holds one reply at a time.
type lookQueue struct {
	turn chan struct{}
	// compressed is whether the server compresses lists, and so tells too small a size.
	compressed cached[bool]

	mu sync.Mutex
	// paidAt is when the looks so far will have been waited for.
	paidAt time.Time
}

// look is one bounded read of payloads.
type look struct {
	*reader
	read, bytes int
	measured    int64
	// askedAt is when its last request was sent.
	askedAt, deadline time.Time
}

func (r *reader) newLook() *look { return &look{reader: r} }

func (l *look) spent() bool {
	return l.read >= maxPayloads || l.bytes >= maxPayloadBytes || !l.deadline.IsZero() && time.Now().After(l.deadline)
}

// begin waits for the look's turn, which the caller must end.
func (l *look) begin() error {
	if l.payloadAccess == never {
		return errPayloadsOff
	}
	select {
	case l.looks.turn <- struct{}{}:
	case <-time.After(2 * lookTime):
		return errSlowLook
	}
	if l.deadline.IsZero() {
		l.deadline = time.Now().Add(lookTime)
	}
	return nil
}

func (l *look) end() { <-l.looks.turn }

// span names the first elements of a list, sorted set or stream.
type span struct {
	key string
	// elements is how many the key has, and wanted how many of them to read.
	elements, wanted int64
	isList           bool
	// page returns the command that asks for count of them, after the first few.
	page func(after, count int) command
}

// listTail is the span of a list that its workers take from the right.
func listTail(key string, length, wanted int64) span {
	return span{key: key, elements: length, wanted: wanted, isList: true, page: func(after, count int) command {
		return keyed("LRANGE", key, strconv.Itoa(-after-count), strconv.Itoa(-after-1))
	}}
}

// each calls visit with the elements of a span, until the look is spent.
// No command tells the size of one element, so the whole key must be small.
func (l *look) each(ctx context.Context, s span, visit func(reply)) error {
	if s.wanted == 0 || l.spent() {
		return nil
	}
	if err := l.begin(); err != nil {
		return err
	}
	defer l.end()
	wanted := int(min(s.wanted, int64(maxPayloads-l.read)))
	err := l.checkSize(ctx, s)
	if err == nil {
		replies, err := l.fetchMeasured(ctx, s.page(0, wanted))
		if err == nil {
			l.visitAll(replies[0].list(), visit)
		}
		return err
	}
	if l.payloadAccess != whateverTheSize {
		return err
	}
	for after := 0; after < wanted && (after == 0 || !l.spent()); after++ {
		replies, err := l.fetch(ctx, s.page(after, 1))
		if err != nil || len(replies[0].list()) == 0 {
			return err
		}
		l.visitAll(replies[0].list(), visit)
	}
	return nil
}

// measure asks for the bytes of all of a key, where the default would guess from a sample.
func measure(key string) command { return command{[]string{"MEMORY", "USAGE", key, "SAMPLES", "0"}, 2} }

func (l *look) checkSize(ctx context.Context, s span) error {
	if s.elements > maxMeasured {
		return errKeyTooLarge
	}
	if s.isList && l.compressesLists(ctx) {
		return errCompressed
	}
	if !s.isList {
		l.measured += s.elements // A list is measured by its few nodes.
	}
	replies, err := l.fetch(ctx, measure(s.key))
	switch {
	case err != nil && source.AsProblem(err, "").Reason != reading.ReasonUnreachable:
		return errUnmeasured
	case err != nil:
		return err
	case replies[0].count() > maxPayloadBytes:
		return errKeyTooLarge
	}
	return nil
}

// compressesLists takes a server that will not say to be on its default, which is not to.
func (l *look) compressesLists(ctx context.Context) bool {
	compressed, _ := l.looks.compressed.get(func(bool) (bool, time.Duration, error) {
		replies, err := l.fetch(ctx, keyless("CONFIG", "GET", "list-compress-depth"))
		return err == nil && replies[0].fields()["list-compress-depth"].count() > 0, refusedAge, nil
	})
	return compressed
}

// eachField calls visit with those values of a hash that fit in the look. A hash tells the size of each.
func (l *look) eachField(ctx context.Context, key string, fields []string, visit func(field, payload string)) error {
	if len(fields) == 0 || l.spent() {
		return nil
	}
	if err := l.begin(); err != nil {
		return err
	}
	defer l.end()
	var commands []command
	for _, field := range fields[:min(len(fields), maxPayloads-l.read)] {
		commands = append(commands, keyed("HSTRLEN", key, field))
	}
	sizes, err := l.fetch(ctx, commands...)
	var fitting []string
	room := int64(maxPayloadBytes - l.bytes)
	for i, size := range sizes {
		if size.count() <= room {
			fitting, room = append(fitting, fields[i]), room-size.count()
		}
	}
	if len(fitting) == 0 {
		return err
	}
	replies, err := l.fetchMeasured(ctx, keyed(slices.Concat([]string{"HMGET", key}, fitting)...))
	if err != nil {
		return err
	}
	for i, field := range fitting {
		visit(field, l.count(replies[0].at(i)).text())
	}
	return nil
}

func (l *look) visitAll(payloads []reply, visit func(reply)) {
	for _, payload := range payloads {
		visit(l.count(payload))
	}
}

// count adds a payload to what the look has read.
func (l *look) count(payload reply) reply {
	l.read++
	l.bytes += payload.message.CacheSize()
	return payload
}

func (l *look) fetch(ctx context.Context, commands ...command) ([]reply, error) {
	if err := l.Meter.Spend(ctx, "payloads"); err != nil {
		return nil, err
	}
	l.askedAt = time.Now()
	return l.exchange(ctx, &l.payloads, commands)
}

// fetchMeasured asks for what the request before has measured. That size holds only
// for a moment, so this does not wait for the budget, and gives up if it is late.
func (l *look) fetchMeasured(ctx context.Context, payloads command) ([]reply, error) {
	if time.Since(l.askedAt) > lookTime {
		return nil, errSlowLook
	}
	l.Meter.Count("payloads")
	return l.exchange(ctx, &l.payloads, []command{payloads})
}

// pause is how long the next look must wait after this one, which ended with err.
func (l *look) pause(err error) time.Duration {
	cost := max(l.read, l.bytes>>10)
	own, measuring := time.Duration(cost)*pausePerPayload, time.Duration(l.measured)*pausePerMeasured
	if err != nil {
		return max(failedLookPause, own)
	}
	l.looks.mu.Lock()
	defer l.looks.mu.Unlock()
	owed := max(time.Until(l.looks.paidAt), 0) + time.Duration(cost)*sharedPausePerPayload + measuring
	l.looks.paidAt = time.Now().Add(owed)
	// A cheap look does not wait for all that the costly ones owe.
	return min(max(own, owed), mostSharedWait*(own+measuring))
}

// lost words what a look that failed has cost.
func (r *reader) lost(what string, err error) string {
	return what + ": " + source.AsProblem(err, r.Address()).Advice()
}

// decode returns those fields of a JSON payload that can be read. Each must be a plain
// string, number or collection, since then one of another type costs no other.
func decode[T any](payload string) (fields T) {
	_ = json.Unmarshal([]byte(payload), &fields)
	return fields
}
