package spec

import (
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// Target is either a wait or a number of messages for each worker.
type Target struct {
	Wait      time.Duration
	PerWorker int32
}

// tighter returns the target that asks for more. Any wait needs the wait rule.
func (t Target) tighter(other Target) Target {
	if other.Wait > 0 && (t.Wait == 0 || other.Wait < t.Wait) || t.Wait == 0 && other.Wait == 0 && other.PerWorker < t.PerWorker {
		return other
	}
	return t
}

// target reads the two fields that stand under path, which is empty or ends in a dot.
func (v *validator) target(path string, wait *v1alpha1.Duration, perWorker *int32, fallback Target) Target {
	v.atLeast(path+"targetMessagesPerWorker", perWorker, 1)
	switch {
	case perWorker != nil:
		v.require(wait == nil, path+"targetWait", "either this or targetMessagesPerWorker, not both")
		return Target{PerWorker: *perWorker}
	case wait != nil:
		v.require(wait.Duration > 0 && wait.Duration <= year, path+"targetWait", "a duration above zero and of at most a year, such as 30s")
		return Target{Wait: wait.Duration}
	}
	return fallback
}

// targets returns the tightest target, and each queue's by name where they differ.
func (v *validator) targets(spec v1alpha1.QueueAutoscalerSpec) (tightest Target, byQueue map[string]Target) {
	usual := v.target("", spec.TargetWait, spec.TargetMessagesPerWorker, Target{Wait: defaultTargetWait})
	forJobs := func(t Target) Target {
		if t.Wait > 0 && spec.ScaleTargetRef.IsCronJob() {
			return Target{PerWorker: ptr.Deref(spec.Concurrency, 1)} // A Job starts at once, or never gets its message.
		}
		return t
	}
	tightest, byQueue = forJobs(usual), map[string]Target{}
	differ := false
	for i, queue := range spec.Queues {
		own := forJobs(v.target(fmt.Sprintf("queues[%d].", i), queue.TargetWait, queue.TargetMessagesPerWorker, usual))
		if i == 0 {
			tightest = own
		}
		if repeated, found := byQueue[queue.String()]; found {
			own = own.tighter(repeated)
		}
		differ = differ || own != tightest
		tightest, byQueue[queue.String()] = tightest.tighter(own), own
	}
	if !differ {
		return tightest, nil
	}
	return tightest, byQueue
}

// TargetOf returns a queue's own target.
func (p *Policy) TargetOf(queue string) Target {
	if own, found := p.queueTargets[queue]; found {
		return own
	}
	return p.Target
}

// TargetsDiffer reports whether the queues must be told apart.
func (p *Policy) TargetsDiffer() bool { return p.queueTargets != nil }
