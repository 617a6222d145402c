package sqs_test

import (
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/motolab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

func TestEveryWayToNameAQueue(t *testing.T) {
	motolab.Setenv(t, moto.Get(t).URL())
	url, client := addQueue(t, "mail", 3), moto.Get(t).SQS()
	_, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &url})
	lab.Require(t, err)
	_, err = client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &url, MessageBody: aws.String("later"), DelaySeconds: 900})
	lab.Require(t, err)

	exporter := testbed.Start(t,
		"WEIR_QUEUE_URL_URL="+motolab.QueueURL("mail"),
		"WEIR_QUEUE_ARN_URL=arn:aws:sqs:us-east-1:123456789012:mail",
		"WEIR_QUEUE_ROLE_URL=arn:aws:sqs:us-east-1:123456789012:mail",
		"WEIR_QUEUE_ROLE_ROLE_ARN=arn:aws:iam::123456789012:role/weir",
		"WEIR_QUEUE_ELSEWHERE_URL=https://sqs.eu-west-1.amazonaws.com/123456789012/mail",
		"WEIR_BROKER_AWS_URL=sqs://us-east-1")
	for _, name := range []string{"url", "arn", "role", "aws/mail", "aws/123456789012/mail"} {
		if r := exporter.AwaitBacklog(name, 2, 1); r.Delayed.Or(0) != 1 || !r.Approximate {
			t.Errorf("%s: want 1 delayed and approximate counts, got %+v", name, r)
		}
	}
	exporter.AwaitProblem("elsewhere", reading.ReasonNotFound, "does not exist at eu-west-1")
	exporter.AwaitProblem("aws/absent", reading.ReasonNotFound, "absent does not exist")
	if assumed := exporter.Requests("AssumeRole"); assumed != 1 {
		t.Errorf("the role was assumed %d times, want once", assumed)
	}
}

func TestWatchingChangesNoMessage(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"plain", "ordered.fifo"} {
		url := addQueue(t, name, 8)
		exporter := testbed.Start(t, "WEIR_QUEUE_Q_URL="+url, "WEIR_QUEUE_Q_POLL_INTERVAL=100ms")
		exporter.Want(stream.Want{Queue: "q", Asleep: true})
		if r := exporter.AwaitBacklog("q", 8, 0); r.Grouped != (name == "ordered.fifo") {
			t.Errorf("%s: grouped is %t", name, r.Grouped)
		}
		exporter.AwaitRequests("GetQueueAttributes", 10)

		got, err := moto.Get(t).SQS().ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{
			QueueUrl: &url, MaxNumberOfMessages: 10,
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
		})
		if err != nil || len(got.Messages) != 8 {
			t.Fatalf("%s: got %+v, %v", name, got, err)
		}
		for i, message := range got.Messages {
			if count := message.Attributes["ApproximateReceiveCount"]; *message.Body != strconv.Itoa(i) || count != "1" {
				t.Errorf("%s: message %d is %q, received %s times", name, i, *message.Body, count)
			}
		}
	}
}
