package natslab

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/weirscale/weir/internal/lab"
)

const clusterSize = 3

// Cluster is three servers, named n0, n1 and n2, with one JetStream.
type Cluster struct {
	Nodes []*Server
}

// StartCluster starts the servers and waits until JetStream has a leader.
func StartCluster(options ...Option) (*Cluster, error) {
	ports, err := lab.FreePorts(clusterSize)
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	for i := range ports {
		node, err := Start(append([]Option{member(i, ports)}, options...)...)
		if err != nil {
			c.Stop()
			return nil, err
		}
		c.Nodes = append(c.Nodes, node)
	}
	ctx, cancel := context.WithTimeout(context.Background(), lab.Patience)
	defer cancel()
	if err := lab.Wait(ctx, c.Formed); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// NewCluster starts a cluster for one test.
func NewCluster(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	c, err := StartCluster(options...)
	return lab.Own(t, c, err)
}

func member(index int, routePorts []int) Option {
	return func(o *server.Options) {
		o.ServerName = fmt.Sprint("n", index)
		o.Cluster = server.ClusterOpts{Name: "lab", Host: "127.0.0.1", Port: routePorts[index]}
		for _, port := range routePorts {
			o.Routes = append(o.Routes, &url.URL{Scheme: "nats", Host: lab.Address(port)})
		}
	}
}

// Formed returns nil when JetStream has a leader that knows every node.
func (c *Cluster) Formed() error {
	for _, node := range c.Nodes {
		if s := node.Embedded(); s.JetStreamIsLeader() && len(s.JetStreamClusterPeers()) == clusterSize {
			return nil
		}
	}
	return errors.New("the NATS cluster has no leader that sees all nodes")
}

// URL returns the nodes' URLs, joined by commas as nats.Connect takes them.
func (c *Cluster) URL() string {
	urls := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		urls[i] = node.URL()
	}
	return strings.Join(urls, ",")
}

// Node returns the server with this name, such as a consumer's leader, or nil.
func (c *Cluster) Node(name string) *Server {
	for _, node := range c.Nodes {
		if node.Embedded().Name() == name {
			return node
		}
	}
	return nil
}

// Stop stops every node.
func (c *Cluster) Stop() {
	for _, node := range c.Nodes {
		node.Stop()
	}
}
