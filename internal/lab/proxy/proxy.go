// Package proxy is a TCP proxy that misbehaves on request.
package proxy

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
)

// Proxy forwards loopback connections to one target.
type Proxy struct {
	target   string
	listener *net.TCPListener
	serving  sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond
	links    map[*link]struct{}
	accepted int
	delay    time.Duration
	stalled  bool
	refusing bool
}

// link is a client's connection and the one made for it to the target.
type link struct {
	client, target net.Conn
	closed         chan struct{}
}

// Start starts a proxy to a host:port.
func Start(target string) (*Proxy, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	p := &Proxy{target: target, listener: listener, links: map[*link]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	p.serving.Go(p.accept)
	return p, nil
}

// New starts a proxy for one test.
func New(t testing.TB, target string) *Proxy {
	t.Helper()
	p, err := Start(target)
	return lab.Own(t, p, err)
}

// Address returns the host:port to use in place of the target's.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Delay holds each piece of data, in both directions, for this long.
func (p *Proxy) Delay(delay time.Duration) { p.change(func() { p.delay = delay }) }

// Stall keeps connections open, and takes new ones, but passes no data. Nothing
// is lost: it flows again after Heal.
func (p *Proxy) Stall() { p.change(func() { p.stalled = true }) }

// Cut closes the open connections. New ones work.
func (p *Proxy) Cut() { p.change(p.dropAll) }

// Refuse closes the open connections, and each new one until Heal.
func (p *Proxy) Refuse() {
	p.change(func() {
		p.refusing = true
		p.dropAll()
	})
}

// Heal ends every fault.
func (p *Proxy) Heal() { p.change(func() { p.delay, p.stalled, p.refusing = 0, false, false }) }

// Open returns the number of connections being forwarded.
func (p *Proxy) Open() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Accepted returns the number of connections ever made to the proxy.
func (p *Proxy) Accepted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted
}

// Stop closes the listener and all connections.
func (p *Proxy) Stop() {
	_ = p.listener.Close()
	p.Refuse()
	p.serving.Wait()
}

func (p *Proxy) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.changed.Broadcast()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.serving.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	var refusing bool
	p.change(func() {
		p.accepted++
		refusing = p.refusing
	})
	if refusing {
		return
	}
	dialer := net.Dialer{Timeout: 10 * time.Second}
	target, err := dialer.Dial("tcp", p.target)
	if err != nil {
		return
	}
	l := &link{client: client, target: target, closed: make(chan struct{})}
	p.change(func() {
		p.links[l] = struct{}{}
		if p.refusing {
			p.drop(l)
		}
	})
	p.serving.Go(func() { p.forward(l, client, target) })
	p.forward(l, target, client)
}

// forward copies one direction, and ends the link when that direction ends.
func (p *Proxy) forward(l *link, from, to net.Conn) {
	defer p.change(func() { p.drop(l) })
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		p.hold(l)
		if _, failed := to.Write(buffer[:n]); failed != nil || err != nil {
			return
		}
	}
}

// hold waits out a stall and then the delay, unless the link is dropped.
func (p *Proxy) hold(l *link) {
	p.mu.Lock()
	for p.stalled && p.has(l) {
		p.changed.Wait()
	}
	delay := p.delay
	p.mu.Unlock()
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-l.closed:
		}
	}
}

// The methods below need p.mu.

func (p *Proxy) has(l *link) bool {
	_, open := p.links[l]
	return open
}

func (p *Proxy) drop(l *link) {
	if p.has(l) {
		delete(p.links, l)
		close(l.closed)
		_, _ = l.client.Close(), l.target.Close()
	}
}

func (p *Proxy) dropAll() {
	for l := range p.links {
		p.drop(l)
	}
}
