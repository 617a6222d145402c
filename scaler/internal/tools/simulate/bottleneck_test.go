package simulate

import (
	"slices"
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
)

// overloaded has work for 14 pods, and a bottleneck that lets so many jobs run at full speed.
func overloaded(bottleneck int, seed uint64) Scenario {
	return Scenario{
		Arrivals: poisson(14, 0, 1800, seed), Target: 30 * time.Second, Seed: seed,
		Workload: Workload{Job: time.Second, Sigma: 0.5, PodStart: 5 * time.Second, Concurrency: 1, Bottleneck: bottleneck},
	}
}

func TestARestartKeepsALimitOnThroughput(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		s := overloaded(10, seed)
		p := waitPolicy(t, s)
		peak := func(restarts func(int) bool) int32 {
			decisions := resumed(s, p, policy.History{}, restarts).decisions[600:1800]
			return slices.MaxFunc(decisions, func(a, b policy.Decision) int { return int(a.Replicas - b.Replicas) }).Replicas
		}
		if without, with := peak(nil), peak(func(second int) bool { return second%300 == 0 && second >= 600 }); 10*with > 11*without {
			t.Errorf("seed %d: up to %d pods with restarts, and %d without", seed, with, without)
		}
	}
}

func TestAStoredLimitOnThroughputEndsWithItsCause(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		s := overloaded(0, seed)
		p := waitPolicy(t, s)
		stored := v1alpha1.Record{Learned: &v1alpha1.Learned{JobSeconds: new(1.0), MaxCompletionsPerSecond: new(2.0), EnoughPods: new(2.0)}}
		got := resumed(s, p, policy.Restore(stored, start), nil)
		if limit := got.history.Record(p, start).Learned.MaxCompletionsPerSecond; limit != nil || got.OnTimeShare < 0.95 {
			t.Errorf("seed %d: %.3f on time, and a limit is kept: %t", seed, got.OnTimeShare, limit != nil)
		}
	}
}
