// Package proxy holds the TCP connections to sleeping Services, and passes each
// to a ready pod. It knows nothing of Kubernetes: an Idler tells it where the pods are.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// The ports that stand in for Services' own. They lie below those of outgoing connections.
const (
	FirstPort = 10000
	PortCount = 10000
)

// Limits bound the connections, for one Service and in all.
type Limits struct {
	HeldPerService, Held       int
	CarriedPerService, Carried int
}

// DefaultLimits are the ones that the docs state. With every buffer full, they fit the chart's memory limit.
var DefaultLimits = Limits{HeldPerService: 1000, Held: 2000, CarriedPerService: 1500, Carried: 2000}

// Options are what a Server works with.
type Options struct {
	Limits
	// Host is what it listens on. Empty means every address.
	Host string
	// Dial reaches a pod.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Server has the listeners of every Service.
type Server struct {
	Options
	// refusing and readingAhead hold a token for each caller that is being turned away, or has such a buffer.
	refusing     chan struct{}
	readingAhead [len(readAheadBuffers)]chan struct{}

	// mu guards these, every Service, and the deadlines of held connections.
	mu       sync.Mutex
	services map[*Service]struct{}
	// open counts every connection, whatever its state.
	held, left, carried, open int
}

// NewServer returns a Server that listens on nothing yet.
func NewServer(options Options) *Server {
	s := &Server{Options: options, services: map[*Service]struct{}{}, refusing: make(chan struct{}, maxRefusals)}
	for i, size := range readAheadBuffers {
		s.readingAhead[i] = make(chan struct{}, size.count)
	}
	return s
}

// Drain waits until every connection has ended, for at most limit.
func (s *Server) Drain(limit time.Duration) {
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(drainPoll) {
		s.mu.Lock()
		open := s.open
		s.mu.Unlock()
		if open == 0 {
			return
		}
	}
}

const drainPoll = 20 * time.Millisecond

// listen takes the preferred port, or else one that follows from name. A stale endpoint
// then leads to the same Service after a restart, and not to another.
func (s *Server) listen(name string, preferred int) (*net.TCPListener, error) {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	start := int(hash.Sum32() % PortCount)
	if preferred >= FirstPort && preferred < FirstPort+PortCount {
		start = preferred - FirstPort
	}
	for i := range PortCount {
		address := net.JoinHostPort(s.Host, strconv.Itoa(FirstPort+(start+i)%PortCount))
		listener, err := (&net.ListenConfig{Control: limitBuffers}).Listen(context.Background(), "tcp", address)
		if err == nil {
			return listener.(*net.TCPListener), nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("all %d ports for sleeping Services are in use", PortCount)
}

// admit gives a caller a place. When all are taken, the Service that holds most gives up
// its newest, so that each is sure of an equal share.
func (s *Server) admit(c *caller) bool {
	own := c.service
	if len(own.callers) >= s.HeldPerService {
		return false
	}
	if s.held >= s.Held {
		largest := own
		for other := range s.services {
			if len(other.callers) > len(largest.callers) {
				largest = other
			}
		}
		if len(largest.callers) <= len(own.callers)+1 {
			return false
		}
		largest.turnAway(largest.callers[len(largest.callers)-1], OverLimit)
	}
	own.callers, s.held = append(own.callers, c), s.held+1
	return true
}
