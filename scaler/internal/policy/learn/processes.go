package learn

import (
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/shared/reading"
)

// longestLeaving is how long removed pods usually get to finish.
const longestLeaving = 10 * time.Minute

// processes follows how many consumers a pod has. Their count runs ahead of the pods' or behind it,
// and a removed pod is a consumer until its last job ends, so the ratio of the two is often wrong.
type processes struct {
	// perPod is zero until there has been a consumer. Up to leaving removed pods may still consume.
	perPod, leaving float64
	resizedAt       time.Time
}

// observe returns in with the prefetch and the concurrency of a pod, where it has those of a consumer.
func (p *processes) observe(last *observe.Observation, in observe.Observation, now time.Time) observe.Observation {
	if in.Replicas != last.Replicas || in.ReadyPods() != last.ReadyPods() || p.resizedAt.IsZero() {
		p.resizedAt = now
	}
	p.leaving += max(pods(last)-pods(&in), 0)
	steady := now.Sub(p.resizedAt)
	if steady >= longestLeaving {
		p.leaving = 0
	}
	if consumers, known := in.Consumers.Get(); known {
		count := float64(consumers)
		p.leaving = max(p.leaving-max(float64(last.Consumers.Or(0))-count, 0)/max(p.perPod, 1), 0)
		p.perPod = max(p.perPod, math.Round(count/max(mayConsume(&in)+p.leaving, 1)))
		if pods(&in) > 0 && steady.Seconds() >= patience {
			p.perPod = min(p.perPod, math.Round(count/pods(&in)))
			p.leaving = min(p.leaving, max(count/max(p.perPod, 1)-pods(&in), 0))
		}
	}
	for _, told := range []*reading.Value[int64]{&in.Prefetch, &in.Concurrency} {
		if each, known := told.Get(); known {
			*told = reading.Known(int64(min(float64(each)*max(p.perPod, 1), math.MaxInt32)))
		}
	}
	return in
}
