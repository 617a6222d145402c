package serve

import (
	"io"
	"log/slog"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus"
)

// NewMux serves /metrics, /healthz and /readyz. Add other handlers to it.
// Ready says why the program is not ready, or returns nil; a nil ready is always so.
func NewMux(registry prometheus.Gatherer, ready func() error, log *slog.Logger, large ...Families) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", gzhttp.GzipHandler(scrape(registry, large, log)))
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
