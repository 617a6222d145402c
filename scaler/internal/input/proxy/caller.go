package proxy

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"time"
)

const (
	// MaxBytes is the most that is read of a held connection. The rest waits in the socket, and then with the caller.
	MaxBytes = 24 << 10

	// firstLineWait is how long a caller may take to show that it speaks HTTP, and which path it asks for.
	firstLineWait = time.Second
	// maxRefusals bounds the callers that are being turned away. More wait in the listeners' queues.
	maxRefusals = 256
	// maxLeftPerService and maxLeft bound the callers that have closed their side, and whose data waits for a pod.
	maxLeftPerService, maxLeft = 256, 512

	dialTimeout = time.Second
	// redialGap is the mean time between the dials of all who wait for a pod to listen.
	redialGap = 2 * time.Millisecond
)

// caller is one connection, until it is passed on or ends.
type caller struct {
	service *Service
	port    string
	conn    *net.TCPConn
	since   time.Time
	// sent is what has been read, and finished means that no more will come.
	sent     []byte
	finished bool
	// buffers is 1 more than the index of the read-ahead buffer that it holds, or zero.
	buffers int

	// The Server's lock guards these.
	waiting, left bool
	verdict       Result
}

func (c *caller) locked(do func(*Service)) {
	c.service.server.mu.Lock()
	defer c.service.server.mu.Unlock()
	do(c.service)
}

// interrupt ends a read. It needs the lock.
func (c *caller) interrupt() { _ = c.conn.SetReadDeadline(time.Unix(1, 0)) }

func (c *caller) serve() {
	pod, result := c.hold()
	carried := false
	var timeout time.Duration
	c.locked(func(s *Service) {
		s.stopWaiting(c)
		timeout = s.rules.Timeout
		carried = pod != nil && s.stats.Carried < s.server.CarriedPerService && s.server.carried < s.server.Carried
		if carried {
			s.free(c)
			s.countCarried(1)
			s.stats.HeldFor += time.Since(c.since)
		} else if pod != nil {
			result = OverLimit
		}
		s.stats.Ended[result]++
	})
	if carried {
		c.carry(pod, timeout)
	} else {
		c.answer(result) // It keeps its place until then, so that refusals are bounded too.
	}
	c.returnBuffer()
	if _ = c.conn.Close(); pod != nil {
		_ = pod.Close()
	}
	c.locked(func(s *Service) {
		s.free(c)
		s.server.open--
		if carried {
			s.countCarried(-1)
		}
		if c.left {
			s.left--
			s.server.left--
		}
	})
}

// view is what a caller acts on between two looks at its Service.
type view struct {
	Rules
	version int
	news    <-chan struct{}
	verdict Result
	others  int
}

// hold returns a connection to a pod, or else why there is none.
func (c *caller) hold() (net.Conn, Result) {
	for heard := false; ; {
		var v view
		c.locked(func(s *Service) { v = view{s.rules, s.version, s.news, c.verdict, max(len(s.callers), 1)} })
		pods, until, now := v.Pods[c.port], c.since.Add(v.Timeout), time.Now()
		switch request := requestIn(c.sent); {
		case v.verdict != "":
			return nil, v.verdict
		case c.finished && !c.deservesDelivery():
			return nil, HungUp
		case len(pods) == 0 && !heard && request.asksFor(v.IgnorePaths):
			return nil, Ignored
		case len(pods) == 0 && !heard && len(v.IgnorePaths) > 0 && request.incomplete && !c.finished && now.Before(c.since.Add(firstLineWait)):
			c.wait(v, c.since.Add(firstLineWait))
			continue
		case v.Refuse:
			return nil, Refused
		case !now.Before(until):
			return nil, TimedOut
		}
		heard = true
		if !c.register() || len(pods) > 0 && c.catchUp() {
			continue
		}
		if len(pods) > 0 && c.mayHaveLeft() {
			c.readAhead(v, until)
			continue
		}
		if len(pods) > 0 {
			if pod := c.dial(pods[rand.N(len(pods))]); pod != nil { //nolint:gosec // It only spreads the load.
				return pod, Passed
			}
			until = time.Now().Add(rand.N(2 * redialGap * time.Duration(v.others))) //nolint:gosec // Likewise.
		}
		c.wait(v, until)
	}
}

// deservesDelivery is for a caller that has closed its side. One that has sent something that
// expects no greeting may be waiting for the answer, or may need none.
func (c *caller) deservesDelivery() bool {
	const tlsHandshake = 0x16
	return len(c.sent) > 0 && c.sent[0] != tlsHandshake && requestIn(c.sent).method == ""
}

// register counts the caller as waiting. One that has closed its side may be gone, so it gives
// up its place, having woken the group. It reports false if the caller has been turned away.
func (c *caller) register() (admitted bool) {
	c.locked(func(s *Service) {
		switch {
		case c.verdict != "" || c.left:
		case c.finished && (s.left >= maxLeftPerService || s.server.left >= maxLeft):
			c.verdict = OverLimit
		case c.finished:
			s.free(c)
			c.left = true
			s.left++
			s.server.left++
			s.stats.Left = time.Now()
			s.changed()
		case !c.waiting:
			s.startWaiting(c)
		}
		admitted = c.verdict == ""
	})
	return admitted
}

// dial tells the others when a pod has begun to listen, so that none waits for its own next try.
func (c *caller) dial(address string) net.Conn {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	pod, err := c.service.server.Dial(ctx, "tcp", address)
	c.locked(func(s *Service) {
		if err == nil && s.unlistening[c.port] {
			s.tellCallers()
		}
		s.unlistening[c.port] = err != nil
	})
	if err != nil {
		return nil
	}
	return pod
}

// wait returns when something has been read, when there is news, or at until. Reading is how a hang-up shows.
func (c *caller) wait(v view, until time.Time) {
	if c.finished || len(c.sent) >= c.room() {
		select {
		case <-v.news:
		case <-time.After(time.Until(until)):
		}
		return
	}
	var current bool
	c.locked(func(s *Service) {
		current = s.version == v.version && c.verdict == "" && c.conn.SetReadDeadline(until) == nil
	})
	if current {
		c.read()
	}
}

func (c *caller) read() bool {
	const firstRead = 512
	if len(c.sent) == cap(c.sent) {
		c.sent = append(make([]byte, 0, min(max(2*len(c.sent), firstRead), c.room())), c.sent...)
	}
	n, err := c.conn.Read(c.sent[len(c.sent):cap(c.sent)])
	c.sent = c.sent[:len(c.sent)+n]
	if c.finished = err != nil && !errors.Is(err, os.ErrDeadlineExceeded); c.finished && !errors.Is(err, io.EOF) {
		c.sent = nil // It has gone for certain.
	}
	return err == nil
}
