package idler

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/input/feed"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

// scrapeGrace lets a group that has just woken be scraped before its rules are
// said to have no data.
const scrapeGrace = 2 * time.Minute

// observation is everything that one reconcile knows.
type observation struct {
	facts
	// problems are those of the queues, the rules and the Services.
	problems []error
	// unsure means that a first answer is still to come.
	unsure bool
	// requests are the callers for status, and unplaced says which Service must lead to Weir before the group sleeps.
	requests []v1alpha1.RequestStatus
	unplaced string
	// terminations and timeToFinish tell of the pods that were removed.
	terminations []v1alpha1.TargetTermination
	timeToFinish metav1.Condition
	// asking means that a question to Prometheus is out.
	asking  bool
	recheck time.Duration
}

func (in *observation) recheckAt(at time.Time) {
	if !at.IsZero() {
		in.recheck = runtime.Soonest(in.recheck, max(at.Sub(in.now), time.Millisecond))
	}
}

// inputs follows an Idler's queues, Services and rules.
type inputs struct {
	*runtime.Instance
	queues   *feed.Subscription
	slices   *kube.Pool[endpoints]
	services *kube.Subscription[endpoints]
	rules    ruleWatch
}

func (i *inputs) updateSpec(spec v1alpha1.IdlerSpec) {
	i.rules.reset()
	switch needed := len(triggerServices(spec)) > 0; {
	case needed && i.services == nil:
		i.services = i.slices.Subscribe(sliceResource, types.NamespacedName{Namespace: i.Key.Namespace}, i.Wake)
	case !needed && i.services != nil:
		i.services.Close()
		i.services = nil
	}
}

// want tells the exporter which queues are needed, and how closely.
func (i *inputs) want(idler *v1alpha1.Idler) {
	i.queues.Set(idler.Spec.WakeOn, stream.Want{Asleep: automatic(idler) && idler.Status.Phase.Asleep()})
}

func (i *inputs) close() {
	i.updateSpec(v1alpha1.IdlerSpec{})
	i.queues.Close()
}

// observe gathers the facts from memory.
func (i *inputs) observe(term context.Context, idler *v1alpha1.Idler, now time.Time) observation {
	in := observation{facts: facts{now: now}}
	in.unready, in.servicesErr = i.unreadyServices(triggerServices(idler.Spec))
	if errors.Is(in.servicesErr, kube.ErrSyncing) {
		in.unsure = true
	} else if in.servicesErr != nil {
		in.problems = append(in.problems, in.servicesErr)
	}
	i.observeQueues(&in)
	i.observeRules(term, idler, &in)
	return in
}

func (i *inputs) observeQueues(in *observation) {
	readings, _ := i.queues.Readings()
	in.busyQueue = firstWithWork(readings)
	for _, r := range readings {
		if !r.Whole() {
			in.unreadQueue = r.Queue
			break
		}
	}
	problem := feed.Problem(readings)
	switch reason, graceEnds := reading.Reason(kube.ReasonOf(problem)), i.Began.Add(feed.ExporterGrace); {
	case problem == nil:
	case reason == reading.ReasonPending:
		in.unsure = true
	case reason == reading.ReasonExporterDown && in.now.Before(graceEnds):
		in.unsure = true
		in.recheckAt(graceEnds)
	default:
		in.problems = append(in.problems, problem)
	}
}

// firstWithWork counts messages in flight too: with their workers gone, some
// brokers keep them so until a worker asks again. A group that could lose its place has work too.
func firstWithWork(readings []reading.Reading) string {
	for _, r := range readings {
		if r.Waiting() > 0 || r.InFlight.Or(0) > 0 || r.KeepAwake != "" {
			return r.Queue
		}
	}
	return ""
}

func (i *inputs) observeRules(term context.Context, idler *v1alpha1.Idler, in *observation) {
	earliest, running := earliestIdle(idler)
	if !running || !automatic(idler) || len(idler.Spec.IdleWhen) == 0 {
		i.rules.reset()
		return
	}
	if in.now.Before(earliest) {
		in.recheckAt(earliest)
	}
	var next time.Time
	in.rules, next = i.rules.poll(term, i.Instance, idler.Spec.IdleWhen, earliest)
	in.asking = next.IsZero()
	in.recheckAt(next)
	switch {
	case in.rules == nil:
		in.unsure = true
	case in.rules.problem == nil:
	case kube.ReasonOf(in.rules.problem) == ReasonRuleNoData && in.now.Before(earliest) && in.now.Sub(idler.Status.WindowStart.Time) < scrapeGrace:
	default:
		in.problems = append(in.problems, in.rules.problem)
	}
}
