// Package spec checks an autoscaler's spec and applies its defaults.
package spec

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

const (
	defaultTargetWait       = 30 * time.Second
	defaultDisruptionWindow = 30 * time.Second
	defaultWarmUp           = 2 * time.Minute
	defaultFallbackAfter    = time.Minute
)

// Policy is a valid spec with its defaults applied. Make one with New.
type Policy struct {
	minReplicas, maxReplicas int32
	schedules                schedules

	// Target is the tightest of queueTargets, which is nil where all are the same.
	Target
	queueTargets    map[string]Target
	ExcludeInFlight bool
	// StartsJobs means that the replicas are the unfinished Jobs of a CronJob.
	StartsJobs bool
	// Budget is the name of its ReplicaBudget, if any.
	Budget string

	// JobSeconds and Slots are what the user told of the worker, or zero.
	JobSeconds float64
	Slots      int32
	// Probed means that the pods tell whether they run a job.
	Probed  bool
	Signals []Signal
	// Queueless means that there is no queue to read, on purpose.
	Queueless bool

	MaxDisruption, MaxScaleDown, MaxScaleUp              Quota
	DisruptionWindow, ScaleUpWindow, StabilizationWindow time.Duration
	// The defaults of these two depend on what is observed, so nil means unset.
	ScaleDownDelay, IdleAfter *v1alpha1.Duration
	WarmUp, MaxBusyWait       time.Duration

	FallbackReplicas int32
	FallbackAfter    time.Duration
	Paused           bool
	Pinned           *int32
	// DryRun means that another scaler sets the size.
	DryRun bool
}

// New checks spec and applies its defaults. It does not look at the target or
// the queues. The error joins one *FieldError for each mistake.
func New(spec v1alpha1.QueueAutoscalerSpec) (Policy, error) {
	spec = *spec.DeepCopy()
	var v validator
	v.atLeast("minReplicas", &spec.MinReplicas, 0)
	v.atLeast("maxReplicas", &spec.MaxReplicas, 1)
	v.require(spec.MaxReplicas < 1 || spec.MinReplicas <= spec.MaxReplicas, "minReplicas",
		fmt.Sprintf("at most maxReplicas (%d)", spec.MaxReplicas))
	tightest, queueTargets := v.targets(spec)
	v.atLeast("concurrency", spec.Concurrency, 1)
	v.atLeast("pausedReplicas", spec.PausedReplicas, 0)
	v.duration("scaleDownDelay", spec.ScaleDownDelay, 0)
	v.duration("idleAfter", spec.IdleAfter, 0)
	v.busyProbe(spec.BusyProbe)

	p := Policy{
		minReplicas:      spec.MinReplicas,
		maxReplicas:      spec.MaxReplicas,
		schedules:        v.schedules(spec.Schedules),
		Target:           tightest,
		queueTargets:     queueTargets,
		StartsJobs:       spec.ScaleTargetRef.IsCronJob(),
		Budget:           v.budget(spec.Budget),
		JobSeconds:       ptr.Deref(spec.SecondsToProcessOneJob, 0),
		Probed:           spec.BusyProbe != nil,
		Slots:            ptr.Deref(spec.Concurrency, 0),
		Signals:          v.signals(spec.Signals),
		MaxDisruption:    v.removalLimit("maxDisruption", spec.MaxDisruption),
		MaxScaleDown:     v.removalLimit("maxScaleDown", spec.MaxScaleDown),
		MaxScaleUp:       v.maxScaleUp(spec.MaxScaleUp),
		DisruptionWindow: v.duration("disruptionWindow", spec.DisruptionWindow, defaultDisruptionWindow),
		ScaleDownDelay:   spec.ScaleDownDelay,
		IdleAfter:        spec.IdleAfter,
		WarmUp:           v.duration("warmUp", spec.WarmUp, defaultWarmUp),
		MaxBusyWait:      v.duration("maxBusyWait", spec.MaxBusyWait, v1alpha1.DefaultMaxBusyWait),
		Paused:           spec.Paused,
		Pinned:           spec.PausedReplicas,
		DryRun:           spec.DryRun,
	}
	p.Queueless, p.ExcludeInFlight = queueless(spec), spec.ExcludeInFlight
	p.ScaleUpWindow = v.duration("scaleUpWindow", spec.ScaleUpWindow, p.DisruptionWindow)
	v.require(!spec.ExcludeInFlight || spec.TargetMessagesPerWorker != nil ||
		slices.ContainsFunc(spec.Queues, func(q v1alpha1.QueueRef) bool { return q.TargetMessagesPerWorker != nil }),
		"excludeInFlight", "targetMessagesPerWorker beside it, since only the backlog rule counts messages")
	v.atLeast("replicasOnDelete", spec.ReplicasOnDelete, 0)
	v.require(spec.ReplicasOnDelete == nil || !p.StartsJobs, "replicasOnDelete", "a target with replicas, not a CronJob")
	p.StabilizationWindow = v.duration("stabilizationWindow", spec.StabilizationWindow, 0)
	v.require(p.JobSeconds >= 0 && p.JobSeconds <= year.Seconds(), "secondsToProcessOneJob",
		"a number of seconds from 0 to 31536000")
	if spec.Fallback != nil {
		v.atLeast("fallback.replicas", &spec.Fallback.Replicas, 0)
		p.FallbackReplicas = spec.Fallback.Replicas
		p.FallbackAfter = v.duration("fallback.after", spec.Fallback.After, defaultFallbackAfter)
	}
	if err := v.err(); err != nil {
		return Policy{}, err
	}
	return p, nil
}

// UsesWaitRule reports whether the wait rule, not the backlog rule, sets demand.
func (p Policy) UsesWaitRule() bool { return p.Wait > 0 }

// TargetWait is the wait rule's target, and zero under the backlog rule.
func (p Policy) TargetWait() time.Duration { return p.Wait }

// Concurrency is how many jobs one pod runs at once.
func (p Policy) Concurrency() int32 { return cmp.Or(p.Slots, 1) }

// queueless reports whether spec has no queue on purpose. A spec for `decide`
// names neither queues nor a target, and its lines may still have readings.
func queueless(spec v1alpha1.QueueAutoscalerSpec) bool {
	canWake := slices.ContainsFunc(spec.Signals, func(s v1alpha1.Signal) bool { return s.PerReplica != nil })
	return len(spec.Queues) == 0 && len(spec.Signals)+len(spec.Schedules) > 0 && (canWake || spec.ScaleTargetRef.Name != "")
}
