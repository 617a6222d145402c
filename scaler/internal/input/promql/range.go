package promql

import (
	"context"
	"math"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// maxSteps stays under the 11,000 points that Prometheus allows a series.
const maxSteps = 10_000

// Span is a query's values at even steps, the oldest first. A step without
// data is NaN.
type Span struct {
	Start  time.Time
	Step   time.Duration
	Values []float64
}

// Time returns when the value at index was.
func (s Span) Time(index int) time.Time { return s.Start.Add(time.Duration(index) * s.Step) }

// Range returns the values of a query over at least the window before now. Of
// several series it keeps the highest at each step.
func (q *Query) Range(ctx context.Context, window time.Duration, now time.Time) (Span, error) {
	// Whole steps since the epoch, because query caches would move any others there.
	seconds := max(int64(math.Ceil(window.Seconds()/maxSteps)), 1)
	first, last := now.Add(-window).Unix()/seconds, now.Unix()/seconds
	span := Span{
		Start: time.Unix(first*seconds, 0), Step: time.Duration(seconds) * time.Second,
		Values: slices.Repeat([]float64{math.NaN()}, int(last-first)+1),
	}

	form := url.Values{"start": {timeText(span.Start)}, "end": {timeText(span.Time(len(span.Values) - 1))}, "step": {strconv.FormatInt(seconds, 10)}}
	err := q.ask(ctx, "query_range", form, maxRangeBytes, func(status int, body []byte) error {
		q.tenant.client.decoding.Lock()
		defer q.tenant.client.decoding.Unlock()
		a, err := decodeAnswer(status, body)
		if err != nil {
			return err
		}
		return a.eachPoint(span.keepHighest)
	})
	return span, err
}

func (s Span) keepHighest(p point) {
	at := int(p.at.Sub(s.Start) / s.Step)
	if at >= 0 && at < len(s.Values) && (math.IsNaN(s.Values[at]) || p.value > s.Values[at]) {
		s.Values[at] = p.value
	}
}

func timeText(t time.Time) string {
	return strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', -1, 64)
}
