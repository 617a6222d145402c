package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// indexLife matches how often channels report to the broker.
const indexLife = 5 * time.Second

// indexGrace is for how many of its periods an index is accepted if no other follows.
const indexGrace = 3

// consumerIndex is who consumes from which queue, and whether they hold a message.
type consumerIndex struct {
	byQueue map[string]*queueConsumers // by queue
	// next is when it is to be listed again, and expires when it no longer counts.
	next, expires time.Time
	// named means that it has the connections' names.
	named bool
	// failure is why the last listing failed, if it did.
	failure string
}

// of returns a queue's consumers, or nil if there is no recent listing of them.
func (c *consumerIndex) of(queue string, now time.Time) *queueConsumers {
	if now.After(c.expires) {
		return nil
	}
	return c.byQueue[queue]
}

// queueConsumers is the consumers of one queue.
type queueConsumers struct {
	workers []reading.Worker
	idle    int64
	// held is what their channels have not acknowledged, from any queue.
	held     int64
	channels map[string]bool
	// idleUnknown means that one of them cannot be told busy from idle.
	idleUnknown bool
	// acksEarly means that one of them takes messages with no acknowledgement.
	acksEarly bool
	// prefetch is unknown unless all have the same limit.
	prefetch reading.Value[int64]
	celery   celerySign
}

type consumerEntry struct {
	Tag         string `json:"consumer_tag"`
	AckRequired bool   `json:"ack_required"`
	Prefetch    count  `json:"prefetch_count"`
	Queue       object[struct {
		Name string `json:"name"`
	}] `json:"queue"`
	Channel object[struct {
		Name       string `json:"name"`
		Connection string `json:"connection_name"`
		Host       string `json:"peer_host"`
	}] `json:"channel_details"`
}

// refreshConsumers lists the consumers if one of the queues has some and the last listing is old.
func (s *managed) refreshConsumers(ctx context.Context, reads []queueRead) {
	s.mu.Lock()
	var consumed, named bool
	for i := range reads {
		if q := reads[i].queue; q.consumed || q.views[stats].Consumers.Or(0) > 0 {
			consumed, named = true, named || reads[i].Workers
		}
	}
	if named {
		s.namesWantedAt = time.Now()
	}
	due := consumed && (time.Now().After(s.consumers.next) || named && !s.consumers.named && s.consumers.failure == "")
	named = time.Since(s.namesWantedAt) < time.Minute
	if due {
		s.consumers.next, s.consumers.named = time.Now().Add(requestTimeout), named
	}
	s.mu.Unlock()
	if !due {
		return
	}
	// A failure leaves idle workers unknown, and the counts as they are.
	byQueue, size, err := s.listConsumers(ctx, named)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.consumers.byQueue, s.consumers.failure = byQueue, ""
	if err != nil {
		s.consumers.failure = source.AsProblem(err, s.api.peer()).Advice()
	}
	if errors.Is(err, source.ErrReplyTooLarge) || errors.Is(err, errLongListing) {
		size = maxListed // Asking again soon would cost the broker as much.
	}
	now, period := time.Now(), max(indexLife, viewLifePerQueue*time.Duration(size))
	s.consumers.next, s.consumers.expires = now.Add(period), now.Add(indexGrace*period)
}

// listConsumers joins consumers to their channels, since only those count unacknowledged messages.
func (s *managed) listConsumers(ctx context.Context, named bool) (byQueue map[string]*queueConsumers, size int, err error) {
	type item struct {
		Name     string `json:"name"`
		Unacked  count  `json:"messages_unacknowledged"`
		Prefetch count  `json:"global_prefetch_count"`
		Given    string `json:"user_provided_name"`
	}
	byName := func(what, column string) (map[string]item, error) {
		items := map[string]item{}
		return items, list(ctx, s.api, what, "vhosts/"+s.api.vhostPath()+"/"+what, "columns=name,"+column, func(page []item) {
			for _, it := range page {
				items[it.Name] = it
			}
		})
	}
	channels, err := byName("channels", "messages_unacknowledged,global_prefetch_count")
	if err != nil {
		return nil, 0, err
	}
	var connections map[string]item
	if named {
		if connections, err = byName("connections", "user_provided_name"); err != nil {
			return nil, 0, err
		}
	}

	var consumers []consumerEntry
	const query = "columns=consumer_tag,ack_required,prefetch_count,queue.name,channel_details.name,channel_details.connection_name,channel_details.peer_host"
	err = list(ctx, s.api, "consumers", "consumers/"+s.api.vhostPath(), query, func(page []consumerEntry) {
		consumers = append(consumers, page...)
	})
	if err != nil {
		return nil, 0, err
	}
	byQueue, ofCelery := map[string]*queueConsumers{}, celeryConnections(consumers)
	for _, consumer := range consumers {
		queue, channel := consumer.Queue.value.Name, consumer.Channel.value
		prefetch := consumer.limit(channels[channel.Name].Prefetch.Or(0))
		c := cmp.Or(byQueue[queue], &queueConsumers{prefetch: prefetch})
		byQueue[queue] = c
		if prefetch != c.prefetch {
			c.prefetch = reading.Value[int64]{}
		}
		c.celery = max(c.celery, consumer.celerySign(ofCelery))
		worker := reading.Worker{Host: channel.Host, Tag: consumer.Tag, ConnectionName: connections[channel.Connection].Given}
		c.add(worker, channel.Name, channels[channel.Name].Unacked.Value, consumer.AckRequired)
	}
	for _, c := range byQueue {
		slices.SortStableFunc(c.workers, compareWorkers)
	}
	return byQueue, len(channels) + len(consumers), nil
}

// limit is the lower of the consumer's prefetch and its channel's. For each, 0 means none.
func (c consumerEntry) limit(ofChannel int64) reading.Value[int64] {
	own := c.Prefetch.Or(0)
	if lower := min(cmp.Or(own, ofChannel), cmp.Or(ofChannel, own)); lower > 0 && c.AckRequired {
		return reading.Known(lower)
	}
	return reading.Value[int64]{}
}

func (c *queueConsumers) add(worker reading.Worker, channel string, unacked reading.Value[int64], acknowledges bool) {
	// A consumer that never acknowledges shows no unacknowledged message however busy it is.
	c.idleUnknown = c.idleUnknown || !acknowledges || !unacked.IsKnown()
	c.acksEarly, worker.Held = c.acksEarly || !acknowledges, unacked.Or(0)
	if c.channels == nil {
		c.channels = map[string]bool{}
	}
	if !c.channels[channel] {
		c.channels[channel] = true
		c.held += unacked.Or(0)
	}
	worker.Idle = acknowledges && unacked == reading.Known[int64](0)
	if worker.Idle {
		c.idle++
	}
	c.workers = append(c.workers, worker)
}

func compareWorkers(a, b reading.Worker) int {
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.ConnectionName, b.ConnectionName), cmp.Compare(a.Tag, b.Tag))
}

// describe returns a queue's idle workers, and the list of them all if it is wanted.
func (c *queueConsumers) describe(measures reading.Measures, wanted bool) (idle reading.Value[int64], workers []reading.Worker) {
	consumers, counted := measures.Consumers.Get()
	switch {
	case counted && consumers == 0:
		return reading.Known[int64](0), nil
	case c == nil || !counted:
		return idle, nil
	}
	// The backlog is newer than the index. Each message in flight that the
	// index does not account for may be with any worker that it saw idle.
	unseen := max(0, measures.InFlight.Or(c.held+c.idle)-c.held)
	if !c.idleUnknown {
		idle = reading.Known(min(consumers, max(0, c.idle-unseen)))
	}
	if !wanted {
		return idle, nil
	}
	workers = slices.Clone(c.workers)
	for i := range workers {
		workers[i].Idle = workers[i].Idle && unseen == 0
	}
	return idle, workers
}
