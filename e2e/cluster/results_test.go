//go:build e2e && frameworks

package cluster

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/e2e/internal/queues"
)

// reported is the part of `weir-scaler report` that the workers' logs can check.
type reported struct {
	Messages  struct{ OnTime, Late, Unknown float64 }
	PodHours  float64
	Simulated struct {
		PodHours float64
		Problem  string
	}
}

func (r reported) started() float64 { return r.Messages.OnTime + r.Messages.Late + r.Messages.Unknown }

func (r reported) percent(messages float64) float64 { return 100 * messages / max(r.started(), 1) }

// report asks Prometheus about a fleet since it got its autoscaler.
func (y *yard) report(t *testing.T, f *shippedFleet) reported {
	t.Helper()
	since := (time.Since(f.began) + time.Minute).Truncate(time.Minute)
	command := exec.CommandContext(t.Context(), inRepository(t, "bin/e2e/weir-scaler"), "report", f.Name,
		"--prometheus", y.prometheus.URL(), "--since", fmt.Sprint(since.Minutes(), "m"), "--step", "4s", "--output", "json")
	text, err := command.CombinedOutput()
	var reports []reported
	if err != nil || json.Unmarshal(text, &reports) != nil || len(reports) != 1 {
		t.Fatalf("report: %v: %s", err, text)
	}
	return reports[0]
}

// checkReport compares what Weir counted with the share that the workers logged as late.
func checkReport(t *testing.T, w shipped, r reported, loggedLate, podSeconds float64) {
	t.Helper()
	// Parts of a message are counted, and the logs have whole ones.
	const rounding = 1
	late, unknown := r.percent(r.Messages.Late), r.percent(r.Messages.Unknown)
	if w.showsWaits && (unknown >= 5 || math.Abs(late-loggedLate) > 3) || !w.showsWaits && (loggedLate < late-rounding || loggedLate > late+unknown+rounding) {
		t.Errorf("%.1f%% were late, and the report has %.1f%% late and %.1f%% unknown", loggedLate, late, unknown)
	}
	if got := r.PodHours * time.Hour.Seconds(); math.Abs(got/podSeconds-1) > 0.2 {
		t.Errorf("the pods took %.0f s, and the report has %.0f", podSeconds, got)
	}
}

// forecastsFromADryRun gives two fleets the same load. A stand-in for an HPA scales one beside a dry run, and Weir the other.
func (y *yard) forecastsFromADryRun(t *testing.T) {
	var fleets []*shippedFleet
	var playing sync.WaitGroup
	for _, w := range []shipped{{name: "dry-run", setting: "dryRun: true"}, {name: "dry-run-twin"}} {
		w.broker, w.start = "nats", goWorkerOnNATS
		f := y.deploy(t, w, 0)
		y.autoscale(t, f, w, frameworkTarget)
		fleets = append(fleets, f)
		playing.Go(func() { publishLoad(t, f, 1, func() {}) })
	}
	beside, twin := fleets[0], fleets[1]
	go y.scaleAsAnHPA(t, beside)
	playing.Wait()
	for _, f := range fleets {
		f.await(t, "the jobs", func() bool { return f.finishedAll() == nil })
	}
	twin.await(t, "no pod", func() bool { return twin.hasSize(0)() == nil && twin.noPods() })

	r := y.report(t, beside)
	forecast, took := r.Simulated.PodHours*time.Hour.Seconds(), twin.podSeconds()
	t.Logf("The stand-in took %.0f pod-seconds. Weir was forecast to take %.0f, and took %.0f.", r.PodHours*time.Hour.Seconds(), forecast, took)
	if math.Abs(forecast/took-1) > 0.2 {
		t.Errorf("the forecast is over 20%% off. %s\n%s\n%s", r.Simulated.Problem, beside.timeline(), twin.timeline())
	}
	y.must(t, "kubectl", "", "delete", "deployment/"+beside.Name)
}

// scaleAsAnHPA asks every 15 s for a pod for each 5 unfinished jobs, and keeps the highest answer of 5 minutes.
func (y *yard) scaleAsAnHPA(t *testing.T, f *shippedFleet) {
	const period, perPod, window = 15 * time.Second, 5, 20
	var answers []int
	for ticks := time.Tick(period); t.Context().Err() == nil; <-ticks {
		answers = append(answers, (len(f.Published())-len(f.events(job.Finished))+perPod-1)/perPod)
		replicas := slices.Max(answers[max(len(answers)-window, 0):])
		// A write that fails is made again in the next period.
		_, _ = y.run(t.Context(), "kubectl", "", "scale", "deployment/"+f.Name, fmt.Sprint("--replicas=", replicas))
	}
}

func goWorkerOnNATS(t *testing.T, y *yard, w shipped) launch {
	return launch{queue: y.brokers.onNATS(t, w.name), key: w.name + "/" + queues.Consumer}
}
