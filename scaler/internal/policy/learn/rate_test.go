package learn

import (
	"testing"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

func TestARateDoesNotDependOnThePollAndEndsInSilence(t *testing.T) {
	for _, poll := range []int64{1, 5, 20} {
		var r Rate
		r.Observe(reading.Value[float64]{}, time.Minute, time.Unix(0, 0))
		for second := int64(1); second <= 600; second++ {
			grown := 0.0
			if second%poll == 0 {
				grown = 7 * float64(poll)
			}
			r.Observe(reading.Known(grown), time.Minute, time.Unix(second, 0))
		}
		near(t, "the rate", r.PerSecond(time.Unix(600+poll, 0)).Or(0), 7, 0.001)
		near(t, "the rate after silence", r.PerSecond(time.Unix(1000, 0)).Or(1), 0, 0)
	}
}
