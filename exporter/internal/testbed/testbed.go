// Package testbed runs the whole exporter inside a test, as a user would configure it.
package testbed

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/weirscale/weir/exporter/internal/cli"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
	"github.com/weirscale/weir/shared/stream"
)

// Exporter is a running exporter and a scaler's end of its stream.
type Exporter struct {
	*stream.Follower
	// MetricsURL is the base of /metrics and /readyz.
	MetricsURL string

	t      testing.TB
	logs   lab.LogBuffer
	wanted sync.Map
}

// Start runs an exporter with these variables until the test ends.
func Start(t testing.TB, environ ...string) *Exporter {
	t.Helper()
	metrics, watch := lab.FreeAddress(t), lab.FreeAddress(t)
	e := &Exporter{t: t, MetricsURL: "http://" + metrics}
	e.Follower = stream.NewFollower(watch, slog.New(slog.DiscardHandler), func(string) {})
	environ = append(environ, settings.MetricsAddress+"="+metrics, settings.WatchAddress+"="+watch)

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	exited := make(chan struct{})
	running.Go(func() {
		defer close(exited)
		if status := cli.Main(ctx, nil, environ, &e.logs, &e.logs); status != 0 {
			t.Errorf("the exporter exited with status %d", status)
		}
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
		if t.Failed() {
			t.Logf("the exporter's log:\n%s", e.Logs())
		}
	})
	lab.Eventually(t, "the exporter is ready", func() error {
		select {
		case <-exited:
			t.FailNow()
		default:
		}
		return lab.Answers(e.MetricsURL + "/readyz")()
	})
	running.Go(func() { e.Run(ctx) })
	return e
}

// QueueEnv returns WEIR_QUEUE_NAME_ before each of the settings, such as "URL=nats://".
func QueueEnv(name string, given ...string) []string {
	environ := make([]string, len(given))
	for i, setting := range given {
		environ[i] = "WEIR_QUEUE_" + name + "_" + setting
	}
	return environ
}

// Want asks for a queue as a scaler would.
func (e *Exporter) Want(want stream.Want) {
	e.wanted.Store(want.Queue, true)
	e.Follower.Want(want)
}

// Latest returns a queue's reading, asking for the queue if the test has not.
func (e *Exporter) Latest(queue string) reading.Reading {
	if _, wanted := e.wanted.Load(queue); !wanted {
		e.Want(stream.Want{Queue: queue})
	}
	latest, _ := e.Reading(queue)
	return latest
}

// Await waits for a reading that passes test, and returns it.
func (e *Exporter) Await(queue, what string, test func(reading.Reading) bool) reading.Reading {
	e.t.Helper()
	var latest reading.Reading
	lab.Eventually(e.t, queue+": "+what, func() error {
		if latest = e.Latest(queue); !test(latest) {
			return fmt.Errorf("the reading is %+v", latest)
		}
		return nil
	})
	return latest
}

// AwaitBacklog waits for these counts.
func (e *Exporter) AwaitBacklog(queue string, ready, inFlight int64) reading.Reading {
	e.t.Helper()
	return e.Await(queue, fmt.Sprintf("%d ready and %d in flight", ready, inFlight), func(r reading.Reading) bool {
		return r.Ready == reading.Known(ready) && r.InFlight == reading.Known(inFlight)
	})
}

// AwaitProblem waits for a problem whose message has text, and checks that it comes with a remedy and no numbers.
func (e *Exporter) AwaitProblem(queue string, reason reading.Reason, text string) {
	e.t.Helper()
	r := e.Await(queue, fmt.Sprintf("%s with %q", reason, text), func(r reading.Reading) bool {
		return r.Problem.Reason == reason && strings.Contains(r.Problem.Message, text)
	})
	if r.Problem.Remedy == "" || r.Measures != (reading.Measures{}) {
		e.t.Errorf("want a remedy and no measures, got %+v", r)
	}
}

// Scrape returns the text of /metrics.
func (e *Exporter) Scrape() string {
	e.t.Helper()
	text, err := lab.Get(e.MetricsURL + "/metrics")
	lab.Require(e.t, err)
	return text
}

// Sum adds up the series of a metric that have every one of labels, such as `queue="a"`, and counts them.
func (e *Exporter) Sum(metric string, labels ...string) (sum float64, series int) {
	e.t.Helper()
	for line := range strings.Lines(e.Scrape()) {
		lacks := func(label string) bool { return !strings.Contains(line, label) }
		if !strings.HasPrefix(line, metric+"{") || slices.ContainsFunc(labels, lacks) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
		lab.Require(e.t, err)
		sum, series = sum+value, series+1
	}
	return sum, series
}

// Requests returns how many requests of one kind the exporter has made.
func (e *Exporter) Requests(call string) int {
	e.t.Helper()
	sum, _ := e.Sum("weir_broker_requests_total", `call="`+call+`"`)
	return int(sum)
}

// AwaitRequests waits until the exporter has made more requests of one kind.
func (e *Exporter) AwaitRequests(call string, more int) {
	e.t.Helper()
	goal := e.Requests(call) + more
	lab.Eventually(e.t, fmt.Sprintf("%d more of %s", more, call), func() error {
		if made := e.Requests(call); made < goal {
			return fmt.Errorf("%d of %d", made, goal)
		}
		return nil
	})
}

// AwaitUp waits until exactly total queues are exported, and up of them are up.
func (e *Exporter) AwaitUp(up, total int) {
	e.t.Helper()
	lab.Eventually(e.t, fmt.Sprintf("%d of %d queues are up", up, total), func() error {
		if sum, series := e.Sum("weir_queue_up"); int(sum) != up || series != total {
			return fmt.Errorf("%v of %d", sum, series)
		}
		return nil
	})
}

// Logs returns all that the exporter has written.
func (e *Exporter) Logs() string { return e.logs.String() }

// AwaitLog waits for text in the log.
func (e *Exporter) AwaitLog(text string) {
	e.t.Helper()
	lab.Eventually(e.t, "the log has "+text, func() error {
		if !strings.Contains(e.Logs(), text) {
			return os.ErrNotExist
		}
		return nil
	})
}

// AssertHidden fails the test if secret is in the log, the metrics or a queue's reading.
func (e *Exporter) AssertHidden(secret, queue string) {
	e.t.Helper()
	if all := fmt.Sprint(e.Logs(), e.Scrape(), e.Latest(queue)); strings.Contains(all, secret) {
		e.t.Errorf("%q is revealed in:\n%s", secret, all)
	}
}

// Command runs weir-exporter with arguments to its end.
func Command(t testing.TB, environ []string, args ...string) (status int, stdout, stderr string) {
	var out, errs lab.LogBuffer
	status = cli.Main(t.Context(), args, environ, &out, &errs)
	return status, out.String(), errs.String()
}

// File writes a new file and returns its path.
func File(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	Rewrite(t, path, content)
	return path
}

// Rewrite replaces a file in one step, as Kubernetes does a mounted Secret.
func Rewrite(t testing.TB, path, content string) {
	t.Helper()
	lab.Require(t, os.WriteFile(path+".new", []byte(content), 0o600))
	lab.Require(t, os.Rename(path+".new", path))
}
