package report

import (
	"bytes"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/scaler/internal/input/promql"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/shared/reading"
)

// past is four hours of scrapes, one a minute.
type past struct {
	start time.Time
	text  strings.Builder
}

const minutes = 240

func (p *past) at(minute int) time.Time { return p.start.Add(time.Duration(minute) * time.Minute) }

// add writes a series from one minute to another. Its value is a function of the minutes since the first.
func (p *past) add(metric, labels string, first, last int, value func(minutes float64) float64) {
	for minute := first; minute <= last; minute++ {
		fmt.Fprintf(&p.text, "%s%s{namespace=\"shop\",%s} %g %d\n", prefix, metric, labels, value(float64(minute-first)), p.at(minute).Unix())
	}
}

func fixed(value float64) func(float64) float64 { return func(float64) float64 { return value } }

func perMinute(rise float64) func(float64) float64 {
	return func(minutes float64) float64 { return rise * minutes }
}

func (p *past) serve(t *testing.T) promql.Tenant {
	t.Helper()
	file := filepath.Join(t.TempDir(), "past.txt")
	lab.Require(t, os.WriteFile(file, []byte(p.text.String()+"# EOF\n"), 0o600))
	// Series end with no marker in such a file, so Prometheus must not carry a value on.
	client, err := promql.NewClient(promlab.WithHistory(t, file, "--query.lookback-delta=30s").URL(), nil, func(string) bool { return true })
	lab.Require(t, err)
	return client.For("")
}

// addOrders has 10 pods, 6 of them at work, and 100 messages a minute. Nothing is scraped in the third
// hour, and another leader takes over after it. In the ten minutes from minute 60, half are late.
func (p *past) addOrders() {
	for _, leader := range []struct {
		labels      string
		first, last int
	}{{`name="env:orders",pod="a"`, 0, 120}, {`name="env:orders",pod="a",job="again"`, 0, 120}, {`name="env:orders",pod="b"`, 180, minutes}} {
		add := func(metric, more string, value func(float64) float64) {
			p.add(metric, leader.labels+more, leader.first, leader.last, value)
		}
		late := func(minutes float64) float64 { return 50 * min(max(minutes-60, 0), 10) }
		add("pod_seconds_total", "", perMinute(600))
		add("busy_seconds_total", "", perMinute(360))
		add("current_replicas", "", func(minutes float64) float64 { return 10 + late(minutes)/50 })
		add("messages_started_total", `,result="late"`, late)
		add("messages_started_total", `,result="unknown"`, perMinute(10))
		add("messages_started_total", `,result="on_time"`, func(minutes float64) float64 { return 90*minutes - late(minutes) })
	}
	p.add("condition_reason", `name="env:orders",status="false",reason="MaxReplicas"`, 62, 72, fixed(1))
	p.add("condition_reason", `name="env:orders",status="false",reason="Stalled"`, 100, 105, fixed(1))
	p.add("condition_reason", `name="env:orders",status="unknown",reason="WaitUnseen"`, 0, 120, fixed(1))
}

// addDryRun has 30 pods for 10 pods' worth of work, and restarts in place after two hours.
func (p *past) addDryRun(name string, model map[string]float64) {
	labels := fmt.Sprintf("name=%q", name)
	p.add("pod_seconds_total", labels, 0, minutes, func(minutes float64) float64 { return 1800 * (minutes - 120*min(math.Floor(minutes/121), 1)) })
	p.add("dry_run_messages_arrived_total", labels, 0, minutes, perMinute(120))
	p.add("max_replicas", labels, 0, minutes, fixed(50))
	for parameter, value := range model {
		p.add("dry_run_model", fmt.Sprintf("%s,parameter=%q", labels, parameter), 0, minutes, fixed(value))
	}
}

func TestReportsFromARealPrometheus(t *testing.T) {
	p := past{start: time.Now().Add(-8 * time.Hour).Truncate(time.Hour)}
	p.addOrders()
	p.addDryRun("trial", map[string]float64{"target_wait_seconds": 30, "job_seconds": 5, "pod_start_seconds": 10})
	p.addDryRun(`new"<b>`, map[string]float64{"target_wait_seconds": 30})
	server := p.serve(t)
	read := func(namespace, name string) ([]Report, error) {
		return Read(t.Context(), server, Options{Namespace: namespace, Name: name, From: p.start, To: p.at(minutes), Step: time.Minute})
	}
	all, err := read("", "")
	if err != nil || len(all) != 3 {
		t.Fatalf("got %d reports, error %v", len(all), err)
	}

	want := Report{
		Namespace: "shop", Name: "env:orders", Period: Period{p.start, p.at(minutes)}, Gaps: []Period{{p.at(120), p.at(180)}}, CoveredHours: 3,
		Messages: policy.Starts{OnTime: 15700, Late: 500, Unknown: 1800}, PodHours: 30, BusyHours: reading.Known(18.0), PeakReplicas: 20, FixedFleetHours: 60,
		Worst: []LatePeriod{{Period{p.at(60), p.at(70)}, 500, []string{"MaxReplicas"}}},
	}
	if diff := cmp.Diff(want, all[0], cmpopts.IgnoreUnexported(Report{}), cmpopts.EquateComparable(reading.Value[float64]{}), cmpopts.EquateApprox(1e-9, 0)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got, want := all[0].Cells(), strings.Fields("shop env:orders 18000 87.2% 2.7% 10.0% 30.0 60.0% 60.0 75.0%"); !slices.Equal(got, want) {
		t.Errorf("the row is %q, want %q", got, want)
	}
	if s := all[2].Simulated; s == nil || math.Abs(s.RealPodHours-120) > 0.001 || s.PodHours < 40 || s.PodHours > 48 || s.OnTimeShare < 0.95 {
		t.Errorf("40 pod-hours of work were simulated as %+v", s)
	}

	var table, page bytes.Buffer
	WriteTable(&table, all)
	lab.Require(t, WriteHTML(&page, all))
	for _, words := range []string{"Simulated, not measured", "no job time has been learned", "UTC: MaxReplicas.", "No data from " + want.Gaps[0].String()} {
		if !strings.Contains(table.String(), words) || !strings.Contains(page.String(), words) {
			t.Errorf("%q is missing from the page, or from:\n%s", words, &table)
		}
	}
	if text := page.String(); strings.Contains(text, "<b>") || strings.Count(text, "<title>") != 4 {
		t.Errorf("the page lacks a plot, or takes a name for markup:\n%s", text)
	}

	for _, name := range []string{"orders", "env:orders"} {
		if one, err := read("shop", name); err != nil || len(one) != 1 || one[0].PodHours != 30 {
			t.Errorf("%s: got %v, error %v", name, one, err)
		}
	}
	if _, err := read("other", "orders"); err == nil || !strings.Contains(err.Error(), "no such autoscaler among the 3") {
		t.Errorf("in another namespace: %v", err)
	}
	if _, err := Read(t.Context(), server, Options{From: p.at(-120), To: p.at(-60), Step: time.Minute}); err == nil || !strings.Contains(err.Error(), "scrapes the scaler") {
		t.Errorf("with no data: %v", err)
	}
}

func TestAnAnswerThatIsNotWholeGivesNoReport(t *testing.T) {
	for answer, want := range map[string]string{
		`{"status":"success","isPartial":true,"data":{"resultType":"vector","result":[]}}`: "isPartial",
		`{"status":"success","data":{"resultType":"vector","result":[null]}}`:              "not in the format",
		`{"status":"success","data":{"resultType":"matrix","result":[]}}`:                  "not in the format",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }))
		client, err := promql.NewClient(server.URL, nil, func(string) bool { return true })
		lab.Require(t, err)
		_, err = Read(t.Context(), client.For(""), Options{From: time.Unix(0, 0), To: time.Unix(600, 0), Step: time.Minute})
		if server.Close(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", answer, err)
		}
	}
}
