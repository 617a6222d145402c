package learn

import (
	"math"

	"github.com/weirscale/weir/shared/reading"
)

// longestLeaving is how many seconds removed pods usually get to finish.
const longestLeaving = 600

// processes follows how many consumers a pod has. Their count runs ahead of the pods' or behind it,
// and a removed pod is a consumer until its last job ends, so the ratio of the two is often wrong.
type processes struct {
	// perPod is zero until there has been a consumer. Up to leaving removed pods may still consume.
	perPod, leaving float64
}

// observe returns the prefetch and the concurrency of a pod, where the broker tells those of a consumer.
func (p *processes) observe(s *span) (prefetch, concurrency reading.Value[int64]) {
	in := s.in
	p.leaving += max(pods(s.last)-pods(in), 0)
	if s.steady >= longestLeaving {
		p.leaving = 0
	}
	if consumers, known := in.Consumers.Get(); known {
		count := float64(consumers)
		p.leaving = max(p.leaving-max(float64(s.last.Consumers.Or(0))-count, 0)/max(p.perPod, 1), 0)
		if in.Replicas == 0 {
			p.leaving = count / max(p.perPod, 1) // Their pods may have been removed unseen.
		}
		p.perPod = max(p.perPod, math.Round(count/max(mayConsume(in)+p.leaving, 1)))
		if pods(in) > 0 && s.steady >= patience {
			p.perPod = min(p.perPod, math.Round(count/pods(in)))
			p.leaving = min(p.leaving, max(count/max(p.perPod, 1)-pods(in), 0))
		}
	}
	return p.ofPod(in.Prefetch), p.ofPod(in.Concurrency)
}

func (p *processes) ofPod(told reading.Value[int64]) reading.Value[int64] {
	each, known := told.Get()
	if !known {
		return told
	}
	return reading.Known(int64(min(float64(each)*max(p.perPod, 1), math.MaxInt32)))
}
