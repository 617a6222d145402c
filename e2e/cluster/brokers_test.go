//go:build e2e

package cluster

import (
	"context"
	"fmt"
	"maps"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/weirscale/weir/e2e/internal/forward"
	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/motolab"
	"github.com/weirscale/weir/internal/lab/natslab"
	"github.com/weirscale/weir/internal/lab/rabbitlab"
	"github.com/weirscale/weir/internal/lab/redislab"
)

// rabbitPassword would not survive a shell, a URL or the kubelet's expansion unescaped.
const rabbitPassword = `p@$$/$(HOSTNAME)#"%`

// brokers run on this machine. The exported fields are their addresses as pods see them.
type brokers struct {
	NATS, AMQP, Management, Redis string
	AWSEnv                        map[string]string

	nats   *natslab.Server
	rabbit *rabbitlab.Server
	moto   *motolab.Server
}

// queue is a queue, with the variables that a worker pod needs to consume it.
type queue struct {
	*queues.Queue

	workerEnv map[string]string
}

func (s *site) expose(tb testing.TB, loopback string) string {
	tb.Helper()
	// It outlasts the test's context, so that the state that a failed test prints is not that of a lost broker.
	ctx, stop := context.WithCancel(context.WithoutCancel(tb.Context()))
	tb.Cleanup(stop)
	address, err := forward.Start(ctx, net.JoinHostPort(s.Host, "0"), loopback)
	lab.Require(tb, err)
	return address
}

func (s *site) startBrokers(tb testing.TB) *brokers {
	tb.Helper()
	ports, err := lab.FreePorts(1)
	lab.Require(tb, err)
	// AMQP and Redis are not forwarded, so that the servers see each pod's own address.
	b := &brokers{AMQP: net.JoinHostPort(s.Host, strconv.Itoa(ports[0])), AWSEnv: map[string]string{}}
	b.rabbit = rabbitlab.New(tb, rabbitlab.Options{Config: []string{"listeners.tcp.2 = " + b.AMQP}})
	redis := redislab.New(tb, redislab.Valkey, "bind 127.0.0.1 "+s.Host, "protected-mode no")
	b.Redis = net.JoinHostPort(s.Host, strconv.Itoa(redis.Port))
	b.nats, b.moto = natslab.New(tb), motolab.New(tb)
	b.NATS, b.Management = s.expose(tb, b.nats.Address()), s.expose(tb, b.rabbit.ManagementAddress)
	for _, variable := range motolab.Env("http://" + s.expose(tb, b.moto.Address)) {
		name, value, _ := strings.Cut(variable, "=")
		b.AWSEnv[name] = value
	}
	b.AWSEnv["AWS_ENDPOINT_URL_STS"] = b.AWSEnv["AWS_ENDPOINT_URL"]
	// boto3 has its own name for the region, and takes an empty profile for a missing one.
	b.AWSEnv["AWS_DEFAULT_REGION"] = motolab.Region
	delete(b.AWSEnv, "AWS_PROFILE")
	b.setRabbitUser(tb, "worker", "worker")
	b.setRabbitUser(tb, "weir", rabbitPassword)
	return b
}

func (b *brokers) setRabbitUser(tb testing.TB, name, password string) {
	tb.Helper()
	lab.Require(tb, b.rabbit.SetUser(name, password, "monitoring"))
	lab.Require(tb, b.rabbit.Permit(name, "/", rabbitlab.Everything))
}

func (b *brokers) onNATS(tb testing.TB, name string) queue {
	tb.Helper()
	q, err := queues.OnNATS(tb.Context(), b.nats.URL(), name, 1)
	return queue{lab.Own(tb, q, err), map[string]string{"WORKER_QUEUE_URL": queues.NATSURL("nats://"+b.NATS, name)}}
}

func (b *brokers) onRabbitMQ(tb testing.TB, name string) queue {
	tb.Helper()
	q, err := queues.OnRabbitMQ(b.rabbit, name, "classic")
	return queue{lab.Own(tb, q, err), map[string]string{"WORKER_QUEUE_URL": fmt.Sprintf("amqp://worker:worker@%s/?queue=%s", b.AMQP, name)}}
}

func (b *brokers) onSQS(tb testing.TB, name string) queue {
	tb.Helper()
	q, err := queues.OnSQS(tb.Context(), b.moto, name)
	lab.Own(tb, q, err)
	env := map[string]string{"WORKER_QUEUE_URL": q.URL}
	maps.Copy(env, b.AWSEnv)
	return queue{q, env}
}
