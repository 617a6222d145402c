package autoscaler

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
)

// EvictionTerms are how the pods of an autoscaler's target may be removed.
type EvictionTerms struct {
	// Probe may be nil.
	Probe *v1alpha1.BusyProbe
	// Grace is their time to finish, unless their own period is longer.
	Grace, MaxBusyWait time.Duration
}

// EvictionTerms returns false unless one of this scaler's autoscalers owns
// target. It goes by the stored status, which a standby has too.
func (c *Controller) EvictionTerms(ctx context.Context, target workload.ID) (EvictionTerms, bool) {
	def, served := c.Served(types.NamespacedName{Namespace: target.Namespace, Name: c.owners.AutoscalerOf(target)})
	if !served {
		return EvictionTerms{}, false
	}
	status := def.Status
	if def.declared() {
		status, _ = c.stateStore.load(ctx, def) // Without it, pods get the usual time.
	}
	known, template := ptr.Deref(status.Removal, v1alpha1.Removal{}), ptr.Deref(status.Template, v1alpha1.TemplateRecord{})
	return EvictionTerms{Probe: def.Spec.BusyProbe, Grace: busy.Grace(known.Termination, template.Hash, def.maxBusyWait()), MaxBusyWait: def.maxBusyWait()}, true
}

// evictionLook is how long pods are watched after one may have been evicted.
const evictionLook = 10 * time.Second

// evictions notices a pod that stops being ready with no scale-down. Any replica's
// guard may have given it time to finish, and what it does with that is worth learning.
type evictions struct {
	ready     int32
	lookUntil time.Time
}

// observe returns when to look again.
func (e *evictions) observe(in observation) time.Duration {
	before := e.ready
	e.ready = in.ReadyReplicas.Or(0)
	if in.target != nil && e.ready < min(before, in.Replicas) {
		e.lookUntil = in.now.Add(evictionLook)
		return time.Millisecond
	}
	return max(e.lookUntil.Sub(in.now), 0)
}
