package main

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/weirscale/weir/internal/lab/motolab"
)

type sqsBroker struct {
	*motolab.Server

	client *sqs.Client
}

func startSQS(context.Context) (broker, error) {
	moto, err := motolab.Start()
	if err != nil {
		return nil, err
	}
	return &sqsBroker{Server: moto, client: moto.SQS()}, nil
}

func (b *sqsBroker) server() server {
	return server{
		process: b.Process, addresses: []string{b.Address},
		// Moto has no CloudWatch metrics for its queues.
		env: append(motolab.Env(b.URL()), brokerPrefix+"URL=sqs://"+motolab.Region, brokerPrefix+"CLOUDWATCH=off"),
	}
}

func (b *sqsBroker) create(ctx context.Context, queue string) error {
	_, err := b.client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &queue})
	return err
}

func (b *sqsBroker) publish(ctx context.Context, queue string, n int) error {
	for range n {
		if _, err := b.client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: new(motolab.QueueURL(queue)), MessageBody: new(string(message))}); err != nil {
			return err
		}
	}
	return nil
}
