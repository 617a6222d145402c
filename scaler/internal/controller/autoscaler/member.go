package autoscaler

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
)

// member is an autoscaler's part in a ReplicaBudget.
type member struct {
	*runtime.Instance
	// counted is the workload whose pods census counts. That is nil for a kind that has no selector.
	counted types.UID
	census  *busy.Census
}

func (m *member) close() {
	if m.census != nil {
		m.census.Stop()
	}
	m.counted, m.census = "", nil
}

// observe tells the ledger what the autoscaler holds and, by a plan that knows of
// no budget, wants. It returns its allowance, and when to look again.
func (m *member) observe(term context.Context, in observation, unbounded plan) (*observe.Allowance, time.Duration) {
	stake := m.holding(term, in)
	if stake.Least, stake.Wanted = stake.Held, stake.Held; unbounded.Decided {
		stake.Least, stake.Wanted = unbounded.Decision.Least, unbounded.Decision.Wanted
	} else if kube.ReasonOf(in.blocked) == kube.ReasonSyncing {
		// Its first decision is about to come, and the others must not take its minimum meanwhile.
		stake.Unknown = cmp.Or(stake.Unknown, in.blocked)
	}
	allowance, again := m.Owners.Budgets.Report(term, in.def.budget(), m.Key.Name, stake, in.now)
	return &allowance, runtime.Soonest(again, retryAfter(stake.Unknown))
}

func (m *member) holding(ctx context.Context, in observation) (stake ownership.Stake) {
	if in.target == nil {
		switch _, err := in.handle.Get(ctx); kube.ReasonOf(err) {
		case workload.ReasonNotFound, workload.ReasonKindUnknown, workload.ReasonNotScalable, workload.ReasonNotSuspended:
		default:
			return ownership.Stake{Unknown: cmp.Or(err, kube.ErrSyncing)}
		}
	} else {
		stake.Replicas = in.target.Replicas
		if m.counted != in.target.UID && !in.def.Spec.ScaleTargetRef.IsCronJob() {
			return ownership.Stake{Unknown: m.startCensus(ctx, in)}
		}
	}
	stake.Held = stake.Replicas
	if m.census != nil {
		live, terminating, err := m.census.Count()
		stake.Held, stake.Unknown = max(stake.Replicas, live)+terminating, err
	}
	if in.target != nil {
		// What an Idler will restore is kept for it.
		stake.Held = max(stake.Held, m.Owners.Recorded(in.target.ID))
	}
	return stake
}

// startCensus always gives a reason to wait. Asking for the selector has also
// brought the size up to date, in case the last leader's write is still on its way here.
func (m *member) startCensus(ctx context.Context, in observation) error {
	m.close()
	selector, err := in.handle.PodSelector(ctx)
	if err != nil {
		return err
	}
	if m.counted = in.target.UID; selector != "" {
		m.census = busy.StartCensus(m.Cluster.Dynamic, *in.target, selector, m.Wake)
	}
	m.Wake()
	return kube.ErrSyncing
}
