package simulate

import (
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
)

func TestPodsThatSleepBetweenPollsAreNotTakenToBeFull(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		s := Scenario{
			Arrivals: poisson(3, 0, 1200, seed), Target: 2 * time.Minute, Seed: seed,
			Workload: Workload{Job: 30 * time.Second, Sigma: 0.5, PodStart: 10 * time.Second, Concurrency: 25, Sleep: 8 * time.Second},
		}
		got := untuned(t, s)
		wantNoneParked(t, s, got.decisions)
		if d := got.decisions[1200]; d.Concurrency < 20 || d.Replicas > 6 || got.OnTimeShare < 1 {
			t.Errorf("seed %d: %d pods do the work of 3.6, and each is taken to run %d of its 25 jobs; %.3f on time", seed, d.Replicas, d.Concurrency, got.OnTimeShare)
		}
	}
}

func TestAddedPodsCorrectAPrefetchThatWasProvenTooLow(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		s := Scenario{
			Arrivals: poisson(6, 0, 900, seed), Target: 3 * time.Minute, Seed: seed,
			Workload: Workload{Job: 20 * time.Second, Sigma: 0.5, PodStart: 10 * time.Second, Concurrency: 16, Prefetch: 64},
		}
		learned := v1alpha1.Learned{JobSeconds: new(2.5), Concurrency: new(2.0), Prefetch: new(2.0), PrefetchIsLimit: true, PrefetchIsProven: true}
		got := resumed(s, policyFor(t, s, v1alpha1.QueueAutoscalerSpec{}), policy.Restore(v1alpha1.Record{Learned: &learned}, start), nil)
		if d := got.decisions[800]; d.Parked > 0 || got.OnTimeShare < 0.95 {
			t.Errorf("seed %d: %d messages in the pods are taken to be parked; %.3f on time", seed, d.Parked, got.OnTimeShare)
		}
	}
}
