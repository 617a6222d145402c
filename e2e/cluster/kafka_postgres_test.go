//go:build e2e && frameworks

package cluster

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kafkalab"
	"github.com/weirscale/weir/internal/lab/pglab"
)

func TestFrameworksOnKafkaAndPostgreSQL(t *testing.T) {
	// Nothing starts unless one of the two is picked.
	var y *yard
	var kafka *kafkalab.Cluster
	var postgres *pglab.Server
	var database string
	start := sync.OnceFunc(func() {
		s := newSite(t)
		s.must(t, "kubectl", "", "label", "--overwrite", "namespace", s.Namespace, "pod-security.kubernetes.io/enforce=privileged")
		kafka, postgres = kafkalab.New(t, kafkalab.Options{Host: s.Host}), pglab.New(t)
		database = strings.Replace(postgres.URL(pglab.Admin), postgres.Address, s.expose(t, postgres.Address), 1)
		page, err := os.ReadFile(inRepository(t, "docs/postgres.md"))
		lab.Require(t, err)
		query := regexp.MustCompile("(?s)### River.*?```sql\n(.*?)```").FindSubmatch(page)[1]
		y = &yard{site: s, history: s.recordHistory(t), runtimes: filepath.Join(releaseTool(t, "java", "java"), "../../..")}
		s.installGuarded(t, fill(t, "kafka-postgres-values.yaml", struct{ Kafka, Postgres, Query string }{kafka.URL(), database, string(query)}))
		y.prometheus = s.startPrometheus(t)
	})

	springKafka := func(t *testing.T, _ *yard, w shipped) launch {
		made, err := queues.OnKafka(kafka, w.name, 6, "latest")
		java := releaseTool(t, "java", "java")
		return launch{
			queue: queue{lab.Own(t, made, err), map[string]string{"SPRING_KAFKA_BOOTSTRAPSERVERS": kafka.Addresses()}}, key: w.name + "/" + w.name,
			command: []string{java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", filepath.Join(java, "../../spring-kafka/target/worker.jar")},
		}
	}
	river := func(t *testing.T, _ *yard, w shipped) launch {
		made, err := queues.OnRiver(t.Context(), postgres.URL(pglab.Admin), w.name)
		return launch{queue: queue{lab.Own(t, made, err), map[string]string{"DATABASE_URL": database}}, command: []string{inRepository(t, "bin/e2e/river")}}
	}
	for _, run := range []struct {
		shipped
		meanJob   time.Duration
		perSecond float64
	}{
		{shipped{name: "spring-kafka", broker: "kafka", start: springKafka}, 400 * time.Millisecond, 5},
		{shipped{name: "river", broker: "postgres", start: river}, 8 * time.Second, 1},
	} {
		t.Run(run.name, func(t *testing.T) {
			start()
			t.Parallel()
			f := y.deploy(t, run.shipped, 0)
			y.autoscale(t, f, run.shipped, frameworkTarget)
			// A group with no commits gets a pod, which makes them, before it may sleep.
			if run.broker == "kafka" {
				f.await(t, "a pod for the new group", func() bool { return f.hadReason("KeepsOffsets") })
			}
			wakesTwice(t, f, run.meanJob, run.perSecond)
		})
	}
}

// wakesTwice sends a sleeping fleet four seconds' worth of jobs at once and then a steady load, and does it all again.
func wakesTwice(t *testing.T, f *shippedFleet, meanJob time.Duration, perSecond float64) {
	const loadLasts = 90 * time.Second
	random := rand.New(rand.NewPCG(*seed, 2))
	publish := func() {
		lab.Require(t, f.Publish(t.Context(), 1, time.Duration((0.5+random.Float64())*float64(meanJob))))
	}
	sleeps := func() {
		f.await(t, "zero replicas and no pod", func() bool { return f.hasSize(0)() == nil && f.noPods() })
	}
	sleeps()
	for range 2 {
		for range int(4 * perSecond) {
			publish()
		}
		for began := time.Now(); time.Since(began) < loadLasts; publish() {
			time.Sleep(time.Duration(random.ExpFloat64() / perSecond * float64(time.Second)))
		}
		sleeps()
		lab.Eventually(t, "every job in the pods' logs", f.finishedAll)
	}
	jobs := len(f.Published())
	onTime, cutShort := percentOnTime(f.firstWaits(), jobs), len(f.events(job.Started))-len(f.events(job.Finished))
	t.Logf("%d jobs, %.1f%% on time, the longest wait %s, %d cut short, %d run twice, %.0f pod-seconds, the sizes %v",
		jobs, onTime, slices.Max(f.firstWaits()).Round(time.Second), cutShort, len(f.events(job.Finished))-jobs, f.podSeconds(), f.sizes())
	if onTime < 95 || cutShort > 0 || slices.Max(f.sizes()) < 2 {
		t.Errorf("want 95%% on time, no job cut short, and several pods\n%s", f.timeline())
	}
}
