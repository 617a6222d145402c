package autoscaler

import (
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy"
)

var (
	startedDesc     = runtime.Describe("weir_autoscaler_messages_started_total", "Messages by their wait: on_time, late, or unknown where it could not be seen.", "result")
	podSecondsDesc  = runtime.Describe("weir_autoscaler_pod_seconds_total", "Pod time, with starting pods and those that Weir gave time to finish.")
	busySecondsDesc = runtime.Describe("weir_autoscaler_busy_seconds_total", "The part of the pod time that was seen to be work.")

	arrivedDesc = runtime.Describe("weir_autoscaler_dry_run_messages_arrived_total", "Messages that arrived during a dry run.")
	modelDesc   = runtime.Describe("weir_autoscaler_dry_run_model", "The target and the worker of a dry run, from which report simulates Weir.", "parameter")
)

// meter adds up what a workload achieved. A quiet autoscaler has no reconciles, so time runs on at each scrape too.
type meter struct {
	started policy.Starts
	// arrived can fall where it is inferred, and mostArrived cannot.
	arrived, mostArrived float64

	at                      time.Time
	pods, busy              float64
	podSeconds, busySeconds float64
	sawWork                 bool
	// model is nil outside a dry run.
	model *v1alpha1.Learned
	// wait is zero under the backlog rule.
	wait time.Duration
}

func (m *meter) add(report *Report, now time.Time) {
	*m = m.until(now)
	r := report.Results
	m.started, m.arrived = m.started.Plus(r.Started), m.arrived+r.Arrived
	m.mostArrived = max(m.mostArrived, m.arrived)
	m.pods = float64(report.Pods)
	m.busy, m.sawWork = min(r.BusyPods.Or(0), m.pods), m.sawWork || r.BusyPods.IsKnown()

	m.wait, m.model = report.TargetWait, nil
	if m.wait > 0 && report.Spec.DryRun {
		m.model = report.Status.Learned
	}
}

func (m meter) until(now time.Time) meter {
	if seconds := now.Sub(m.at).Seconds(); seconds > 0 {
		m.at, m.podSeconds, m.busySeconds = now, m.podSeconds+seconds*m.pods, m.busySeconds+seconds*m.busy
	}
	return m
}

func (m meter) collect(out *runtime.Samples) {
	out.Counter(podSecondsDesc, m.podSeconds)
	if m.sawWork {
		out.Counter(busySecondsDesc, m.busySeconds)
	}
	if m.wait > 0 {
		out.Counter(startedDesc, m.started.OnTime, "on_time")
		out.Counter(startedDesc, m.started.Late, "late")
		out.Counter(startedDesc, m.started.Unknown, "unknown")
	}
	w := m.model
	if w == nil {
		return
	}
	out.Counter(arrivedDesc, m.mostArrived)
	for parameter, value := range map[string]*float64{
		"target_wait_seconds": new(m.wait.Seconds()), "job_seconds": w.JobSeconds, "pod_start_seconds": w.PodStartSeconds,
		"concurrency": w.Concurrency, "prefetch": w.Prefetch, "acknowledges_early": new(runtime.OneIf(w.Acknowledges == v1alpha1.AcknowledgesEarly)),
	} {
		if value != nil {
			out.Gauge(modelDesc, *value, parameter)
		}
	}
}

// paidPods is the replicas, and the removed pods that are known to be finishing.
func (in *observation) paidPods() int32 {
	pods := in.Replicas
	for _, pod := range in.pods.all {
		if pod.Finishing() {
			pods++
		}
	}
	return pods
}
