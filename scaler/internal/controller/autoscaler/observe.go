package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/input/feed"
	"github.com/weirscale/weir/scaler/internal/input/promql"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

// signalInterval is Prometheus's usual scrape interval. Asking more often gives the same answer.
const signalInterval = 15 * time.Second

// observation is everything that one reconcile knows.
type observation struct {
	policy.Observation
	now time.Time
	def *definition
	// policy is the zero one unless valid.
	policy policy.Policy
	valid  bool

	readings []reading.Reading
	// changedAt is when the readings last moved.
	changedAt time.Time
	falls     int64
	handle    *workload.Handle
	// target is nil if it could not be read.
	target   *workload.Target
	template *v1alpha1.TemplateRecord
	// blocked is why there is nothing to decide.
	blocked error

	pods watchedPods
	// contested means that another writer keeps resetting the size.
	contested bool

	conditions []metav1.Condition
	// protection is the conditions of removing pods, which are shown only beside a decision.
	protection []metav1.Condition
	memory     memory
	recheck    time.Duration
}

// inputs follows an autoscaler's target, queues and signals.
type inputs struct {
	*runtime.Instance
	target     *workload.Handle
	template   *v1alpha1.TemplateRecord
	queues     *feed.Subscription
	pods       podWatch
	sums       sums
	tellsReady bool
	signals    *promql.Poll
}

func (i *inputs) updateSpec(def *definition) {
	i.signals.Stop()
	i.signals = nil
	if i.target != nil && i.target.Ref != def.target() {
		i.target.Close()
		i.pods.stop()
		i.target, i.template, i.tellsReady = nil, nil, false
	}
	if i.target == nil {
		i.target = i.Targets.Open(def.target(), i.Wake)
	}
}

func (i *inputs) close() {
	i.signals.Stop()
	i.queues.Close()
	i.pods.stop()
	i.target.Close()
}

func (i *inputs) checkOwner(def *definition, target workload.ID) error {
	return i.Owners.CheckAutoscaler(def.Name, def.Spec.DryRun, target, i.target)
}

// observe gathers what a decision needs. With finishing, that includes the pods that were removed.
func (i *inputs) observe(ctx context.Context, def *definition, p policy.Policy, invalid error, finishing bool, now time.Time) observation {
	in := observation{now: now, def: def, policy: p, valid: invalid == nil, handle: i.target, template: i.template}
	target, err := i.target.Get(ctx)
	if err == nil {
		in.target = &target
		err = i.checkOwner(def, target.ID)
	}
	in.blocked = cmp.Or(invalid, err)

	spec := &def.Spec
	active := in.blocked == nil && !spec.Paused && spec.PausedReplicas == nil
	choosesVictims := target.Replicas > 0 && spec.BusyProbe == nil && !spec.ScaleTargetRef.IsCronJob()
	// With a count alone, an arrival hides a Job's take in the same poll, so such a queue is read as often as a sleeping one.
	takesHide := spec.ScaleTargetRef.IsCronJob() && !i.sums.last.Completions.IsKnown() && !i.sums.last.Approximate
	i.queues.Set(spec.Queues, stream.Want{Asleep: active && (target.Replicas == 0 || takesHide), Workers: choosesVictims})
	in.readings, in.Observation = i.sums.observe(i.queues, spec.Queues, now)
	in.changedAt, in.falls = i.sums.changedAt, i.sums.last.Falls
	if in.target == nil {
		return in
	}

	i.template = trackTemplate(i.template, target, now)
	// A custom kind that has told its ready pods before leaves them out when there are none.
	if i.tellsReady = i.tellsReady || target.ReadyReplicas.IsKnown(); i.tellsReady {
		target.ReadyReplicas = reading.Known(target.ReadyReplicas.Or(0))
	}
	in.template = i.template
	in.addTarget()
	i.pods.observe(ctx, i.Instance, &in, finishing)
	if in.blocked == nil && len(spec.Signals) > 0 {
		var verdict metav1.Condition
		in.Signals, verdict = observeSignals(i.signalSamples(spec.Signals))
		in.conditions = append(in.conditions, verdict)
	}
	return in
}

// addTarget adds what follows from the target to the readings' part of the observation.
func (in *observation) addTarget() {
	t := in.target
	in.Replicas, in.ReadyReplicas, in.GraceSeconds, in.NoReadinessProbe = t.Replicas, t.ReadyReplicas, t.GraceSeconds, t.NoReadinessProbe
	if in.def.Spec.ScaleTargetRef.IsCronJob() {
		in.Jobs = observe.JobCounts{Recent: in.handle.RecentJobs(in.now), ReadingAgeSeconds: in.now.Sub(in.changedAt).Round(time.Millisecond).Seconds()}
		in.Jobs.Falls = in.falls
		in.Jobs.Scraped = slices.ContainsFunc(in.readings, func(r reading.Reading) bool { return r.System == reading.Prometheus })
	}
	in.TemplateAgeSeconds = reading.Known(max(in.now.Sub(in.template.Since.Time).Seconds(), 0))
	for _, r := range in.readings {
		if r.ReadyUntilDone {
			in.Observation = in.SplitUnfinished(r.Waiting(), in.policy.Concurrency())
		}
	}
}

// signalSamples starts the polling of signals if need be, and returns the latest.
func (i *inputs) signalSamples(signals []v1alpha1.Signal) []promql.Sample {
	if i.signals == nil {
		var queries []string
		for _, signal := range signals {
			queries = append(queries, signal.Query)
		}
		i.signals = i.Prometheus.Poll(queries, signalInterval, i.Wake)
	}
	return i.signals.Samples()
}

// trackTemplate returns since when the target has had its pod template.
func trackTemplate(known *v1alpha1.TemplateRecord, target workload.Target, now time.Time) *v1alpha1.TemplateRecord {
	switch {
	case known == nil || target.Created.After(known.Since.Time):
		return &v1alpha1.TemplateRecord{Hash: target.TemplateHash, Since: metav1.NewTime(target.Created)}
	case known.Hash != target.TemplateHash, known.Since.After(now) && known.Since.After(target.Created):
		return &v1alpha1.TemplateRecord{Hash: target.TemplateHash, Since: metav1.NewTime(now.Truncate(time.Second))}
	}
	return known
}

// observeSignals returns the signals' values and their condition.
func observeSignals(samples []promql.Sample) ([]reading.Value[float64], metav1.Condition) {
	values := make([]reading.Value[float64], len(samples))
	verdict := runtime.Condition(v1alpha1.ConditionSignalsAvailable, true, ReasonSignalsRead, "Every signal has a value.")
	for i, sample := range samples {
		switch {
		case sample.Err == nil:
			values[i] = reading.Known(sample.Value)
		case verdict.Status != metav1.ConditionFalse:
			verdict = runtime.Condition(verdict.Type, false, ReasonSignalMissing, fmt.Sprintf("Signal %d holds the size: %v.", i+1, sample.Err))
			if errors.Is(sample.Err, promql.ErrPending) {
				verdict.Status = metav1.ConditionUnknown
			}
		}
	}
	return values, verdict
}
