package learn

import (
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/shared/reading"
)

// consumersSettle is how long pods must have been ready for all of them to have connected.
const consumersSettle = 2 * time.Minute

// consuming tells how many pods consume, where they have no readiness probe
// and so are ready as soon as they run.
type consuming struct {
	// perPod is the fewest consumers that settled pods have had each.
	perPod int64
	// polling means that the workers take messages without being consumers.
	polling bool

	ready      int32
	readySince time.Time
	// booting means that some ready pod does not consume yet.
	booting bool
	// waking means that no pod has shown itself since the workload was at zero.
	waking bool
}

// observe returns in with only the pods that consume counted as ready.
func (c *consuming) observe(last *observe.Observation, in observe.Observation, now time.Time) observe.Observation {
	consumers, known := in.Consumers.Get()
	ready := in.ReadyPods()
	if ready != c.ready {
		c.ready, c.readySince = ready, now
	}
	c.booting = false
	// Some kinds leave out their ready pods while there are none.
	untouched := in.Ready.Or(0) >= max(last.Ready.Or(0), 1) && in.InFlight.Or(0) == 0 && !moved(last.Completed, in.Completed)
	if c.waking = !in.ReadyReplicas.IsKnown() && (in.Replicas == 0 || c.waking && untouched); c.waking {
		in.ReadyReplicas = reading.Known[int32](0)
		return in
	}
	if !known || !in.NoReadinessProbe || !in.Whole() || ready == 0 {
		return in
	}
	working := last.Consumers == in.Consumers && (in.InFlight.Or(0) > 0 || moved(last.Completed, in.Completed))
	c.polling = consumers == 0 && (c.polling || working)
	if each := max(consumers/int64(ready), 1); consumers > 0 && now.Sub(c.readySince) >= consumersSettle && (c.perPod == 0 || each < c.perPod) {
		c.perPod = each
	}
	perPod := max(c.perPod, 1)
	if pods := (consumers + perPod - 1) / perPod; pods < int64(ready) && !c.polling {
		in.ReadyReplicas, c.booting = reading.Known(int32(pods)), true
	}
	return in
}
