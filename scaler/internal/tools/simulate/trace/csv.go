package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// readCSV reads a table of times and counts, or of times alone with one message a row.
func readCSV(file []byte, format Format) (Trace, string, error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x1a", "").Replace(string(file))
	if strings.Count(text, "\n") > maxRows {
		return nil, "", fmt.Errorf("more than %d rows: %s", maxRows, shorten)
	}
	p := parser{separator: separatorOf(text), rows: series{}}
	header, data, err := splitHeader(rowsOf(text, p.separator))
	if err != nil {
		return nil, "", err
	}
	p.names = header
	if width := len(data[0].cells); header == nil && width > 2 {
		return nil, "", errors.New("more than two columns and no header: add one that names them, such as second,messages")
	} else if header == nil {
		p.names = []string{"time", "count"}[:width]
	}
	first := p.padded(data[0].cells)
	if p.columns, err = findColumns(p.names, first, format); err != nil {
		return nil, "", err
	}
	stated := cmp.Or(format.Unit, unitOf(p.names[p.time]))
	p.unit = unitFor(first[p.time], stated)
	for _, r := range data {
		if err := p.add(p.padded(r.cells)); err != nil {
			return nil, "", fmt.Errorf("line %d: %w", r.line, err)
		}
	}

	how := fmt.Sprintf("times from %.60q, and ", p.names[p.time])
	if p.unit > 0 {
		how = fmt.Sprintf("times from %.60q in units of %s, and ", p.names[p.time], p.unit)
	}
	switch gaps := gapsOf(p.rows[""]); {
	case p.unit > 0 && stated == 0 && p.date >= 0:
		return nil, "", errors.New("the times stand beside a date and have no unit: pass --time-unit")
	case p.unit > 0 && format.Unit == 0 && stated != day && p.mayBeDays(stated != 0):
		return nil, "", errors.New("the times look like a spreadsheet's day numbers: pass --time-unit 24h, or their own unit if they are not")
	case p.unit > 0 && header == nil && p.count >= 0 && p.starts[0] < 1e9 && !slices.IsSorted(p.starts):
		return nil, "", errors.New("there is no header, and the first column does not rise as times do: add a header, such as second,messages")
	case p.count < 0 && format.Count == "" && len(gaps) > 1 && len(gaps) == len(data)-1 && slices.Max(gaps) < 1.001*slices.Min(gaps):
		return nil, "", errors.New("evenly spaced times and no counts: add a column of counts, or pass --count-column none if each row is one message")
	case p.count < 0:
		return p.rows[""], how + "one message a row", nil
	}
	sum, as, err := p.rows.sum(format)
	return sum, fmt.Sprintf("%s%.60q %s", how, p.names[p.count], as), err
}

// parser collects the rows of a table.
type parser struct {
	columns
	names     []string
	separator rune
	// unit is what a time counts, or zero for dates and times of day.
	unit time.Duration

	rows series
	// starts are the times in the file's order.
	starts []float64
}

func (p *parser) padded(cells []string) []string {
	return append(cells, make([]string, max(len(p.names)-len(cells), 0))...)
}

func (p *parser) add(cells []string) (err error) {
	if len(cells) > len(p.names) {
		return fmt.Errorf("%d columns, where the header has %d; a number with a comma in it needs quotes", len(cells), len(p.names))
	}
	if strings.Contains(strings.Join(cells, ""), "\n") {
		return errors.New("a quote is not closed on its line")
	}
	in, label := Interval{Messages: 1}, ""
	if in.Start, err = p.start(cells); err != nil {
		return fmt.Errorf("time %.40q %w", cells[p.time], err)
	}
	if p.count >= 0 {
		if in.Messages, err = parseNumber(cells[p.count], p.separator); err != nil {
			return fmt.Errorf("count %.40q %w", cells[p.count], err)
		}
		if in.Messages < 0 {
			return fmt.Errorf("count %.40q is negative", cells[p.count])
		}
		for _, i := range p.labels {
			label += cells[i] + "\x00"
		}
	}
	p.rows[label] = append(p.rows[label], in)
	p.starts = append(p.starts, in.Start)
	return nil
}

func (p *parser) start(cells []string) (start float64, err error) {
	if p.unit == 0 {
		start, err = parseMoment(cells[p.time])
	} else {
		start, err = parseNumber(cells[p.time], p.separator)
		start *= p.unit.Seconds()
	}
	if p.unit == day {
		start = math.Round(start) // A spreadsheet cuts the fraction of a day short.
	}
	switch last := len(p.starts) - 1; {
	case err != nil || start > day.Seconds():
	case p.date >= 0:
		date, err := parseMoment(cells[p.date])
		return date + start, err
	case p.unit == 0 && last >= 0 && math.Abs(start-p.starts[last]) > 20*time.Hour.Seconds():
		err = errors.New("may be on another day than the row before: add the dates")
	}
	return start, err
}

// mayBeDays reports whether the numbers could be days since 1900, or fractions of one day, as a spreadsheet keeps times.
func (p *parser) mayBeDays(hasUnit bool) bool {
	low, high := slices.Min(p.starts)/p.unit.Seconds(), slices.Max(p.starts)/p.unit.Seconds()
	distance := (high - low) / float64(len(p.starts)-1)
	return low > 30_000 && high < 70_000 && (distance < 0.1 || !hasUnit && distance <= 1) || !hasUnit && low < high && high < 1
}
