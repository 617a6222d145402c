package kafka

import (
	"hash/fnv"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

const (
	// wakesPerRetention leaves room for a wake-up or two that are missed.
	wakesPerRetention = 4
	// longestVisit is how long a member stays, which is three times the default interval of its commits.
	longestVisit = 15 * time.Second
)

// expiry has a sleeping group get a member before the broker drops its commits.
//
// The broker does not tell since when a group has been empty, and the exporter may have only just
// started. So the times to wake are fixed on the clock, and differ from group to group.
type expiry struct {
	// visitedAt is when the group last had a member for long enough, or else when it was first read.
	visitedAt     time.Time
	attendedSince time.Time
}

func (e *expiry) check(group string, attended bool, retention time.Duration, now time.Time) reading.AwakeReason {
	period := retention / wakesPerRetention
	switch {
	case !attended:
		e.attendedSince = time.Time{}
	case e.attendedSince.IsZero():
		e.attendedSince = now
	}
	if e.visitedAt.IsZero() || attended && now.Sub(e.attendedSince) >= min(longestVisit, period/4) {
		e.visitedAt = now
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(group))
	shift := time.Duration(hash.Sum64() % uint64(period))
	if now.Add(shift).Truncate(period).After(e.visitedAt.Add(shift)) {
		return reading.CommitsExpire
	}
	return ""
}
