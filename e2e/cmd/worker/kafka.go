package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaConsumer is one member of a group. It runs one job at a time, and holds up a rebalance until that is committed.
type kafkaConsumer struct{ client *kgo.Client }

func dialKafka(_ context.Context, c config) (consumer, error) {
	if c.prefetch > 1 {
		return nil, errors.New("a member of a group takes one message at a time")
	}
	query, reset := c.queue.Query(), kgo.NewOffset().AtEnd()
	if query.Get("offsetReset") == "earliest" {
		reset = reset.AtStart()
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(strings.Split(c.queue.Host, ",")...), kgo.ConsumerGroup(query.Get("group")), kgo.ConsumeTopics(query.Get("topic")),
		kgo.ConsumeResetOffset(reset), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.HeartbeatInterval(time.Second), kgo.FetchMaxWait(time.Second))
	return kafkaConsumer{client}, err
}

func (k kafkaConsumer) next(ctx context.Context) (*message, error) {
	k.client.AllowRebalance()
	records := k.client.PollRecords(ctx, 1).Records()
	if len(records) == 0 {
		return nil, ctx.Err()
	}
	return &message{
		body: records[0].Value,
		ack: func() error {
			ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
			defer cancel()
			return k.client.CommitRecords(ctx, records[0])
		},
		// The next member starts again at the commit.
		release: func() error { return errors.New("a record can only be handed back by leaving the group") },
	}, nil
}

func (k kafkaConsumer) close() { k.client.CloseAllowingRebalance() }
