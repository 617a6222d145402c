// Package cli is the weir-exporter command.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weirscale/weir/shared/buildinfo"
	"github.com/weirscale/weir/shared/settings"
)

const about = `weir-exporter reads queues on RabbitMQ, NATS JetStream, Amazon SQS, Redis, Valkey,
Beanstalkd, Kafka and PostgreSQL, or at a URL. It serves their backlog as Prometheus
metrics, and as a stream for weir-scaler. It never consumes a message.

It is configured by environment variables:

  WEIR_QUEUE_<NAME>_URL         one queue; see the examples
  WEIR_BROKER_<NAME>_URL        a whole broker: amqp://host/vhost, nats://host, redis://host/0, sqs://region
  WEIR_BROKER_<NAME>_DISCOVER   export every queue of the broker that matches this glob
  ..._USERNAME, ..._PASSWORD    each secret, and the URL, also has a _FILE form
  ..._POLL_INTERVAL             time between reads of a queue at rest (4s; 10s on SQS)
  WEIR_METRICS_ADDRESS          /metrics, /healthz and /readyz (` + defaultMetricsAddress + `)
  WEIR_WATCH_ADDRESS            the stream (` + settings.DefaultWatchAddress + `)
  WEIR_LOG_LEVEL                debug, info, warn or error
  WEIR_LOG_FORMAT               text or json

docs/configuration.md lists them all. Bad settings give exit status 2.`

const examples = `  WEIR_QUEUE_ORDERS_URL='amqp://weir:secret@rabbit:5672/shop?queue=orders' weir-exporter
  WEIR_QUEUE_VIDEO_URL='nats://nats:4222?stream=JOBS&consumer=encoders' weir-exporter
  WEIR_QUEUE_SMS_URL='redis://redis:6379/0?queue=sms&framework=bullmq' weir-exporter
  WEIR_QUEUE_MAIL_URL=https://sqs.eu-west-1.amazonaws.com/123456789012/mail weir-exporter`

// Main runs the command until it is done or ctx ends, and returns its exit status.
func Main(ctx context.Context, args, environ []string, stdout, stderr io.Writer) int {
	started := false
	root := &cobra.Command{
		Use:              "weir-exporter",
		Short:            "Export queue metrics from RabbitMQ, NATS JetStream, SQS, Redis, Beanstalkd, Kafka, PostgreSQL and URLs",
		Long:             about,
		Example:          examples,
		Version:          buildinfo.Version,
		Args:             cobra.NoArgs,
		SilenceUsage:     true,
		SilenceErrors:    true,
		PersistentPreRun: func(*cobra.Command, []string) { started = true },
		RunE:             func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), environ, stderr) },
	}
	root.AddCommand(newCheck(environ))
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(stderr, "weir-exporter:", err)
	if !started {
		_, _ = fmt.Fprintln(stderr, "Run weir-exporter --help for usage.")
		return 2
	}
	return settings.ExitStatus(err)
}
