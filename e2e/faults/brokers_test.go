//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/motolab"
	"github.com/weirscale/weir/internal/lab/proxy"
	"github.com/weirscale/weir/internal/lab/rabbitlab"
	"github.com/weirscale/weir/shared/reading"
)

func onNATS(t *testing.T, nodes []natsNode) broker {
	return broker{create: func(name string) (*queues.Queue, error) {
		return queues.OnNATS(t.Context(), nodes[0].url(), name, len(nodes))
	}}
}

func TestNATS(t *testing.T) {
	t.Parallel()
	nodes := startNATS(t, 1)
	network := proxy.New(t, nodes[0].address)
	b := onNATS(t, nodes)
	b.exporterEnv = func(queue *queues.Queue) []string {
		return queue.Env("URL=" + queues.NATSURL("nats://"+network.Address(), queue.Name))
	}
	s := newSystem(t, controlPlane.Get(t), b)

	s.endure(t, append(s.processFaults(always(nodes[0].Process), s.goesBlind), fault{"slow network", func(t *testing.T) {
		network.Delay(700 * time.Millisecond)
		defer network.Heal()
		s.followsTheQueue(t)
		network.Cut()
		s.followsTheQueue(t)
	}})...)
}

func TestNATSClusterNode(t *testing.T) {
	t.Parallel()
	nodes := startNATS(t, 3)
	s := newSystem(t, controlPlane.Get(t), onNATS(t, nodes))

	consumerLeader := func(t *testing.T) *lab.Process {
		var leader natsNode
		lab.Eventually(t, "all three replicas of the consumer", func() (err error) {
			leader, err = natsLeader(t.Context(), nodes)
			return err
		})
		t.Logf("the victim is %s", leader.name)
		return leader.Process
	}
	s.endure(t, s.processFaults(consumerLeader, s.waitsItOut)...)
}

// natsLeader returns the node that leads the still queue's consumer.
func natsLeader(ctx context.Context, nodes []natsNode) (natsNode, error) {
	conn, err := nats.Connect(nodes[0].url())
	if err != nil {
		return natsNode{}, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return natsNode{}, err
	}
	consumer, err := js.Consumer(ctx, still, queues.Consumer)
	if err != nil {
		return natsNode{}, err
	}
	cluster := consumer.CachedInfo().Cluster
	leader := slices.IndexFunc(nodes, func(node natsNode) bool { return node.name == cluster.Leader })
	if leader < 0 || slices.ContainsFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current }) {
		return natsNode{}, errors.New("the consumer has no leader, or a replica lags")
	}
	return nodes[leader], nil
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	const user, oldPassword, newPassword = "weir", "first-s3cr3t", "second-s3cr3t"
	server := rabbitlab.New(t, rabbitlab.Options{})
	passwordFile := filepath.Join(t.TempDir(), "password")
	lab.Require(t, os.WriteFile(passwordFile, []byte(oldPassword), 0o600))
	lab.Require(t, server.SetUser(user, oldPassword, "monitoring"))
	lab.Require(t, server.Permit(user, "/", rabbitlab.Permissions{Write: ".*"}))
	s := newSystem(t, controlPlane.Get(t), broker{
		create: func(name string) (*queues.Queue, error) { return queues.OnRabbitMQ(server, name, "classic") },
		exporterEnv: func(queue *queues.Queue) []string {
			return queue.Env("URL=amqp://"+server.Address+"/%2F?queue="+queue.Name, "USERNAME="+user, "PASSWORD_FILE="+passwordFile)
		},
	})

	s.endure(t, append(s.processFaults(always(server.Process), s.goesBlind), fault{"rotate the password", func(t *testing.T) {
		lab.Require(t, server.SetUser(user, newPassword, "monitoring"))
		lab.Require(t, server.API(http.MethodDelete, rabbitlab.Path("connections", "username", user), nil, nil))
		s.admitsBlindness(t, string(reading.ReasonDenied))
		lab.Require(t, os.WriteFile(passwordFile, []byte(newPassword), 0o600))

		for _, p := range s.pods {
			if strings.Contains(p.Exporter.Logs()+p.Scaler.Logs(), "s3cr3t") {
				t.Error("a password is in a log")
			}
		}
	}})...)
}

// Asked through another node, a quorum queue whose leader is in trouble says
// that it is empty. The exporters use the first node, and the queues begin with
// their leaders on the second.
func TestRabbitMQClusterNode(t *testing.T) {
	t.Parallel()
	cluster := rabbitlab.NewCluster(t, rabbitlab.Options{})
	entry := cluster.Nodes[0]
	s := newSystem(t, controlPlane.Get(t), broker{
		create: func(name string) (*queues.Queue, error) { return queues.OnRabbitMQ(cluster.Nodes[1], name, "quorum") },
		exporterEnv: func(queue *queues.Queue) []string {
			return queue.Env("URL="+entry.URL("/")+"?queue="+queue.Name, "MANAGEMENT_URL="+entry.ManagementURL())
		},
	})

	queueLeader := func(t *testing.T) *lab.Process {
		var queue struct {
			Leader string   `json:"leader"`
			Online []string `json:"online"`
		}
		lab.Eventually(t, "all three replicas of the queue", func() error {
			err := entry.API(http.MethodGet, rabbitlab.Path("queues", "/", still), nil, &queue)
			if err == nil && (cluster.Node(queue.Leader) == nil || len(queue.Online) != len(cluster.Nodes)) {
				err = fmt.Errorf("the queue is %+v", queue)
			}
			return err
		})
		t.Logf("the victim is %s", queue.Leader)
		return cluster.Node(queue.Leader).Process
	}
	s.endure(t, s.processFaults(queueLeader, s.waitsItOut)...)
}

// moto keeps nothing over a restart, so it is not killed.
func TestSQS(t *testing.T) {
	t.Parallel()
	server := motolab.New(t)
	var throttling atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Address})
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !throttling.Load() {
			forward.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/x-amz-json-1.0")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"__type":"com.amazonaws.sqs#RequestThrottled","message":"Request is throttled."}`)
	}))
	t.Cleanup(front.Close)
	s := newSystem(t, controlPlane.Get(t), broker{
		create:      func(name string) (*queues.Queue, error) { return queues.OnSQS(t.Context(), server, name) },
		exporterEnv: func(queue *queues.Queue) []string { return append(queue.Env(), motolab.Env(front.URL)...) },
	})

	s.endure(t, freeze(always(server.Process), s.goesBlind), s.slow(always(server.Process)), fault{"throttle", func(t *testing.T) {
		throttling.Store(true)
		defer throttling.Store(false)
		s.admitsBlindness(t, string(reading.ReasonThrottled))
	}})
}
