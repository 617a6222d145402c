package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

type cluster struct {
	connector
	source.PerQueue[memory]
	conn      source.Redialer[client]
	layouts   layouts
	retention retention
}

// memory is what is kept of a queue from one read to the next.
type memory struct {
	address
	partitions map[partitionID]*partitionMemory
	expiry     expiry
	spread     reading.Spread
	// copartitioned means that a member gets the same partition of every topic, so that those count as one.
	copartitioned bool
	// markersDeniedAt is when the broker last refused to list the producers of its topics.
	markersDeniedAt time.Time
}

func (c connector) Open(services source.Services) source.Source {
	opened := &cluster{connector: c, layouts: layouts{byTopic: map[string]layout{}}}
	opened.conn.Dial = func(ctx context.Context) (client, error) { return c.newClient(ctx, services.Meter) }
	return opened
}

func (c *cluster) Close() { c.conn.Close() }

func (c *cluster) Ping(ctx context.Context) error {
	conn, err := c.conn.Get(ctx)
	if err == nil {
		_, err = conn.ask(ctx, anyBroker, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	}
	return explain(err, "the cluster")
}

func (c *cluster) Read(ctx context.Context, queue source.Request) (sample source.Sample, err error) {
	c.ReadBatch(ctx, []source.Request{queue}, func(_ string, got source.Sample, failure error) { sample, err = got, failure })
	return sample, err
}

// queue is one request within a round.
type queue struct {
	source.Request
	earliest bool
	group    *group
	topics   []*topic
	memory   *memory
	places   []place
}

// failure returns what keeps the queue from being read, and what that is about.
func (q *queue) failure() (about string, err error) {
	for _, t := range q.topics {
		if t.err != nil {
			return "topic " + t.name, t.err
		}
	}
	if q.group.err != nil {
		return fmt.Sprintf("group %q", source.Quote(q.group.name)), q.group.err
	}
	return "", nil
}

func (c *cluster) ReadBatch(ctx context.Context, requests []source.Request, report source.Report) {
	conn, err := c.conn.Get(ctx)
	if err != nil {
		for _, request := range requests {
			report(request.ID, source.Sample{}, err)
		}
		return
	}
	// A leader or a coordinator that has moved is found again at once.
	for _, last := range []bool{false, true} {
		queues := c.round(ctx, conn, requests)
		requests = nil
		for _, q := range queues {
			q.memory.address = q.group.address
			about, err := q.failure()
			if err == nil {
				report(q.ID, c.sample(ctx, conn, q), nil)
				continue
			}
			c.forgetRoutes(q)
			if last || errors.Is(err, context.DeadlineExceeded) || errors.As(err, new(*kerr.Error)) && !kerr.IsRetriable(err) {
				report(q.ID, source.Sample{}, explain(err, about))
			} else {
				requests = append(requests, q.Request)
			}
		}
	}
}

func (c *cluster) forgetRoutes(q *queue) {
	q.memory.located = q.memory.located && q.group.err == nil
	for _, t := range q.topics {
		if t.err != nil {
			c.layouts.set(t.name, layout{})
		}
	}
}

// round asks each broker once for each step, however many queues there are.
// The commits come before the ends, so that none is seen past its partition's end.
func (c *cluster) round(ctx context.Context, conn client, requests []source.Request) []*queue {
	queues, groups, topics := make([]*queue, len(requests)), map[string]*group{}, map[string]*topic{}
	for i, request := range requests {
		sub := subscriptionOf(request.ID)
		q := &queue{Request: request, earliest: sub.earliest, memory: c.State(request.ID)}
		for _, name := range sub.topics {
			if topics[name] == nil {
				topics[name] = &topic{name: name}
			}
			q.topics = append(q.topics, topics[name])
		}
		if groups[sub.group] == nil {
			groups[sub.group] = &group{name: sub.group, address: q.memory.address}
		}
		q.group, queues[i] = groups[sub.group], q
	}
	c.findLeaders(ctx, conn, topics)
	for _, q := range queues {
		for _, t := range q.topics {
			if t.err == nil && !slices.Contains(q.group.topics, t) {
				q.group.topics = append(q.group.topics, t)
			}
		}
	}
	maps.DeleteFunc(groups, func(_ string, g *group) bool { return len(g.topics) == 0 })
	findCoordinators(ctx, conn, groups)
	describeGroups(ctx, conn, groups)
	fetchCommits(ctx, conn, groups)
	for _, q := range queues {
		q.findPlaces()
	}
	readLogs(ctx, conn, queues)
	findMarkers(ctx, conn, queues)
	return queues
}

func (c *cluster) sample(ctx context.Context, conn client, q *queue) source.Sample {
	now := time.Now()
	sample := q.measure(now)
	if q.Wanted && !q.earliest && !q.group.isShare() && sample.KeepAwake == "" {
		attended := sample.Consumers.Or(0) > 0
		sample.KeepAwake = q.memory.expiry.check(q.group.name, attended, c.retention.get(ctx, conn, q.group.coordinator), now)
	}
	if q.Thorough && q.Named {
		sample.AddNote(noteCompaction(ctx, conn, q))
	}
	return sample
}
