package autoscaler_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/shared/reading"
)

func TestMetricsKeepTheirNamesAndTellTheTruth(t *testing.T) {
	r, scaler := orders(t, 1, func(s *spec) { s.SecondsToProcessOneJob = new(2.0) })
	series := func(name, before, after string, value int) string {
		return fmt.Sprintf(`weir_autoscaler_%s{%sname="orders",namespace=%q%s} %d`, name, before, r.Namespace, after, value)
	}
	r.Fail("orders", reading.ReasonUnreachable, "no answer")
	text := awaitMetrics(t, scaler, series("has_readings", "", "", 0), series("errors_total", "", `,reason="BrokerUnreachable"`, 1))
	if strings.Contains(text, "weir_autoscaler_backlog_messages{") {
		t.Error("an unknown backlog is exported")
	}

	measures := rig.Counts(6, 1)
	measures.ArrivalsPerMinute = reading.Known(90.0)
	r.Publish("orders", measures)
	text = awaitMetrics(t, scaler,
		series("current_replicas", "", "", 7), series("desired_replicas", "", "", 7), series("ready_replicas", "", "", 0),
		series("velocity_minimum_replicas", "", "", 3), series("backlog_messages", "", "", 7), series("max_replicas", "", "", 100),
		series("scale_writes_total", `direction="up",`, "", 1), "weir_autoscaler_reaction_seconds_count 1")

	var names []string
	for _, match := range regexp.MustCompile(`(?m)^# TYPE weir_autoscaler_(\w+)`).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	want := strings.Fields(`backlog_messages busy_seconds_total condition condition_reason current_replicas decisions_total desired_replicas errors_total has_readings leader
		max_replicas min_replicas pod_seconds_total reaction_seconds ready_replicas scale_writes_total stream_connected velocity_minimum_replicas`)
	if slices.Sort(names); !slices.Equal(names, want) {
		t.Errorf("the metrics are %v, want %v", names, want)
	}
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	lab.Require(t, err)
	for _, problem := range problems {
		if strings.HasPrefix(problem.Metric, "weir_") {
			t.Errorf("%s: %s", problem.Metric, problem.Text)
		}
	}
}

func TestPodTimeRunsOnWhileNothingChanges(t *testing.T) {
	r, scaler := orders(t, 4)
	r.Publish("orders", rig.Counts(1, 3))
	r.AwaitStatus("orders", "the reading", func(s status) bool { return s.Backlog != nil && *s.Backlog == 4 })
	value := func(metric string) (seconds float64) {
		_, rest, _ := strings.Cut(awaitMetrics(t, scaler), fmt.Sprintf(`weir_autoscaler_%s{name="orders",namespace=%q} `, metric, r.Namespace))
		_, err := fmt.Sscan(rest, &seconds)
		lab.Require(t, err)
		return seconds
	}
	lab.Eventually(t, "work to be seen", func() error {
		if value("busy_seconds_total") == 0 {
			return errors.New("none yet")
		}
		return nil
	})
	// The clock also runs by itself, so the time between two scrapes lies between these.
	began, pods, busy := r.Clock.Now(), value("pod_seconds_total"), value("busy_seconds_total")
	const least = 10
	r.Clock.Step(least * time.Second)
	pods, busy = value("pod_seconds_total")-pods, value("busy_seconds_total")-busy
	if most := r.Clock.Since(began).Seconds(); pods < 4*least || pods > 4*most || busy < 3*least || busy > 3*most {
		t.Errorf("4 pods with 3 jobs had %v s, and %v s of work, in %v s", pods, busy, most)
	}
}
