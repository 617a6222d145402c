package autoscaler_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const signals = v1alpha1.ConditionSignalsAvailable

func TestSignalsThroughARealPrometheus(t *testing.T) {
	r := rig.New(t)
	scraped := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(out, "load{level=\"high\"} 2\nload{level=\"right\"} 1\nload{level=\"low\"} 0.25\n")
	}))
	t.Cleanup(scraped.Close)
	prometheus := promlab.New(t, promlab.ScrapeConfig(scraped.Listener.Addr().String()))
	lab.Eventually(t, "the first scrape", func() error {
		if samples, err := prometheus.Query("load"); len(samples) != 3 {
			return fmt.Errorf("got %v, error %w", samples, err)
		}
		return nil
	})
	r.StartScaler("WEIR_PROMETHEUS_URL=" + prometheus.URL())

	const high, right, low = `load{level="high"}`, `load{level="right"}`, `load{level="low"}`
	cases := []struct {
		name    string
		queries []string
		want    int32
		reason  string
		words   string
	}{
		{"one-scales-out", []string{low, high}, 16, autoscaler.ReasonSignalsRead, ""},
		{"all-scale-in", []string{low, "scalar(" + low + ")"}, 2, autoscaler.ReasonSignalsRead, ""},
		{"one-disagrees", []string{low, right}, 8, autoscaler.ReasonSignalsRead, ""},
		{"no-data", []string{low, "absent_metric"}, 8, autoscaler.ReasonSignalMissing, "no data"},
		{"not-a-number", []string{"vector(0) / 0"}, 8, autoscaler.ReasonSignalMissing, "no data"},
		{"many-series", []string{"load"}, 8, autoscaler.ReasonSignalMissing, "3 series"},
		{"bad-query", []string{"sum(&query="}, 8, autoscaler.ReasonSignalMissing, "parse error"},
	}
	for _, c := range cases {
		r.Deployment(c.name, 8)
		r.Backlog(c.name, 2)
		r.Autoscaler(c.name, func(s *spec) {
			s.MaxReplicas = 16
			for _, query := range c.queries {
				s.Signals = append(s.Signals, v1alpha1.Signal{Query: query, Setpoint: 1})
			}
		})
	}
	for _, c := range cases {
		r.AwaitCondition(c.name, signals, c.reason, c.words)
		r.AwaitReplicas(c.name, c.want)
	}
	awaitReason(r, "one-disagrees", step.Signal)
}

func TestPrometheusThatIsDownHoldsTheSizeAndKeepsItsPassword(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 8)
	r.Backlog("orders", 1)
	r.Autoscaler("orders", func(s *spec) { s.Signals = []v1alpha1.Signal{{Query: "up", Setpoint: 1}} })
	scaler := r.StartScaler()
	r.AwaitCondition("orders", signals, autoscaler.ReasonSignalMissing, "WEIR_PROMETHEUS_URL")
	scaler.Stop()

	scaler = r.StartScaler("WEIR_PROMETHEUS_URL=http://weir:hunter2@" + lab.FreeAddress(t))
	got := r.AwaitCondition("orders", signals, autoscaler.ReasonSignalMissing, "connection refused")
	r.KeepsReplicas("orders", 8)
	if strings.Contains(got.Message+scaler.Logs(), "hunter2") {
		t.Error("the password is in status or in the log")
	}
}
