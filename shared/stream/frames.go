package stream

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/weirscale/weir/shared/reading"
)

const (
	// maxReadingBytes bounds one reading, and maxRosterBytes one list of heartbeats.
	maxReadingBytes = 4 << 20
	maxRosterBytes  = maxLineBytes - 1<<10
	// fullLineBytes is the length past which the next reading starts a new line.
	fullLineBytes = 1 << 20
)

// frame is a line from the exporter. An empty one only shows that the stream is alive.
type frame struct {
	// Heartbeats are by the Roster of the readings that share them. Each replaces the list before.
	Heartbeats map[int64][]reading.Heartbeat `json:"heartbeats,omitempty"`
	Readings   []reading.Reading             `json:"readings,omitempty"`
}

// writeTo writes the frame as one line or more, none of which is too long to be read.
func (f frame) writeTo(w io.Writer) error {
	if len(f.Heartbeats)+len(f.Readings) == 0 {
		_, err := io.WriteString(w, "{}\n")
		return err
	}
	for id, beats := range f.Heartbeats {
		list, _ := json.Marshal(beats) // Strings and integers always can be.
		if len(list) > maxRosterBytes {
			list = []byte("null") // Silent workers count as busy.
		}
		if _, err := fmt.Fprintf(w, `{"heartbeats":{"%d":%s}}`+"\n", id, list); err != nil {
			return err
		}
	}
	var line [][]byte
	size := 0
	for i, r := range f.Readings {
		if encoded := encodeReading(r); encoded != nil {
			line, size = append(line, encoded), size+len(encoded)
		}
		if size < fullLineBytes && i < len(f.Readings)-1 {
			continue
		}
		if _, err := fmt.Fprintf(w, `{"readings":[%s]}`+"\n", bytes.Join(line, []byte(","))); err != nil {
			return err
		}
		line, size = nil, 0
	}
	return nil
}

// encodeReading leaves out as little as makes a reading fit. It returns nil if not even the name does.
func encodeReading(r reading.Reading) []byte {
	if encoded := encodeIfFit(r); encoded != nil {
		return encoded
	}
	r.Workers, r.Heartbeats, r.ListsWorkers, r.ListsJobs = nil, nil, false, false
	if r.Note != "" {
		r.Note += "; "
	}
	r.Note += fmt.Sprintf("which workers are busy is unknown: their list is over %d MiB", maxReadingBytes>>20)
	if encoded := encodeIfFit(r); encoded != nil {
		return encoded
	}
	return encodeIfFit(reading.Reading{Queue: r.Queue, Problem: reading.Problem{
		Reason:  reading.ReasonUnavailable,
		Message: fmt.Sprintf("the reading is over %d MiB, or holds a number that cannot be written", maxReadingBytes>>20),
		Remedy:  "see what weir-exporter check says of the queue",
	}})
}

func encodeIfFit(r reading.Reading) []byte {
	if encoded, err := json.Marshal(r); err == nil && len(encoded) <= maxReadingBytes {
		return encoded
	}
	return nil
}
