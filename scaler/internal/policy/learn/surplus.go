package learn

import (
	"cmp"
	"math"
)

const (
	// A count is past what the pods can take at surplusFactor times that, and one pod more.
	surplusFactor = 1.25
	// A rollout may take rolloutSeconds, which is the default deadline for its progress.
	rolloutSeconds = 600
	// Only a backlog shows that jobs have slowed by more than unseenSlowdown, since parked messages look the same.
	unseenSlowdown = 2
	// A job time stands for the worker once the pods have finished settledTurns times what they hold.
	settledTurns = 3
)

// surplus finds parked messages that come while the pods work. They pass for slower jobs, and a fleet that grows for those
// has room for them all. So the worker is held to what it was beside the last backlog, when its pods were sure to be full.
type surplus struct {
	// usual is the worker as it was then or, with no backlog so far, when it was first busy.
	// It is settled if enough jobs were done by then.
	usual   Worker
	settled bool
	done    float64
	// overFor is how many seconds more have been in flight than the pods have room for. They were so many as that began.
	overFor, replicas float64

	floor floor
}

// observe returns how many more messages are parked, and undoes what they did to the worker.
func (u *surplus) observe(s *span, t *intake, l *workerLearner, place *placement) (found float64) {
	if s.redeployed {
		*u = surplus{}
	}
	u.done += s.completed.Or(0)
	if !s.in.Whole() || !s.in.InFlight.IsKnown() || allRun(s.in) {
		return 0
	}
	held, floor := inFlight(s.in)-t.parked, u.floor.observe(s, t, &l.Worker)
	u.measureRoom(s, held-surplusFactor*t.draining, t.agreed, l.JobSeconds)
	// Added pods that take their share of all that is in flight show that none is parked. The line needs a while to follow.
	if added := pods(s.in) - t.base.pods; t.base.pods > 0 && added > 0 && math.Abs((inFlight(s.in)-t.base.inFlight)/added*t.base.pods/t.base.inFlight-1) < sameShare {
		u.overFor = 0
	}
	settled := l.Timed && u.done >= settledTurns*max(l.Holds*pods(s.in), lowestFloor)
	switch {
	case s.in.Replicas == 0:
	case u.overFor > s.settle(): // Counts of different ages can show too many in flight for a moment.
		return u.park(s, t, l, place, held)
	case floor > 0 && t.proven:
		return u.park(s, t, l, place, floor)
	case floor > 0:
		// They may have been there when the worker was measured, so it is measured anew.
		t.park(s, floor, 0, &l.Worker)
		*u = surplus{}
	case t.backlogFor >= s.settle(), settled && !u.settled && place.perSecond*l.JobSeconds > pods(s.in)*l.Slots/2:
		u.usual, u.settled = l.asMeasured(), settled
	}
	return 0
}

// measureRoom follows for how long so many messages have been too many for pods that take holds each.
func (u *surplus) measureRoom(s *span, held, holds, job float64) {
	// Pods may consume before they are ready, but those that were ordered for a surplus do not explain it.
	seconds := s.seconds
	if u.overFor == 0 {
		u.replicas, seconds = float64(s.in.Replicas), min(seconds, 1) // One that is new did not last through the span.
	}
	holders := max(u.replicas, mayConsume(s.in))
	if s.in.TemplateAgeSeconds.Or(math.Inf(1)) < rolloutSeconds+drainJobs*job {
		holders *= 2 // The pods that a rollout has replaced are in no count, and may still be finishing.
	}
	if u.overFor += seconds; holds == 0 || held <= surplusFactor*holds*holders+holds+1 {
		u.overFor = 0
	}
}

// park takes at most so many to be parked: those that the usual worker does not explain.
func (u *surplus) park(s *span, t *intake, l *workerLearner, place *placement, most float64) float64 {
	if u.usual.Slots == 0 {
		u.usual = l.asMeasured()
	}
	if holds := cmp.Or(t.agreed, t.holds); holds < u.usual.Holds || !u.usual.Full {
		u.usual.Holds = holds
	}
	work := u.usual.Holds * pods(s.in)
	if s.backlog == 0 && u.usual.Acks == AcksEarly {
		work = 0
	} else if s.backlog == 0 {
		work = min(work, place.perSecond*u.usual.JobSeconds)
	}
	found := min(max(math.Round(inFlight(s.in)-t.parked-work), 0), most)
	t.park(s, found, u.usual.Holds, &u.usual)
	u.floor, u.overFor = floor{}, 0
	l.resume(u.usual, t.parked)
	l.fit.midway, place.busy = true, min(place.busy, work)
	return found
}

// room is the jobs that a pod is trusted with, so that the fleet stays small enough for a backlog or a surplus to show.
// That fills the pods, so it comes later where messages would be late in full ones.
func (u *surplus) room(w Worker, t *intake, target float64) float64 {
	if !u.settled || !w.Timed || t.backlogFor > 0 {
		return w.Slots
	}
	inFullPod := unseenSlowdown * (u.usual.WaitBehind(u.usual.Prefetched()) + u.usual.HiddenSeconds())
	slowest := unseenSlowdown * max(inFullPod/target, 1) * u.usual.JobSeconds
	// A pod that has since been found to run fewer jobs has not slowed for that.
	return max(w.Slots, min(u.usual.Slots, w.Slots)*w.JobSeconds/slowest)
}
