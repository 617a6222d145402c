package main

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// pullTime is short, so that a pull that a server lost is soon made again.
const pullTime = 5 * time.Second

type natsConsumer struct {
	conn     *nats.Conn
	consumer jetstream.Consumer
}

func dialNATS(ctx context.Context, c config) (consumer, error) {
	server := *c.queue
	server.RawQuery = ""
	conn, err := nats.Connect(server.String(), nats.ReconnectWait(retryPause))
	if err != nil {
		return nil, err
	}
	n := &natsConsumer{conn: conn}
	js, err := jetstream.New(conn)
	if err == nil {
		n.consumer, err = js.Consumer(ctx, c.queue.Query().Get("stream"), c.queue.Query().Get("consumer"))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return n, nil
}

func (n *natsConsumer) next(ctx context.Context) (*message, error) {
	ctx, cancel := context.WithTimeout(ctx, pullTime)
	defer cancel()
	m, err := n.consumer.Next(jetstream.FetchContext(ctx))
	if errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &message{body: m.Data(), ack: m.Ack, release: m.Nak, extend: m.InProgress}, nil
}

func (n *natsConsumer) close() {
	_ = n.conn.FlushTimeout(time.Second) // an ack that is lost means a redelivery
	n.conn.Close()
}
