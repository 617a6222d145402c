package proxy

import (
	"bufio"
	"bytes"
	"net/http"
	"time"
)

// A caller's hang-up queues behind all that it has sent. So before a request of more than MaxBytes
// is passed on, the rest of it is read, in a buffer of one of these sizes. The largest holds more than
// Linux lets a caller leave in its socket, so a request that is larger still was never sent whole.
var readAheadBuffers = [...]struct{ bytes, count int }{{256 << 10, 64}, {5 << 20, 4}}

const (
	// A caller that has sent nothing for so many reads in a row is waiting for its answer.
	// One long read would not do: it can time out unseen while the process is off the CPU.
	// Together they outlast the 200 ms after which TCP sends a segment again.
	quietReads = 12
	quietRead  = 25 * time.Millisecond
	// readAheadLimit lets a stream go on that never pauses.
	readAheadLimit = 2 * time.Second
)

// room is the most that may be read of the caller for now.
func (c *caller) room() int {
	if c.buffers == 0 {
		return MaxBytes
	}
	return readAheadBuffers[c.buffers-1].bytes
}

// catchUp reports whether there was more to read. A pod can come before a new caller's bytes, and its hang-up, have been seen.
func (c *caller) catchUp() bool {
	const tries = 3
	for try := 0; try < tries && !c.finished && len(c.sent) < c.room(); try++ {
		_ = c.conn.SetReadDeadline(time.Now().Add(time.Millisecond))
		if c.read() || c.finished {
			return true
		}
	}
	return false
}

// mayHaveLeft reports whether a hang-up that matters could lie behind what has not been read.
func (c *caller) mayHaveLeft() bool {
	return !c.finished && len(c.sent) >= c.room() && c.buffers < len(readAheadBuffers) && !c.deservesDelivery()
}

// readAhead waits for the next larger buffer, and reads until the caller pauses or hangs up.
func (c *caller) readAhead(v view, until time.Time) {
	select {
	case c.service.server.readingAhead[c.buffers] <- struct{}{}:
	case <-v.news:
		return
	case <-time.After(time.Until(until)):
		return
	}
	next := c.buffers + 1
	c.returnBuffer()
	c.buffers = next
	began, length := time.Now(), declaredLength(c.sent)
	for quiet := 0; quiet < quietReads && !c.finished && len(c.sent) < c.room() && time.Since(began) < readAheadLimit; quiet++ {
		_ = c.conn.SetReadDeadline(time.Now().Add(quietRead))
		if c.read() || int64(len(c.sent)) < length {
			quiet = -1
		}
	}
}

// declaredLength is how long the HTTP/1 request that begins with sent says that it is, or zero.
func declaredLength(sent []byte) int64 {
	head, _, _ := bytes.Cut(sent, []byte("\r\n\r\n"))
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(sent)))
	if err != nil || request.ContentLength <= 0 {
		return 0
	}
	return int64(len(head)+len("\r\n\r\n")) + request.ContentLength
}

func (c *caller) returnBuffer() {
	if c.buffers > 0 {
		<-c.service.server.readingAhead[c.buffers-1]
		c.buffers = 0
	}
}
