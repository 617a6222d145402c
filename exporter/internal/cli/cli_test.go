package cli_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/weirscale/weir/exporter/internal/check"
	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/natslab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/internal/lab/proxy"
	"github.com/weirscale/weir/shared/buildinfo"
	"github.com/weirscale/weir/shared/reading"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const jobs = "?stream=JOBS&consumer=work"

// newBroker returns a server whose one consumer has one message waiting.
func newBroker(t *testing.T) *natslab.Server {
	t.Helper()
	server := natslab.New(t)
	js := server.Connect(t)
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "JOBS"})
	lab.Require(t, err)
	_, err = js.Publish(t.Context(), "JOBS", nil)
	lab.Require(t, err)
	// A consumer counts what is there at once, and a later message only after its confirmation.
	_, err = js.CreateConsumer(t.Context(), "JOBS", jetstream.ConsumerConfig{Durable: "work"})
	lab.Require(t, err)
	return server
}

func TestCommandLines(t *testing.T) {
	taken := proxy.New(t, lab.FreeAddress(t)).Address()
	for _, c := range []struct {
		args    string
		environ []string
		status  int
		says    string
	}{
		{"--help", nil, 0, "WEIR_QUEUE_<NAME>_URL"},
		{"--version", nil, 0, buildinfo.Version},
		{"completion bash", nil, 0, "__start_weir-exporter"},
		{"__complete check -o j", nil, 0, "json"},
		{"chek", nil, 2, "unknown command"},
		{"check -o yaml", nil, 2, "expected table or json"},
		{"check", nil, 2, "expected a queue"},
		{"", []string{"WEIR_QUEUE_A_URL=pulsar://a", "WEIR_LOG_LEVEL=loud"}, 2, "2 bad settings:\n  WEIR_LOG_LEVEL: "},
		{"", []string{"WEIR_METRICS_ADDRESS=" + taken}, 1, "WEIR_METRICS_ADDRESS: cannot listen"},
	} {
		if status, stdout, stderr := testbed.Command(t, c.environ, strings.Fields(c.args)...); status != c.status || !strings.Contains(stdout+stderr, c.says) {
			t.Errorf("%q with %v: want status %d and %q, got %d and:\n%s%s", c.args, c.environ, c.status, c.says, status, stdout, stderr)
		}
	}
}

func TestCheck(t *testing.T) {
	url := newBroker(t).URL()
	good := []string{"WEIR_QUEUE_GOOD_URL=" + url + jobs, "WEIR_BROKER_MAIN_URL=" + url, "WEIR_BROKER_MAIN_DISCOVER=JOBS/*"}
	status, stdout, _ := testbed.Command(t, good, "check")
	if status != 0 || !regexp.MustCompile(`(?m)^main/JOBS/work +nats +ok +1 +0 +- +-$`).MatchString(stdout) {
		t.Errorf("status %d:\n%s", status, stdout)
	}

	mixed := append([]string{"WEIR_QUEUE_TYPO_URL=" + url + jobs + "s", "WEIR_BROKER_DEAD_URL=nats://weir:s3cret@" + lab.FreeAddress(t)}, good...)
	status, stdout, stderr := testbed.Command(t, mixed, "check")
	for _, want := range []string{"typo\n  cause:  consumer \"works\" does not exist", "remedy: create it", "connection refused", "2 of 5 checks failed"} {
		if status != 1 || !strings.Contains(stdout+stderr, want) || strings.Contains(stdout+stderr, "s3cret") {
			t.Errorf("want status 1, %q and no password; got %d:\n%s%s", want, status, stdout, stderr)
		}
	}

	var report check.Report
	status, stdout, _ = testbed.Command(t, mixed, "check", "-o", "json")
	lab.Require(t, json.Unmarshal([]byte(stdout), &report))
	if status != 1 || report.OK || len(report.Results) != 5 || report.Results[1].Ready.Or(0) != 1 || report.Results[4].Problem.Reason != reading.ReasonNotFound {
		t.Errorf("status %d:\n%s", status, stdout)
	}
}

func TestCheckSaysWhatPushWouldSaveUntilItIsOn(t *testing.T) {
	queue := "WEIR_QUEUE_JOBS_URL=" + newBroker(t).URL() + jobs
	for setting, want := range map[string]bool{"": true, "true": false} {
		status, stdout, _ := testbed.Command(t, []string{queue, "WEIR_QUEUE_JOBS_INSTANT_WAKE=" + setting}, "check")
		if got := regexp.MustCompile(`tip: +set _INSTANT_WAKE=true.*every 40 s.*a copy of each first message`).MatchString(stdout); status != 0 || got != want {
			t.Errorf("with _INSTANT_WAKE=%s: status %d, and a tip is %t:\n%s", setting, status, got, stdout)
		}
	}
}

func TestAStalledBrokerLeavesScrapesReadinessAndOthersAlone(t *testing.T) {
	server := newBroker(t)
	front := proxy.New(t, server.Address())
	exporter := testbed.Start(t, "WEIR_QUEUE_SLOW_URL=nats://"+front.Address()+jobs, "WEIR_QUEUE_QUICK_URL="+server.URL()+jobs)
	exporter.AwaitBacklog("slow", 1, 0)
	front.Stall()
	exporter.AwaitProblem("slow", reading.ReasonUnreachable, "no answer in time")
	exporter.AwaitUp(1, 2)
	lab.Require(t, lab.Answers(exporter.MetricsURL+"/readyz")())
	front.Heal()
	exporter.AwaitUp(2, 2)
}

func TestAWholeScrapePassesPromtool(t *testing.T) {
	exporter := testbed.Start(t, "WEIR_BROKER_MAIN_URL="+newBroker(t).URL(), "WEIR_BROKER_MAIN_DISCOVER=*")
	exporter.AwaitUp(1, 1)
	text := exporter.Scrape()
	if output, err := promlab.Promtool(t, text, "check", "metrics"); err != nil || !strings.Contains(text, "go_goroutines") {
		t.Errorf("%v\n%s\n%s", err, output, text)
	}
}

func TestABrokenFileLeavesTheOldSettingsAndOthersStillChange(t *testing.T) {
	url := newBroker(t).URL() + jobs
	broken, mended := testbed.File(t, url), testbed.File(t, url+"s")
	exporter := testbed.Start(t, "WEIR_QUEUE_BROKEN_URL_FILE="+broken, "WEIR_QUEUE_MENDED_URL_FILE="+mended)
	exporter.AwaitUp(1, 2)
	testbed.Rewrite(t, broken, "nats://weir:s3c/ret@host")
	exporter.AwaitLog("WEIR_QUEUE_BROKEN_URL_FILE: the URL has a # or an @ out of place")
	testbed.Rewrite(t, mended, url)
	exporter.AwaitUp(2, 2)
	exporter.AssertHidden("s3c", "broken")
}
