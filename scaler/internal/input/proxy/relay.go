package proxy

import (
	"io"
	"net"
	"sync/atomic"
	"time"
)

const (
	copyBytes = 8 << 10
	// halfOpenLimit is how long a caller may stay silent once the pod has closed its side.
	// A pool that never notices would otherwise keep the group awake.
	halfOpenLimit = 30 * time.Second
)

// carry copies both ways, and passes on the end of each. The pod has timeout to take what was read ahead.
func (c *caller) carry(pod net.Conn, timeout time.Duration) {
	_ = c.conn.SetReadDeadline(time.Time{})
	from := &callerReader{conn: c.conn}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if c.buffers > 0 {
			_ = pod.SetWriteDeadline(time.Now().Add(timeout))
		}
		_, err := pod.Write(c.sent)
		c.sent = nil
		c.returnBuffer()
		if err == nil {
			_ = pod.SetWriteDeadline(time.Time{})
			err = relay(pod, from)
		}
		finish(pod, c.conn, err)
	}()
	finish(c.conn, pod, relay(c.conn, pod))
	from.podClosed.Store(true)
	_ = c.conn.SetReadDeadline(time.Now().Add(halfOpenLimit))
	<-done
}

type callerReader struct {
	conn      net.Conn
	podClosed atomic.Bool
}

func (r *callerReader) Read(into []byte) (int, error) {
	if r.podClosed.Load() {
		_ = r.conn.SetReadDeadline(time.Now().Add(halfOpenLimit))
	}
	return r.conn.Read(into)
}

// relay hides the sockets from io.Copy, whose splice would keep two more descriptors open for each direction.
func relay(to io.Writer, from io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, copyBytes))
	return err
}

// finish passes on the end of one direction or, after an error, ends both.
func finish(to, from net.Conn, err error) {
	if socket, ok := to.(*net.TCPConn); err != nil || !ok || socket.CloseWrite() != nil {
		_ = to.Close()
		_ = from.Close()
	}
}
