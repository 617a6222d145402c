package promql

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
)

// maxSeriesBytes is ample for one autoscaler's series, at the most points that Prometheus gives.
const maxSeriesBytes = 32 << 20

// Vector returns the query's series at one time, with their labels.
func (q *Query) Vector(ctx context.Context, at time.Time) (model.Vector, error) {
	return series[model.Vector](ctx, q, "query", url.Values{"time": {timeText(at)}})
}

// Matrix returns the query's series at even steps, with their labels.
func (q *Query) Matrix(ctx context.Context, start, end time.Time, step time.Duration) (model.Matrix, error) {
	form := url.Values{"start": {timeText(start)}, "end": {timeText(end)}, "step": {strconv.FormatFloat(step.Seconds(), 'f', -1, 64)}}
	return series[model.Matrix](ctx, q, "query_range", form)
}

func series[S interface {
	~[]*E
	model.Value
}, E any](ctx context.Context, q *Query, endpoint string, form url.Values) (all S, err error) {
	err = q.ask(ctx, endpoint, form, maxSeriesBytes, func(status int, body []byte) error {
		a, err := decodeAnswer(status, body)
		if err == nil && (a.Data.ResultType != all.Type().String() || json.Unmarshal(a.Data.Result, &all) != nil || slices.Contains(all, nil)) {
			err = errMalformed
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}
