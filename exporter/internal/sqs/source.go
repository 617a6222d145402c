package sqs

import (
	"context"
	"log/slog"
	"strconv"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// region reads the queues of one region as one identity.
type region struct {
	connector
	meter   *source.Meter
	log     *slog.Logger
	clients source.Redialer[*clients]

	mu   sync.Mutex
	urls map[string]string // by queue ID
}

func (c connector) Open(meter *source.Meter, log *slog.Logger) source.Source {
	s := &region{connector: c, meter: meter, log: log, urls: map[string]string{}}
	s.clients.Dial = func(ctx context.Context) (*clients, error) { return c.newClients(ctx, meter) }
	return s
}

func (s *region) Close() { s.clients.Close() }

func (s *region) Forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.urls, id)
}

func (s *region) Read(ctx context.Context, requests []source.Request, report source.Report) {
	source.Each(requests, width, patience, func(request source.Request) {
		sample, err := s.read(ctx, request)
		report(request.ID, sample, err)
	})
}

var counts = []types.QueueAttributeName{
	types.QueueAttributeNameApproximateNumberOfMessages,
	types.QueueAttributeNameApproximateNumberOfMessagesNotVisible,
	types.QueueAttributeNameApproximateNumberOfMessagesDelayed,
}

func (s *region) read(ctx context.Context, request source.Request) (source.Sample, error) {
	url, err := s.url(ctx, request.Queue)
	if err != nil {
		return source.Sample{}, err
	}
	var answer *awssqs.GetQueueAttributesOutput
	err = s.call(ctx, "sqs:GetQueueAttributes", request.ID, func(ctx context.Context, c *clients) (err error) {
		answer, err = c.sqs.GetQueueAttributes(ctx, &awssqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: counts})
		return err
	})
	if err != nil {
		return source.Sample{}, err
	}
	count := func(name types.QueueAttributeName) reading.Value[int64] {
		if number, err := strconv.ParseInt(answer.Attributes[string(name)], 10, 64); err == nil && number >= 0 {
			return reading.Known(number)
		}
		return reading.Value[int64]{}
	}
	sample := source.Sample{Measures: reading.Measures{
		Ready: count(counts[0]), InFlight: count(counts[1]), Delayed: count(counts[2]), Approximate: true,
	}}
	if !sample.Ready.Plus(sample.InFlight).IsKnown() {
		return source.Sample{}, source.Fail(reading.ReasonUnavailable, "check that the endpoint is SQS",
			"the attributes of queue %s have no counts", request.ID)
	}
	return sample, nil
}

// url returns a queue's URL, asking for it once if the queue was given by name or ARN.
func (s *region) url(ctx context.Context, queue source.Queue) (string, error) {
	s.mu.Lock()
	url := s.urls[queue.ID]
	s.mu.Unlock()
	if url != "" {
		return url, nil
	}
	if url = queue.URL; url == "" {
		account, name := split(queue.ID)
		input := &awssqs.GetQueueUrlInput{QueueName: &name}
		if account != "" {
			input.QueueOwnerAWSAccountId = &account
		}
		err := s.call(ctx, "sqs:GetQueueUrl", queue.ID, func(ctx context.Context, c *clients) error {
			answer, err := c.sqs.GetQueueUrl(ctx, input)
			if err == nil {
				url = aws.ToString(answer.QueueUrl)
			}
			return err
		})
		if err != nil {
			return "", err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.urls[queue.ID] = url
	return url, nil
}
