package pair

import (
	"slices"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

func TestTheWaitRuleKeepsItsTargetThroughABurst(t *testing.T) {
	t.Parallel()
	const (
		targetWait  = 10 * time.Second
		jobTime     = time.Second
		maxReplicas = 30
	)
	site, queue := newSite(t, withCRDs), brokers["NATS"](t)
	deployment := site.deployment(queue.Name, 0)
	deployment.RunWorkers(binaries.Get(t).Worker(), append(queue.WorkerEnv(), "WORKER_START_DELAY=1s")...)
	site.pair(queue.Env())
	autoscaler := site.autoscaler(queue.Name, v1alpha1.QueueAutoscalerSpec{MaxReplicas: maxReplicas, TargetWait: v1alpha1.NewDuration(targetWait)})
	lab.Eventually(t, "the autoscaler to be ready", autoscaler.IsReady(t.Context()))

	// The burst is eight workers' worth. The two that do for the calm before it
	// would leave its last message waiting for a minute.
	for _, phase := range []struct{ seconds, perSecond int }{{10, 1}, {20, 8}, {5, 1}} {
		pace := time.NewTicker(time.Second / time.Duration(phase.perSecond))
		for range phase.seconds * phase.perSecond {
			<-pace.C
			lab.Require(t, queue.Publish(t.Context(), 1, jobTime))
		}
		pace.Stop()
	}
	lab.Eventually(t, "every job to be done", func() error { return deployment.Finished(queue.Published()) })

	waits := deployment.Waits()
	p95, sizes := waits[len(waits)*95/100], deployment.Sizes()
	t.Logf("95%% of %d messages started within %s; the sizes were %v", len(waits), p95.Round(time.Millisecond), sizes)
	if p95 > targetWait {
		t.Errorf("the target of %s was missed", targetWait)
	}
	if slices.Max(sizes) >= maxReplicas {
		t.Errorf("it took all %d replicas for eight workers' worth of load", maxReplicas)
	}
}
