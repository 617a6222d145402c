package busy

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// Reasons of the TimeToFinish condition.
const (
	ReasonGraceExtended  = "GracePeriodExtended"
	ReasonDeleteRefused  = "DeleteRefused"
	ReasonSIGTERMIgnored = "SIGTERMIgnored"
	ReasonLeftMidJob     = "LeftMidJob"
	ReasonGraceUsedUp    = "GracePeriodUsedUp"
	ReasonGrowthBlocked  = "GrowthBlocked"
)

// Condition says what becomes of removed pods, which now get grace. It has no type until one has been removed.
func (f *Finisher) Condition(grace time.Duration, now time.Time) metav1.Condition {
	c := metav1.Condition{Type: v1alpha1.ConditionTimeToFinish, Status: metav1.ConditionFalse}
	killedAfter := seconds(f.Known.KilledAfterSeconds)
	switch known := f.Known; {
	case f.BlocksGrowth(now):
		c.Reason = ReasonGrowthBlocked
		c.Message = "Pods are missing while a removed one is still finishing its job. A StatefulSet, a Recreate rollout and a full quota all wait for it to go. Set busyProbe so that idle pods are picked, or lower maxBusyWait."
	case known.DeleteRefused:
		c.Reason = ReasonDeleteRefused
		c.Message = "Weir may not list and delete these pods, so a removed one gets only its terminationGracePeriodSeconds, and a longer job is killed. Grant both rights on pods, as the chart does, and check for an admission policy that refuses the delete."
	case known.OnSIGTERM == v1alpha1.SIGTERMIgnored:
		c.Reason = ReasonSIGTERMIgnored
		c.Message = fmt.Sprintf("The pods ignore SIGTERM: all that were removed ran until they were killed after %s. Until the pod template changes they get only their own grace period. Handle SIGTERM in every container; a shell does not pass it on.", killedAfter)
	case known.OnSIGTERM == v1alpha1.SIGTERMAbandonsJob:
		c.Reason = ReasonLeftMidJob
		c.Message = "A removed pod exited with an error before its time was up, and the broker then handed a message out again. The worker seems to leave in mid-job. Handle SIGTERM, and raise the framework's own shutdown timeout above the longest job."
	case killedAfter > 0 && grace <= killedAfter:
		c.Reason = ReasonGraceUsedUp
		c.Message = fmt.Sprintf("A removed pod was still running %s after SIGTERM, and was killed. Raise maxBusyWait above the longest job, and check that the worker stops taking jobs on SIGTERM.", killedAfter)
	case known.TemplateHash == "":
		return metav1.Condition{}
	default:
		c.Status, c.Reason = metav1.ConditionTrue, ReasonGraceExtended
		c.Message = fmt.Sprintf("A pod that a scale-down removes gets %s after SIGTERM to finish its jobs, or its own grace period if that is longer. A rollout gives only its own.", grace)
	}
	return c
}
