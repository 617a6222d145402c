package idler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/input/proxy"
	"github.com/weirscale/weir/scaler/internal/kube"
)

// recountEvery is how often a count of waiting callers is stored anew.
const recountEvery = time.Second

var errRequestsOff = kube.Problemf(ReasonRequestsOff, "wakeOnRequest is off in this release: set the chart's wakeOnRequest.enabled")

// standIns are those of one Idler's wakeOnRequest.
type standIns struct {
	*runtime.Instance
	controller *Controller
	list       []*standIn
	routes     routes
	// leftAt is when the last caller that closed its side was noticed, and countedAt when status last counted callers.
	leftAt, countedAt time.Time
}

func (s *standIns) updateSpec(spec []v1alpha1.WakeOnRequest) {
	requests := s.controller.options.Requests
	if _, leading := s.Term(); requests == nil || !leading {
		spec = nil
	}
	var next []*standIn
	for _, wake := range spec {
		key := types.NamespacedName{Namespace: s.Key.Namespace, Name: wake.Service}
		if at := slices.IndexFunc(s.list, func(old *standIn) bool { return old.Service == wake.Service }); at >= 0 {
			next, s.list = append(next, s.list[at]), slices.Delete(s.list, at, at+1)
		} else {
			next = append(next, &standIn{proxy: requests.Server.NewService(key.String(), s.Wake), watch: s.controller.services.Subscribe(serviceResource, key, s.Wake)})
		}
		next[len(next)-1].WakeOnRequest = wake
	}
	for _, dropped := range s.list {
		dropped.close()
		s.controller.sweeps.Add(s.Namespaces.Scope(s.Key.Namespace))
	}
	s.list = next
	if len(next) == 0 {
		s.routes.close()
		s.routes = nil
	} else if s.routes == nil {
		s.routes = watchRoutes(s.Instance, s.controller.routes)
	}
}

// observe adds the callers, and what keeps them from being held, to in.
func (s *standIns) observe(idler *v1alpha1.Idler, all *kube.Subscription[endpoints], in *observation) {
	if len(idler.Spec.WakeOnRequest) > 0 && s.controller.options.Requests == nil {
		in.unholdable, in.problems = errRequestsOff, append(in.problems, errRequestsOff)
		in.unwakeable = errRequestsOff
	}
	leftBefore := s.leftAt
	for _, one := range s.list {
		one.observe(idler, s.controller.options.Requests, all, s.routes)
		refusal := one.recentRefusal(idler.Generation, in)
		if refusal != nil {
			in.problems = append(in.problems, refusal)
		}
		in.unholdable = cmp.Or(in.unholdable, one.problem, refusal)
		in.unwakeable = cmp.Or(in.unwakeable, refusal)
		if kube.ReasonOf(one.problem) == ReasonServiceUnsupported {
			in.unwakeable = one.problem
		}
		if one.stats.Carried > 0 {
			in.relaying = one.Service
		}
		if errors.Is(one.problem, kube.ErrSyncing) {
			in.unsure = true
		} else if one.problem != nil {
			in.problems = append(in.problems, one.problem)
		}
		recheck, err := one.findPods(s.Instance, idler, in.now)
		if in.recheckAt(recheck); err != nil {
			in.problems = append(in.problems, err)
		}
		switch stats := one.stats; {
		case stats.Waiting > 0:
			in.request = fmt.Sprintf("A request from %s to service/%s is waiting.", stats.From, strings.TrimSuffix(one.Service+":"+stats.Port, ":"))
			in.recheckAt(in.now.Add(recountEvery))
		case stats.Left.After(leftBefore):
			in.request = fmt.Sprintf("A caller has left data for service/%s.", one.Service)
		}
		if one.stats.Left.After(s.leftAt) {
			s.leftAt = one.stats.Left
		}
	}
	in.requests = s.count(idler.Status.Requests, in.now)
}

// count returns the callers for status. A flood of them must not become one of writes.
func (s *standIns) count(stored []v1alpha1.RequestStatus, now time.Time) (next []v1alpha1.RequestStatus) {
	due := !now.Before(s.countedAt.Add(recountEvery))
	for _, one := range s.list {
		status := v1alpha1.RequestStatus{Service: one.Service}
		if at := slices.IndexFunc(stored, func(old v1alpha1.RequestStatus) bool { return old.Service == one.Service }); at >= 0 {
			status = stored[at]
		}
		switch stats := one.stats; {
		case stats.Waiting > 0 && (due || status.Waiting == 0):
			status.Waiting, status.WaitingSince, s.countedAt = int32(stats.Waiting), new(metav1.NewTime(stats.Since.Truncate(time.Second))), now
		case stats.Waiting == 0 && status.Waiting > 0:
			status = v1alpha1.RequestStatus{Service: one.Service, LastWait: v1alpha1.NewDuration(stats.Longest.Round(time.Millisecond))}
		}
		next = append(next, status)
	}
	return next
}

// apply tells each stand-in what to do with its callers, and puts it in the path or takes it out.
func (s *standIns) apply(ctx context.Context, idler *v1alpha1.Idler, desired desiredState, in *observation) {
	status := idler.Status
	fromSleep := status.Phase.Asleep() || status.Phase == v1alpha1.PhaseWaking && status.LastScaleEvent != nil && status.LastScaleEvent.Time.Equal(status.PhaseSince)
	for _, one := range s.list {
		rules := proxy.Rules{Timeout: one.Timeout.Or(defaultHoldTimeout), IgnorePaths: one.IgnorePaths, Refuse: ptr.Deref(idler.Spec.WantIdle, false)}
		if !desired.idle {
			rules.Pods = one.pods
		}
		one.proxy.Set(rules)
		needed := desired.idle || (fromSleep || len(one.own) > 0) && !one.served()
		switch reason := kube.ReasonOf(one.problem); {
		case reason == "" && needed && idler.DeletionTimestamp == nil:
			first := one.neededAt.IsZero()
			if in.recheckAt(one.place(ctx, s.controller.sliceWriter, idler, s.controller.options.Requests.addressesFor(one.service), in.now)); first {
				s.Wake() // The pods have not been looked for yet.
			}
		case slices.Contains([]string{"", ReasonServiceNotFound, ReasonServiceUnsupported}, reason):
			in.recheckAt(one.withdraw(ctx, s.controller.sliceWriter, s.Key.Namespace, in.now))
		}
		if one.failure != nil && !slices.ContainsFunc(in.problems, func(known error) bool { return kube.SameError(known, one.failure) }) {
			in.problems = append(in.problems, one.failure)
		}
		// Nobody is to be answered while wantIdle holds the group asleep, so nothing need wait for the slices.
		if readyAt := one.placedAt.Add(propagation); desired.idle && automatic(idler) && (one.placedAt.IsZero() || in.now.Before(readyAt)) {
			if in.unplaced = "service/" + one.Service + " does not lead to Weir yet"; !one.placedAt.IsZero() {
				in.recheckAt(readyAt)
			}
		}
	}
}

// called reports whether anybody waits right now.
func (s *standIns) called() bool {
	return slices.ContainsFunc(s.list, func(one *standIn) bool { return one.proxy.Stats().Waiting > 0 })
}

// fail turns away the callers who came before a wake-up that can bring up nothing.
func (s *standIns) fail(began time.Time) {
	for _, one := range s.list {
		one.proxy.Fail(began)
	}
}

// announce sends one event for each run of callers, once the last of them has been dealt with.
func (s *standIns) announce(subject *corev1.ObjectReference) {
	for _, one := range s.list {
		stats, before := one.stats, one.reported
		since := func(result proxy.Result) int64 { return stats.Ended[result] - before[result] }
		if stats.Waiting > 0 || one.neededAt.IsZero() || s.Clock.Now().Before(one.announcedAt.Add(linger)) {
			continue
		}
		failed := since(proxy.TimedOut) + since(proxy.WakeFailed) + since(proxy.OverLimit)
		if failed > 0 {
			s.Announce(subject, corev1.EventTypeWarning, EventRequestsFailed, fmt.Sprintf("Callers of service/%s were turned away: %d after the timeout, %d for a failed wake-up and %d over a limit.",
				one.Service, since(proxy.TimedOut), since(proxy.WakeFailed), since(proxy.OverLimit)))
		}
		if since(proxy.Passed) > 0 {
			s.Announce(subject, corev1.EventTypeNormal, EventRequestsPassed, fmt.Sprintf("Callers of service/%s passed on to its pods: %d. The longest wait was %s.",
				one.Service, since(proxy.Passed), stats.Longest.Round(time.Millisecond)))
		}
		if failed+since(proxy.Passed) > 0 {
			one.reported, one.announcedAt = stats.Ended, s.Clock.Now()
		}
	}
}

// proxies are what the metrics read, by the Service's name.
func (s *standIns) proxies() map[string]*proxy.Service {
	all := map[string]*proxy.Service{}
	for _, one := range s.list {
		all[one.Service] = one.proxy
	}
	return all
}
