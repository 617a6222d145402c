package postgres

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	maxRows        = 10_000
	maxResultBytes = 4 << 20
)

const (
	queueColumn    = "queue"
	readyColumn    = "ready"
	inFlightColumn = "in_flight"
	delayedColumn  = "delayed"
	oldestColumn   = "oldest"
)

var columnNames = []string{queueColumn, readyColumn, inFlightColumn, delayedColumn, oldestColumn}

const columnAdvice = "return ready, and if you like queue, in_flight, delayed and oldest, each once"

var (
	errTooLarge  = failed("return one short row for each queue", "the query's result is over %d rows, %d MiB, or %d KiB in a row", maxRows, maxResultBytes>>20, maxRowBytes>>10)
	errNoColumns = failed(columnAdvice, "the query has no ready column")
)

// result is what one run of the query returned. It is not changed afterwards.
type result struct {
	columns []string
	// queues has one entry, with no name, if there is no queue column.
	queues map[string]row
}

type row struct {
	source.Sample
	err error
}

func (r *result) has(column string) bool { return slices.Contains(r.columns, column) }

func readResult(reader *pgconn.ResultReader) (*result, error) {
	r := &result{queues: map[string]row{}}
	for _, field := range reader.FieldDescriptions() {
		r.columns = append(r.columns, strings.ToLower(field.Name))
	}
	mistake := r.checkColumns()
	for rows, size := 1, 0; reader.NextRow(); rows++ {
		values := reader.Values()
		for _, value := range values {
			size += len(value)
		}
		if rows > maxRows || size > maxResultBytes {
			return nil, errTooLarge
		}
		if mistake == nil {
			r.add(values)
		}
	}
	return r, mistake
}

// checkColumns refuses a name that it does not know, since a mistyped in_flight would hide the running jobs.
func (r *result) checkColumns() error {
	if len(r.columns) == 1 && !slices.Contains(columnNames, r.columns[0]) {
		r.columns[0] = readyColumn // A bare count needs no name.
	}
	for i, name := range r.columns {
		if !slices.Contains(columnNames, name) || slices.Contains(r.columns[:i], name) {
			return failed(columnAdvice, "the query has an unexpected column %q", source.Quote(name))
		}
	}
	if !r.has(readyColumn) {
		return errNoColumns
	}
	return nil
}

// empty is the sample of a queue with no jobs.
func (r *result) empty() source.Sample {
	// A job may be scheduled for any day, and counts as ready once it is due.
	measures := reading.Measures{Ready: reading.Known[int64](0), ReadyOnly: !r.has(inFlightColumn), LongDelays: true}
	if r.has(inFlightColumn) {
		measures.InFlight = reading.Known[int64](0)
	}
	if r.has(delayedColumn) {
		measures.Delayed = reading.Known[int64](0)
	}
	return source.Sample{Measures: measures}
}

func (r *result) add(values [][]byte) {
	name, found := "", row{Sample: r.empty()}
	for i, column := range r.columns {
		text := string(values[i])
		count := source.ParseCount(text)
		switch column {
		case queueColumn:
			name = text
		case readyColumn:
			if found.Ready = count; !count.IsKnown() {
				found.err = failed("return a number from 0 up; coalesce turns the null of an empty sum into 0", "the query's ready is null or not a count")
			}
		case inFlightColumn:
			if found.InFlight = count; !count.IsKnown() {
				found.AddNote("the query's in_flight is null or not a count")
			}
		case delayedColumn:
			found.Delayed = count
		case oldestColumn:
			if found.OldestUnixMilli = parseOldest(text); text != "" && !found.OldestUnixMilli.IsKnown() {
				found.AddNote("the query's oldest is neither a timestamp nor an age in seconds")
			}
		}
	}
	if found.Ready.Or(0) == 0 {
		found.OldestUnixMilli = reading.Value[int64]{}
	}
	if _, twice := r.queues[name]; twice {
		found.err = failed("group by the queue alone", "the query returned several rows for one queue")
	}
	r.queues[name] = found
}

// earliestUnixTime tells a number that is a time, in 2001 or later, from one that is an age.
const earliestUnixTime = 1e9

// parseOldest takes a timestamp without a zone to be in UTC.
func parseOldest(text string) reading.Value[int64] {
	for _, zone := range []string{"Z07", "Z07:00", ""} {
		if at, err := time.Parse(time.DateTime+zone, text); err == nil {
			return reading.Known(at.UnixMilli())
		}
	}
	seconds, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || !source.Count(seconds).IsKnown():
		return reading.Value[int64]{}
	case seconds >= earliestUnixTime:
		return reading.Known(int64(seconds * 1000))
	}
	return reading.Known(time.Now().UnixMilli() - int64(seconds*1000))
}
