package sqs

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// region reads the queues of one region as one identity.
type region struct {
	connector
	source.Services
	source.PerQueue[queue]
	clients source.Redialer[*clients]

	mu sync.Mutex
	// fetchedAt is when CloudWatch was last asked for all queues, and joined whether one has been added since.
	fetchedAt time.Time
	joined    bool
	warned    bool
	// fetching is closed when that request ends, and nil afterwards.
	fetching chan struct{}
}

type queue struct {
	// url is used by one Read at a time. The region's lock guards the rest.
	url     string
	failing bool
	// paidFor means that CloudWatch is to be asked about it, and asked that it has been.
	paidFor, asked bool
	emptyAt        time.Time
	series         [metricCount]series
	// cloudWatchError is why CloudWatch's last answer was no good.
	cloudWatchError string
}

func (c connector) Open(services source.Services) source.Source {
	s := &region{connector: c, Services: services}
	s.clients.Dial = func(ctx context.Context) (*clients, error) { return c.newClients(ctx, s.Meter) }
	return s
}

func (s *region) Close() { s.clients.Close() }

func (s *region) Read(ctx context.Context, request source.Request) (source.Sample, error) {
	q := s.note(request)
	if fetched := s.fetchIfDue(); request.Thorough && fetched != nil {
		<-fetched
	}
	measures, err := s.count(ctx, request.Queue, q)
	return s.sample(q, measures, err), err
}

// ReadBatch notes all the queues first, so that one request to CloudWatch covers them.
func (s *region) ReadBatch(ctx context.Context, requests []source.Request, report source.Report) {
	for _, request := range requests {
		s.note(request)
	}
	source.Each(requests, width, stallAfter, func(request source.Request) {
		sample, err := s.Read(ctx, request)
		report(request.ID, sample, err)
	})
}

// note returns a queue's state, after noting whether CloudWatch is to be asked about it.
func (s *region) note(request source.Request) *queue {
	q := s.State(request.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	paidFor := s.cloudWatch.covers(request)
	s.joined = s.joined || paidFor && !q.paidFor
	if !paidFor {
		q.cloudWatchError = ""
	}
	q.paidFor = paidFor
	return q
}

func (s *region) sample(q *queue, measures reading.Measures, err error) source.Sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.failing = err != nil; q.failing {
		return source.Sample{}
	}
	now := time.Now()
	if measures.Ready.Or(0) == 0 {
		q.emptyAt = now
	}
	sample := source.Sample{Measures: measures}
	q.addMetrics(&sample.Measures, now)
	if q.cloudWatchError != "" {
		sample.Note = "throughput, idle workers and age may be missing: " + q.cloudWatchError
	}
	return sample
}

var counts = []types.QueueAttributeName{
	types.QueueAttributeNameApproximateNumberOfMessages,
	types.QueueAttributeNameApproximateNumberOfMessagesNotVisible,
	types.QueueAttributeNameApproximateNumberOfMessagesDelayed,
}

func (s *region) count(ctx context.Context, named source.Queue, q *queue) (reading.Measures, error) {
	if q.url = cmp.Or(q.url, named.URL); q.url == "" {
		if err := s.lookUp(ctx, named.ID, q); err != nil {
			return reading.Measures{}, err
		}
	}
	answer, err := call(ctx, s, "sqs:GetQueueAttributes", named.ID, func(ctx context.Context, c *clients) (*awssqs.GetQueueAttributesOutput, error) {
		return c.sqs.GetQueueAttributes(ctx, &awssqs.GetQueueAttributesInput{QueueUrl: &q.url, AttributeNames: counts})
	})
	if err != nil {
		return reading.Measures{}, err
	}
	parse := func(name types.QueueAttributeName) reading.Value[int64] {
		if number, err := strconv.ParseInt(answer.Attributes[string(name)], 10, 64); err == nil && number >= 0 {
			return reading.Known(number)
		}
		return reading.Value[int64]{}
	}
	measures := reading.Measures{Ready: parse(counts[0]), InFlight: parse(counts[1]), Delayed: parse(counts[2]), Approximate: true}
	measures.Grouped = strings.HasSuffix(named.ID, ".fifo")
	if !measures.Ready.Plus(measures.InFlight).IsKnown() {
		return reading.Measures{}, source.Fail(reading.ReasonUnavailable, "check that the endpoint is SQS",
			"the attributes of queue %s have no counts", named.ID)
	}
	return measures, nil
}

// lookUp finds the URL of a queue that was given by name or ARN.
func (s *region) lookUp(ctx context.Context, id string, q *queue) error {
	account, name := split(id)
	input := &awssqs.GetQueueUrlInput{QueueName: &name}
	if account != "" {
		input.QueueOwnerAWSAccountId = &account
	}
	answer, err := call(ctx, s, "sqs:GetQueueUrl", id, func(ctx context.Context, c *clients) (*awssqs.GetQueueUrlOutput, error) {
		return c.sqs.GetQueueUrl(ctx, input)
	})
	if err == nil {
		q.url = aws.ToString(answer.QueueUrl)
	}
	return err
}
