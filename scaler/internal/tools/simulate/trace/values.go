package trace

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	errNotNumber  = errors.New("is not a number such as 1500 or 1.5, with no thousands separator")
	errAmbiguous  = errors.New("could be thousands or a fraction: write it as 1500 or 1.5")
	errNotMoment  = errors.New("is not a date such as 2026-01-31 08:00:00, or a time of day such as 08:00:00")
	errDayOrMonth = errors.New("may have the day or the month first: write dates as 2026-01-31 08:00:00")

	oneSeparator = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	dayAndMonth  = regexp.MustCompile(`^\d{1,2}[/-]\d{1,2}[/-]\d{2,4}`)
	compactDate  = regexp.MustCompile(`^20\d{6}(\d{4}(\d\d)?)?$`)

	// layouts leave no doubt about which number is the month.
	layouts = func() (all []string) {
		for _, date := range []string{"2006-01-02 ", "2006-01-02T", "", "2006/1/2 ", "2.1.2006 ", "2 Jan 2006 ", "2-Jan-2006 ", "Jan 2, 2006 ", "January 2, 2006 ", "2 January 2006 ", "Mon, 02 Jan 2006 "} {
			for _, clock := range []string{"15:04:05", "15:04:05Z07:00", "15:04:05Z0700", "15:04:05Z07", "15:04:05 Z0700", "15:04:05 Z07:00", "15:04:05 UTC", "15:04:05 GMT", "15:04", "15:04Z07:00", "3:04:05 PM", "3:04 PM", ""} {
				all = append(all, strings.TrimSpace(date+clock))
			}
		}
		return slices.DeleteFunc(all, func(layout string) bool { return layout == "" })
	}()
)

// parseNumber takes a decimal comma too. A point is surely a decimal one only where commas part the cells.
func parseNumber(text string, separator rune) (float64, error) {
	if oneSeparator.MatchString(text) && (separator != ',' || strings.Contains(text, ",")) {
		return 0, errAmbiguous
	}
	number, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, errNotNumber
	}
	return number, nil
}

// parseMoment returns a date in Unix time, and a time of day in seconds since midnight.
func parseMoment(text string) (float64, error) {
	tried := layouts
	if compactDate.MatchString(text) {
		tried = []string{"20060102150405"[:len(text)]}
	}
	for _, layout := range tried {
		if t, err := time.Parse(layout, text); err == nil && t.Year() == 0 {
			return t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)).Seconds(), nil
		} else if err == nil {
			return float64(t.UnixMicro()) / 1e6, nil
		}
	}
	if dayAndMonth.MatchString(text) {
		return 0, errDayOrMonth
	}
	return 0, errNotMoment
}

func isNumber(text string) bool {
	_, err := parseNumber(text, ',')
	return !errors.Is(err, errNotNumber)
}

func isMoment(text string) bool {
	_, err := parseMoment(text)
	return !errors.Is(err, errNotMoment)
}

func isTime(text string) bool { return isNumber(text) || isMoment(text) }

// unitFor returns what a column's numbers count, or zero if it holds dates or times of day. Its first cell decides.
func unitFor(first string, stated time.Duration) time.Duration {
	if !isNumber(first) || isMoment(first) && stated != time.Second {
		return 0
	}
	// Its size shows Unix time, whatever the column is called.
	number, _ := parseNumber(first, ',')
	for _, unit := range []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond} {
		if seconds := number * unit.Seconds(); seconds >= 1e9 && seconds < 1e11 {
			return unit
		}
	}
	return cmp.Or(stated, time.Second)
}
