package promql

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

var errMalformed = errors.New("the answer is not in the format of Prometheus's API")

// answer is what every answer of Prometheus's API has.
type answer struct {
	Status   string
	Error    string
	Warnings []string
	// IsPartial is how VictoriaMetrics says that a storage node did not answer.
	IsPartial bool
	Data      struct {
		ResultType string
		Result     json.RawMessage
	}
}

// decodeAnswer returns an answer only if it is a whole one to a query that worked.
func decodeAnswer(status int, body []byte) (answer, error) {
	var a answer
	err := json.Unmarshal(body, &a)
	// Thanos and remote reads warn when a store is down. Some servers put mere hints among the warnings.
	warnings := slices.DeleteFunc(a.Warnings, func(text string) bool { return strings.HasPrefix(text, "PromQL info") })
	switch {
	case err == nil && a.Error != "":
		return a, fmt.Errorf("Prometheus refused the query: %.500s", a.Error) //nolint:staticcheck // It is a name.
	case status != http.StatusOK:
		return a, fmt.Errorf("Prometheus answered %d %s", status, http.StatusText(status)) //nolint:staticcheck // Likewise.
	case err != nil || a.Status != "success" || !bytes.HasPrefix(a.Data.Result, []byte("[")):
		return a, errMalformed
	case a.IsPartial:
		return a, errors.New("the answer is incomplete: the server marks it isPartial")
	case len(warnings) > 0:
		return a, fmt.Errorf("the answer may be incomplete: %.500s", slices.Min(warnings))
	}
	return a, nil
}

// point is [time, "value"]. The library's own type takes a missing value for zero.
type point struct {
	at    time.Time
	value float64
}

func (p *point) UnmarshalJSON(text []byte) error {
	var seconds *float64
	var value *model.SampleValue
	if err := json.Unmarshal(text, &[]any{&seconds, &value}); err != nil || seconds == nil || value == nil {
		return errMalformed
	}
	p.at = time.UnixMilli(int64(math.Round(*seconds * 1000)))
	p.value = float64(*value)
	return nil
}

// single returns the one number of an instant query's answer.
func (a answer) single() (point, error) {
	var p point
	switch a.Data.ResultType {
	case "scalar":
		if json.Unmarshal(a.Data.Result, &p) != nil {
			return p, errMalformed
		}
	case "vector":
		var vector []struct {
			Value     *point
			Histogram json.RawMessage
		}
		switch err := json.Unmarshal(a.Data.Result, &vector); {
		case err != nil:
			return p, errMalformed
		case len(vector) > 1:
			return p, fmt.Errorf("the query gives %d series and must give one: wrap it in sum() or max()", len(vector))
		case len(vector) == 0 || vector[0].Histogram != nil:
			return p, ErrNoData
		case vector[0].Value == nil:
			return p, errMalformed
		}
		p = *vector[0].Value
	default:
		return p, fmt.Errorf("the query gives a %.20s and must give one number", a.Data.ResultType)
	}
	if math.IsNaN(p.value) || math.IsInf(p.value, 0) {
		return p, ErrNoData
	}
	return p, nil
}

// eachPoint goes through a range query's answer, and holds one series at a time.
func (a answer) eachPoint(visit func(point)) error {
	matrix := json.NewDecoder(bytes.NewReader(a.Data.Result))
	if _, err := matrix.Token(); err != nil || a.Data.ResultType != "matrix" {
		return errMalformed
	}
	for matrix.More() {
		var series struct {
			Values     []point
			Histograms json.RawMessage
		}
		if matrix.Decode(&series) != nil || series.Values == nil && series.Histograms == nil {
			return errMalformed
		}
		for _, p := range series.Values {
			visit(p)
		}
	}
	return nil
}
