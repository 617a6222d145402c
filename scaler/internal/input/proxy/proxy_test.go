package proxy_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/internal/input/proxy"
)

type service struct {
	*proxy.Service
	t       *testing.T
	server  *proxy.Server
	address string
	rules   proxy.Rules
}

func newServer(limits proxy.Limits) *proxy.Server {
	return proxy.NewServer(proxy.Options{Limits: limits, Host: "127.0.0.1", Dial: proxy.Dial})
}

func asleepOn(t *testing.T, server *proxy.Server, ignore ...string) *service {
	s := &service{Service: server.NewService(rand.Text(), func() {}), t: t, server: server, rules: proxy.Rules{Timeout: time.Hour, IgnorePaths: ignore}}
	s.Set(s.rules)
	ports, err := s.Listen(map[string]int{"": 0})
	lab.Require(t, err)
	t.Cleanup(s.Close)
	s.address = lab.Address(ports[""])
	return s
}

func asleep(t *testing.T, ignore ...string) *service {
	t.Parallel()
	return asleepOn(t, newServer(proxy.DefaultLimits), ignore...)
}

func (s *service) await(what string, holds func(proxy.Stats) bool) {
	s.t.Helper()
	lab.Eventually(s.t, what, func() error {
		if stats := s.Stats(); !holds(stats) {
			return fmt.Errorf("got %+v", stats)
		}
		return nil
	})
}

func (s *service) awaitWaiting(n int) {
	s.t.Helper()
	s.await(fmt.Sprint(n, " to wait"), func(stats proxy.Stats) bool { return stats.Waiting == n })
}

func (s *service) wake(pod string) {
	s.rules.Pods = map[string][]string{"": {pod}}
	s.Set(s.rules)
}

// during holds what call does, and then wakes the Service.
func (s *service) during(pod string, call func() error) {
	s.t.Helper()
	done := make(chan error)
	go func() { done <- call() }()
	s.awaitWaiting(1)
	s.wake(pod)
	lab.Require(s.t, <-done)
}

func (s *service) send(text string) *net.TCPConn {
	s.t.Helper()
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.address)
	lab.Require(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	lab.Require(s.t, conn.SetDeadline(time.Now().Add(lab.Patience)))
	fmt.Fprint(conn, text)
	return conn.(*net.TCPConn)
}

func get(path string) string {
	return "GET " + path + " HTTP/1.1\r\nHost: api\r\nConnection: close\r\n\r\n"
}

func wantAnswer(t *testing.T, conn net.Conn, parts ...string) {
	t.Helper()
	answer, _ := io.ReadAll(conn)
	for _, part := range parts {
		if !strings.Contains(string(answer), part) || part == "" && len(answer) > 0 {
			t.Errorf("want %q, got %q", part, answer)
		}
	}
}

// echo answers with the request's body, and names its protocol in a trailer, as gRPC gives its status.
var echo = http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
	body, _ := io.ReadAll(in.Body)
	out.Header().Set("Trailer", "Protocol")
	_, _ = out.Write(body)
	out.Header().Set("Protocol", in.Proto)
})

func TestHTTPOfEveryKind(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ secure, two bool }{"HTTP/1.1": {}, "TLS": {secure: true}, "h2c": {two: true}, "HTTP/2 on TLS": {true, true}} {
		t.Run(name, func(t *testing.T) {
			s, pod := asleep(t, "/healthz"), httptest.NewUnstartedServer(echo)
			protocols := new(http.Protocols)
			protocols.SetHTTP1(!c.two)
			protocols.SetHTTP2(c.two)
			protocols.SetUnencryptedHTTP2(c.two)
			if pod.Config.Protocols, pod.EnableHTTP2 = protocols, c.two; c.secure {
				pod.StartTLS()
			} else {
				pod.Start()
			}
			defer pod.Close()
			pod.Client().Transport.(*http.Transport).Protocols = protocols
			sent, scheme := bytes.Repeat([]byte(rand.Text()), 100_000), strings.TrimSuffix(pod.URL, pod.Listener.Addr().String())
			s.during(pod.Listener.Addr().String(), func() error {
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, scheme+s.address+"/healthz", bytes.NewReader(sent))
				response, err := pod.Client().Do(request)
				if err != nil {
					return err
				}
				defer response.Body.Close()
				if got, _ := io.ReadAll(response.Body); !bytes.Equal(got, sent) || (response.Trailer.Get("Protocol") == "HTTP/2.0") != c.two {
					return fmt.Errorf("got %d of %d bytes, and the trailer %v", len(got), len(sent), response.Trailer)
				}
				return nil
			})
		})
	}
}

func TestWebSocket(t *testing.T) {
	s, pod := asleep(t), httptest.NewServer(websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
	defer pod.Close()
	s.during(pod.Listener.Addr().String(), func() error {
		conn, err := websocket.Dial("ws://"+s.address, "", "http://api")
		if err != nil {
			return err
		}
		defer conn.Close()
		s.Close() // Weir has left the path, but for this connection.
		fmt.Fprintln(conn, "ping")
		if line, err := bufio.NewReader(conn).ReadString('\n'); line != "ping\n" {
			return fmt.Errorf("got %q: %w", line, err)
		}
		return nil
	})
}

// listen is a pod that greets, and then repeats all that it was sent.
func listen(t *testing.T, address string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	lab.Require(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				fmt.Fprint(conn, "220 ")
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
}

func TestASilentCallerWakesAndAPodThatListensLateIsRetried(t *testing.T) {
	s, pod := asleep(t, "/healthz"), lab.FreeAddress(t)
	callers := []*net.TCPConn{s.send(""), s.send(""), s.send("")}
	s.awaitWaiting(3)
	s.wake(pod)
	lab.Consistently(t, 200*time.Millisecond, "them to wait on", func() error { s.awaitWaiting(3); return nil })
	listen(t, pod)
	for _, conn := range callers {
		greeting := make([]byte, 4)
		if _, err := io.ReadFull(conn, greeting); string(greeting) != "220 " {
			t.Errorf("got %q, %v", greeting, err)
		}
	}
}

func TestIgnoredPathsWakeNothing(t *testing.T) {
	s := asleep(t, "/healthz")
	wantAnswer(t, s.send(get("/healthz?probe=1")), "200 OK", "is asleep")
	split := s.send("HEAD /hea")
	fmt.Fprint(split, "lthz HTTP/1.0\n\n")
	wantAnswer(t, split, "200 OK")
	lab.Require(t, s.send("").Close()) // A TCP health check.
	s.await("all three", func(stats proxy.Stats) bool { return stats.Ended[proxy.Ignored] == 2 && stats.Ended[proxy.HungUp] == 1 })
	if stats := s.Stats(); stats.Longest != 0 || !stats.Left.IsZero() {
		t.Errorf("somebody waited: %+v", stats)
	}
	s.send(get("/healthz/deep"))
	s.awaitWaiting(1)
}

func TestACallerThatHangsUpFreesItsPlace(t *testing.T) {
	t.Parallel()
	s, pod := asleepOn(t, newServer(proxy.Limits{HeldPerService: 1, Held: 1, CarriedPerService: 9, Carried: 9})), lab.FreeAddress(t)
	for i, text := range []string{get("/"), "", "\x16\x03\x01"} {
		conn := s.send(text)
		s.awaitWaiting(1)
		lab.Require(t, conn.Close())
		s.await("the hang-up", func(stats proxy.Stats) bool { return stats.Ended[proxy.HungUp] == int64(i+1) })
		s.server.Drain(lab.Patience)
	}
	// One that has only finished sending still gets its answer.
	conn := s.send("ping\n")
	lab.Require(t, conn.CloseWrite())
	s.await("it to leave its place", func(stats proxy.Stats) bool { return stats.Waiting == 0 && !stats.Left.IsZero() })
	listen(t, pod)
	s.wake(pod)
	wantAnswer(t, conn, "220 ping\n")
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for text, refuse := range map[string]func(*service){
		"in time":      func(s *service) { s.Set(proxy.Rules{Timeout: time.Nanosecond}) },
		"not be woken": func(s *service) { s.Fail(time.Now()) },
		"is asleep":    func(s *service) { s.Set(proxy.Rules{Timeout: time.Hour, Refuse: true}) },
		"asleep.":      func(s *service) { s.Close() },
	} {
		s := asleepOn(t, newServer(proxy.DefaultLimits))
		small, large, other := s.send(get("/")), s.send("POST / HTTP/1.1\r\n\r\n"+strings.Repeat("a", proxy.MaxBytes+4096)), s.send("PRI * HTTP/2.0\r\n\r\n")
		s.awaitWaiting(3)
		refuse(s)
		wantAnswer(t, small, "503 Service", "Retry-After: 5", text)
		wantAnswer(t, large, "503 Service")
		wantAnswer(t, other, "")
	}
}

func TestAFloodLeavesEachServiceItsShare(t *testing.T) {
	t.Parallel()
	server := newServer(proxy.Limits{HeldPerService: 4, Held: 6, CarriedPerService: 1, Carried: 9})
	first, second, third := asleepOn(t, server), asleepOn(t, server), asleepOn(t, server)
	var flood []*net.TCPConn
	for i := range 4 {
		flood = append(flood, first.send(get("/")))
		first.awaitWaiting(i + 1)
	}
	wantAnswer(t, first.send(get("/")), "503 Service", "Too many")
	for _, s := range []*service{second, second, third, third} {
		s.send(get("/"))
	}
	second.awaitWaiting(2)
	third.awaitWaiting(2)
	wantAnswer(t, flood[3], "Too many")
	wantAnswer(t, flood[2], "Too many")
	wantAnswer(t, third.send(get("/")), "Too many")

	pod := lab.FreeAddress(t)
	listen(t, pod)
	first.wake(pod)
	first.await("one to be passed on", func(stats proxy.Stats) bool {
		return stats.Ended[proxy.Passed] == 1 && stats.Ended[proxy.OverLimit] == 4
	})
}
