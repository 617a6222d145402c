package trace

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A column is judged by the whole words of its name.
var (
	wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|\d+|/`)

	timeWords  = words(`\w*time(stamp)?|date|epoch|ts?|at`)
	countWords = words(`(n|num)?(messages?|msgs?|requests?|events?|jobs?)(count)?|counts?|arrivals|arrived|values?|sum|sent|published|enqueued`)
	rateWords  = words(`i?rate|[mqrt]p[sm]|hz|throughput|(per|/) (s|m|h|d|secs?|seconds?|mins?|minutes?|hrs?|hours?|days?)`)
	// otherWords are of a running total, or of a number that a message or a queue has.
	otherWords  = words(`cumulative|running|counter|id|seq|offset|duration|latency|size|bytes|ms|price|amount|cost|depth|backlog|length|lag|ready|consumers|workers`)
	counterName = regexp.MustCompile(`^[\w:]+_total(\{.*)?$`)

	units = []struct {
		named func(string) bool
		is    time.Duration
	}{
		{words(`ms|millis\w*`), time.Millisecond}, {words(`s|sec(ond)?s?`), time.Second}, {words(`m|min(ute)?s?`), time.Minute},
		{words(`h|hrs?|hours?`), time.Hour}, {words(`d|days?`), day},
	}
)

func words(pattern string) func(name string) bool {
	whole := regexp.MustCompile(` (` + pattern + `) `)
	return func(name string) bool {
		return whole.MatchString(" " + strings.ToLower(strings.Join(wordPattern.FindAllString(name, -1), " ")) + " ")
	}
}

func unitOf(name string) time.Duration {
	for _, unit := range units {
		if unit.named(name) {
			return unit.is
		}
	}
	return 0
}

// namesTime is true of "sent_at" and "minute", and not of "messages_last_minute".
func namesTime(name string) bool {
	return timeWords(name) || unitOf(name) != 0 && !countWords(name) && !rateWords(name) && !otherWords(name)
}

// columns says where a row's values are. Each is -1 if there is none.
type columns struct {
	// date goes with a time that holds only the time of day.
	date, time, count int
	// labels tell producers or queues apart.
	labels []int
}

// findColumns takes the header and the first row of data, which are equally long.
func findColumns(names, first []string, format Format) (c columns, err error) {
	where := func(test func(name, cell string) bool) (found []int) {
		for i, name := range names {
			if name != "" && i != c.date && i != c.time && test(name, first[i]) {
				found = append(found, i)
			}
		}
		return found
	}
	c = columns{date: -1, time: -1, count: -1}
	isTimeColumn := func(name, cell string) bool { return namesTime(name) || isMoment(cell) }
	if days := where(func(_, cell string) bool { return isMoment(cell) && !strings.Contains(cell, ":") }); len(days) == 1 && len(where(isTimeColumn)) == 2 {
		c.date = days[0]
	}
	if c.time, err = choose(names, where(isTimeColumn), format.Time, "the times", "--time-column"); err != nil {
		return c, err
	}
	if c.date == c.time {
		c.date = -1
	}

	c.labels = where(func(name, cell string) bool { return !isNumber(cell) && !countWords(name) })
	if format.Count == "none" || format.Count == "" && where(func(string, string) bool { return true }) == nil {
		return c, nil
	}
	counts := where(func(name, _ string) bool { return countWords(name) })
	if len(counts) == 0 {
		counts = where(func(_, cell string) bool { return isNumber(cell) })
	}
	if c.count, err = choose(names, counts, format.Count, "the counts", "--count-column"); err != nil {
		return c, fmt.Errorf("%w, or pass --count-column none if each row is one message", err)
	}
	c.labels = slices.DeleteFunc(c.labels, func(i int) bool { return i == c.count })
	if name := names[c.count]; format.Count == "" && format.Values == "" && !strings.Contains(name, "increase(") &&
		(rateWords(name) || otherWords(name) || counterName.MatchString(name)) {
		return c, fmt.Errorf("%.60q does not look like a count of messages: pass --values counts, per-second, per-minute or totals, or --count-column none if each row is one message", name)
	}
	return c, nil
}

// choose returns the column that was asked for, or else the only candidate.
func choose(names []string, candidates []int, asked, what, flag string) (int, error) {
	shown := names[:min(len(names), 20)]
	if asked != "" {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, asked) }); i >= 0 {
			return i, nil
		}
		return 0, fmt.Errorf("%s: no column is named %.60q; the header has %.60q", flag, asked, shown)
	}
	if len(candidates) != 1 {
		return 0, fmt.Errorf("the row above the first time is the header, and none of %.60q, or more than one, looks like %s: name it with %s", shown, what, flag)
	}
	return candidates[0], nil
}
