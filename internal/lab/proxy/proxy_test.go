package proxy_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/proxy"
)

func toEcho(t *testing.T) *proxy.Proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	lab.Require(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return proxy.New(t, listener.Addr().String())
}

// ping connects and sends a byte.
func ping(t *testing.T, p *proxy.Proxy) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.Address())
	lab.Require(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, _ = conn.Write([]byte{1}) // a refusal shows in the read
	return conn
}

func pong(conn net.Conn, limit time.Duration) error {
	_ = conn.SetReadDeadline(time.Now().Add(limit))
	_, err := conn.Read(make([]byte, 1))
	return err
}

func closed(err error) bool { return err != nil && !errors.Is(err, os.ErrDeadlineExceeded) }

func TestAStallLosesNothing(t *testing.T) {
	p := toEcho(t)
	p.Stall()
	conn := ping(t, p)
	if err := pong(conn, 200*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v during the stall, want silence", err)
	}
	p.Heal()
	lab.Require(t, pong(conn, lab.Patience))
}

func TestADelayAppliesEachWay(t *testing.T) {
	p := toEcho(t)
	p.Delay(100 * time.Millisecond)
	began := time.Now()
	lab.Require(t, pong(ping(t, p), lab.Patience))
	if took := time.Since(began); took < 200*time.Millisecond {
		t.Errorf("the round trip took %s", took)
	}
}

func TestCutAndRefuse(t *testing.T) {
	p := toEcho(t)
	first := ping(t, p)
	lab.Require(t, pong(first, lab.Patience))
	p.Cut()
	if err := pong(first, lab.Patience); !closed(err) {
		t.Errorf("got %v after a cut, want the end of the connection", err)
	}
	lab.Require(t, pong(ping(t, p), lab.Patience))
	if p.Open() != 1 || p.Accepted() != 2 {
		t.Errorf("%d are open of %d accepted, want 1 of 2", p.Open(), p.Accepted())
	}
	p.Refuse()
	if err := pong(ping(t, p), lab.Patience); !closed(err) {
		t.Errorf("got %v while refusing, want the end of the connection", err)
	}
}
