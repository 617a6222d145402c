package motolab_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/motolab"
)

func TestAQueueAnswersToItsAWSURL(t *testing.T) {
	client := motolab.New(t).SQS()
	_, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: aws.String("mail")})
	lab.Require(t, err)
	_, err = client.SendMessage(t.Context(), &sqs.SendMessageInput{
		QueueUrl:    aws.String(motolab.QueueURL("mail")),
		MessageBody: aws.String("hello"),
	})
	lab.Require(t, err)
}
