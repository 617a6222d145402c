// Package natslab embeds real NATS servers with JetStream.
package natslab

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirscale/weir/internal/lab"
)

// Option changes a server's options. It runs before every start.
type Option func(*server.Options)

// Server is one NATS server. It keeps its port and its data over a restart.
type Server struct {
	port    int
	dir     string
	options []Option

	mu      sync.Mutex
	running *server.Server
}

// Start starts a server and waits until it takes connections.
func Start(options ...Option) (*Server, error) {
	ports, err := lab.FreePorts(1)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "weir-nats-")
	if err != nil {
		return nil, err
	}
	s := &Server{port: ports[0], dir: dir, options: options}
	if err := s.Restart(); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// New starts a server for one test.
func New(t testing.TB, options ...Option) *Server {
	t.Helper()
	s, err := Start(options...)
	return lab.Own(t, s, err)
}

// Address returns the host:port for clients.
func (s *Server) Address() string { return lab.Address(s.port) }

// URL returns nats://host:port.
func (s *Server) URL() string { return "nats://" + s.Address() }

// Embedded returns the server of the latest start, for its statistics or to
// reload its options.
func (s *Server) Embedded() *server.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}

// Connect returns a JetStream client that is closed with the test.
func (s *Server) Connect(t testing.TB, options ...nats.Option) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(s.URL(), append([]nats.Option{nats.Timeout(lab.Patience)}, options...)...)
	lab.Require(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(lab.Patience))
	lab.Require(t, err)
	return js
}

// Restart starts the server again, shutting it down first if it runs.
func (s *Server) Restart() error {
	s.Shutdown()
	options := &server.Options{
		Host:      "127.0.0.1",
		Port:      s.port,
		JetStream: true,
		StoreDir:  s.dir,
		NoLog:     true,
		NoSigs:    true,
	}
	for _, option := range s.options {
		option(options)
	}
	running, err := server.NewServer(options)
	if err != nil {
		return fmt.Errorf("configure NATS: %w", err)
	}
	s.mu.Lock()
	s.running = running
	s.mu.Unlock()
	running.Start()
	if !running.ReadyForConnections(lab.Patience) {
		return fmt.Errorf("NATS did not start listening on %s", s.Address())
	}
	return nil
}

// Shutdown takes the server down and keeps its data for Restart.
func (s *Server) Shutdown() {
	if running := s.Embedded(); running != nil {
		running.Shutdown()
		running.WaitForShutdown()
	}
}

// Stop takes the server down and deletes its data.
func (s *Server) Stop() {
	s.Shutdown()
	_ = os.RemoveAll(s.dir)
}
