package trace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxFileBytes is the largest file that Read takes.
	MaxFileBytes = 64 << 20
	maxRows      = 3_000_000
	shorten      = "export a shorter time, or count by the second or minute"
)

// Meaning is what the numbers of a file are.
type Meaning string

// The meanings.
const (
	Counts    Meaning = "counts"
	PerSecond Meaning = "per-second"
	PerMinute Meaning = "per-minute"
	Totals    Meaning = "totals"
)

// Format says what a file does not make plain. Every field may be left empty.
type Format struct {
	// Time and Count are names in the header.
	Time, Count string
	// Unit is what a plain number of time counts, and Interval how long a row lasts.
	Unit, Interval time.Duration
	Values         Meaning
}

// Read parses a CSV table, the answer to a Prometheus range query, or the output
// of `explain --observations`. It also says how it took the file.
func Read(r io.Reader, format Format) (t Trace, how string, err error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if err != nil {
		return nil, "", err
	}
	if len(text) > MaxFileBytes {
		return nil, "", fmt.Errorf("larger than %d MiB: %s", MaxFileBytes>>20, shorten)
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, "", errors.New("not a text file: unpack it, or save it as CSV in UTF-8")
	}
	read := readCSV
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		read = readJSON
	}
	if t, how, err = read(text, format); err != nil {
		return nil, "", err
	}
	if len(t) == 0 {
		return nil, "", errors.New("it spans no time: a running total needs two values")
	}
	slices.SortStableFunc(t, byStart)
	origin, messages := t[0].Start, 0.0
	for i := range t {
		t[i].Start, messages = t[i].Start-origin, messages+t[i].Messages
	}
	last := t[len(t)-1]
	if math.IsInf(last.Start+last.Length+messages, 0) {
		return nil, "", errors.New("its numbers are too large")
	}
	return t, fmt.Sprintf("%s: %.0f messages in %s", how, messages, duration(last.Start+last.Length)), nil
}

func byStart(a, b Interval) int { return cmp.Compare(a.Start, b.Start) }

func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds, 1e9) * float64(time.Second)).Round(time.Millisecond)
}

// series holds the rows of each producer or queue apart. Their lengths are not known yet.
type series map[string]Trace

// sum gives every row its length and its messages, and adds up the rows that begin together.
func (s series) sum(format Format) (sum Trace, how string, err error) {
	var all Trace
	var gaps []float64
	for _, name := range slices.Sorted(maps.Keys(s)) {
		slices.SortStableFunc(s[name], byStart)
		if gaps = append(gaps, gapsOf(s[name])...); format.Values == Totals {
			s[name] = increases(s[name])
		}
		all = append(all, s[name]...)
	}
	if format.Values == Totals {
		return all, "as running totals", nil
	}
	// Labels that seldom repeat are remarks, and part no series.
	if slices.SortStableFunc(all, byStart); len(gaps) < len(all)/2 {
		gaps = gapsOf(all)
	}
	step := format.Interval.Seconds()
	if step == 0 {
		if step, err = usualGap(gaps); err != nil {
			return nil, "", err
		}
	}
	factor := cmp.Or(map[Meaning]float64{PerSecond: step, PerMinute: step / 60}[format.Values], 1)
	for _, row := range all {
		if last := len(sum) - 1; last >= 0 && row.Start-sum[last].Start < step/10 {
			sum[last].Messages += factor * row.Messages
		} else {
			sum = append(sum, Interval{row.Start, step, factor * row.Messages})
		}
	}
	return sum, fmt.Sprintf("as %s, a row every %s", cmp.Or(format.Values, Counts), duration(step)), nil
}

func gapsOf(rows Trace) (gaps []float64) {
	for i := 1; i < len(rows); i++ {
		if gap := rows[i].Start - rows[i-1].Start; gap > 0 {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// usualGap is a low quantile, since exports often leave out empty intervals.
func usualGap(gaps []float64) (float64, error) {
	if len(gaps) == 0 {
		return 1, nil
	}
	// An export may end in mid-interval.
	if len(gaps) > 1 && gaps[len(gaps)-1] < gaps[len(gaps)-2] {
		gaps = gaps[:len(gaps)-1]
	}
	slices.Sort(gaps)
	short, long := gaps[len(gaps)/10], gaps[len(gaps)*9/10]
	if first := slices.Index(gaps, long); short < 10 && long > 5*short && gaps[len(gaps)-1] == long && len(gaps)-first >= 3 && gaps[first-1] < 10 {
		return 0, fmt.Errorf("the rows come in bunches, %s apart within one and %s between: say how long a row lasts with --interval", duration(short), duration(long))
	}
	return short, nil
}

// increases turns running totals into what came between them. A fall is a reset to zero.
func increases(totals Trace) (t Trace) {
	for i := 1; i < len(totals); i++ {
		before, now := totals[i-1], totals[i]
		if now.Messages < before.Messages {
			before.Messages = 0
		}
		t = append(t, Interval{before.Start, now.Start - before.Start, now.Messages - before.Messages})
	}
	return t
}
