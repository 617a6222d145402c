// Package job is what producers and the test worker agree on: the body of a
// message, and the lines that the worker logs.
package job

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Job is one message's worth of work.
type Job struct {
	// Takes is how long a worker is busy with it.
	Takes time.Duration
	// ID and Sent are optional.
	ID   string
	Sent time.Time
}

// Body returns the message, such as "1.5s mail-7 2026-01-02T15:04:05Z". The length is always in seconds.
func (j Job) Body() []byte {
	return fmt.Appendf(nil, "%ss %s %s", strconv.FormatFloat(float64(j.Takes.Microseconds())/1e6, 'f', -1, 64), j.ID, j.Sent.Format(time.RFC3339Nano))
}

// Parse reads a message. A duration alone, such as "30s", is a job too.
func Parse(body []byte) (Job, error) {
	takes, rest, _ := strings.Cut(strings.TrimSpace(string(body)), " ")
	id, sent, _ := strings.Cut(rest, " ")
	j := Job{ID: id}
	var err error
	if j.Takes, err = time.ParseDuration(takes); err == nil && sent != "" {
		j.Sent, err = time.Parse(time.RFC3339Nano, sent)
	}
	return j, err
}

// The messages of the worker's log.
const (
	// Consuming: it has reached its queue.
	Consuming = "consuming"
	// Started and Finished: it began a job, and completed it.
	Started  = "job started"
	Finished = "job finished"
	// Terminated: it got SIGTERM.
	Terminated = "terminated"
)

// Event is one line of the worker's log.
type Event struct {
	Time    time.Time `json:"time"`
	Message string    `json:"msg"`
	ID      string    `json:"id"`
	// Waited is the time from Job.Sent to Started.
	Waited time.Duration `json:"waited"`
	// MidJob says whether Terminated found a job running.
	MidJob bool `json:"midJob"`
}

// Events returns the lines of a worker's log that have this message.
func Events(log, message string) []Event {
	var events []Event
	for line := range strings.Lines(log) {
		var event Event
		if json.Unmarshal([]byte(line), &event) == nil && event.Message == message {
			events = append(events, event)
		}
	}
	return events
}
