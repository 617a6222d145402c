package redis

import (
	"bytes"
	"errors"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

var errProtocol = source.Fail(reading.ReasonUnavailable, "check the URL's scheme and port", "the server does not answer as Redis does")

// guardedConn refuses a reply that is too large, malformed or not asked for, before the client sees it.
// The client allocates whatever length a reply claims, and panics in a goroutine of its own at the rest.
type guardedConn struct {
	net.Conn
	sent, received framer
	unanswered     atomic.Int64
	asked          atomic.Bool
}

func (c *guardedConn) Write(data []byte) (int, error) {
	requests, _ := c.sent.feed(data) // The client's own are sound.
	c.unanswered.Add(requests)
	n, err := c.Conn.Write(data)
	if first := !c.asked.Swap(true); first && (errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)) {
		// TLS 1.3 refuses a client after the handshake has returned, and the alert that
		// says why is still unread. Before the first request, this read can take no reply.
		if _, why := c.Conn.Read(make([]byte, 1)); why != nil {
			err = why
		}
	}
	return n, err
}

func (c *guardedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	replies, refusal := c.received.feed(data[:n])
	if refusal == nil && c.unanswered.Add(-replies) < 0 {
		refusal = errProtocol
	}
	if refusal != nil {
		_ = c.Close()
		return 0, refusal
	}
	return n, err
}

// elementBytes is what the client takes to hold an element, apart from its text.
const elementBytes = 64

// framer follows where the messages of Redis's protocol begin and end.
type framer struct {
	// line is the header so far, and text how many bytes of a string are still to come.
	line []byte
	text int64
	// owed is how many elements the message still lacks, and size what it has claimed so far.
	owed, size int64
}

// feed returns how many messages begin in data, not counting pushes.
func (f *framer) feed(data []byte) (messages int64, err error) {
	for len(data) > 0 {
		if skipped := min(f.text, int64(len(data))); skipped > 0 {
			f.text, data = f.text-skipped, data[skipped:]
			continue
		}
		if f.owed == 0 {
			f.owed, f.size = 1, 0
			if data[0] != '>' {
				messages++
			}
		}
		part, rest, whole := bytes.Cut(data, []byte("\n"))
		f.line, f.size, data = append(f.line, part...), f.size+int64(len(part)), rest
		if whole && !f.endHeader() {
			return messages, errProtocol
		}
		if f.size > source.MaxReplyBytes {
			return messages, source.ErrReplyTooLarge
		}
	}
	return messages, nil
}

// endHeader takes in a whole line, and reports whether it is well formed.
func (f *framer) endHeader() bool {
	line, ended := bytes.CutSuffix(f.line, []byte("\r"))
	f.line = f.line[:0]
	f.owed--
	if !ended || len(line) == 0 {
		return false
	}
	switch line[0] {
	case '+', '-', ':', ',', '(':
		return true
	case '_':
		return len(line) == 1
	case '#':
		return len(line) == 2
	}
	length, err := strconv.ParseUint(string(line[1:]), 10, 40)
	if err != nil {
		return string(line) == "$-1" || string(line) == "*-1"
	}
	var elements int64
	switch line[0] {
	case '$', '=', '!':
		f.text = int64(length) + 2
	case '*', '~', '>':
		elements = int64(length)
	case '%':
		elements = 2 * int64(length)
	case '|':
		elements = 2*int64(length) + 1 // Attributes come before the value that they describe.
	default:
		return false
	}
	f.owed += elements
	f.size += f.text + elements*elementBytes
	return true
}
