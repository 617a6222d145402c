package promql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// queueInterval is well below a scrape interval, so that it adds little to that.
	queueInterval = 3 * time.Second
	// lookback replaces the five minutes for which Prometheus repeats a sample that nothing has marked stale.
	lookback = 2 * time.Minute
	// largestCount is the last whole number that a float holds exactly.
	largestCount = 1 << 53
)

// maxAge is how long a reading holds, from when its first query was sent.
var maxAge = reading.StaleAfter(queueInterval)

// Queue is a queue that is read through queries, in the background.
type Queue struct {
	Name    string
	Queries v1alpha1.QueueQueries

	ready, inFlight, arrivals, completions *Query

	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	latest reading.Reading
}

// PollQueue reads a queue until Stop. It calls changed, which must not block, for each new reading.
func (t Tenant) PollQueue(name string, queries v1alpha1.QueueQueries, changed func()) *Queue {
	ctx, stop := context.WithCancel(context.Background())
	q := &Queue{
		Name: name, Queries: queries, stop: stop,
		ready: t.Query(queries.Ready), inFlight: t.Query(queries.InFlight), arrivals: t.Query(queries.Arrivals), completions: t.Query(queries.Completions),
		latest: reading.Reading{Queue: name, System: reading.Prometheus, Problem: reading.Problem{Reason: reading.ReasonPending, Message: ErrPending.Error()}},
	}
	q.running.Go(func() {
		expiry := time.AfterFunc(math.MaxInt64, changed)
		defer expiry.Stop()
		repeat(ctx, queueInterval, func() {
			next := q.read(ctx)
			expiry.Reset(maxAge - time.Since(next.At))
			before := q.Reading()
			q.mu.Lock()
			q.latest = next
			q.mu.Unlock()
			if !next.SameAs(before) {
				changed()
			}
		})
	})
	return q
}

// Reading returns the latest one, unless that has grown too old while the next is on its way.
func (q *Queue) Reading() reading.Reading {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.latest.Up() && time.Since(q.latest.At) >= maxAge {
		return reading.Reading{Queue: q.Name, System: reading.Prometheus, At: q.latest.At, Problem: reading.Problem{
			Reason: reading.ReasonStale, Message: fmt.Sprintf("Prometheus is so slow that the last reading is more than %s old", maxAge),
			Remedy: "make the queries cheaper, as with a recording rule",
		}}
	}
	return q.latest
}

// Stop ends the polling and waits for it.
func (q *Queue) Stop() {
	q.stop()
	q.running.Wait()
}

var rateFunction = regexp.MustCompile(`\b(i?rate|increase|i?delta|deriv)\s*\(`)

func (q *Queue) read(ctx context.Context) reading.Reading {
	r := reading.Reading{Queue: q.Name, System: reading.Prometheus, At: time.Now()}
	ready, at, err := q.ready.count(ctx, time.Time{})
	if err != nil {
		r.Problem = problemOf(err)
		return r
	}
	r.Ready = ready
	r.ReadyOnly = q.Queries.InFlight == ""
	r.ReadyUntilDone = r.ReadyOnly

	// The rest must not take so long that ready is of no more use.
	ctx, cancel := context.WithDeadline(ctx, r.At.Add(queryTimeout))
	defer cancel()
	optional := func(field string, query *Query, isTotal bool) (value reading.Value[int64]) {
		var err error
		switch {
		case query.text == "":
		case isTotal && rateFunction.MatchString(query.text):
			err = errors.New("expected a running total, and the query is a rate")
		default:
			// It is asked for the same moment, so that no scrape falls between the queries.
			value, _, err = query.count(ctx, at)
		}
		if err != nil && r.Note == "" {
			r.Note = fmt.Sprintf("prometheus.%s is unknown: %v", field, err)
		}
		return value
	}
	r.InFlight = optional("inFlight", q.inFlight, false)
	r.Arrivals = optional("arrivals", q.arrivals, true)
	r.Completions = optional("completions", q.completions, true)
	return r
}

func problemOf(err error) reading.Problem {
	problem := reading.Problem{Reason: reading.ReasonQueryFailed, Message: "prometheus.ready: " + err.Error(), Remedy: "try the query in Prometheus"}
	switch {
	case errors.Is(err, ErrNoData):
		problem.Remedy = fmt.Sprintf("check that its series exist, and have a sample from the last %.0f minutes", lookback.Minutes())
	case errors.Is(err, ErrNotAllowed):
		problem.Reason = reading.ReasonNamespaceDenied
		problem.Remedy = ""
	}
	return problem
}

// count takes the zero time for the server's present, and returns the time of the value.
func (q *Query) count(ctx context.Context, at time.Time) (reading.Value[int64], time.Time, error) {
	form := url.Values{"lookback_delta": {lookback.String()}}
	if !at.IsZero() {
		form.Set("time", timeText(at))
	}
	answer, err := q.instant(ctx, form)
	if err == nil && answer.value < 0 {
		err = errors.New("the query gives a negative number")
	}
	if err != nil {
		return reading.Value[int64]{}, at, err
	}
	return reading.Known(int64(math.Ceil(min(answer.value, largestCount)))), answer.at, nil
}
