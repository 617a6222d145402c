package beanstalkd

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

var (
	errNotFound = errors.New("no such tube")
	errProtocol = source.Fail(reading.ReasonUnavailable, "check that the URL points to beanstalkd, and its log", "the server gives no statistics")
)

// connection pipelines requests. The client library would allocate whatever length an answer claims.
type connection struct {
	text *textproto.Conn
	lost atomic.Bool
}

func newConnection(socket net.Conn) *connection { return &connection{text: textproto.NewConn(socket)} }

func (c *connection) Lost() bool { return c.lost.Load() }

func (c *connection) Close() {
	c.lost.Store(true)
	_ = c.text.Close()
}

// request returns the body of the answer. Any error but errNotFound ends the connection.
func (c *connection) request(line string) (body string, err error) {
	id := c.text.Next()
	c.text.StartRequest(id)
	err = c.text.PrintfLine("%s", line)
	c.text.EndRequest(id)

	c.text.StartResponse(id)
	defer c.text.EndResponse(id)
	if err == nil {
		body, err = c.readAnswer()
	}
	if err != nil && !errors.Is(err, errNotFound) {
		c.Close()
	}
	return body, err
}

func (c *connection) readAnswer() (string, error) {
	if c.Lost() {
		return "", net.ErrClosed // What is still buffered answers another request.
	}
	line, _, err := c.text.R.ReadLine() // It reads no more than its buffer holds.
	if err != nil {
		return "", err
	}
	length, ok := strings.CutPrefix(string(line), "OK ")
	size, err := strconv.ParseUint(length, 10, 64)
	switch {
	case string(line) == "NOT_FOUND":
		return "", errNotFound
	case !ok || err != nil:
		return "", errProtocol
	case size > source.MaxReplyBytes:
		return "", source.ErrReplyTooLarge
	}
	var body strings.Builder
	if _, err := io.CopyN(&body, c.text.R, int64(size)+int64(len("\r\n"))); err != nil {
		return "", fmt.Errorf("reading the answer: %w", err)
	}
	return body.String(), nil
}
