package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// askAgainAfter is how long a refusal of an optional request stands, since the broker logs each.
const askAgainAfter = time.Hour

// findMarkers examines each partition with a lag of 1. A consumer that commits each record's own
// offset stops before the marker that ends a transaction, and that lag would keep a pod for good.
//
// The broker tells when it wrote each producer's last marker. If the first offset from that time
// on is the partition's last, it is the marker. Where that cannot be shown, it counts as a message.
func findMarkers(ctx context.Context, conn client, queues []*queue) {
	doubtful := func(q *queue, p place) bool {
		// At the start of the log, the marker that the broker tells of may have been deleted.
		return p.offset > p.start && p.offset == p.stable-1 && p.examined != p.stable && time.Since(q.memory.markersDeniedAt) > askAgainAfter
	}
	partitions := partitionsWhere(queues, doubtful)
	if len(partitions) == 0 {
		return
	}
	// An answer is missing for a partition that should be examined again.
	isMarker, denied, markedAt := map[*partition]bool{}, map[*topic]bool{}, map[*partition]int64{}
	var transactional []*partition
	question[*partition, *kmsg.DescribeProducersResponse]{
		node: func(p *partition) int32 { return p.node }, most: namesPerRequest,
		request: func(some []*partition) kmsg.Request {
			request := kmsg.NewPtrDescribeProducersRequest()
			for t, own := range byTopic(some) {
				request.Topics = append(request.Topics, kmsg.DescribeProducersRequestTopic{Topic: t.name, Partitions: indexes(own)})
			}
			return request
		},
		answer: func(some []*partition, response *kmsg.DescribeProducersResponse) {
			answers := map[partitionID]kmsg.DescribeProducersResponseTopicPartition{}
			for _, t := range response.Topics {
				for _, p := range t.Partitions {
					answers[partitionID{t.Topic, p.Partition}] = p
				}
			}
			for _, p := range some {
				answer := answers[p.id()]
				switch markedAt[p] = lastMarker(answer.ActiveProducers); {
				case answer.ErrorCode == kerr.TopicAuthorizationFailed.Code:
					denied[p.topic] = true
				case markedAt[p] > 0:
					transactional = append(transactional, p)
				case answer.ErrorCode == 0:
					isMarker[p] = false
				}
			}
		},
		fail: func(p *partition, err error) {
			denied[p.topic] = denied[p.topic] || isTooOld(err) || isTooLarge(err)
		},
	}.put(ctx, conn, partitions)
	listOffsets(ctx, conn, transactional, readUncommitted, func(p *partition) int64 { return markedAt[p] },
		func(p *partition, offset int64) {
			// A later offset means that the log has grown meanwhile.
			isMarker[p] = offset == p.stable-1
		},
		func(*partition, error) {})

	for _, q := range queues {
		for _, p := range q.places {
			if marker, answered := isMarker[p.partition]; answered {
				p.examined, p.marker = p.stable, marker
			} else if denied[p.topic] {
				q.memory.markersDeniedAt = time.Now()
			}
		}
	}
}

// lastMarker returns the time of the newest marker among the producers with no open transaction, or 0.
// A producer has a coordinator epoch from its first marker on.
func lastMarker(producers []kmsg.DescribeProducersResponseTopicPartitionActiveProducer) (unixMilli int64) {
	for _, producer := range producers {
		if producer.CoordinatorEpoch >= 0 && producer.CurrentTxnStartOffset < 0 {
			unixMilli = max(unixMilli, producer.LastTimestamp)
		}
	}
	return unixMilli
}
