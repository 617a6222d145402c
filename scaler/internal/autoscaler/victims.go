package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/busy"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// surveyEvery spares the API server and the pods while a scale-down is held up.
	surveyEvery = 2 * time.Second
	// sweepAfter is the time that a workload is given to act on marks, and
	// markLifetime the most that it gets.
	sweepAfter   = 5 * time.Second
	markLifetime = time.Minute
)

var errVictimBusy = errors.New("a pod that was about to go has taken a job")

// podWatch is what an autoscaler knows of its target's pods.
type podWatch struct {
	// survey is nil where the pods cannot be told apart.
	survey     *busy.Survey
	surveyedAt time.Time
	verdict    metav1.Condition

	markedAt, sweepAt time.Time
}

// removable is how many replicas can go without cutting a job short.
func (a *autoscaler) removable(ctx context.Context, p *pass) reading.Value[int32] {
	probing := a.def.spec.BusyProbe != nil
	if !probing && !tellsWorkers(p.Readings) {
		a.pods.survey, a.pods.verdict = nil, counted
		return a.removableByCount(p)
	}
	// An old survey may hold a scale-down back, but never picks its victims.
	last, age := a.pods.survey, p.At.Sub(a.pods.surveyedAt)
	holds := last == nil || last.Removable() == 0 || a.def.spec.DryRun || a.retry.left(p.At, false) > 0
	if age < surveyEvery && holds {
		p.recheckIn(surveyEvery - age)
	} else {
		a.surveyPods(ctx, p)
		p.recheckIn(surveyEvery)
	}
	switch {
	case a.pods.survey != nil:
		return reading.Known(a.pods.survey.Removable())
	case probing:
		return reading.Known[int32](0)
	}
	return a.removableByCount(p)
}

// removableByCount keeps as many replicas as the messages in flight could occupy.
func (a *autoscaler) removableByCount(p *pass) reading.Value[int32] {
	inFlight, known := p.Observation.InFlight.Get()
	if !known {
		return reading.Value[int32]{}
	}
	concurrency, replicas := int64(a.policy.Concurrency()), int64(p.target.Replicas)
	occupied := min((inFlight+concurrency-1)/concurrency, replicas)
	return reading.Known(int32(replicas - occupied))
}

// tellsWorkers reports whether every queue's broker shows which consumers are idle.
func tellsWorkers(readings []reading.Reading) bool {
	return !slices.ContainsFunc(readings, func(r reading.Reading) bool {
		return r.System != reading.RabbitMQ || !r.IdleWorkers.IsKnown()
	})
}

func (a *autoscaler) listPods(ctx context.Context, p *pass) ([]busy.Pod, error) {
	selector, err := a.target.PodSelector(ctx)
	if err != nil {
		return nil, err
	}
	return busy.List(ctx, a.Cluster.Core, *p.target, selector)
}

func (a *autoscaler) surveyPods(ctx context.Context, p *pass) {
	w := &a.pods
	w.survey, w.surveyedAt = nil, p.At
	pods, err := a.listPods(ctx, p)
	if err != nil {
		p.Errors = append(p.Errors, ReasonPodsUnavailable)
		w.verdict = unprotected(ReasonPodsUnavailable, "Idle pods cannot be told from busy ones: %v", err)
		return
	}
	survey := &busy.Survey{Target: *p.target, Pods: pods}
	if probe := a.def.spec.BusyProbe; probe != nil {
		busy.Probe(ctx, *probe, pods)
		w.survey, w.verdict = survey, probed
		if survey.Silent() > 0 {
			w.verdict = unprotected(ReasonProbeUnanswered, `Some pods give no answer on port %s, path %s, and count as busy. They must answer 200 with {"busy": true} or {"busy": false} within a second.`, probe.Port.String(), probe.Path)
		}
	} else if busy.MatchWorkers(p.Readings, pods) {
		w.survey, w.verdict = survey, matched
	} else {
		w.verdict = unprotected(ReasonVictimsNotChosen, "None of the broker's consumers could be matched to a pod, so victims are not chosen. Put the pod's name in the consumer tag or connection name, or set busyProbe.")
	}
	if w.survey != nil && survey.Order() == busy.Unchosen {
		w.verdict = unprotected(ReasonVictimsNotChosen, "No more replicas are removed than are idle, but victims are not chosen: %s picks them itself.", p.target.Kind)
	}
}

var (
	probed  = condition(v1alpha1.ConditionBusyPodsProtected, true, ReasonBusyProbe, "Before a scale-down each pod is asked whether it is working, and idle ones go.")
	matched = condition(v1alpha1.ConditionBusyPodsProtected, true, ReasonBrokerChannels, "Before a scale-down the broker's channels are matched to pods, and idle ones go.")
	counted = unprotected(ReasonVictimsNotChosen, "Victims are not chosen: enough replicas are kept for the messages in flight, but a busy pod may be among those that go. Set busyProbe to remove idle ones.")

	unchecked = metav1.Condition{
		Type: v1alpha1.ConditionBusyPodsProtected, Status: metav1.ConditionUnknown, Reason: ReasonNotCheckedYet,
		Message: "The broker's channels will be matched to pods at the first scale-down.",
	}
)

func unprotected(reason, format string, args ...any) metav1.Condition {
	return condition(v1alpha1.ConditionBusyPodsProtected, false, reason, fmt.Sprintf(format, args...))
}

// protection says how busy pods are spared, as of the last look at them.
func (a *autoscaler) protection(p *pass) metav1.Condition {
	onRabbitMQ := !slices.ContainsFunc(p.Readings, func(r reading.Reading) bool { return r.System != reading.RabbitMQ })
	switch {
	case a.pods.verdict.Type != "":
		return a.pods.verdict
	case a.def.spec.BusyProbe != nil:
		return probed
	case onRabbitMQ && p.Observation.InFlight.IsKnown():
		return unchecked
	}
	return counted
}

// markVictims steers a ReplicaSet to the idle pods.
func (a *autoscaler) markVictims(ctx context.Context, p *pass) error {
	survey := a.pods.survey
	if survey == nil || survey.Order() != busy.ByCost || p.Decision.Replicas == 0 {
		return nil
	}
	a.pods.markedAt, a.pods.sweepAt = p.At, p.At.Add(sweepAfter)
	err := busy.Mark(ctx, a.Cluster.Core, survey.Pods, survey.Victims(p.Decision.Replicas))
	if a.forced(p) {
		return nil
	}
	return err
}

// confirmVictims asks the victims once more, since marking and recording took time.
func (a *autoscaler) confirmVictims(ctx context.Context, p *pass) error {
	survey, probe := a.pods.survey, a.def.spec.BusyProbe
	if survey == nil || probe == nil || a.forced(p) {
		return nil
	}
	victims := survey.Victims(p.Decision.Replicas)
	busy.Probe(ctx, *probe, victims)
	if slices.ContainsFunc(victims, func(pod busy.Pod) bool { return !pod.Idle }) {
		return errVictimBusy
	}
	return nil
}

// forced reports whether the scale-down goes ahead whatever the pods are doing.
func (a *autoscaler) forced(p *pass) bool {
	removable, known := p.Observation.Removable.Get()
	return known && p.target.Replicas-p.Decision.Replicas > removable ||
		a.def.spec.PausedReplicas != nil || p.target.Replicas > p.Decision.MaxReplicas
}

// sweepMarks clears the marks of pods that stayed, once the scale-down is over.
func (a *autoscaler) sweepMarks(ctx context.Context, p *pass) {
	w := &a.pods
	if w.sweepAt.IsZero() || p.target == nil || a.def.spec.DryRun && w.markedAt.IsZero() {
		return
	}
	if !p.At.Before(w.sweepAt) && !p.Scaled {
		overdue := p.At.Sub(w.markedAt) >= markLifetime
		pods, err := a.listPods(ctx, p)
		shrunk := len(pods) <= int(p.target.Replicas)
		if err == nil && (shrunk || overdue) {
			err = busy.Mark(ctx, a.Cluster.Core, pods, nil)
		}
		if overdue || err == nil && shrunk {
			if err != nil && !w.markedAt.IsZero() {
				a.logger().Warn("cannot clear pod marks", "error", kube.AsProblem(err))
			}
			w.sweepAt = time.Time{}
			return
		}
		w.sweepAt = p.At.Add(sweepAfter)
	}
	p.recheckIn(w.sweepAt.Sub(p.At))
}
