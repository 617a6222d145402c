package simulate

import (
	"fmt"
	"math"

	"github.com/weirscale/weir/scaler/internal/policy"
)

// hpaPeriod is how often, in seconds, the HPA that KEDA drives decides.
const hpaPeriod = 15

// KEDA is a model of KEDA's rule and the HPA behind it, not the program.
type KEDA struct {
	MinReplicas, MaxReplicas int32
	// PerWorker is the target of ready and in-flight messages a replica.
	PerWorker float64
	// WindowSeconds is the HPA's scale-down window, and CooldownSeconds KEDA's wait before zero.
	WindowSeconds, CooldownSeconds int
	// PollSeconds is how often a workload at zero is looked at.
	PollSeconds int
	// LimitGrowth keeps one step to max(2 × replicas, 4).
	LimitGrowth bool
	Up, Down    Rate
	// ReadyOnly leaves messages in flight out of the count.
	ReadyOnly bool
	Cron      Cron
}

// Rate is an HPA's policies for one direction. With none, it sets no limit.
type Rate struct {
	Policies []RatePolicy
	// Slowest picks the policy that allows the least change, in place of the most.
	Slowest, Disabled bool
}

// RatePolicy allows a change by so many pods, or percent of them, in a period.
type RatePolicy struct {
	Amount        float64
	Percent       bool
	PeriodSeconds int
}

// limit is the furthest size in a direction, 1 or -1, given the sizes before each of the HPA's decisions.
func (r Rate) limit(sizes []float64, direction float64) float64 {
	current, change := sizes[len(sizes)-1], math.Inf(1)
	for i, p := range r.Policies {
		from, amount := sizes[max(len(sizes)-max((p.PeriodSeconds+hpaPeriod-1)/hpaPeriod, 1), 0)], p.Amount
		if p.Percent {
			amount = math.Ceil(from * p.Amount / 100)
		}
		if left := max(amount-direction*(current-from), 0); i == 0 || r.Slowest == (left < change) {
			change = left
		}
	}
	if r.Disabled {
		change = 0
	}
	return current + direction*change
}

// Cron is a trigger that asks for Replicas from Before each multiple of Every
// until After it, in seconds. The zero value asks for none.
type Cron struct {
	Every, Before, After int
	Replicas             int32
}

func (c Cron) replicas(second int) float64 {
	if c.Every == 0 || second+c.Before < c.Every || (second+c.Before)%c.Every > c.Before+c.After {
		return 0
	}
	return float64(c.Replicas)
}

// String gives the settings that tuning chooses.
func (k KEDA) String() string {
	if k.MinReplicas == k.MaxReplicas {
		return fmt.Sprintf("fixed at %d", k.MinReplicas)
	}
	text := fmt.Sprintf("%g a worker, %d s window", k.PerWorker, k.WindowSeconds)
	if k.MinReplicas > 0 {
		text += fmt.Sprintf(", at least %d", k.MinReplicas)
	}
	if k.ReadyOnly {
		text += ", ready only"
	}
	if k.Cron.Every > 0 {
		text += fmt.Sprintf(", cron for %d", k.Cron.Replicas)
	}
	return text
}

// StockKEDA has KEDA's default settings.
func StockKEDA(minReplicas, maxReplicas int32) KEDA {
	return KEDA{MinReplicas: minReplicas, MaxReplicas: maxReplicas, PerWorker: 5, WindowSeconds: 300, CooldownSeconds: 300, PollSeconds: 30, LimitGrowth: true}
}

// Scaler returns the model with an empty history.
func (k KEDA) Scaler() Scaler {
	var proposals, sizes []float64
	lastActive := 0
	return func(second int, in policy.Observation) int32 {
		if !in.Ready.IsKnown() {
			return in.Replicas
		}
		backlog, current := float64(in.Ready.Or(0)+in.InFlight.Or(0)), float64(in.Replicas)
		if k.ReadyOnly {
			backlog = float64(in.Ready.Or(0))
		}
		want := current
		if backlog > 0 {
			lastActive = second
		}
		switch {
		case current == 0:
			if backlog > 0 && second%k.PollSeconds == 0 {
				want = 1
			}
		case second%hpaPeriod == 0:
			sizes = append(sizes, current)
			proposal := math.Ceil(backlog / k.PerWorker)
			if math.Abs(backlog/k.PerWorker/current-1) <= 0.1 {
				proposal = current
			}
			proposals = append(proposals, proposal)
			proposals = proposals[max(len(proposals)-max(k.WindowSeconds/hpaPeriod, 1), 0):]
			want = max(proposal, 1)
			for _, earlier := range proposals {
				want = max(want, min(earlier, current))
			}
			if k.LimitGrowth {
				want = min(want, max(2*current, 4))
			}
			want = min(max(want, k.Down.limit(sizes, -1)), k.Up.limit(sizes, 1))
			if backlog == 0 && second-lastActive >= k.CooldownSeconds {
				want, proposals, sizes = 0, nil, nil
			}
		}
		return int32(min(max(want, float64(k.MinReplicas), k.Cron.replicas(second)), float64(k.MaxReplicas)))
	}
}
