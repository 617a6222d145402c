package simulate

import (
	"slices"
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
)

// busy has work for 14 slots.
func busy(slots int, seed uint64) Scenario {
	return Scenario{
		Arrivals: poisson(14, 0, 1800, seed), Target: 30 * time.Second, Seed: seed,
		Workload: Workload{Job: time.Second, Sigma: 0.5, PodStart: 5 * time.Second, Concurrency: slots},
	}
}

func TestARestartKeepsALimitThatWasTested(t *testing.T) {
	for name, limit := range map[string]func(*Workload){
		"a shared bottleneck":         func(w *Workload) { w.Bottleneck = 10 },
		"a queue that feeds two pods": func(w *Workload) { w.MaxConsumers = 2 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(4) {
				s := busy(1+int(seed), seed)
				limit(&s.Workload)
				peak := func(restarts func(int) bool) int32 {
					decisions := resumed(s, waitPolicy(t, s), policy.History{}, restarts).decisions[600:1800]
					return slices.MaxFunc(decisions, func(a, b policy.Decision) int { return int(a.Replicas - b.Replicas) }).Replicas
				}
				if without, with := peak(nil), peak(func(second int) bool { return second%300 == 0 && second >= 600 }); 10*with > 11*without {
					t.Errorf("seed %d: up to %d pods with restarts, and %d without", seed, with, without)
				}
			}
		})
	}
}

func TestAStoredLimitEndsWithItsCause(t *testing.T) {
	for name, learned := range map[string]v1alpha1.Learned{
		"on throughput":             {JobSeconds: new(1.0), MaxCompletionsPerSecond: new(2.0), EnoughPods: new(2.0)},
		"on the pods that get work": {JobSeconds: new(1.0), Concurrency: new(1.0), Prefetch: new(1.0), PrefetchIsLimit: true, FedPods: 2},
		"with no worker beside it":  {FedPods: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(4) {
				s := busy(1, seed)
				p := waitPolicy(t, s)
				got := resumed(s, p, policy.Restore(v1alpha1.Record{Learned: &learned}, start), nil)
				if now := got.history.Record(p, start).Learned; now.MaxCompletionsPerSecond != nil || now.FedPods > 0 || got.OnTimeShare < 0.95 {
					t.Errorf("seed %d: %.3f on time, having learned %+v", seed, got.OnTimeShare, now)
				}
			}
		})
	}
}
