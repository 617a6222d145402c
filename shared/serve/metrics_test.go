package serve

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

func serveFamilies(t *testing.T, families Families) string {
	server := httptest.NewServer(NewMux(prometheus.NewRegistry(), nil, slog.New(slog.DiscardHandler), families))
	t.Cleanup(server.Close)
	return server.URL + "/metrics"
}

func fetch(t *testing.T, url string) error {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func TestAScrapeThatIsCutShortFails(t *testing.T) {
	gauge := &dto.MetricFamily{Name: new("good"), Type: dto.MetricType_GAUGE.Enum(), Metric: []*dto.Metric{{Gauge: &dto.Gauge{Value: new(1.0)}}}}
	empty, valueless := &dto.MetricFamily{Name: new("empty")}, &dto.MetricFamily{Name: new("bad"), Metric: []*dto.Metric{{}}}
	expect(t, serveFamilies(t, slices.Values([]*dto.MetricFamily{empty, gauge})), "", http.StatusOK, "good 1\n")
	if fetch(t, serveFamilies(t, slices.Values([]*dto.MetricFamily{gauge, valueless}))) == nil {
		t.Error("half an answer passed for a whole one")
	}
}

func TestScrapesPastTheLimitAreRefused(t *testing.T) {
	entered, release, done := make(chan struct{}, maxScrapes+1), make(chan struct{}), make(chan error)
	url := serveFamilies(t, func(func(*dto.MetricFamily) bool) {
		entered <- struct{}{}
		<-release
	})
	for range maxScrapes {
		go func() { done <- fetch(t, url) }()
		<-entered
	}
	expect(t, url, "", http.StatusServiceUnavailable, "too many")
	close(release)
	for range maxScrapes {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
	expect(t, url, "", http.StatusOK, "")
}
