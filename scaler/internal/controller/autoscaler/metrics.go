package autoscaler

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
)

var (
	currentDesc     = runtime.Describe("weir_autoscaler_current_replicas", "The target's spec.replicas.")
	readyDesc       = runtime.Describe("weir_autoscaler_ready_replicas", "The target's ready pods.")
	desiredDesc     = runtime.Describe("weir_autoscaler_desired_replicas", "The size that the last decision chose.")
	minDesc         = runtime.Describe("weir_autoscaler_min_replicas", "The lower bound in force, after schedules.")
	maxDesc         = runtime.Describe("weir_autoscaler_max_replicas", "The upper bound in force, after schedules.")
	velocityDesc    = runtime.Describe("weir_autoscaler_velocity_minimum_replicas", "The replicas that the arrival rate alone keeps busy.")
	backlogDesc     = runtime.Describe("weir_autoscaler_backlog_messages", "Ready and in-flight messages in all its queues. Absent while one cannot be read.")
	hasReadingsDesc = runtime.Describe("weir_autoscaler_has_readings", "1 if every one of its queues has a fresh reading.")
	conditionDesc   = runtime.Describe("weir_autoscaler_condition", "1 if the status condition is true, which is its good state, and 0 if it is false.", "condition")
	reasonDesc      = runtime.Describe("weir_autoscaler_condition_reason", "1 for each status condition that is false or unknown, with its reason.", "condition", "status", "reason")
	decisionsDesc   = runtime.Describe("weir_autoscaler_decisions_total", "Decisions, by the step that settled them.", "reason")
	errorsDesc      = runtime.Describe("weir_autoscaler_errors_total", "Failed writes, and times that it stopped being ready.", "reason")
	removedDesc     = runtime.Describe("weir_autoscaler_pods_removed_total", "Pods that scale-downs removed, by what was known of their work.", "state")
	writesDesc      = runtime.Describe("weir_autoscaler_scale_writes_total", "Changes made to the target's size.", "direction")
)

// Metrics is an Observer that exports the autoscalers to Prometheus. Only the
// leader has series for them, so sums need not allow for a standby.
type Metrics struct {
	runtime.Metrics[series]
	Reaction prometheus.Histogram
	clock    clock.PassiveClock
}

type series struct {
	status                     *v1alpha1.QueueAutoscalerStatus
	decided                    bool
	minimum, maximum, velocity int32
	decisions, errors, writes  runtime.Counts
	removed                    runtime.Counts
	meter                      meter
	clock                      clock.PassiveClock
}

// NewMetrics returns Metrics with no autoscalers yet.
func NewMetrics(clock clock.PassiveClock) *Metrics {
	return &Metrics{clock: clock, Reaction: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "weir_autoscaler_reaction_seconds",
		Help:    "Time from the start of a broker read until the scale write that it caused was done.",
		Buckets: []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10},
	})}
}

// Observe implements Observer.
func (m *Metrics) Observe(report Report) {
	if !report.Leading {
		m.Forget(report.Key)
		return
	}
	m.Update(report.Key, func(s *series) {
		s.status, s.decided, s.clock = report.Status, report.Decided, m.clock
		// The clock is read under the lock that a scrape takes, so no counter is ever seen to fall.
		s.meter.add(&report, m.clock.Now())
		for _, reason := range report.Errors {
			s.errors.Add(reason, 1)
		}
		if d := report.Decision; report.Decided {
			s.minimum, s.maximum, s.velocity = d.MinReplicas, d.MaxReplicas, d.VelocityMinimum
			s.decisions.Add(string(d.Reason), 1)
		}
		for _, pod := range report.Removed {
			s.removed.Add(stateLabel(pod), 1)
		}
		up := report.Decision.Replicas > report.Observation.Replicas
		s.writes.Add("up", runtime.OneIf(report.Scaled && up))
		s.writes.Add("down", runtime.OneIf(report.Scaled && !up))
	})
	if report.Reaction > 0 {
		m.Reaction.Observe(report.Reaction.Seconds())
	}
}

func (s series) Collect(out *runtime.Samples) {
	replicas := func(desc *runtime.Desc, count *int32) {
		if count != nil {
			out.Gauge(desc, float64(*count))
		}
	}
	replicas(currentDesc, s.status.CurrentReplicas)
	replicas(readyDesc, s.status.ReadyReplicas)
	replicas(desiredDesc, s.status.DesiredReplicas)
	if s.decided {
		replicas(minDesc, &s.minimum)
		replicas(maxDesc, &s.maximum)
		replicas(velocityDesc, &s.velocity)
	}
	out.Gauge(hasReadingsDesc, runtime.OneIf(s.status.Backlog != nil))
	if s.status.Backlog != nil {
		out.Gauge(backlogDesc, float64(*s.status.Backlog))
	}
	out.Conditions(conditionDesc, s.status.Conditions)
	for _, c := range s.status.Conditions {
		if c.Status != metav1.ConditionTrue {
			out.Gauge(reasonDesc, 1, c.Type, strings.ToLower(string(c.Status)), c.Reason)
		}
	}
	out.Counters(decisionsDesc, s.decisions)
	out.Counters(errorsDesc, s.errors)
	out.Counters(writesDesc, s.writes)
	out.Counters(removedDesc, s.removed)
	s.meter.until(s.clock.Now()).collect(out)
}

func stateLabel(pod busy.Pod) string {
	switch {
	case pod.State == busy.Idle, pod.State == busy.NotStarted:
		return "idle"
	case pod.ToldBusy():
		return "busy"
	}
	return "unknown"
}
