package queues

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirscale/weir/internal/lab/kafkalab"
)

// OnKafka makes a topic, whose partitions get the jobs in turn. The group has the same name, and does not exist yet.
func OnKafka(cluster *kafkalab.Cluster, name string, partitions int, offsetReset string) (*Queue, error) {
	url, sent := fmt.Sprintf("%s?topic=%s&group=%[2]s&offsetReset=%s", cluster.URL(), name, offsetReset), 0
	return &Queue{Name: name, URL: url, close: func() {}, send: func(ctx context.Context, body []byte) error {
		sent++
		return cluster.Client.ProduceSync(ctx, &kgo.Record{Topic: name, Partition: int32(sent % partitions), Value: body}).FirstErr()
	}}, cluster.CreateTopic(name, partitions, 0)
}
