package main

import (
	"context"
	"os"
	"strings"

	"github.com/valkey-io/valkey-go"
)

// claimAfter is how many milliseconds an entry may lie with another consumer.
const claimAfter = "10000"

type redisConsumer struct {
	client              valkey.Client
	stream, group, name string
}

func dialRedis(_ context.Context, c config) (consumer, error) {
	query := c.queue.Query()
	client, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: strings.Split(c.queue.Host, ","), Sentinel: valkey.SentinelOption{MasterSet: query.Get("sentinel")}, DisableCache: true, DisableRetry: true,
	})
	if err != nil {
		return nil, err
	}
	if query.Has("queue") {
		return listConsumer{client, query.Get("queue")}, nil
	}
	name, err := os.Hostname()
	return &redisConsumer{client, query.Get("stream"), query.Get("group"), name}, err
}

func (r *redisConsumer) next(ctx context.Context) (*message, error) {
	build := r.client.B()
	claimed, err := r.client.Do(ctx, build.Xautoclaim().Key(r.stream).Group(r.group).Consumer(r.name).MinIdleTime(claimAfter).Start("0").Count(1).Build()).ToArray()
	if err != nil {
		return nil, err
	}
	entries, err := claimed[1].AsXRange()
	if len(entries) == 0 {
		var streams map[string][]valkey.XRangeEntry
		streams, err = r.client.Do(ctx, build.Xreadgroup().Group(r.group, r.name).Count(1).Block(1000).Streams().Key(r.stream).Id(">").Build()).AsXRead()
		entries = streams[r.stream]
	}
	if valkey.IsValkeyNil(err) {
		return nil, nil
	}
	if len(entries) == 0 {
		return nil, err
	}
	ack := func() error {
		return r.client.Do(context.WithoutCancel(ctx), build.Xack().Key(r.stream).Group(r.group).Id(entries[0].ID).Build()).Error()
	}
	// An entry cannot be handed back. Another consumer claims it in time.
	return &message{body: []byte(entries[0].FieldValues["job"]), ack: ack, release: func() error { return nil }}, nil
}

func (r *redisConsumer) close() { r.client.Close() }

// listConsumer pops a plain list, which keeps nothing of a message that was taken.
type listConsumer struct {
	client valkey.Client
	key    string
}

func (l listConsumer) next(ctx context.Context) (*message, error) {
	popped, err := l.client.Do(context.WithoutCancel(ctx), l.client.B().Blpop().Key(l.key).Timeout(1).Build()).AsStrSlice()
	if valkey.IsValkeyNil(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	release := func() error {
		return l.client.Do(context.WithoutCancel(ctx), l.client.B().Lpush().Key(l.key).Element(popped[1]).Build()).Error()
	}
	return &message{body: []byte(popped[1]), ack: func() error { return nil }, release: release}, nil
}

func (l listConsumer) close() { l.client.Close() }
