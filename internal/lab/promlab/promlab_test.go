package promlab_test

import (
	"testing"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
)

func TestQuery(t *testing.T) {
	samples, err := promlab.New(t, promlab.ScrapeConfig(lab.FreeAddress(t))).Query("vector(1.5)")
	lab.Require(t, err)
	if len(samples) != 1 || samples[0].Value != 1.5 {
		t.Errorf("got %v, want one sample of 1.5", samples)
	}
}

func TestPromtoolReportsABadMetric(t *testing.T) {
	if output, err := promlab.Promtool(t, "# TYPE jobs counter\njobs 1\n", "check", "metrics"); err == nil {
		t.Errorf("a counter without _total or help passed: %s", output)
	}
}
