package statuspage_test

import (
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	idlers "github.com/weirscale/weir/scaler/internal/controller/idler"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/ui/history"
	"github.com/weirscale/weir/scaler/internal/ui/statuspage"
	"github.com/weirscale/weir/shared/reading"
)

var hostile = `</p><script>window.broken=1</script><img src=x onerror="window.broken=1">{{.}}&amp;'` + "\u202e" + strings.Repeat("W", 200)

// site serves a history that the test fills, under a prefix as a proxy would.
type site struct {
	*history.Store
	t            testing.TB
	URL          string
	idlers       []v1alpha1.Idler
	budgets      []v1alpha1.ReplicaBudget
	down, follow atomic.Bool
}

func newSite(t testing.TB, idlers ...v1alpha1.Idler) *site {
	s, mux := &site{Store: history.New(), t: t, idlers: idlers}, http.NewServeMux()
	statuspage.Register(mux, statuspage.Options{
		History: s.Store, Log: slog.New(slog.NewTextHandler(failOnLog{t}, nil)),
		Idlers:  func() []v1alpha1.Idler { return s.idlers },
		Budgets: func() []v1alpha1.ReplicaBudget { return s.budgets },
		Scaler: func() statuspage.Scaler {
			return statuspage.Scaler{Namespace: "weir", Leading: !s.follow.Load(), Leader: "weir-7d9c-abcde"}
		},
	})
	server := httptest.NewServer(http.StripPrefix("/proxy", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			http.Error(w, "no endpoints", http.StatusBadGateway)
		} else {
			mux.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(server.Close)
	s.URL = server.URL + "/proxy/"
	return s
}

type failOnLog struct{ testing.TB }

func (f failOnLog) Write(line []byte) (int, error) {
	f.Errorf("logged: %s", line)
	return len(line), nil
}

// workload turns readings into reports, by the real policy.
type workload struct {
	site    *site
	report  autoscaler.Report
	policy  policy.Policy
	history policy.History
	size    int32
	arrived int64
}

func (s *site) workload(name, queue string) *workload {
	spec := &v1alpha1.QueueAutoscalerSpec{Queues: []v1alpha1.QueueRef{{Name: queue}}, MaxReplicas: 20, TargetMessagesPerWorker: new(int32(10))}
	p, err := policy.New(*spec)
	lab.Require(s.t, err)
	return &workload{site: s, policy: p, report: autoscaler.Report{
		Key: types.NamespacedName{Namespace: "shop", Name: name}, Spec: spec, Target: "deployment/" + strings.TrimPrefix(name, "env:"), Leading: true,
	}}
}

func (w *workload) backlog(at time.Time, ready int64) {
	w.arrived += ready / 3
	w.observe(at, reading.Reading{Measures: reading.Measures{Ready: reading.Known(ready), InFlight: reading.Known(min(ready, int64(w.size)))}})
}

func (w *workload) fail(at time.Time, message string) {
	w.observe(at, reading.Reading{Problem: reading.Problem{Reason: reading.ReasonUnreachable, Message: message, Remedy: "Check the broker's address."}})
}

func (w *workload) observe(at time.Time, r reading.Reading) {
	report, from := w.report, w.size
	r.Queue, r.System = report.Spec.Queues[0].Name, reading.NATS
	report.At, report.Readings, report.Decided = at, []reading.Reading{r}, true
	report.Observation = policy.Observation{
		Replicas: from, Ready: r.Ready, InFlight: r.InFlight, Arrived: reading.Known(w.arrived), Completed: reading.Known(max(w.arrived-r.Ready.Or(0), 0)),
		OldestAgeSeconds: reading.Known(float64(r.Ready.Or(0)) / 20),
	}
	if !r.Up() {
		report.Observation = policy.Observation{Replicas: from}
	}
	report.Decision, w.history = policy.Decide(w.policy, w.history, report.Observation, at)
	w.size, report.Scaled = report.Decision.Replicas, report.Decision.Replicas != from
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Active", Message: "The queues and the target can be read."}
	report.Status = &v1alpha1.QueueAutoscalerStatus{
		CurrentReplicas: &from, ReadyReplicas: &from, DesiredReplicas: new(w.size), Reason: string(report.Decision.Reason), Message: report.Decision.Message,
	}
	if !r.Up() {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, string(r.Problem.Reason), r.Problem.Message
		report.Status.Reason, report.Status.Message = ready.Reason, ready.Message
	}
	report.Status.Conditions = []metav1.Condition{ready}
	for _, finding := range report.Decision.Findings {
		status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[finding.OK]
		report.Status.Conditions = append(report.Status.Conditions, metav1.Condition{Type: finding.Condition, Status: status, Reason: finding.Reason, Message: finding.Message})
	}
	w.site.Observe(report)
}

// wave plays ten minutes of load, with one outage, up to now.
func (w *workload) wave(height float64) {
	now := time.Now()
	for left := 600; left >= 0; left -= 5 {
		if at := now.Add(-time.Duration(left) * time.Second); left > 200 && left < 250 {
			w.fail(at, "connection refused")
		} else {
			w.backlog(at, int64(height*max(0.6+math.Sin(float64(left)/70)*0.7, 0)))
		}
	}
}

// workers adds healthy autoscalers called worker-000 and so on.
func (s *site) workers(count int) []*workload {
	workloads := make([]*workload, count)
	for i := range workloads {
		name := fmt.Sprintf("worker-%03d", i)
		workloads[i] = s.workload(name, name)
		for n := range 3 {
			workloads[i].backlog(time.Now().Add(time.Duration(n-2)*time.Second), int64(1+(i+7*n)%40))
		}
	}
	return workloads
}

func idler(name string, phase v1alpha1.IdlerPhase, message string, conditions ...metav1.Condition) v1alpha1.Idler {
	api, since := v1alpha1.TargetRef{Kind: "Deployment", Name: "api"}, metav1.NewTime(time.Now().Add(-3*time.Hour))
	return v1alpha1.Idler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Spec: v1alpha1.IdlerSpec{
			Targets: []v1alpha1.IdlerTarget{{TargetRef: api}, {TargetRef: v1alpha1.TargetRef{Kind: "StatefulSet", Name: "db"}}},
			WakeOn:  []v1alpha1.QueueRef{{Name: "orders"}},
		},
		Status: v1alpha1.IdlerStatus{
			Phase: phase, PhaseSince: &since, Message: message, Conditions: conditions,
			Records:        []v1alpha1.IdlerRecord{{TargetRef: api, Replicas: 4}},
			LastScaleEvent: &v1alpha1.IdlerEvent{Type: v1alpha1.PhaseIdling, Time: since, Reason: "WantIdle", Message: message},
		},
	}
}

// sleepAndWake plays ten minutes of an Idler, up to now: awake, asleep through an outage
// of its queue, and woken by a message.
func (s *site) sleepAndWake(name, why string) {
	var status v1alpha1.IdlerStatus
	now := time.Now()
	for _, step := range []struct {
		secondsAgo      int
		phase           v1alpha1.IdlerPhase
		reason, message string
		// backlog is below zero for a failed reading.
		backlog              int64
		set, ready, recorded int32
	}{
		{600, v1alpha1.PhaseAwake, "MessageWaiting", "Queue orders holds work.", 12, 4, 4, 0},
		{540, v1alpha1.PhaseAwake, "InUse", "", 0, 4, 4, 0},
		{420, v1alpha1.PhaseIdling, "Unused", "Every idleWhen rule has held for its whole window.", 0, 0, 4, 4},
		{400, v1alpha1.PhaseIdle, "Unused", "Nothing needs the group.", 0, 0, 0, 4},
		{300, v1alpha1.PhaseIdle, "Unused", "", -1, 0, 0, 4},
		{240, v1alpha1.PhaseIdle, "Unused", "", 0, 0, 0, 4},
		{90, v1alpha1.PhaseWaking, "MessageWaiting", why, 7, 4, 0, 0},
	} {
		at := now.Add(-time.Duration(step.secondsAgo) * time.Second)
		if step.phase != status.Phase {
			status = v1alpha1.IdlerStatus{Phase: step.phase, PhaseSince: new(metav1.NewTime(at)), Reason: step.reason, Message: step.message}
		}
		status.Records = []v1alpha1.IdlerRecord{{Replicas: step.recorded}}
		r := reading.Reading{Measures: reading.Measures{Ready: reading.Known(step.backlog), ReadyOnly: true}}
		if step.backlog < 0 {
			r = reading.Reading{Problem: reading.Problem{Reason: reading.ReasonUnreachable}}
		}
		s.ObserveIdler(idlers.Report{
			Key: types.NamespacedName{Namespace: "shop", Name: name}, At: at, Status: status, Readings: []reading.Reading{r},
			Size: idlers.Size{Replicas: reading.Known(step.set), Ready: reading.Known(step.ready)},
		})
	}
}
