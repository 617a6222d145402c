//go:build faults

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weirscale/weir/internal/lab"
)

// natsProgram is the path of a nats-server. The embedded one cannot be killed
// or frozen apart from the test.
type natsProgram string

func buildNATS() (natsProgram, error) {
	dir, err := os.MkdirTemp("", "weir-nats-server-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "nats-server")
	return natsProgram(path), lab.GoBuild(".", "github.com/nats-io/nats-server/v2", path)
}

func (p natsProgram) Stop() { _ = os.RemoveAll(filepath.Dir(string(p))) }

type natsNode struct {
	*lab.Process

	name, address string
}

func (n natsNode) url() string { return "nats://" + n.address }

// startNATS starts one server, or a cluster of several.
func startNATS(t *testing.T, size int) []natsNode {
	t.Helper()
	routes := make([]string, size)
	for i := range routes {
		routes[i] = "nats://" + lab.FreeAddress(t)
	}
	ports, err := lab.FreePorts(size)
	lab.Require(t, err)
	nodes := make([]natsNode, size)
	for i, port := range ports {
		node := natsNode{name: fmt.Sprint("n", i), address: lab.Address(port)}
		args := []string{"--jetstream", "--store_dir", t.TempDir(), "--name", node.name, "--addr", "127.0.0.1", "--port", strconv.Itoa(port)}
		if size > 1 {
			args = append(args, "--cluster_name", "lab", "--cluster", routes[i], "--routes", strings.Join(routes, ","))
		}
		process, err := lab.StartProcess(lab.Command{Path: string(natsBinary.Get(t)), Args: args, Ready: lab.Listens(node.address)})
		node.Process = lab.Own(t, process, err)
		nodes[i] = node
	}
	return nodes
}
