package idler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/idler"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

// The rules are functions of time(), so this Prometheus has nothing to scrape.
var prometheus = lab.Share(func() (*promlab.Server, error) { return promlab.Start("") })

const window = 2 * time.Second

func rule(query string, threshold float64) v1alpha1.IdleRule {
	return v1alpha1.IdleRule{Query: query, Threshold: threshold, Window: v1alpha1.Duration{Duration: window}}
}

func rules(all ...v1alpha1.IdleRule) []v1alpha1.IdleRule { return all }

func startWithPrometheus(r *rig.Rig) *rig.Scaler {
	return r.StartScaler("WEIR_PROMETHEUS_URL=" + prometheus.Get(r.T).URL())
}

// idlesNoSoonerThan waits for Idle, and checks when the idling began.
func (g group) idlesNoSoonerThan(earliest time.Time) {
	g.T.Helper()
	event := g.awaitPhase(v1alpha1.PhaseIdle).LastScaleEvent
	if event.Reason != idler.ReasonUnused || event.Time.Time.Before(earliest.Truncate(time.Second)) || time.Now().Before(earliest) {
		g.T.Errorf("it idled at %s for %s, want %s or later", event.Time, event.Reason, earliest)
	}
}

func TestAThresholdIsComparedAsAFraction(t *testing.T) {
	r := newRig(t)
	below := newGroup(r, "below", spec{IdleWhen: rules(rule("vector(0.4)", 0.5))})
	at := newGroup(r, "at", spec{IdleWhen: rules(rule("0.5", 0.5))})
	above := newGroup(r, "above", spec{IdleWhen: rules(rule("vector(0)", 0.5), rule("vector(0.6)", 0.5))})
	several := newGroup(r, "several", spec{IdleWhen: rules(rule(`label_replace(vector(0.6), "pod", "a", "", "") or vector(0)`, 0.5))})
	startWithPrometheus(r)

	below.awaitPhase(v1alpha1.PhaseIdle)
	at.awaitPhase(v1alpha1.PhaseIdle)
	above.awaitPhase(v1alpha1.PhaseAwake, idler.ReasonInUse, "rule 2 was above 0.5")
	several.awaitPhase(v1alpha1.PhaseAwake, idler.ReasonInUse)
	above.keepsPhase(v1alpha1.PhaseAwake, 2*window)
}

func TestWithoutDataAGroupStaysAwake(t *testing.T) {
	for name, c := range map[string]struct{ url, query, reason, words string }{
		"no series":      {query: "no_such_metric", reason: idler.ReasonRuleNoData, words: "no data"},
		"not a number":   {query: "vector(0) / 0", reason: idler.ReasonRuleNoData, words: "no data"},
		"bad query":      {query: "sum(", reason: idler.ReasonRuleFailed, words: "parse error"},
		"down":           {url: "down", query: "vector(0)", reason: idler.ReasonRuleFailed, words: "refused"},
		"not configured": {url: "unset", query: "vector(0)", reason: idler.ReasonRuleFailed, words: "WEIR_PROMETHEUS_URL"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Deployment("api", 3)
			g := newGroup(r, "app", spec{Targets: deployments("api"), IdleWhen: rules(rule("vector(0)", 1), rule(c.query, 1))})
			switch c.url {
			case "down":
				r.StartScaler("WEIR_PROMETHEUS_URL=http://" + lab.FreeAddress(t))
			case "unset":
				r.StartScaler()
			default:
				startWithPrometheus(r)
			}
			g.awaitCondition(v1alpha1.ConditionReady, c.reason, c.words)
			g.awaitPhase(v1alpha1.PhaseAwake, idler.ReasonUseUnknown)
			r.KeepsReplicas("api", 3)
		})
	}
}

func TestARuleMustHoldForItsWholeWindow(t *testing.T) {
	for name, format := range map[string]string{"above": "vector(time() <= bool %d)", "a gap": "0 * (vector(time()) > %d)"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			startWithPrometheus(r)
			newGroup(r, "other", spec{}).awaitPhase(v1alpha1.PhaseAwake)
			last := time.Now().Add(2 * window).Truncate(time.Second)
			g := newGroup(r, "app", spec{IdleWhen: rules(rule(fmt.Sprintf(format, last.Unix()), 0.5))})
			g.idlesNoSoonerThan(last.Add(window))
		})
	}
}

func TestTheWindowStartsWhenTheGroupIsReady(t *testing.T) {
	r := newRig(t)
	r.Deployment("api", 3)
	g := newGroup(r, "app", spec{WantIdle: new(true), Targets: deployments("api"), TriggerServices: []string{"api"}, IdleWhen: rules(rule("vector(0)", 0))})
	startWithPrometheus(r)
	g.awaitPhase(v1alpha1.PhaseIdle)
	g.want(false)
	r.AwaitReplicas("api", 3)
	g.edit(func(s *spec) { s.WantIdle = nil })
	g.awaitPhase(v1alpha1.PhaseWaking)
	g.keepsPhase(v1alpha1.PhaseWaking, 2*window)

	ready := time.Now()
	setEndpoint(r, "api", true)
	g.idlesNoSoonerThan(ready.Add(window))
}

func TestTheLongestWindowStartsAgainAtAnEditButNotAtARestart(t *testing.T) {
	r := newRig(t)
	long := rule("vector(0)", 0)
	long.Window.Duration = time.Hour
	g := newGroup(r, "app", spec{IdleWhen: rules(rule("vector(0)", 0), long)})
	scaler := startWithPrometheus(r)
	started := g.awaitPhase(v1alpha1.PhaseAwake, idler.ReasonWindowRunning).WindowStart

	scaler.Stop()
	startWithPrometheus(r)
	newGroup(r, "other", spec{}).awaitPhase(v1alpha1.PhaseAwake)
	g.keepsPhase(v1alpha1.PhaseAwake, 2*window)
	if now := g.read().Status.WindowStart; !now.Equal(started) {
		t.Errorf("the window's start went from %s to %s", started, now)
	}

	edited := time.Now()
	g.edit(func(s *spec) { s.IdleWhen[1].Window.Duration = 2 * window })
	g.idlesNoSoonerThan(edited.Add(2 * window))
}

func TestQueuesKeepAGroupAwakeAndWakeIt(t *testing.T) {
	r := newRig(t)
	r.Deployment("api", 3)
	r.Deployment("worker", 5)
	g := newGroup(r, "app", spec{
		Targets: deployments("api", "worker"), IdleWhen: rules(rule("vector(0)", 0)),
		WakeOn: []v1alpha1.QueueRef{{Name: "mail"}, {Broker: "main", Name: "jobs"}},
	})
	r.Backlog("mail", 0)
	r.Publish("main/jobs", rig.Counts(0, 1))
	startWithPrometheus(r)
	g.awaitPhase(v1alpha1.PhaseAwake, idler.ReasonMessageWaiting, "main/jobs")

	r.Fail("main/jobs", reading.ReasonUnreachable, "connection refused")
	g.awaitCondition(v1alpha1.ConditionReady, string(reading.ReasonUnreachable), "main/jobs")
	r.KeepsReplicas("api", 3)

	r.Backlog("main/jobs", 0)
	g.awaitPhase(v1alpha1.PhaseIdle)
	lab.Eventually(t, "the queues to be watched closely", func() error {
		if wants := r.Wants(); !slices.Contains(wants, stream.Want{Queue: "main/jobs", Namespace: r.Namespace, Asleep: true}) {
			return fmt.Errorf("it wants %+v", wants)
		}
		return nil
	})

	// One queue that is down neither wakes the group nor hides the other's message.
	r.Fail("mail", reading.ReasonUnreachable, "connection refused")
	r.KeepsReplicas("api", 0)
	woken := time.Now()
	r.Backlog("main/jobs", 1)
	if event := g.awaitPhase(v1alpha1.PhaseAwake).LastScaleEvent; event.Type != v1alpha1.PhaseWaking || event.Reason != idler.ReasonMessageWaiting {
		t.Errorf("the last event is %+v", event)
	}
	lab.Require(t, r.HasReplicas("api", 3)())
	lab.Require(t, r.HasReplicas("worker", 5)())

	r.Backlog("mail", 0)
	r.Backlog("main/jobs", 0)
	g.idlesNoSoonerThan(woken.Add(window))
}

func TestAnInFlightCountThatCannotBeReadIsNotZero(t *testing.T) {
	r := newRig(t)
	r.Deployment("worker", 3)
	g := newGroup(r, "app", spec{Targets: deployments("worker"), IdleWhen: rules(rule("vector(0)", 0)), WakeOn: []v1alpha1.QueueRef{{Name: "jobs"}}})
	r.Publish("jobs", reading.Measures{Ready: reading.Known[int64](0)})
	startWithPrometheus(r)
	g.awaitPhase(v1alpha1.PhaseAwake, idler.ReasonUseUnknown, "Queue jobs")
	r.KeepsReplicas("worker", 3)

	// A source that never has the count must not keep the group awake for good.
	r.Publish("jobs", reading.Measures{Ready: reading.Known[int64](0), ReadyOnly: true})
	g.awaitPhase(v1alpha1.PhaseIdle)
}

func TestAQueueThatCouldLoseItsPlaceKeepsAGroupAwake(t *testing.T) {
	r := newRig(t)
	r.Deployment("worker", 5)
	g := newGroup(r, "app", spec{Targets: deployments("worker"), IdleWhen: rules(rule("vector(0)", 0)), WakeOn: []v1alpha1.QueueRef{{Name: "clicks"}}})
	uncommitted := rig.Counts(0, 0)
	uncommitted.KeepAwake = reading.NoCommit
	r.Publish("clicks", uncommitted)
	startWithPrometheus(r)
	g.awaitPhase(v1alpha1.PhaseAwake, idler.ReasonMessageWaiting, "clicks")
	r.Backlog("clicks", 0)
	g.awaitPhase(v1alpha1.PhaseIdle)
}

func TestWantIdleBeatsAMessageUntilItIsUnset(t *testing.T) {
	r := newRig(t)
	r.Deployment("api", 3)
	r.Backlog("jobs", 1)
	g := newGroup(r, "app", spec{WantIdle: new(true), Targets: deployments("api"), WakeOn: []v1alpha1.QueueRef{{Name: "jobs"}}})
	r.StartScaler()
	g.awaitPhase(v1alpha1.PhaseIdle)
	r.KeepsReplicas("api", 0)
	g.edit(func(s *spec) { s.WantIdle = nil })
	r.AwaitReplicas("api", 3)
}

func TestReadingsCostNoCalls(t *testing.T) {
	r := newRig(t)
	r.Deployment("api", 3)
	r.Backlog("jobs", 0)
	g := newGroup(r, "app", spec{Targets: deployments("api"), WakeOn: []v1alpha1.QueueRef{{Name: "jobs"}}})
	scaler := r.StartScaler()
	g.awaitPhase(v1alpha1.PhaseAwake)
	var backlog int64
	lab.Consistently(t, rig.Quiet, "one status write and no other call", func() error {
		backlog++
		r.Backlog("jobs", backlog%3)
		if calls := append(scaler.Requests("/idlers/app"), scaler.Requests("/scale")...); len(calls) != 1 {
			return fmt.Errorf("the calls are %q", calls)
		}
		return nil
	})
}
