package policy

import (
	"cmp"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// learner measures the job time by Little's law.
type learner struct {
	busySeconds, completions float64
	podStart                 float64
}

func (l *learner) observe(p Policy, last, in Observation, seconds float64) {
	if completed, known := growth(last, in, last.Completed, in.Completed).Get(); known {
		slots := float64(last.readyPods()) * float64(p.Concurrency())
		l.busySeconds += min(float64(last.InFlight.Or(0)), slots) * seconds
		l.completions += completed
	}
}

func (l learner) jobSeconds() float64 { return l.busySeconds / max(l.completions, 1) }

func (l learner) record() *v1alpha1.Learned {
	if l.completions == 0 {
		return nil
	}
	return &v1alpha1.Learned{JobSeconds: rounded(l.jobSeconds())}
}

func restoreLearner(learned *v1alpha1.Learned) learner {
	if learned == nil || learned.JobSeconds == nil {
		return learner{}
	}
	return learner{busySeconds: *learned.JobSeconds, completions: 1}
}

// waitRule asks for the workers that arrivals keep busy, plus those that start
// the waiting messages within targetWait.
func (r *round) waitRule() {
	job := cmp.Or(r.h.learner.jobSeconds(), r.p.jobSeconds, 1)
	r.setVelocity(r.arrivalRate(), job)
	if r.d.VelocityMinimum > 0 {
		r.recheckIn(rateRecheck)
	}
	if r.in.backlog() == 0 {
		r.settle(0, ReasonIdle, "no messages are ready or in flight")
		return
	}
	load, waiting := r.d.ArrivalsPerSecond.Or(0)*job, float64(r.in.Ready.Or(0))
	r.settle(max(1, r.p.podsFor(load+waiting*min(1, job/r.p.targetWait.Seconds()))), ReasonWaitTarget,
		"%s busy with arrivals + %s waiting × %ss a job / %s", number(load), number(waiting), number(job), span(r.p.targetWait))
}

func (r *round) waitFinding() Finding {
	if r.took(ReasonMaxReplicas) {
		return Finding{Condition: v1alpha1.ConditionWaitTargetMet, Reason: FindingMaxReplicas, Message: "Keeping targetWait needs more replicas. Raise maxReplicas."}
	}
	return Finding{Condition: v1alpha1.ConditionWaitTargetMet, OK: true, Reason: FindingOnTarget, Message: "No limit keeps the workload from meeting targetWait."}
}
