package policy

import (
	"testing"

	"github.com/weirscale/weir/scaler/internal/policy/step"
)

func TestAGroupThatCouldLoseItsPlaceHasAConsumer(t *testing.T) {
	bothRules(t, "", func(tl *timeline) {
		tl.see(0, "replicas: 3, ready: 0, inFlight: 0, keepAwake: NoCommit").until(900).want(1, step.KeepsOffsets).atRest()
		tl.see(901, "keepAwake: ''").want(0, "")
		tl.see(9000, "keepAwake: CommitsExpire").want(1, step.KeepsOffsets)
		tl.see(9001, "replicas: 1, readyReplicas: 0").want(1, step.KeepsOffsets)
		tl.see(9020, "keepAwake: ''").until(9600).want(0, "").atRest()
	})
}
