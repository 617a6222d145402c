// Package stream carries readings from the exporter to the scaler.
//
// It is one long HTTP request with a line of JSON per message in each
// direction. The scaler POSTs the queues that it wants, again whenever they
// change. The exporter answers with a snapshot of those, then their changes,
// and a heartbeat while nothing changes. A GET follows every queue.
package stream

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

// Path is where the exporter serves the stream.
const Path = "/v1/readings"

// A line holds MaxWants wants, if their queues' names take NameBytesPerWant on average.
const (
	MaxWants         = 20_000
	NameBytesPerWant = 640
)

const (
	heartbeatEvery = time.Second
	// silenceLimit is how long either side waits for the other before it hangs up.
	silenceLimit = 5 * time.Second
	// frameGap gathers the changes that follow a frame into the next one. A lone
	// change is sent at once, and a round of polls does not wake the scaler for each queue.
	frameGap = 10 * time.Millisecond

	maxLineBytes     = 16 << 20
	maxSubscribers   = 32
	readingsPerFrame = 128
)

// Want is a scaler's need for one queue.
type Want struct {
	Queue string `json:"queue"`
	// Namespace is on whose behalf it is wanted. A queue that is reserved for others
	// is not read for it. Without one, no reservation applies.
	Namespace string `json:"namespace,omitempty"`
	// Asleep means that it should be watched closely, as when its workers are at zero.
	Asleep bool `json:"asleep,omitempty"`
	// Workers asks for the list of its consumers.
	Workers bool `json:"workers,omitempty"`
}

// Merge returns the want that satisfies both w and other.
func (w Want) Merge(other Want) Want {
	return Want{Queue: other.Queue, Namespace: other.Namespace, Asleep: w.Asleep || other.Asleep, Workers: w.Workers || other.Workers}
}

// merged returns wants with want in it, one for each namespace.
func merged(wants []Want, want Want) []Want {
	at := slices.IndexFunc(wants, want.sameNamespace)
	if at < 0 {
		return append(wants, want)
	}
	wants[at] = wants[at].Merge(want)
	return wants
}

func (w Want) sameNamespace(other Want) bool { return w.Namespace == other.Namespace }

// interest is a line from the scaler. It replaces the one before.
type interest struct {
	Wants []Want `json:"wants"`
}

// readLines hands each line of source to handle, until either fails.
func readLines[T any](source io.Reader, handle func(T) error) error {
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		var message T
		if err := json.Unmarshal(lines.Bytes(), &message); err != nil {
			return fmt.Errorf("a line of the stream cannot be read: %w", err)
		}
		if err := handle(message); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return io.EOF
}

// nudge signals without blocking; signals that pile up count as one.
func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func pending(queue string) reading.Reading {
	return reading.Reading{Queue: queue, Problem: reading.Problem{
		Reason: reading.ReasonPending, Message: "the exporter has no reading yet",
	}}
}
