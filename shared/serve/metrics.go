package serve

import (
	"iter"
	"log/slog"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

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

// Families makes the metrics of many queues or objects, one family at a time. A registry
// would hold all their series at once, and that peak would set the resident size.
type Families = iter.Seq[*dto.MetricFamily]

// scrape stands in for promhttp's handler, which cannot write a family before it has them all.
func scrape(registry prometheus.Gatherer, large []Families, log *slog.Logger) http.HandlerFunc {
	running := make(chan struct{}, maxScrapes)
	return func(w http.ResponseWriter, request *http.Request) {
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
		default:
			http.Error(w, "too many scrapes at once", http.StatusServiceUnavailable)
			return
		}
		gathered, err := registry.Gather()
		if err != nil {
			log.Error("some metrics could not be gathered", "error", err)
		}
		format := expfmt.NegotiateAccept(request.Header, expfmt.DefaultAcceptedFormats()...)
		w.Header().Set("Content-Type", string(format))
		encoder := expfmt.NewEncoder(w, format)
		for _, families := range append([]Families{slices.Values(gathered)}, large...) {
			for family := range families {
				if len(family.GetMetric()) == 0 {
					continue
				}
				if err := encoder.Encode(family); err != nil {
					log.Error("a scrape was cut short", "error", err)
					panic(http.ErrAbortHandler) // An answer that ends well would pass for a whole one.
				}
			}
		}
	}
}
