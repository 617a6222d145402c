// Package redislab runs real Valkey and Redis servers, alone, under Sentinel or as a cluster.
package redislab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/valkey-io/valkey-go"

	"github.com/weirscale/weir/internal/lab"
)

// Flavor picks the server's program.
type Flavor string

// The zero Flavor is Valkey. OldRedis is the oldest release that the docs name.
const (
	Valkey   Flavor = ""
	Redis    Flavor = "redis"
	OldRedis Flavor = "redis-6.0"
	Redis72  Flavor = "redis-7.2"
)

func (f Flavor) find() (string, error) {
	switch f {
	case Redis:
		return lab.FindTool("redis-server")
	case OldRedis, Redis72:
		return lab.FindRelease(string(f), "redis-server")
	}
	return lab.FindTool("valkey-server")
}

// Server is one server. It keeps its port over a restart, and its keys only with "appendonly yes".
type Server struct {
	*lab.Process
	Port int

	dir string
}

// Start starts a server with more lines of configuration.
func Start(flavor Flavor, config ...string) (*Server, error) {
	return start(flavor, nil, config)
}

func start(flavor Flavor, flags, config []string) (*Server, error) {
	path, err := flavor.find()
	if err != nil {
		return nil, err
	}
	ports, err := lab.FreePorts(1)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "weir-redis-")
	if err != nil {
		return nil, err
	}
	s, file := &Server{Port: ports[0], dir: dir}, filepath.Join(dir, "server.conf")
	text := fmt.Sprintf("bind 127.0.0.1\nport %d\n%s\n", s.Port, strings.Join(config, "\n"))
	if err = os.WriteFile(file, []byte(text), 0o600); err == nil {
		// A server that was unpacked from Debian has its libraries beside it.
		libraries, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "../lib/*-linux-gnu"))
		s.Process, err = lab.StartProcess(lab.Command{
			Path: path, Args: append([]string{file}, flags...), Dir: dir, Ready: lab.Listens(s.Address()),
			Env: []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")},
		})
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return s, nil
}

// New starts a server for one test.
func New(t testing.TB, flavor Flavor, config ...string) *Server {
	t.Helper()
	s, err := Start(flavor, config...)
	return lab.Own(t, s, err)
}

// Address returns the host:port for clients.
func (s *Server) Address() string { return lab.Address(s.Port) }

// URL returns redis://host:port/0.
func (s *Server) URL() string { return "redis://" + s.Address() + "/0" }

// Stop ends the server and deletes its data.
func (s *Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// Wipe deletes what a stopped server has saved, as a new pod's empty disk would.
func (s *Server) Wipe(t testing.TB) {
	t.Helper()
	lab.Require(t, os.RemoveAll(filepath.Join(s.dir, "dump.rdb")))
}

// Options are those of a small client of the servers at addresses.
func Options(addresses ...string) valkey.ClientOption {
	return valkey.ClientOption{
		InitAddress: addresses, DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
		ReadBufferEachConn: 4096, WriteBufferEachConn: 4096, ConnWriteTimeout: lab.Patience,
	}
}

// Try runs one command on a new connection.
func (s *Server) Try(words ...string) (valkey.ValkeyMessage, error) {
	options := Options(s.Address())
	options.ForceSingleClient = true
	client, err := valkey.NewClient(options)
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return valkey.ValkeyMessage{}, err
	}
	return client.Do(context.Background(), client.B().Arbitrary(words...).Build()).ToMessage()
}

// Do is Try for a command that must work.
func (s *Server) Do(t testing.TB, words ...string) *valkey.ValkeyMessage {
	t.Helper()
	reply, err := s.Try(words...)
	if err != nil && !valkey.IsValkeyNil(err) {
		t.Fatalf("%.80q: %v", words, err)
	}
	return &reply
}

// Says returns a check that passes while the answer to a command has text.
func (s *Server) Says(text string, words ...string) func() error {
	return func() error {
		reply, err := s.Try(words...)
		if err == nil && !strings.Contains(reply.String(), text) {
			err = errors.New(reply.String())
		}
		return err
	}
}

func (s *Server) port() string { return strconv.Itoa(s.Port) }
