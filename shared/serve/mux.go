package serve

import (
	"io"
	"log/slog"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirscale/weir/shared/buildinfo"
	"github.com/weirscale/weir/shared/settings"
)

// maxScrapes bounds the memory that scrapes take. More at once get a 503.
const maxScrapes = 8

// NewRegistry returns a registry with the Go and process collectors and weir_PROGRAM_build_info.
func NewRegistry(program settings.Program) *prometheus.Registry {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name:        "weir_" + string(program) + "_build_info",
		Help:        "Always 1. The label gives the version.",
		ConstLabels: prometheus.Labels{"version": buildinfo.Version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// NewMux serves /metrics, /healthz and /readyz. Add other handlers to it.
// Ready says why the program is not ready, or returns nil; a nil ready is always so.
func NewMux(metrics prometheus.Gatherer, ready func() error, log *slog.Logger) *http.ServeMux {
	mux := http.NewServeMux()
	// With promhttp's own gzip, compressing would be half of a large scrape.
	mux.Handle("GET /metrics", gzhttp.GzipHandler(promhttp.HandlerFor(metrics, promhttp.HandlerOpts{
		ErrorLog:            slog.NewLogLogger(log.Handler(), slog.LevelError),
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: maxScrapes,
		DisableCompression:  true,
	})))
	mux.Handle("GET /healthz", probe(nil))
	mux.Handle("GET /readyz", probe(ready))
	return mux
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if check != nil {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}
