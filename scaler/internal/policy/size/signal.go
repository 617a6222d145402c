package size

import (
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// signalLag is how long a signal is taken to describe the size before a
// change. Without it, one high value would compound up to the maximum.
const signalLag = 30 * time.Second

type signals struct {
	// base is the size that the signals' values describe, and outdated since when the target has had another.
	base     int32
	outdated time.Time

	asked      bool
	quietSince time.Time
}

// follow lets any signal scale out, and only all of them scale in.
func (m *signals) follow(d *Demand, p *spec.Policy, in *observe.Observation, clock *step.Clock) {
	current := in.Replicas
	clock.Track(&m.outdated, m.base != current)
	if len(p.Signals) == 0 || m.base == 0 || clock.Elapsed(m.outdated, signalLag) {
		m.base, m.outdated = current, time.Time{}
	}
	asked := false
	for i, s := range p.Signals {
		value := in.Signal(i)
		if !observe.IsAmount(value) {
			d.Raise(current, step.Signal, "signal %d has no usable value, so it proposes no change", i+1)
			continue
		}
		if s.PerReplica > 0 {
			asked = asked || value > 0
			d.Raise(step.RoundUp(value/s.PerReplica), step.Signal, "signal %d proposes ceil(%s / %s a replica)", i+1, step.Number(value), step.Number(s.PerReplica))
			continue
		}
		factor := math.Pow(value/s.Setpoint, s.Slope)
		proposal := step.RoundUp(float64(m.base) * factor)
		// A change made meanwhile must not turn "more" into "fewer", or the reverse.
		if factor >= 1 {
			proposal = max(proposal, current)
		}
		if factor <= 1 {
			proposal = min(proposal, current)
		}
		d.Raise(proposal, step.Signal, "signal %d proposes ceil(%s × (%s / setpoint %s)^%s)",
			i+1, step.Count(m.base, "replica"), step.Number(value), step.Number(s.Setpoint), step.Number(s.Slope))
	}
	m.asked = m.asked || asked
	clock.Track(&m.quietSince, !asked)
	d.Signalled, d.SignalsQuietSince = m.asked, m.quietSince
}
