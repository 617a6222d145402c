package autoscaler

import (
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
)

// past is what one decision leaves to the next.
type past struct {
	policy.History
	// interrupted means that reconciles have gone by without a decision.
	interrupted bool
}

func restore(record v1alpha1.Record, now time.Time) past {
	return past{History: policy.Restore(record, now)}
}

// plan is a decision, with what it rests on and what it leaves behind.
type plan struct {
	// Decided is false where the spec, the target or its owner left nothing to decide.
	Decided     bool
	Observation policy.Observation
	Decision    policy.Decision
	// wantsFewer means that it would shrink if no pod were busy.
	wantsFewer bool
	past       past
}

func (p plan) moves() bool   { return p.Decided && p.Decision.Replicas != p.Observation.Replicas }
func (p plan) shrinks() bool { return p.Decided && p.Decision.Replicas < p.Observation.Replicas }

func decide(before past, in observation) plan {
	if in.blocked != nil {
		return plan{Observation: in.Observation, past: past{History: before.History, interrupted: true}}
	}
	if before.interrupted {
		// Nothing is known of the time between, just as after a restart.
		before = restore(before.Record(in.policy, in.now), in.now)
	}
	decision, history := policy.Decide(in.policy, before.History, in.Observation, in.now)
	return plan{Decided: true, Observation: in.Observation, Decision: decision, past: past{History: history}}
}
