package policy

import (
	"fmt"
	"testing"

	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// seeGroup shows a stable group with this lag in each of some partitions.
func (tl *timeline) seeGroup(second float64, count, active, each int, more string) *timeline {
	tl.t.Helper()
	return tl.see(second, "ready: %d, inFlight: 0, partitions: {count: %d, active: %d, hottestLag: %d, crowded: false, rebalancing: false}, %s", active*each, count, active, each, more)
}

func TestAGroupHasOnlySizesThatLowerTheLargestShare(t *testing.T) {
	for _, test := range []struct {
		maxReplicas, active, each int
		want                      int32
	}{
		{99, 12, 1000, 12}, {99, 1, 1000, 1}, {99, 3, 1000, 3},
		// Five would leave a member with three partitions, as four do.
		{99, 12, 4, 6}, {5, 12, 1000, 4}, {99, 12, 6, 12}, {99, 12, 2, 3},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			play(t, fmt.Sprint("targetMessagesPerWorker: 10, maxReplicas: ", test.maxReplicas)).seeGroup(0, 12, test.active, test.each, "").want(test.want, "")
		})
	}
}

func TestOneHotPartitionIsOneWorkers(t *testing.T) {
	tl := play(t, "targetMessagesPerWorker: 10, maxReplicas: 99")
	tl.see(0, "ready: 5010, inFlight: 0, partitions: {count: 12, active: 12, hottestLag: 5000}").want(2, step.Partitions)

	tl = play(t, "targetWait: 30s, secondsToProcessOneJob: 1, maxReplicas: 99")
	tl.see(0, "ready: 5010, inFlight: 0, partitions: {count: 12, active: 12, hottestLag: 5000}").want(1, step.WaitTarget)
	tl.see(1, "ready: 9000").want(12, step.WaitTarget)
}

func TestTwoHotPartitionsOnOneMemberAreDrawnApart(t *testing.T) {
	bothRules(t, "secondsToProcessOneJob: 1", func(tl *timeline) {
		tl.seeGroup(0, 6, 2, 1000, "").want(2, step.Partitions)
		tl.see(10, "partitions: {crowded: true}").want(6, "")
		tl.see(20, "partitions: {crowded: false}").until(900).want(6, "")
	})
}

func TestPodsWithSeveralMembersAreFewer(t *testing.T) {
	tl := play(t, "targetMessagesPerWorker: 10, maxReplicas: 99")
	tl.seeGroup(0, 12, 12, 1, "replicas: 2, consumers: 6").want(2, "")
	tl.seeGroup(20, 12, 12, 1000, "").want(4, step.Partitions)
	// Members that outlast their pods do not lower the cap.
	tl.see(30, "consumers: 24").until(900).want(4, step.Partitions)
	tl.see(901, "consumers: 4").until(915).want(12, "")
}

func TestNoResizeComesInARebalanceUnlessItNeverEnds(t *testing.T) {
	tl := play(t, "targetMessagesPerWorker: 10, maxReplicas: 99")
	tl.seeGroup(0, 6, 6, 3, "").want(2, "")
	tl.see(1, "ready: 600, partitions: {rebalancing: true}").until(300).want(2, step.Rebalance)
	tl.until(302).want(6, "")
}

func TestTheDearerARebalanceTheLongerASizeHolds(t *testing.T) {
	for rebalance, shrinksAt := range map[float64]float64{3: 130, 50: 300} {
		tl := play(t, "targetMessagesPerWorker: 10, maxReplicas: 99")
		tl.seeGroup(0, 6, 6, 100, "").want(6, "")
		tl.see(1, "partitions: {rebalancing: true}").see(1+rebalance, "partitions: {rebalancing: false}")
		tl.seeGroup(100, 6, 6, 1, "").until(shrinksAt-1).want(6, step.Rebalance)
		tl.until(shrinksAt+1).want(1, "")
	}
}

func TestAGroupsWaitsAreNotCalledMet(t *testing.T) {
	tl := knowing(t, waitSpec, 1, 3).see(0, "replicas: 1, readyReplicas: 1, arrived: 0, completed: 0, ready: 0")
	tl.seeGroup(1, 6, 1, 2, "arrived: 2").finds(waitTarget, diagnose.WaitUnseen)
}

func TestAGroupDoesNotShrinkWhileARebalanceWouldMakeAMessageLate(t *testing.T) {
	for age, want := range map[int]int32{5: 1, 28: 6} {
		tl := play(t, "targetWait: 30s, secondsToProcessOneJob: 1, maxReplicas: 99")
		tl.seeGroup(0, 6, 6, 1, fmt.Sprint("replicas: 6, readyReplicas: 6, oldestAgeSeconds: ", age)).until(40).want(want, "")
	}
}
