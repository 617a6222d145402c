package worlds

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/weirscale/weir/scaler/internal/tools/simulate/trace"
)

// source is a recorded trace, and the built-in shape that stands in for it.
type source struct {
	file, shape string
	// length is how much of it one world takes.
	length time.Duration
}

var (
	chat         = source{"llm-chat.csv", "steady", time.Hour}
	code         = source{"llm-code.csv", "on-off", time.Hour}
	tweets       = source{"tweets.csv", "spike", 4 * time.Hour}
	loadBalancer = source{"load-balancer.csv", "steps", 4 * time.Hour}
	sources      = []source{chat, code, tweets, loadBalancer}
)

// Traces are the recorded arrivals by file. With none, built-in shapes stand in.
type Traces map[string]trace.Trace

// ReadTraces reads them from a folder, unless its name is empty.
func ReadTraces(folder string) (Traces, error) {
	if folder == "" {
		return nil, nil
	}
	traces := Traces{}
	for _, s := range sources {
		file, err := os.Open(filepath.Join(folder, s.file))
		if err != nil {
			return nil, err
		}
		traces[s.file], _, err = trace.Read(file, trace.Format{})
		if file.Close(); err != nil {
			return nil, fmt.Errorf("%s: %w", s.file, err)
		}
	}
	return traces, nil
}

// window is one world's part of a source. It begins on the hour, so far through the choices.
func (t Traces) window(s source, through float64, seed uint64) trace.Trace {
	whole := t[s.file]
	if whole == nil {
		whole, _ = trace.Shape(s.shape, seed)
	}
	spare := max(whole[len(whole)-1].Start-s.length.Seconds(), 0)
	from := (time.Duration(through*spare) * time.Second).Truncate(time.Hour)
	return whole.Window(from, from+s.length)
}
