package limit

import (
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

// keepOffsets runs one consumer for a group that would otherwise lose its place, and skip messages.
// Where there is no work, that is a better reason for the last replica than any other.
func (r *Result) keepOffsets(in *observe.Observation) {
	if r.Replicas > 1 || r.Replicas == 1 && in.Backlog() > 0 {
		return
	}
	switch in.KeepAwake {
	case reading.NoCommit:
		r.Set(1, step.KeepsOffsets, "a partition has no commit, so a consumer that started later would skip its messages")
	case reading.CommitsExpire:
		r.Set(1, step.KeepsOffsets, "the broker drops the commits of a group that stays empty, so one consumer joins for a moment")
	}
}
