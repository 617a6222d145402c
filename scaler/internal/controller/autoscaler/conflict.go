package autoscaler

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
)

// writeConflict is the fight over the target's replicas, and who it is with.
type writeConflict struct {
	runtime.WriteConflict
	written int32
	writer  string
}

// observe notes whether the last write stands, and adds the SoleWriter condition to in.
func (c *writeConflict) observe(in observation) observation {
	// Jobs that end are nobody's write.
	if in.blocked != nil || in.def.Spec.ScaleTargetRef.IsCronJob() {
		*c = writeConflict{}
		return in
	}
	resets := c.Observe(in.target.Replicas == c.written, in.now)
	if resets == 1 {
		c.writer = ""
	}
	if resets > 0 && in.target.Writer != kube.FieldManager {
		c.writer = cmp.Or(in.target.Writer, c.writer)
	}
	in.contested = c.Active()
	in.conditions = append(in.conditions, c.condition())
	return in
}

func (c *writeConflict) condition() metav1.Condition {
	if !c.Active() {
		return runtime.Condition(v1alpha1.ConditionSoleWriter, true, ReasonNoOtherWriter, "Nothing else keeps changing the target's replicas.")
	}
	writer := "Another writer"
	if c.writer != "" {
		writer = fmt.Sprintf("The field manager %q", c.writer)
	}
	return runtime.Condition(v1alpha1.ConditionSoleWriter, false, runtime.ReasonOtherWriter,
		writer+" keeps resetting the target's replicas, so Weir writes less often. Leave spec.replicas out of the manifest, or have that tool ignore it.")
}
