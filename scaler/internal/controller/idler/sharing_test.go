package idler_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/shared/reading"
)

func TestAnAutoscalerStandsAsideUntilTheGroupIsAwake(t *testing.T) {
	r := newRig(t)
	r.Deployment("worker", 1)
	r.Autoscaler("worker")
	r.Backlog("worker", 4)
	setEndpoint(r, "api", true)
	g := newGroup(r, "app", spec{Targets: deployments("worker"), TriggerServices: []string{"api"}})
	r.StartScaler()
	r.AwaitReplicas("worker", 4)

	g.want(true)
	g.awaitPhase(v1alpha1.PhaseIdle)
	setEndpoint(r, "api", false)
	r.Backlog("worker", 9)
	r.AwaitCondition("worker", v1alpha1.ConditionReady, ownership.ReasonSuspended, "Idler app")
	g.await("the endpoint to be missed", func(s status) bool { return len(s.UnreadyServices) == 1 })
	lab.Require(t, r.HasReplicas("worker", 0)())

	g.want(false)
	r.AwaitReplicas("worker", 4)
	r.KeepsReplicas("worker", 4)
	setEndpoint(r, "api", true)
	r.AwaitReplicas("worker", 9)

	// An outage is no time to stop scaling.
	setEndpoint(r, "api", false)
	g.awaitPhase(v1alpha1.PhaseWaking)
	r.Backlog("worker", 12)
	r.AwaitReplicas("worker", 12)
}

func TestALateWakeUpLetsTheAutoscalerRaiseWhatItWaitsFor(t *testing.T) {
	r := newRig(t)
	r.Deployment("worker", 0)
	r.Autoscaler("worker")
	r.Backlog("worker", 2)
	g := newGroup(r, "app", spec{
		WantIdle: new(true), Targets: deployments("worker"), TriggerServices: []string{"worker"}, WakeTimeout: v1alpha1.NewDuration(time.Second),
	})
	r.StartScaler()
	g.awaitPhase(v1alpha1.PhaseIdle)
	g.want(false)
	r.AwaitReplicas("worker", 2)
	if _, err := g.holds(func(s status) bool { return s.AutoscalersResumed }); err != nil {
		t.Error(err)
	}
}

func TestNoAutoscalerActsBeforeIdlersAreListed(t *testing.T) {
	for _, code := range []int{http.StatusInternalServerError, http.StatusForbidden} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			r := newRig(t)
			r.Deployment("worker", 0)
			r.Autoscaler("worker")
			r.Backlog("worker", 2)
			scaler := r.StartScalerWith(rig.ScalerOptions{Intercept: func(request *http.Request) (*http.Response, error) {
				if strings.HasSuffix(request.URL.Path, "/idlers") {
					return rig.Refusal(request, code), nil
				}
				return nil, nil
			}})
			r.AwaitStatus("worker", "the cause", func(s v1alpha1.QueueAutoscalerStatus) bool { return says(s.Message, "idlers") })
			lab.Require(t, r.HasReplicas("worker", 0)())
			scaler.Intercept(nil)
			r.AwaitReplicas("worker", 2)
		})
	}
}

func TestWithoutTheCRDNothingIsSuspendedAndNoRightIsNeeded(t *testing.T) {
	r := newRig(t)
	r.Deployment("worker", 0)
	r.Backlog("jobs", 2)
	r.StartScalerWith(rig.ScalerOptions{
		Env: []string{"WEIR_QUEUE_JOBS_TARGET=deployment/worker", "WEIR_QUEUE_JOBS_MAX_REPLICAS=5", "WEIR_QUEUE_JOBS_TARGET_MESSAGES_PER_WORKER=1"},
		// What a server without the CRDs answers to an account without the rights.
		Intercept: func(request *http.Request) (*http.Response, error) {
			switch path := request.URL.Path; {
			case path == "/apis/weir.dev/v1alpha1":
				return rig.Refusal(request, http.StatusNotFound), nil
			case strings.HasPrefix(path, "/apis/weir.dev/"):
				return rig.Refusal(request, http.StatusForbidden), nil
			}
			return nil, nil
		},
	})
	r.AwaitReplicas("worker", 2)
}

func TestAnotherReleasesIdlerIsNotRunButSuspends(t *testing.T) {
	r := newRig(t)
	r.Deployment("worker", 3)
	patch(r, r.Autoscaler("worker"), `{"metadata":{"labels":{"team":"shop"}}}`)
	r.Backlog("worker", 8)
	g := newGroup(r, "app", spec{WantIdle: new(true), Targets: deployments("worker")})
	r.StartScaler("WEIR_SELECTOR=team=shop")
	r.AwaitCondition("worker", v1alpha1.ConditionReady, ownership.ReasonSuspended)
	r.KeepsReplicas("worker", 3)

	patch(r, g.object(), `{"metadata":{"labels":{"team":"shop"}}}`)
	g.awaitRecords("worker=3")
}

func TestOfTwoIdlersTheOlderOwnsATarget(t *testing.T) {
	r := newRig(t)
	r.Deployment("db", 2)
	older := newGroup(r, "a", spec{})
	younger := newGroup(r, "b", spec{WantIdle: new(true), Targets: deployments("db")})
	r.StartScaler()
	younger.awaitPhase(v1alpha1.PhaseIdle)

	// The size passes from one to the other.
	older.edit(func(s *spec) { s.WantIdle, s.Targets = new(true), deployments("db") })
	younger.awaitCondition(v1alpha1.ConditionReady, ownership.ReasonTargetOwned, "Idler a")
	younger.awaitRecords("")
	older.awaitRecords("db=2")
	r.AwaitReplicas("db", 0)
	older.want(false)
	r.AwaitReplicas("db", 2)
	r.KeepsReplicas("db", 2)

	r.Delete(older.object())
	younger.awaitRecords("db=2")
	r.AwaitReplicas("db", 0)
}

func TestAMemberMayHaveAnHPA(t *testing.T) {
	r := newRig(t)
	r.Deployment("api", 3)
	r.Create(&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "api"}, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "api"}, MaxReplicas: 9,
	}})
	g := newGroup(r, "app", spec{WantIdle: new(true), Targets: deployments("api")})
	r.StartScaler()
	r.AwaitReplicas("api", 0)
	g.want(false)
	r.AwaitReplicas("api", 3)
}

func TestOnlyTheLeaderWritesAndHasMetrics(t *testing.T) {
	r := newRig(t)
	r.Deployment("api", 3)
	g := newGroup(r, "app", spec{WantIdle: new(false), Targets: deployments("api")})
	leader := r.StartScaler()
	g.awaitPhase(v1alpha1.PhaseAwake)
	standby := r.StartScaler()
	lab.Eventually(t, "the standby to be ready", lab.Answers(standby.URL+"/readyz"))

	g.want(true)
	labels := fmt.Sprintf(`{name="app",namespace=%q`, r.Namespace)
	awaitMetrics(t, leader,
		"weir_idler_phase"+labels+`,phase="Idle"} 1`, "weir_idler_phase"+labels+`,phase="Awake"} 0`,
		"weir_idler_recorded_replicas"+labels+"} 3", "weir_idler_transitions_total"+labels+`,phase="Idling"} 1`,
		"weir_idler_last_scale_timestamp_seconds"+labels, `weir_idler_condition{condition="Ready",`+labels[1:]+"} 1")
	page, err := lab.Get(standby.URL + "/metrics")
	lab.Require(t, err)
	if calls := append(standby.Requests("/idlers/app"), standby.Requests("/scale")...); len(calls) > 0 || says(page, "weir_idler_") {
		t.Errorf("the standby called %q, and its metrics are:\n%s", calls, page)
	}

	leader.Stop()
	g.want(false)
	r.AwaitReplicas("api", 3)
	awaitMetrics(t, standby, "weir_idler_phase"+labels+`,phase="Awake"} 1`, "weir_idler_last_wake_duration_seconds"+labels)
}

func TestTheStatusPageFollowsAGroup(t *testing.T) {
	r := newRig(t)
	api := r.Deployment("api", 3)
	r.EditStatus(api, func() { api.Status.Replicas, api.Status.ReadyReplicas = 2, 2 })
	r.Deployment("worker", 5)
	r.Backlog("jobs", 0)
	g := newGroup(r, "app", spec{Targets: deployments("api", "worker", "missing"), WakeOn: []v1alpha1.QueueRef{{Name: "jobs"}}})
	page := r.StartScaler().URL + "/idlers/" + r.Namespace + "/app"
	awaitPage(t, page, "all <b>0<", "set <b>8<", "ready <b>2<", "recorded <b>0<")

	g.want(true)
	r.AwaitReplicas("api", 0)
	r.EditStatus(api, func() { api.Status.Replicas, api.Status.ReadyReplicas = 0, 0 })
	r.Fail("jobs", reading.ReasonUnreachable, "connection refused")
	awaitPage(t, page, "all <b>–<", "set <b>0<", "ready <b>0<", "recorded <b>8<", "<b>Idle</b>")

	// Waking is over within the pass that began it.
	g.want(false)
	awaitPage(t, page, "set <b>8<", "recorded <b>0<", `<b>Waking</b></td><td><span class="tag">Requested<`)
}

func awaitMetrics(t *testing.T, scaler *rig.Scaler, lines ...string) {
	t.Helper()
	awaitPage(t, scaler.URL+"/metrics", lines...)
}

func awaitPage(t *testing.T, url string, lines ...string) {
	t.Helper()
	lab.Eventually(t, url, func() error {
		page, err := lab.Get(url)
		for _, line := range lines {
			if err == nil && !says(page, line) {
				err = fmt.Errorf("there is no %s", line)
			}
		}
		return err
	})
}
