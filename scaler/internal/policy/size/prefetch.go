package size

import (
	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// Where the wait in a full pod passes nearlyLate of targetWait, the fleet has lightLoad times the pods that the load needs.
	nearlyLate, lightLoad = 0.78, 1.35
	// rushMargin is how many times the largest recent rush the pods with a large prefetch are kept for.
	rushMargin = 2.2
)

// largePrefetch reports whether a pod takes more messages than it can start in time.
// One that has taken many and has never been full may take any number.
func largePrefetch(p *spec.Policy, w *learn.Worker, f *learn.Flow) bool {
	return w.Timed && (w.Prefetched() > StartsInTime(p, w, f) || !w.Full && w.Prefetched() >= 4*w.Slots)
}

// StartsInTime is how many messages can wait in one pod and still be on time.
func StartsInTime(p *spec.Policy, w *learn.Worker, f *learn.Flow) float64 {
	return w.Slots / w.JobSeconds * max(aimShare*p.Wait.Seconds()-f.Poll, 0)
}

// keepForLargePrefetch keeps the queues in the pods short. New pods get nothing of
// what the others hold, so only those that are there before a rush can share it.
func (s sizing) keepForLargePrefetch(d *Demand) {
	w, f := s.worker, s.flow
	if w.Timed && w.WaitBehind(w.Prefetched()) > nearlyLate*s.p.Wait.Seconds() {
		// It grows in steps, since the job time may be wrong.
		busy := min(f.Arrivals.Lasting*w.JobSeconds/w.Slots, float64(s.in.ReadyPods()))
		d.Raise(step.RoundUp(lightLoad*busy-spareRounding), step.Reserve, "a full pod would be late, so the pods are kept from filling")
	}
	if !largePrefetch(s.p, w, f) {
		return
	}
	perSecond, start, inTime := w.Slots/w.JobSeconds, f.PodStart+f.Poll, StartsInTime(s.p, w, f)
	// Unless half of what waits in a full pod would be late, fewer pods are worth keeping.
	worth := 1.0
	if most := max(w.Prefetched(), learn.ToldHolds(s.in)-w.Slots); w.Full || s.in.Prefetch.IsKnown() {
		worth = min(max(2*(1-inTime/most), 0), 1)
	}
	rate := worth * f.Arrivals.Sudden
	deepest := f.Deepest + max(rate/float64(max(s.in.ReadyPods(), 1))-perSecond, 0)*start
	d.Raise(step.RoundUp(rate/(perSecond+max(inTime-deepest, 0)/start)-0.5), step.Reserve,
		"pods prefetch more than they can start in time, so %s messages a second are spread over enough of them", step.Number(f.Arrivals.Sudden))
	rush := worth * rushMargin * f.Arrivals.Rush
	d.Raise(step.RoundUp(rush/(w.FewestSlots+inTime+perSecond*start)), step.Reserve,
		"pods prefetch more than they can start in time, so enough are kept to share a rush like the recent one of %s", step.Count(step.RoundUp(f.Arrivals.Rush), "message"))
}
