package rabbitlab

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weirscale/weir/internal/lab"
)

const clusterSize = 3

// clusterCookie is the secret by which Erlang nodes admit each other.
var clusterCookie = rand.Text()

// Cluster is three RabbitMQ nodes.
type Cluster struct {
	Nodes []*Server

	epmd *portMapper
}

// StartCluster starts the nodes and waits until all have joined.
func StartCluster(options Options) (*Cluster, error) {
	epmd, err := startPortMapper()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Nodes: make([]*Server, clusterSize), epmd: epmd}
	config := []string{"cluster_formation.peer_discovery_backend = classic_config"}
	for i := range c.Nodes {
		config = append(config, fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s", i+1, nodeName(i)))
	}
	options.Config = append(config, options.Config...)

	var starting errgroup.Group
	for i := range c.Nodes {
		starting.Go(func() (err error) {
			c.Nodes[i], err = startNode(nodeName(i), epmd, options)
			return err
		})
	}
	if err = starting.Wait(); err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), lab.Patience)
		defer cancel()
		err = lab.Wait(ctx, c.Formed)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// NewCluster starts a cluster for one test.
func NewCluster(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := StartCluster(options)
	return lab.Own(t, c, err)
}

func nodeName(index int) string { return fmt.Sprintf("rabbit%d@localhost", index) }

// Formed returns nil when the first node sees all nodes running.
func (c *Cluster) Formed() error {
	var nodes []struct {
		Running bool `json:"running"`
	}
	if err := c.Nodes[0].API(http.MethodGet, "nodes?columns=running", nil, &nodes); err != nil {
		return err
	}
	running := 0
	for _, node := range nodes {
		if node.Running {
			running++
		}
	}
	if running != clusterSize {
		return fmt.Errorf("%d of %d RabbitMQ nodes are running in the cluster", running, clusterSize)
	}
	return nil
}

// Node returns the node with this Erlang name, such as a queue's leader, or nil.
func (c *Cluster) Node(name string) *Server {
	for _, node := range c.Nodes {
		if node.Name == name {
			return node
		}
	}
	return nil
}

// Stop stops every node.
func (c *Cluster) Stop() {
	for _, node := range c.Nodes {
		if node != nil {
			node.Stop()
		}
	}
	c.epmd.Kill()
}
