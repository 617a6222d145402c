package poll

import (
	"context"
	"log/slog"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

type event struct {
	level slog.Level
	text  string
}

var (
	failed     = event{slog.LevelWarn, "queue cannot be read"}
	incomplete = event{slog.LevelWarn, "queue is read in part"}
	recovered  = event{slog.LevelInfo, "queue is read again"}
)

const (
	// logDelay is how long changes gather before they are logged.
	logDelay = 200 * time.Millisecond
	// noteMemory is how long a note must be gone before its return is news.
	noteMemory = 5 * time.Minute
	// maxCauses is how many causes are spelled out at once. The rest get a line for each reason.
	maxCauses = 20
)

// changeLog gathers changes to a broker's queues, so that an outage is one line
// and not one for each queue, and so that no line is written under the lock.
type changeLog struct {
	lines map[changeKey]*changeLine
	since time.Time
}

type changeKey struct {
	event
	problem reading.Problem
}

type changeLine struct {
	queue  string
	others int
}

func (c *changeLog) add(what event, queue string, problem reading.Problem) {
	key := changeKey{what, problem}
	if c.lines == nil {
		c.lines, c.since = map[changeKey]*changeLine{}, time.Now()
	}
	if c.lines[key] == nil && len(c.lines) >= maxCauses {
		key.problem = reading.Problem{Reason: problem.Reason, Remedy: "run weir-exporter check for each cause"}
	}
	if line := c.lines[key]; line != nil {
		line.others++
	} else {
		c.lines[key] = &changeLine{queue: queue}
	}
}

// take returns what has gathered, if it is time, and starts afresh.
func (c *changeLog) take(now time.Time) changeLog {
	if c.lines == nil || now.Sub(c.since) < logDelay {
		return changeLog{}
	}
	taken := *c
	*c = changeLog{}
	return taken
}

func (c *changeLog) write(ctx context.Context, log *slog.Logger) {
	for key, line := range c.lines {
		attrs := []slog.Attr{slog.String("queue", line.queue)}
		if line.others > 0 {
			attrs = append(attrs, slog.Int("other_queues", line.others))
		}
		for _, pair := range [][2]string{{"reason", string(key.problem.Reason)}, {"cause", key.problem.Message}, {"remedy", key.problem.Remedy}} {
			if pair[1] != "" {
				attrs = append(attrs, slog.String(pair[0], pair[1]))
			}
		}
		log.LogAttrs(ctx, key.level, key.text, attrs...)
	}
}
