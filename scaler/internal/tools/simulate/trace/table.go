package trace

import (
	"encoding/csv"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// sheetError starts with # like a comment, but is a cell that must not be skipped.
var sheetError = regexp.MustCompile(`^#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)$`)

// row is the cells of a line, less the spaces around them and the empty ones at the end.
type row struct {
	line  int
	cells []string
}

func (r row) isComment() bool {
	return strings.HasPrefix(r.cells[0], "#") && !sheetError.MatchString(r.cells[0])
}

func (r row) isData() bool { return !r.isComment() && slices.ContainsFunc(r.cells, isTime) }

func rowsOf(text string, separator rune) (rows []row) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.TrimLeadingSpace = separator != '\t'
	// With lazy quotes, the only error is the end of the text.
	for cells, err := reader.Read(); err == nil; cells, err = reader.Read() {
		filled := 0
		for i := range cells {
			if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
				filled = i + 1
			}
		}
		if line, _ := reader.FieldPos(0); filled > 0 {
			rows = append(rows, row{line, cells[:filled]})
		}
	}
	return rows
}

// separatorOf picks the one that gives the most rows of data. A comma comes late, because numbers hold
// commas too. A space serves only where commas give none, because dates hold spaces.
func separatorOf(text string) rune {
	best, most := ',', 0
	for _, candidate := range "\t;|, " {
		rows := slices.DeleteFunc(rowsOf(text[:min(len(text), 1<<13)], candidate), func(r row) bool {
			return len(r.cells) < 2 || !r.isData() || candidate == ' ' && (most > 0 || isTime(strings.Join(r.cells, " ")))
		})
		if len(rows) > most {
			best, most = candidate, len(rows)
		}
	}
	return best
}

// splitHeader takes the row above the first time for the header, and any above that for titles. The header may be nil.
func splitHeader(rows []row) (header []string, data []row, err error) {
	first := slices.IndexFunc(rows, row.isData)
	if first < 0 {
		return nil, nil, errors.New(`no rows of data: expected a time and a count on each line, such as "60,12" or "2026-01-31 08:00:00,12"`)
	}
	for _, above := range rows[:first] {
		// NumPy writes its header as a comment. Unlike prose, such a header has no spaces.
		words := strings.TrimLeft(strings.Join(above.cells, ""), "# ")
		isProse := above.isComment() || len(above.cells) == 1 && len(rows[first].cells) > 1
		if !isProse || header == nil && !strings.Contains(words, " ") && slices.ContainsFunc(above.cells, namesTime) {
			header = above.cells
		}
	}
	return header, slices.DeleteFunc(rows[first:], row.isComment), nil
}
