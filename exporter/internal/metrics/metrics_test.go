package metrics

import (
	"flag"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirscale/weir/exporter/internal/poll"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/serve"
)

var update = flag.Bool("update", false, "rewrite the golden file")

const golden = "testdata/metrics.txt"

type memory struct {
	states      []poll.State
	discoveries []poll.Discovery
}

func (m memory) States() []poll.State          { return m.states }
func (m memory) Discoveries() []poll.Discovery { return m.discoveries }

func handler(m memory) http.Handler {
	registry := prometheus.NewRegistry()
	RequestCounter(registry)("main", reading.RabbitMQ, "queues.totals")
	return serve.NewMux(registry, nil, slog.New(slog.DiscardHandler), Export(registry, m))
}

func scrape(t testing.TB, from http.Handler, encoding string) string {
	request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", encoding)
	from.ServeHTTP(response, request)
	return response.Body.String()
}

func state(queue string, system reading.System, measures reading.Measures) poll.State {
	s := poll.State{Reading: reading.Reading{Queue: queue, System: system, Measures: measures}, LastSuccess: time.Now()}
	if n := measures.Completions.Or(0); n > 0 {
		s.Waits = poll.Waits{Count: n, Seconds: 7.125 * float64(n), AtMost: [...]int64{n / 4, n / 3, n / 2, n - 3, n - 2, n - 1, n}}
	}
	return s
}

func everything(n int64) reading.Measures {
	known := reading.Known[int64]
	return reading.Measures{
		Ready: known(n), InFlight: known(1), Arrivals: known(70 * n), Completions: known(67 * n), Consumers: known(4), IdleWorkers: known(3),
		OldestUnixMilli: known(time.Now().UnixMilli() - 1500),
	}
}

func TestTheMetricsMatchTheGoldenFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		zero := reading.Known[int64](0)
		down, pending := state("down", reading.NATS, reading.Measures{}), poll.State{}
		down.Problem.Reason = reading.ReasonStale
		pending.Reading = reading.Reading{Queue: "pending", System: reading.NATS, Problem: reading.Problem{Reason: reading.ReasonPending}}
		got := scrape(t, handler(memory{
			states: []poll.State{
				down,
				state("mail", reading.SQS, reading.Measures{Ready: zero, InFlight: zero, Delayed: reading.Known[int64](5)}),
				state("main/a \"quoted\"\nname", reading.RabbitMQ, everything(2)),
				pending,
			},
			discoveries: []poll.Discovery{{Broker: "main", System: reading.RabbitMQ, Queues: 1, Dropped: 2}},
		}), "")
		if *update {
			lab.Require(t, os.WriteFile(golden, []byte(got), 0o600))
		}
		want, err := os.ReadFile(golden)
		lab.Require(t, err)
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("run with -update if this is meant (-want +got):\n%s", diff)
		}
	})
}

func TestPromtoolAcceptsTheGoldenFile(t *testing.T) {
	text, err := os.ReadFile(golden)
	lab.Require(t, err)
	if output, err := promlab.Promtool(t, string(text), "check", "metrics"); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestManyQueuesGetOneBucketEach(t *testing.T) {
	var m memory
	for i := range detailedQueues + 1 {
		m.states = append(m.states, state(strconv.Itoa(i), reading.NATS, everything(1)))
	}
	text := scrape(t, handler(m), "")
	if series := strings.Count(text, "\nweir_queue_wait_seconds"); series != 4*len(m.states) ||
		!strings.Contains(text, `weir_queue_wait_seconds_bucket{queue="7",system="nats",le="30"} 64`) {
		t.Errorf("%d series for %d queues", series, len(m.states))
	}
}

// BenchmarkScrape includes the compression that Prometheus asks for.
func BenchmarkScrape(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			var m memory
			for i := range size {
				m.states = append(m.states, state("main/orders-"+strconv.Itoa(i), reading.RabbitMQ, everything(int64(i))))
			}
			from := handler(m)
			b.ReportAllocs()
			for b.Loop() {
				scrape(b, from, "gzip")
			}
		})
	}
}
