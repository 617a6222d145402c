package spec

import (
	"fmt"
	"math"

	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

const maxSignals = 8

// Signal has either a Setpoint with its Slope, or PerReplica.
type Signal struct{ Setpoint, Slope, PerReplica float64 }

func (v *validator) signals(specs []v1alpha1.Signal) []Signal {
	v.require(len(specs) <= maxSignals, "signals", fmt.Sprintf("at most %d signals", maxSignals))
	var signals []Signal
	for i, spec := range specs {
		field := fmt.Sprintf("signals[%d]", i)
		s := Signal{Setpoint: spec.Setpoint, Slope: ptr.Deref(spec.Slope, 1), PerReplica: ptr.Deref(spec.PerReplica, 0)}
		v.require(spec.Query != "" && len(spec.Query) <= 4096, field+".query", "PromQL of 1 to 4096 characters")
		if spec.PerReplica != nil {
			v.require(s.PerReplica > 0 && !math.IsInf(s.PerReplica, 1), field+".perReplica", "a number above zero")
			v.require(spec.Setpoint == 0 && spec.Slope == nil, field+".perReplica", "either this or setpoint and slope, not both")
		} else {
			v.require(s.Setpoint > 0 && !math.IsInf(s.Setpoint, 1), field+".setpoint", "a number above zero, or perReplica in its place")
		}
		v.require(math.Abs(s.Slope) <= 10, field+".slope", "a number from -10 to 10")
		signals = append(signals, s)
	}
	return signals
}
