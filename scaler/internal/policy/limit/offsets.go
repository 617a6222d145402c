package limit

import (
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

// keepOffsets runs one consumer for a group that would otherwise lose its place, and skip messages.
func (r *Result) keepOffsets(why reading.AwakeReason) {
	switch why {
	case reading.NoCommit:
		r.Raise(1, step.KeepsOffsets, "a partition has no commit, so a consumer that started later would skip its messages")
	case reading.CommitsExpire:
		r.Raise(1, step.KeepsOffsets, "the broker drops the commits of a group that stays empty, so one consumer joins for a moment")
	}
}
