package main

import (
	"context"
	"errors"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

type rabbitConsumer struct {
	conn       *amqp.Connection
	deliveries <-chan amqp.Delivery
}

func dialRabbitMQ(ctx context.Context, c config) (consumer, error) {
	server := *c.queue
	server.RawQuery = ""
	conn, err := amqp.Dial(server.String())
	if err != nil {
		return nil, err
	}
	r := &rabbitConsumer{conn: conn}
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Qos(c.prefetch, 0, false)
	}
	if err == nil {
		tag := os.Getenv("HOSTNAME") // the pod's name; the client makes one up if it is empty
		r.deliveries, err = channel.ConsumeWithContext(ctx, c.queue.Query().Get("queue"), tag, false, false, false, false, nil)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *rabbitConsumer) next(ctx context.Context) (*message, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case delivery, open := <-r.deliveries:
		if !open {
			return nil, errors.New("the broker ended the subscription")
		}
		return &message{
			body:    delivery.Body,
			ack:     func() error { return delivery.Ack(false) },
			release: func() error { return delivery.Reject(true) },
		}, nil
	}
}

func (r *rabbitConsumer) close() { _ = r.conn.CloseDeadline(time.Now().Add(5 * time.Second)) }
