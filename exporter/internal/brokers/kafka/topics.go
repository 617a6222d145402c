package kafka

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// layoutLife is how long it can take to see a new partition.
const layoutLife = 10 * time.Second

// layout is who leads each partition of a topic. It is not changed once it is stored.
type layout struct {
	leaders []leader
	at      time.Time
}

type leader struct{ node, epoch int32 }

// layouts spares each read the request for metadata.
type layouts struct {
	mu      sync.Mutex
	byTopic map[string]layout
	sweptAt time.Time
}

func (l *layouts) get(topic string) (layout, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := l.byTopic[topic]
	return found, time.Since(found.at) < layoutLife
}

func (l *layouts) set(topic string, fresh layout) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.sweptAt) > layoutLife {
		l.sweptAt = time.Now()
		maps.DeleteFunc(l.byTopic, func(_ string, old layout) bool { return time.Since(old.at) > layoutLife })
	}
	l.byTopic[topic] = fresh
}

// topic is what one round learns of a topic.
type topic struct {
	name       string
	partitions []*partition
	err        error
}

// partition is shared by the groups that read it. An offset that was not asked for is 0.
type partition struct {
	topic *topic
	index int32
	leader
	// start is the oldest offset kept. Open transactions lie between stable and end.
	start, stable, end int64
}

func (t *topic) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *topic) lay(found layout) {
	partitions := make([]partition, len(found.leaders))
	for i, leader := range found.leaders {
		partitions[i] = partition{topic: t, index: int32(i), leader: leader}
		t.partitions = append(t.partitions, &partitions[i])
	}
}

// findLeaders never has a topic created.
func (c *cluster) findLeaders(ctx context.Context, conn client, topics map[string]*topic) {
	var unknown []*topic
	for _, t := range topics {
		if found, fresh := c.layouts.get(t.name); fresh {
			t.lay(found)
		} else {
			t.err, unknown = errLeftOut, append(unknown, t)
		}
	}
	question[*topic, *kmsg.MetadataResponse]{
		node: func(*topic) int32 { return anyBroker }, most: namesPerRequest,
		request: func(some []*topic) kmsg.Request {
			request := kmsg.NewPtrMetadataRequest()
			for _, t := range some {
				request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &t.name})
			}
			return request
		},
		answer: func(_ []*topic, response *kmsg.MetadataResponse) {
			for _, told := range response.Topics {
				if told.Topic == nil || topics[*told.Topic] == nil || topics[*told.Topic].partitions != nil {
					continue
				}
				t := topics[*told.Topic]
				var found layout
				if found, t.err = layoutOf(told); t.err == nil {
					c.layouts.set(t.name, found)
					t.lay(found)
				}
			}
		},
		fail: func(t *topic, err error) { t.err = err },
	}.put(ctx, conn, unknown)
}

func layoutOf(told kmsg.MetadataResponseTopic) (layout, error) {
	if err := kerr.ErrorForCode(told.ErrorCode); err != nil {
		return layout{}, err
	}
	found := layout{leaders: slices.Repeat([]leader{{node: anyBroker}}, len(told.Partitions)), at: time.Now()}
	for _, p := range told.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(found.leaders) {
			found.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
		}
	}
	if len(found.leaders) == 0 || slices.ContainsFunc(found.leaders, func(l leader) bool { return l.node < 0 }) {
		return layout{}, kerr.LeaderNotAvailable
	}
	return found, nil
}

// What ListOffsets takes for a timestamp, and for an isolation level.
const (
	newest, oldest                 int64 = -1, -2
	readUncommitted, readCommitted int8  = 0, 1
)

type partitionID struct {
	topic string
	index int32
}

func (p *partition) id() partitionID { return partitionID{p.topic.name, p.index} }

// byTopic groups partitions as requests do.
func byTopic(partitions []*partition) map[*topic][]*partition {
	grouped := map[*topic][]*partition{}
	for _, p := range partitions {
		grouped[p.topic] = append(grouped[p.topic], p)
	}
	return grouped
}

// listOffsets calls found or fail for each partition. The epoch makes a deposed leader refuse.
func listOffsets(ctx context.Context, conn client, partitions []*partition, isolation int8,
	timestamp func(*partition) int64, found func(*partition, int64), fail func(*partition, error),
) {
	question[*partition, *kmsg.ListOffsetsResponse]{
		node: func(p *partition) int32 { return p.node }, most: partitionsPerRequest,
		request: func(some []*partition) kmsg.Request {
			request := kmsg.NewPtrListOffsetsRequest()
			request.IsolationLevel, request.TimeoutMillis = isolation, int32(requestTimeout.Milliseconds())
			for t, own := range byTopic(some) {
				asked := kmsg.ListOffsetsRequestTopic{Topic: t.name, Partitions: make([]kmsg.ListOffsetsRequestTopicPartition, len(own))}
				for i, p := range own {
					asked.Partitions[i] = kmsg.ListOffsetsRequestTopicPartition{Partition: p.index, CurrentLeaderEpoch: p.epoch, Timestamp: timestamp(p)}
				}
				request.Topics = append(request.Topics, asked)
			}
			return request
		},
		answer: func(some []*partition, response *kmsg.ListOffsetsResponse) {
			answers := make(map[partitionID]*kmsg.ListOffsetsResponseTopicPartition, len(some))
			for _, t := range response.Topics {
				for i, p := range t.Partitions {
					answers[partitionID{t.Topic, p.Partition}] = &t.Partitions[i]
				}
			}
			for _, p := range some {
				switch answer := answers[p.id()]; {
				case answer != nil && answer.ErrorCode != 0:
					fail(p, kerr.ErrorForCode(answer.ErrorCode))
				case answer == nil || answer.Offset < 0:
					fail(p, errLeftOut)
				default:
					found(p, answer.Offset)
				}
			}
		},
		fail: fail,
	}.put(ctx, conn, partitions)
}
