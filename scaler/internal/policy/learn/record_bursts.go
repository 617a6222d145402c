package learn

import (
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// strayWriteGap spaces the writes for bursts that have not recurred. A pattern
// with a shorter period is soon learned again.
const strayWriteGap = 10 * time.Minute

func recordBursts(patterns *Patterns) (bursts []v1alpha1.Burst) {
	stored := func(b Burst) v1alpha1.Burst {
		return v1alpha1.Burst{Time: metav1.NewTime(UnixTime(math.Round(b.At))), Seconds: int32(b.Seconds), Messages: int64(b.Messages)}
	}
	for _, k := range patterns.Known() {
		b := stored(k.Burst)
		b.PeriodSeconds, b.Seen = math.Round(10*k.Period)/10, k.Seen
		bursts = append(bursts, b)
	}
	for _, b := range patterns.Strays() {
		bursts = append(bursts, stored(b))
	}
	return bursts
}

func restoreBursts(bursts []v1alpha1.Burst, now time.Time) Patterns {
	var known []Pattern
	var strays []Burst
	for _, b := range bursts {
		burst := Burst{At: UnixSeconds(b.Time.Time), Seconds: float64(b.Seconds), Messages: float64(b.Messages)}
		switch {
		case b.Messages <= 0 || b.Seconds < 0:
		case b.PeriodSeconds >= ShortestPeriod && b.PeriodSeconds <= LongestPeriod:
			known = append(known, Pattern{Burst: burst, Period: b.PeriodSeconds, Seen: max(b.Seen, 2)})
		case b.PeriodSeconds == 0:
			strays = append(strays, burst)
		}
	}
	patterns := RestoredPatterns(known, strays)
	patterns.Expire(UnixSeconds(now), false)
	return patterns
}

// BurstsDiffer reports whether fresh is far enough from what was stored to be
// worth a status write. A pattern that comes as foreseen is not.
func BurstsDiffer(stored, fresh []v1alpha1.Burst) bool {
	patterns := func(bursts []v1alpha1.Burst) []v1alpha1.Burst {
		return slices.DeleteFunc(slices.Clone(bursts), func(b v1alpha1.Burst) bool { return b.PeriodSeconds == 0 })
	}
	same := slices.EqualFunc(patterns(stored), patterns(fresh), func(a, b v1alpha1.Burst) bool {
		drift := math.Abs(math.Remainder(b.Time.Sub(a.Time.Time).Seconds(), a.PeriodSeconds))
		return drift <= Pattern{Period: a.PeriodSeconds}.Slack()/2 && min(a.Seen, 3) == min(b.Seen, 3) &&
			!apart(new(float64(a.Messages)), new(float64(b.Messages)), 1.3, 0)
	})
	lastStray := func(bursts []v1alpha1.Burst) time.Time {
		if n := len(bursts); n > 0 && bursts[n-1].PeriodSeconds == 0 {
			return bursts[n-1].Time.Time
		}
		return time.Time{}
	}
	return !same || lastStray(fresh).Sub(lastStray(stored)) >= strayWriteGap
}
