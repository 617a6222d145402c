package queues

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirscale/weir/internal/lab/motolab"
	"github.com/weirscale/weir/internal/lab/rabbitlab"
)

// Consumer is the name of the consumer of each NATS stream made here.
const Consumer = "workers"

// OnNATS makes a work-queue stream with this name, and its consumer.
func OnNATS(ctx context.Context, serverURL, name string, replicas int) (*Queue, error) {
	return OnNATSWith(ctx, serverURL, name, replicas, 10*time.Second)
}

// OnNATSWith is OnNATS with an ack wait, or the server's default for zero.
func OnNATSWith(ctx context.Context, serverURL, name string, replicas int, ackWait time.Duration) (*Queue, error) {
	conn, err := nats.Connect(serverURL, nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond))
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err == nil {
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: []string{name}, Retention: jetstream.WorkQueuePolicy, Replicas: replicas,
		})
	}
	if err == nil {
		_, err = js.CreateConsumer(ctx, name, jetstream.ConsumerConfig{Durable: Consumer, AckWait: ackWait})
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Queue{
		Name:  name,
		URL:   NATSURL(serverURL, name),
		close: conn.Close,
		send: func(ctx context.Context, body []byte) error {
			_, err := js.Publish(ctx, name, body)
			return err
		},
	}, nil
}

// NATSURL returns the URL that OnNATS gives a queue.
func NATSURL(serverURL, name string) string {
	return serverURL + "?" + url.Values{"stream": {name}, "consumer": {Consumer}}.Encode()
}

// OnRabbitMQ makes a durable queue, of the type "classic" or "quorum", in the
// default virtual host.
func OnRabbitMQ(server *rabbitlab.Server, name, queueType string) (*Queue, error) {
	return onRabbitMQ(server, name, queueType, "")
}

func onRabbitMQ(server *rabbitlab.Server, name, queueType, contentType string) (*Queue, error) {
	p := &rabbitPublisher{url: server.URL("/"), queue: name, contentType: contentType}
	if err := p.connect(); err != nil {
		return nil, err
	}
	if _, err := p.channel.QueueDeclare(name, true, false, false, false, amqp.Table{amqp.QueueTypeArg: queueType}); err != nil {
		p.close()
		return nil, err
	}
	return &Queue{
		Name:     name,
		URL:      p.url + "?queue=" + url.QueryEscape(name),
		settings: []string{"MANAGEMENT_URL=" + server.ManagementURL()},
		send:     p.send,
		close:    p.close,
	}, nil
}

// rabbitPublisher dials again after a failure, which the client does not do.
type rabbitPublisher struct {
	url, queue, contentType string
	conn                    *amqp.Connection
	channel                 *amqp.Channel
}

func (p *rabbitPublisher) connect() (err error) {
	p.close()
	if p.conn, err = amqp.Dial(p.url); err != nil {
		return err
	}
	if p.channel, err = p.conn.Channel(); err == nil {
		err = p.channel.Confirm(false)
	}
	if err != nil {
		p.close()
	}
	return err
}

func (p *rabbitPublisher) send(ctx context.Context, body []byte) error {
	if p.channel == nil || p.channel.IsClosed() {
		if err := p.connect(); err != nil {
			return err
		}
	}
	message := amqp.Publishing{Body: body, ContentType: p.contentType, DeliveryMode: amqp.Persistent, Timestamp: time.Now()}
	confirmation, err := p.channel.PublishWithDeferredConfirmWithContext(ctx, "", p.queue, false, false, message)
	if err != nil {
		return err
	}
	confirmed, err := confirmation.WaitContext(ctx)
	if err == nil && !confirmed {
		err = errors.New("the broker did not take the message")
	}
	return err
}

func (p *rabbitPublisher) close() {
	if p.conn != nil {
		_ = p.conn.CloseDeadline(time.Now().Add(time.Second))
	}
	p.conn, p.channel = nil, nil
}

// OnSQS makes a queue in moto, which has no CloudWatch metrics for it. A name that ends
// in .fifo makes a FIFO queue, whose messages are all of one group.
func OnSQS(ctx context.Context, server *motolab.Server, name string) (*Queue, error) {
	client, input := server.SQS(), &sqs.CreateQueueInput{QueueName: &name}
	plainName, fifo := strings.CutSuffix(name, ".fifo")
	var group *string
	if fifo {
		input.Attributes, group = map[string]string{"FifoQueue": "true", "ContentBasedDeduplication": "true"}, &plainName
	}
	if _, err := client.CreateQueue(ctx, input); err != nil {
		return nil, err
	}
	queueURL := motolab.QueueURL(name)
	return &Queue{
		Name:     plainName,
		URL:      queueURL,
		settings: []string{"CLOUDWATCH=off", "POLL_INTERVAL=1s"},
		sdkEnv:   motolab.Env(server.URL()),
		close:    func() {},
		send: func(ctx context.Context, body []byte) error {
			_, err := client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &queueURL, MessageBody: aws.String(string(body)), MessageGroupId: group})
			return err
		},
	}, nil
}
