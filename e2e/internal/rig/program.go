package rig

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/shared/settings"
)

// Program is a running exporter or scaler.
type Program struct {
	*lab.Process

	// Address is the host:port of /metrics, /healthz and /readyz.
	Address string
}

// StartProgram starts one of the two binaries and waits until it is healthy.
func StartProgram(path string, env ...string) (*Program, error) {
	ports, err := lab.FreePorts(1)
	if err != nil {
		return nil, err
	}
	p := &Program{Address: lab.Address(ports[0])}
	p.Process, err = lab.StartProcess(lab.Command{
		Path:  path,
		Env:   append([]string{settings.MetricsAddress + "=" + p.Address, "GORACE=atexit_sleep_ms=0"}, env...),
		Ready: lab.Answers(p.URL() + "/healthz"),
	})
	return p, err
}

// NewProgram starts a binary for one test. The test fails if the program
// reports a data race, and shows the program's log if it fails.
func NewProgram(t testing.TB, path string, env ...string) *Program {
	t.Helper()
	p, err := StartProgram(path, env...)
	lab.Require(t, err)
	p.own(t)
	return p
}

func (p *Program) own(t testing.TB) {
	p.LogOnFailure(t)
	t.Cleanup(func() {
		p.Stop()
		if _, report, found := strings.Cut(p.Logs(), "WARNING: DATA RACE"); found {
			t.Errorf("a program had a data race:%.6000s", report)
		}
	})
}

// URL returns the base URL of the program's listener.
func (p *Program) URL() string { return "http://" + p.Address }

// Metrics is one scrape.
type Metrics map[string]*dto.MetricFamily

// Scrape reads /metrics.
func (p *Program) Scrape() (Metrics, error) {
	body, err := lab.Get(p.URL() + "/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(strings.NewReader(body))
}

// Metric scrapes once and returns Metrics.Sum.
func (p *Program) Metric(name string, labels ...string) (float64, error) {
	metrics, err := p.Scrape()
	if err != nil {
		return 0, err
	}
	return metrics.Sum(name, labels...)
}

// Sum adds up a gauge's or counter's series that have all the labels, each
// given as name=value. It is an error if there are none.
func (m Metrics) Sum(name string, labels ...string) (float64, error) {
	sum, found := 0.0, false
	for _, series := range m[name].GetMetric() {
		matches := 0
		for _, label := range series.GetLabel() {
			if slices.Contains(labels, label.GetName()+"="+label.GetValue()) {
				matches++
			}
		}
		if matches == len(labels) {
			sum, found = sum+series.GetGauge().GetValue()+series.GetCounter().GetValue(), true
		}
	}
	if !found {
		return 0, fmt.Errorf("there is no series %s%v", name, labels)
	}
	return sum, nil
}
