package redis

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// maxUnacked bounds the tags that are listed.
	maxUnacked = 20_000
	// maxExchanges bounds the exchanges whose bindings one look lists.
	maxExchanges = 32
)

var (
	errTooManyHeld = source.Fail(reading.ReasonUnsupported, "keep tasks for much later out of the broker",
		"they are over %d, the most that Weir lists", maxUnacked)
	errNotAllRead = source.Fail(reading.ReasonUnavailable, "",
		"Weir reads at most %d of them or %d MiB at a time", maxPayloads, maxPayloadBytes>>20)
)

// celeryUnacked is the messages that workers hold, of all queues.
type celeryUnacked struct {
	// byTag has those that have been read, each once. unread is why others have not.
	byTag   map[string]heldTask
	byQueue map[string][]heldTask
	unread  error
}

type heldTask struct {
	queues []string
	eta    time.Time
	bytes  int
	// weight is how many tasks it stands for, where only a sample of the new ones was read.
	weight float64
}

type heldCounts struct{ due, later, laterBytes int64 }

func (u celeryUnacked) of(queue string, now time.Time) heldCounts {
	var due, later, laterBytes float64
	for _, task := range u.byQueue[queue] {
		if task.eta.After(now) {
			later += task.weight
			laterBytes += float64(task.bytes)
		} else {
			due += task.weight
		}
	}
	return heldCounts{int64(math.Round(due)), int64(math.Round(later)), int64(laterBytes)}
}

func (c *celeryLists) taken(ctx context.Context) (celeryUnacked, error) {
	return c.unacked.get(func(before celeryUnacked) (celeryUnacked, time.Duration, error) {
		key := c.prefix + "unacked"
		replies, err := c.ask(ctx, "unacked", keyed("HLEN", key))
		switch {
		case err != nil:
			return before, 0, err
		case replies[0].count() == 0:
			return celeryUnacked{}, sharedAge, nil
		case c.payloadAccess == never:
			return celeryUnacked{unread: errPayloadsOff}, sharedAge, nil
		case replies[0].count() > maxUnacked:
			return celeryUnacked{unread: errTooManyHeld}, sharedAge, nil
		}
		if replies, err = c.ask(ctx, "unacked", keyed("HKEYS", key)); err != nil {
			return before, 0, err
		}
		l, tags := c.newLook(), replies[0].texts()
		return c.lookAtHeld(ctx, l, key, tags, before), max(listingAge(len(tags)), min(l.pause(nil), unchangedAge)), nil
	})
}

// lookAtHeld reads the tasks that were not there before.
func (c *celeryLists) lookAtHeld(ctx context.Context, l *look, key string, tags []string, before celeryUnacked) celeryUnacked {
	now := celeryUnacked{byTag: map[string]heldTask{}, byQueue: map[string][]heldTask{}}
	add := func(tag string, task heldTask, weight float64) {
		task.weight = weight
		now.byTag[tag] = task
		for _, queue := range task.queues {
			now.byQueue[queue] = append(now.byQueue[queue], task)
		}
	}
	var fresh []string
	for _, tag := range tags {
		if task, known := before.byTag[tag]; known {
			add(tag, task, 1)
		} else {
			fresh = append(fresh, tag)
		}
	}
	payloads := map[string]string{}
	now.unread = l.eachField(ctx, key, fresh, func(tag, payload string) { payloads[tag] = payload })
	if len(payloads) < len(fresh) {
		now.unread = cmp.Or[error](now.unread, errNotAllRead)
	}
	bindings := map[string][]celeryBinding{}
	for tag, payload := range payloads {
		eta, exchange, routingKey := parseHeld(payload)
		if _, listed := bindings[exchange]; !listed && exchange != "" && len(bindings) < maxExchanges {
			bindings[exchange], _ = c.bindingsOf(ctx, exchange) // Without them the key names the queue.
		}
		// Tags are random, so the first of them are a fair sample.
		add(tag, heldTask{queues: route(bindings[exchange], routingKey), eta: eta, bytes: len(payload)}, max(1, float64(len(fresh))/maxPayloads))
	}
	return now
}

// parseHeld reads a value of the hash, which is the message and its route.
func parseHeld(payload string) (eta time.Time, exchange, routingKey string) {
	var message celeryMessage
	_ = json.Unmarshal([]byte(payload), &[]any{&message, &exchange, &routingKey}) // As for decode.
	return message.eta(), exchange, routingKey
}

// route returns the queues that kombu gives a message to.
func route(bindings []celeryBinding, routingKey string) (queues []string) {
	for _, binding := range bindings {
		if binding.routingKey == routingKey || binding.pattern != nil && binding.pattern.MatchString(routingKey) {
			queues = append(queues, binding.queue)
		}
	}
	if len(queues) == 0 {
		return []string{routingKey}
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

// celeryBinding is a member of an exchange's set. It has no separator if that could not be told.
type celeryBinding struct {
	routingKey, queue, separator string
	// pattern is nil but for a topic exchange.
	pattern *regexp.Regexp
}

func (c *celeryLists) sep() string { return cmp.Or(c.separator, "\x06\x16") }

func (c *celeryLists) bindings() string { return c.prefix + "_kombu.binding." }

func (c *celeryLists) bindingsOf(ctx context.Context, exchange string) (bindings []celeryBinding, err error) {
	members, err := c.members(ctx, "bindings", c.bindings()+exchange, maxPayloads)
	for _, member := range members {
		bindings = append(bindings, parseBinding(member, c.sep()))
	}
	return bindings, err
}

// parseBinding splits a routing key, a pattern and a queue. The usual binding has
// no pattern and a key that is the queue's name, which shows any other separator.
func parseBinding(member, separator string) celeryBinding {
	if parts := strings.SplitN(member, separator, 3); len(parts) == 3 {
		binding := celeryBinding{routingKey: parts[0], queue: parts[2], separator: separator}
		if parts[1] != "" {
			binding.pattern, _ = regexp.Compile(parts[1]) // One that only Python can read matches nothing.
		}
		return binding
	}
	const longestSeparator = 8
	left, right := member[:len(member)/2], member[len(member)/2:]
	for size := 1; size <= longestSeparator && size < len(left); size++ {
		if separator, queue := right[:size], right[size:]; left == queue+separator {
			return celeryBinding{routingKey: queue, queue: queue, separator: separator}
		}
	}
	return celeryBinding{}
}
