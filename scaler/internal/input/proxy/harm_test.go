package proxy_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/scaler/internal/input/proxy"
)

func post(bytes int) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: api\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", bytes, strings.Repeat("a", bytes))
}

func TestAnAbandonedRequestOfAnySizeIsNotDelivered(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1_000, 20_000, proxy.MaxBytes, 50_000, 300_000, 3_000_000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			s := asleep(t)
			var runs atomic.Int32
			pod := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
				runs.Add(1)
				n, _ := io.Copy(io.Discard, in.Body)
				fmt.Fprintf(out, "got %d.", n)
			}))
			defer pod.Close()
			for range 5 {
				conn := s.send("")
				// The caller gives up once it has sent what its socket takes.
				lab.Require(t, conn.SetWriteBuffer(4<<20))
				lab.Require(t, conn.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
				fmt.Fprint(conn, post(size))
				lab.Require(t, conn.Close())
			}
			patient := s.send("")
			go fmt.Fprint(patient, post(size))
			s.await("all six", func(stats proxy.Stats) bool { return int64(stats.Waiting)+stats.Ended[proxy.HungUp] == 6 })
			s.wake(pod.Listener.Addr().String())
			wantAnswer(t, patient, fmt.Sprintf("got %d.", size))
			s.await("five to be dropped", func(stats proxy.Stats) bool { return stats.Ended[proxy.HungUp] == 5 })
			if runs.Load() != 1 {
				t.Errorf("the pod ran %d requests", runs.Load())
			}
		})
	}
}

func TestARequestThatStallsBeforeItsHangUpIsNotDelivered(t *testing.T) {
	s := asleep(t)
	pod := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the pod got the request") }))
	defer pod.Close()
	request := post(proxy.MaxBytes + 2000)
	conn := s.send(request[:len(request)-1000])
	s.awaitWaiting(1)
	s.wake(pod.Listener.Addr().String())
	lab.Consistently(t, 600*time.Millisecond, "it to be held", func() error { s.awaitWaiting(1); return nil })
	fmt.Fprint(conn, request[len(request)-1000:])
	lab.Require(t, conn.Close())
	s.await("it to be dropped", func(stats proxy.Stats) bool { return stats.Ended[proxy.HungUp] == 1 })
}

func TestMoreLargeRequestsThanBuffersAreAllDelivered(t *testing.T) {
	s, pod := asleep(t), httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		n, _ := io.Copy(io.Discard, in.Body)
		fmt.Fprintf(out, "got %d.", n)
	}))
	defer pod.Close()
	callers := map[net.Conn]int{}
	for i := range 80 {
		size := 300_000
		if i == 0 {
			size = 7 << 20
		}
		conn := s.send("")
		callers[conn] = size
		go fmt.Fprint(conn, post(size))
	}
	s.awaitWaiting(80)
	s.wake(pod.Listener.Addr().String())
	for conn, size := range callers {
		wantAnswer(t, conn, fmt.Sprintf("got %d.", size))
	}
}

// What a pod can write to a caller that reads nothing lies in four sockets, and two of them are the scaler's.
func TestSlowDownloadsFillOnlySmallBuffers(t *testing.T) {
	const downloads = 150
	s := asleep(t)
	pod, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	lab.Require(t, err)
	defer pod.Close()
	// A fast start is what makes the kernel grow its buffers. Then the callers stop reading.
	fast := make([]byte, 4<<20)
	for range downloads {
		caller := s.send(get("/"))
		lab.Require(t, caller.SetReadBuffer(64<<10))
		go func() { _, _ = io.CopyN(io.Discard, caller, int64(len(fast))) }()
	}
	s.awaitWaiting(downloads)
	s.wake(pod.Addr().String())

	var sending sync.WaitGroup
	for range downloads {
		conn, err := pod.Accept()
		lab.Require(t, err)
		defer conn.Close()
		lab.Require(t, conn.(*net.TCPConn).SetWriteBuffer(16<<10))
		sending.Go(func() {
			_, err := conn.Write(fast)
			if err = errors.Join(err, conn.SetWriteDeadline(time.Now().Add(time.Second))); err != nil {
				t.Error(err)
			}
			if buffered, _ := conn.Write(fast); buffered > 400<<10 {
				t.Errorf("%d KiB lie between the pod and a caller", buffered>>10)
			}
		})
	}
	sending.Wait()
}

func TestEveryCallerOfABurstPastTheLimitGetsItsAnswer(t *testing.T) {
	t.Parallel()
	s := asleepOn(t, newServer(proxy.Limits{HeldPerService: 1, Held: 1}))
	s.send(get("/"))
	s.awaitWaiting(1)
	// None closes its side, so each refusal takes its whole time.
	var burst sync.WaitGroup
	for range 700 {
		conn := s.send(get("/"))
		burst.Go(func() { wantAnswer(t, conn, "503 Service", "Too many") })
	}
	burst.Wait()
}

func TestPrometheusFindsASleepingServiceUp(t *testing.T) {
	s := asleep(t, "/metrics")
	prometheus := promlab.New(t, promlab.ScrapeConfig(s.address))
	lab.Eventually(t, "a good scrape", func() error {
		if samples, err := prometheus.Query("up == 1"); len(samples) != 1 {
			return fmt.Errorf("got %v, error %w", samples, err)
		}
		return nil
	})
	if stats := s.Stats(); stats.Longest != 0 || stats.Waiting != 0 {
		t.Errorf("a scrape woke the group: %+v", stats)
	}
}
