package main

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

const (
	visibilitySeconds = 15
	sqsCallLimit      = 10 * time.Second
)

type sqsConsumer struct {
	client *sqs.Client
	url    *string
}

func dialSQS(ctx context.Context, c config) (consumer, error) {
	settings, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, err
	}
	return &sqsConsumer{client: sqs.NewFromConfig(settings), url: aws.String(c.queue.String())}, nil
}

// next lets a receive finish after ctx ends: the server would otherwise hide a
// message that nobody got.
func (s *sqsConsumer) next(ctx context.Context) (*message, error) {
	ctx = context.WithoutCancel(ctx)
	var received *sqs.ReceiveMessageOutput
	err := limited(ctx, func(ctx context.Context) (err error) {
		received, err = s.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl: s.url, WaitTimeSeconds: 1, VisibilityTimeout: visibilitySeconds,
		})
		return err
	})
	if err != nil || len(received.Messages) == 0 {
		return nil, err
	}
	m := received.Messages[0]
	hideFor := func(seconds int32) error {
		return limited(ctx, func(ctx context.Context) error {
			_, err := s.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
				QueueUrl: s.url, ReceiptHandle: m.ReceiptHandle, VisibilityTimeout: seconds,
			})
			return err
		})
	}
	return &message{
		body: []byte(aws.ToString(m.Body)),
		ack: func() error {
			return limited(ctx, func(ctx context.Context) error {
				_, err := s.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: s.url, ReceiptHandle: m.ReceiptHandle})
				return err
			})
		},
		release: func() error { return hideFor(0) },
		extend:  func() error { return hideFor(visibilitySeconds) },
	}, nil
}

func (s *sqsConsumer) close() {}

func limited(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, sqsCallLimit)
	defer cancel()
	return call(ctx)
}
