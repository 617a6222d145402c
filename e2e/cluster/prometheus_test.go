//go:build e2e

package cluster

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
)

// startPrometheus scrapes every endpoint of the chart's Service. Discovery is served from
// here, since Debian builds Prometheus without Kubernetes' own. Scrapes go through the
// API server, since the pods of a named cluster may be out of this machine's reach.
func (s *site) startPrometheus(t *testing.T) *promlab.Server {
	t.Helper()
	apiServer, err := url.Parse(s.config.Host)
	lab.Require(t, err)
	transport, err := rest.TransportFor(s.config)
	lab.Require(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /targets", s.serveTargets)
	mux.Handle("GET /api/v1/namespaces/"+s.Namespace+"/pods/{pod}/proxy/metrics", &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(apiServer) },
		Transport:    transport,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return promlab.New(t, `
global: {scrape_interval: 2s}
scrape_configs:
  - job_name: weir
    honor_labels: true
    http_sd_configs: [{url: "`+server.URL+`/targets", refresh_interval: 1s}]
`)
}

func (s *site) serveTargets(w http.ResponseWriter, r *http.Request) {
	list, err := s.client.DiscoveryV1().EndpointSlices(s.Namespace).List(r.Context(), metav1.ListOptions{LabelSelector: "kubernetes.io/service-name=weir"})
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	groups := []group{}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			for _, port := range slice.Ports {
				instance := fmt.Sprint(endpoint.TargetRef.Name, ":", *port.Port)
				groups = append(groups, group{[]string{r.Host}, map[string]string{
					"__metrics_path__": "/api/v1/namespaces/" + s.Namespace + "/pods/" + instance + "/proxy/metrics",
					"instance":         instance, "namespace": s.Namespace, "container": *port.Name,
				}})
			}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(groups) // Prometheus asks again
}

// answers returns a check that passes when a query gives a number.
func answers(prometheus *promlab.Server, query string) func() error {
	return func() error {
		samples, err := prometheus.Query(query)
		if err == nil && !slices.ContainsFunc(samples, func(s promlab.Sample) bool { return !math.IsNaN(s.Value) }) {
			err = fmt.Errorf("no data for %s", query)
		}
		return err
	}
}

var labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)

// dashboardQueries returns the panels' and the variables' queries, with every variable set to All.
func dashboardQueries(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile(inRepository(t, "charts/weir/files/dashboard.json"))
	lab.Require(t, err)
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Query, AllValue string }
		}
		Panels []struct {
			Targets []struct{ Expr string }
		}
	}
	lab.Require(t, json.Unmarshal(text, &dashboard))
	var queries []string
	variables := map[string]string{"__rate_interval": "1m"}
	for _, variable := range dashboard.Templating.List {
		variables[variable.Name] = variable.AllValue
		if match := labelValues.FindStringSubmatch(variable.Query); match != nil {
			// Series that lack the label fall into the group that is taken away.
			queries = append(queries, fmt.Sprintf("count by (%s) (%s) unless vector(0)", match[2], match[1]))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for i, query := range queries {
		queries[i] = os.Expand(query, func(name string) string { return variables[name] })
	}
	return queries
}

func (r *release) prometheusAnswers(t *testing.T) {
	for _, name := range []string{"exporter", "scaler"} {
		lab.Eventually(t, "both pods to be scraped", answers(r.prometheus, fmt.Sprintf(`sum(up{container=%q}) == 2`, name)))
	}
	queries := dashboardQueries(t)
	alerts, err := os.ReadFile(inRepository(t, "charts/weir/files/alerts.yaml"))
	lab.Require(t, err)
	selectors := regexp.MustCompile(`weir_\w+(\{.*?\})?`).FindAllString(string(alerts), -1)
	if len(queries) == 0 || len(selectors) == 0 {
		t.Fatalf("found %d dashboard queries and %d series in alerts", len(queries), len(selectors))
	}
	for _, query := range slices.Concat(queries, selectors) {
		// A panel shows a range, so a value at any time of the test counts.
		if err := answers(r.prometheus, "max_over_time(("+query+")[30m:2s])")(); err != nil {
			t.Error(err)
		}
	}
	t.Logf("%d dashboard queries and %d series of the alerts were asked for", len(queries), len(selectors))
}
