package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
)

// document is the answer to a range query, or one observation.
type document struct {
	Status   string   `json:"status"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	// IsPartial is VictoriaMetrics' warning.
	IsPartial bool `json:"isPartial"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`

	Second            *float64 `json:"second"`
	Arrived           *float64 `json:"arrived"`
	ArrivalsPerMinute *float64 `json:"arrivalsPerMinute"`
	Epoch             int64    `json:"epoch"`
}

func readJSON(text []byte, format Format) (Trace, string, error) {
	var t Trace
	var before document
	for decoder, number := json.NewDecoder(bytes.NewReader(text)), 1; ; number++ {
		var next document
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF) && len(t) > 0:
			return t, "the arrivals between observations", nil
		case errors.Is(err, io.EOF):
			return nil, "", errors.New(`no two observations in a row tell "arrived" or "arrivalsPerMinute", so the arrivals are unknown`)
		case err != nil:
			return nil, "", fmt.Errorf("JSON value %d: %w", number, err)
		case next.Status != "" && number == 1 && !decoder.More():
			return readRange(next, format)
		case next.Second == nil:
			return nil, "", fmt.Errorf(`JSON value %d has no "second": expected observations, or one answer to a Prometheus range query`, number)
		case before.Second == nil:
		case *next.Second < *before.Second:
			return nil, "", fmt.Errorf(`observation %d: "second" goes back, as if two recordings were joined`, number)
		case before.Arrived != nil && next.Arrived != nil && before.Epoch == next.Epoch && *next.Arrived >= *before.Arrived:
			t = append(t, Interval{*before.Second, *next.Second - *before.Second, *next.Arrived - *before.Arrived})
		case before.ArrivalsPerMinute != nil && *before.ArrivalsPerMinute >= 0:
			length := *next.Second - *before.Second
			t = append(t, Interval{*before.Second, length, *before.ArrivalsPerMinute * length / 60})
		}
		before = next
	}
}

func readRange(answer document, format Format) (Trace, string, error) {
	var matrix model.Matrix
	switch {
	case answer.Status != "success":
		return nil, "", fmt.Errorf("the status is %.20q, not \"success\": %.200q", answer.Status, answer.Error)
	case answer.IsPartial:
		return nil, "", errors.New("the answer is incomplete: the server marks it isPartial")
	case len(answer.Warnings) > 0 && !strings.HasPrefix(answer.Warnings[0], "PromQL info"):
		return nil, "", fmt.Errorf("the answer may be incomplete: %.200q", answer.Warnings[0])
	case answer.Data.ResultType != "matrix" || json.Unmarshal(answer.Data.Result, &matrix) != nil:
		return nil, "", errors.New("expected the answer to a range query, from /api/v1/query_range")
	}
	rows, name, whole := series{}, "", true
	for i, stream := range matrix {
		for _, sample := range cmp.Or(stream, &model.SampleStream{}).Values {
			value, own := float64(sample.Value), string(stream.Metric[model.MetricNameLabel])
			if !(value >= 0) || math.IsInf(value, 0) {
				return nil, "", fmt.Errorf("the value at %s is %v, which is no count", sample.Timestamp, value)
			}
			if len(rows) > 0 && own != name {
				return nil, "", fmt.Errorf("it holds both %.60q and %.60q: ask for one metric", name, own)
			}
			key := strconv.Itoa(i)
			rows[key] = append(rows[key], Interval{Start: float64(sample.Timestamp) / 1000, Messages: value})
			name, whole = own, whole && value == math.Floor(value)
		}
	}
	switch {
	case len(rows) == 0:
		return nil, "", errors.New("the query found no series")
	case format.Values != "":
	case counterName.MatchString(name):
		format.Values = Totals
	case name != "":
		return nil, "", fmt.Errorf("%.60q is not a counter, so it may not be arrivals: say what it is with --values", name)
	case !whole || rows.neverFall():
		return nil, "", errors.New("the answer does not show its query: pass --values counts for increase() over one step, per-second for rate(), or totals for a sum of counters")
	}
	t, how, err := rows.sum(format)
	return t, fmt.Sprintf("%d series from Prometheus %s", len(rows), how), err
}

// neverFall reports whether the values only rise, as running totals do.
func (s series) neverFall() bool {
	rose := false
	for _, rows := range s {
		for i := 1; i < len(rows); i++ {
			if rose = rose || rows[i].Messages > rows[i-1].Messages; rows[i].Messages < rows[i-1].Messages {
				return false
			}
		}
	}
	return rose
}
