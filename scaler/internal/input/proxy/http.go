package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"
)

// retryAfter is the seconds that a refusal suggests, and lingerFor how long an answer has to reach its caller.
const (
	retryAfter = 5
	lingerFor  = time.Second
)

var (
	requestLine = regexp.MustCompile(`^([A-Z-]+) (\S+) HTTP/(\d)\.\d\r?\n`)
	lineStart   = regexp.MustCompile(`^([A-Z-]*|[A-Z-]+ [^\n]*)$`)
)

// request is what the first bytes of a connection say. Any other protocol has no method.
type request struct {
	method, path string
	// plain means HTTP/1, and incomplete that more bytes could yet make it that.
	plain, incomplete bool
}

func requestIn(sent []byte) request {
	line := requestLine.FindSubmatch(sent)
	if line == nil {
		return request{incomplete: len(sent) < MaxBytes && lineStart.Match(sent)}
	}
	r := request{method: string(line[1]), plain: bytes.Equal(line[3], []byte("1"))}
	if target, err := url.ParseRequestURI(string(line[2])); err == nil {
		r.path = target.Path
	}
	return r
}

// asksFor leaves out the methods that change something, which must not be answered in a pod's place.
func (r request) asksFor(paths []string) bool {
	return r.plain && (r.method == http.MethodGet || r.method == http.MethodHead) && slices.Contains(paths, r.path)
}

var answers = map[Result]string{
	// To Prometheus, which may scrape an ignored path, this is a comment.
	Ignored:    "# This service is asleep, and wakes on any other request.",
	TimedOut:   "This service did not wake in time.",
	WakeFailed: "This service could not be woken.",
	Refused:    "This service is asleep.",
	OverLimit:  "Too many callers are waiting for this service to wake.",
}

// answer tells a caller that speaks plain HTTP what became of it. Any other is only closed.
func (c *caller) answer(result Result) {
	// Another caller's news may interrupt a read.
	for deadline := time.Now().Add(firstLineWait); !c.finished && requestIn(c.sent).incomplete && time.Now().Before(deadline); c.read() {
		_ = c.conn.SetReadDeadline(deadline)
	}
	request, body := requestIn(c.sent), answers[result]+"\n"
	if !request.plain || result == HungUp {
		return
	}
	head := fmt.Sprintf("503 Service Unavailable\r\nRetry-After: %d", retryAfter)
	if result == Ignored {
		head = "200 OK"
	}
	head = fmt.Sprintf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n", head, len(body))
	if request.method == http.MethodHead {
		body = ""
	}
	_ = c.conn.SetDeadline(time.Now().Add(lingerFor))
	if _, err := io.WriteString(c.conn, head+body); err == nil && c.conn.CloseWrite() == nil {
		// Closing with bytes unread would reset the connection, and could lose the answer.
		_, _ = io.Copy(io.Discard, c.conn)
	}
}
