package endpoint

import (
	"bytes"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/tidwall/gjson"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// maxSeries bounds the memory that one metric takes once it is parsed.
const maxSeries = 10_000

var unknown reading.Value[int64]

func missing(field string) error {
	return source.Fail(reading.ReasonNotFound, "check the field, and have the server give 0 for an empty queue", "the answer has no %s", source.Quote(field))
}

func notACount(field string) error {
	return source.Fail(reading.ReasonUnavailable, "name a field that holds a number from 0 up", "%s in the answer is not a count", source.Quote(field))
}

func countInJSON(body []byte, path string) (reading.Value[int64], error) {
	value := gjson.GetBytes(body, path)
	if !value.Exists() {
		return unknown, missing(path)
	}
	count := source.ParseCount(value.String())
	if !count.IsKnown() {
		return unknown, notACount(path)
	}
	return count, nil
}

// selector picks the series of one metric that have certain labels.
type selector struct {
	name   string
	labels []*dto.LabelPair
}

func parseText(text string) (map[string]*dto.MetricFamily, error) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	return parser.TextToMetricFamilies(strings.NewReader(text))
}

// parseSelector reads name{label="value"}, which is a line of Prometheus text without its value.
func parseSelector(text string) (selector, bool) {
	families, err := parseText(text + " 0\n")
	for name, family := range families {
		series := family.GetMetric()[0]
		return selector{name, series.GetLabel()}, err == nil && series.TimestampMs == nil && !strings.Contains(text, "\n")
	}
	return selector{}, false
}

func (s selector) matches(series *dto.Metric) bool {
	for _, wanted := range s.labels {
		value := ""
		for _, label := range series.GetLabel() {
			if label.GetName() == wanted.GetName() {
				value = label.GetValue()
			}
		}
		if value != wanted.GetValue() {
			return false
		}
	}
	return true
}

// countInMetrics sums the series that match. It parses only their metric's lines, so a fault in another costs nothing.
func countInMetrics(body []byte, field string) (reading.Value[int64], error) {
	wanted, _ := parseSelector(field) // configure has checked it.
	var text strings.Builder
	name, lines := []byte(wanted.name), 0
	for line := range bytes.Lines(body) {
		line = bytes.TrimSpace(line)
		if rest, named := bytes.CutPrefix(line, name); !named || len(rest) > 0 && !strings.ContainsRune("{ \t", rune(rest[0])) {
			continue
		}
		if lines++; lines > maxSeries {
			return unknown, source.Fail(reading.ReasonUnavailable, "use a metric with fewer", "%s has over %d series", wanted.name, maxSeries)
		}
		text.Write(line)
		text.WriteByte('\n')
	}
	families, err := parseText(text.String())
	if err != nil {
		return unknown, source.Fail(reading.ReasonUnavailable, "check the URL; for JSON it starts with json+", "the lines of %s are not Prometheus text", wanted.name)
	}
	sum, found := 0.0, false
	for _, series := range families[wanted.name].GetMetric() {
		value := series.GetUntyped().GetValue()
		switch {
		case !wanted.matches(series):
			continue
		case !source.Count(value).IsKnown():
			return unknown, notACount(field)
		case series.TimestampMs != nil && time.Since(time.UnixMilli(series.GetTimestampMs())) > maxAge:
			return unknown, source.Fail(reading.ReasonStale, "check what writes it, and the clocks", "the timestamp of %s is over 2 minutes old", source.Quote(field))
		}
		sum, found = sum+value, true
	}
	if !found {
		return unknown, missing(field)
	}
	return source.Count(sum), nil
}
