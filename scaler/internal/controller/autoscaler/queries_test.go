package autoscaler_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

// scraping returns a Prometheus, and a function that sets what it scrapes.
func scraping(t *testing.T) (*promlab.Server, func(text string)) {
	var served atomic.Value
	served.Store("")
	target := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, served.Load()) }))
	t.Cleanup(target.Close)
	return promlab.New(t, promlab.ScrapeConfig(target.Listener.Addr().String())), func(text string) { served.Store(text) }
}

// inTheDocs returns a YAML block of docs/prometheus.md.
func inTheDocs(t *testing.T, index int) []byte {
	page, err := os.ReadFile("../../../../docs/prometheus.md")
	lab.Require(t, err)
	block, _, _ := strings.Cut(strings.Split(string(page), "```yaml\n")[index+1], "```")
	return []byte(block)
}

func createFromTheDocs(r *rig.Rig, index int, edit func(*spec)) {
	var object v1alpha1.QueueAutoscaler
	lab.Require(r.T, yaml.UnmarshalStrict(inTheDocs(r.T, index), &object))
	object.Spec.WarmUp, object.Spec.IdleAfter, object.Spec.ScaleDownDelay = v1alpha1.NewDuration(0), v1alpha1.NewDuration(0), v1alpha1.NewDuration(0)
	edit(&object.Spec)
	r.Deployment(object.Name, 0)
	r.Create(&object)
}

// kafka is the Kafka exporter's series, from each partition's end and committed offset.
func kafka(partitions ...[2]int) (text string) {
	for i, offsets := range partitions {
		lag := offsets[0] - offsets[1]
		if offsets[1] < 0 {
			lag = -1
		}
		text += fmt.Sprintf(`kafka_topic_partition_current_offset{partition="%[1]d",topic="clicks"} %[2]d
kafka_consumergroup_current_offset{consumergroup="clicks",partition="%[1]d",topic="clicks"} %[3]d
kafka_consumergroup_lag{consumergroup="clicks",partition="%[1]d",topic="clicks"} %[4]d
`, i, offsets[0], offsets[1], lag)
	}
	return text
}

func awaitBacklog(r *rig.Rig, name string, want int64) {
	r.T.Helper()
	r.AwaitStatus(name, fmt.Sprint("a backlog of ", want), func(s v1alpha1.QueueAutoscalerStatus) bool {
		r.Clock.Step(time.Second) // A backlog alone is written late.
		return s.Backlog != nil && *s.Backlog == want
	})
}

func TestKafkaThroughTheQueriesInTheDocs(t *testing.T) {
	r := rig.New(t)
	prometheus, serve := scraping(t)
	r.StartScaler("WEIR_PROMETHEUS_URL=" + prometheus.URL())
	createFromTheDocs(r, 0, func(s *spec) { s.MaxReplicas = 50 })
	r.AwaitCondition("clicks", v1alpha1.ConditionReady, string(reading.ReasonQueryFailed), "no data")

	serve(kafka([2]int{100, 100}, [2]int{0, -1}))
	awaitBacklog(r, "clicks", 0)
	r.AwaitCondition("clicks", v1alpha1.ConditionThroughputKnown, diagnose.Counters)
	serve(kafka([2]int{101, 100}, [2]int{5, -1}))
	awaitBacklog(r, "clicks", 2)
	serve(kafka([2]int{90_000, 100}, [2]int{5, 5}))
	r.AwaitReplicas("clicks", 12)

	serve("")
	r.AwaitCondition("clicks", v1alpha1.ConditionReady, string(reading.ReasonQueryFailed), "no data")
	r.Clock.Step(time.Hour)
	r.KeepsReplicas("clicks", 12)
	serve(kafka([2]int{90_000, 90_000}, [2]int{5, 5}))
	r.AwaitReplicas("clicks", 0)
}

func TestAnswersThatAreNoCount(t *testing.T) {
	r := rig.New(t)
	prometheus, serve := scraping(t)
	// A sample with a time of its own gets no mark when it goes stale.
	serve(fmt.Sprintf("fresh 1.5\nold 0 %d\n", time.Now().Add(-150*time.Second).UnixMilli()))
	lab.Eventually(t, "the old sample", func() error {
		if samples, err := prometheus.Query("old"); len(samples) != 1 {
			return fmt.Errorf("got %v, error %w", samples, err)
		}
		return nil
	})
	r.StartScaler("WEIR_PROMETHEUS_URL=" + prometheus.URL())
	failed := string(reading.ReasonQueryFailed)
	for _, c := range []struct {
		name          string
		queries       v1alpha1.QueueQueries
		reason, words string
		want          int32
	}{
		{"stale", v1alpha1.QueueQueries{Ready: "old"}, failed, "last 2 minutes", 8},
		{"negative", v1alpha1.QueueQueries{Ready: "-fresh"}, failed, "negative", 8},
		{"no-in-flight", v1alpha1.QueueQueries{Ready: "fresh", InFlight: "old"}, autoscaler.ReasonActive, "prometheus.inFlight is unknown", 8},
		{"a-rate", v1alpha1.QueueQueries{Ready: "fresh", InFlight: "1", Arrivals: "rate(fresh[1m])"}, autoscaler.ReasonActive, "running total", 3},
	} {
		r.Deployment(c.name, 8)
		r.Autoscaler(c.name, func(s *spec) { s.Queues[0].Prometheus = &c.queries })
		r.AwaitCondition(c.name, v1alpha1.ConditionReady, c.reason, c.words)
		r.AwaitReplicas(c.name, c.want)
	}
}

func TestASignalAloneWakesFromZeroThroughALogin(t *testing.T) {
	r := rig.New(t)
	prometheus, serve := scraping(t)
	certs := lab.NewCertificates(t)
	gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if in.Header.Get("Authorization") != "Bearer hunter2-new" || in.Header.Get("X-Scope-OrgID") != "shop" {
			http.Error(out, "no", http.StatusUnauthorized)
			return
		}
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: prometheus.Address}).ServeHTTP(out, in)
	}))
	gateway.TLS = certs.ServerConfig()
	gateway.TLS.ClientAuth = tls.RequireAndVerifyClientCert
	gateway.StartTLS()
	t.Cleanup(gateway.Close)
	dir := t.TempDir()
	for name, path := range map[string]string{"ca.crt": certs.CA.CertFile, "tls.crt": certs.Client.CertFile, "tls.key": certs.Client.KeyFile} {
		lab.Require(t, os.Symlink(path, filepath.Join(dir, name)))
	}
	write := func(name, text string) { lab.Require(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	write("http-config.yaml", string(inTheDocs(t, 2)))
	write("token", "hunter2-old\n")
	scaler := r.StartScaler("WEIR_PROMETHEUS_URL="+gateway.URL, "WEIR_PROMETHEUS_CONFIG_FILE="+filepath.Join(dir, "http-config.yaml"))

	createFromTheDocs(r, 1, func(s *spec) { s.Signals[0].Query = "requests" })
	refused := r.AwaitCondition("api", signals, autoscaler.ReasonSignalMissing, "401")
	write("token", "hunter2-new\n")
	serve("requests 250\n")
	r.AwaitReplicas("api", 3)
	serve("requests 0\n")
	r.AwaitReplicas("api", 0)
	if strings.Contains(refused.Message+scaler.Logs(), "hunter2") {
		t.Error("the token is in status or in the log")
	}
}

func TestUncountedMessagesWakeOneWorkerAndRemoveNone(t *testing.T) {
	r := rig.New(t)
	r.StartScaler()
	for name, size := range map[string]int32{"asleep": 0, "awake": 5} {
		r.Deployment(name, size)
		r.Publish(name, reading.Measures{InFlight: reading.Known[int64](0)})
		r.Autoscaler(name)
	}
	r.AwaitReplicas("asleep", 1)
	awaitReason(r, "awake", step.PartialReading)
}

func TestJobsForLaterKeepNoWorker(t *testing.T) {
	r := rig.New(t)
	r.Deployment("mail", 1)
	measures := rig.Counts(0, 0)
	measures.Delayed, measures.LongDelays = reading.Known[int64](5), true
	r.Publish("mail", measures)
	r.Autoscaler("mail")
	r.StartScaler()
	r.AwaitReplicas("mail", 0)
}
