package learn

import (
	"cmp"
	"math"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
)

const (
	// lineTolerance is the factor within which two measures of a pod's intake agree.
	lineTolerance = 1.5
	// Within sameShare of each other they are the same.
	sameShare = 0.1
	// patience is how many seconds a count must stand before it is taken for more than chance.
	patience = 30.0
	// Messages stand still once none has completed for patience and this many job times.
	stillJobs = 10.0
	// handBackSeconds is how long a removed pod's messages may take to reach another.
	handBackSeconds = 45.0
	// Removed pods are taken to hold messages for about drainJobs job times.
	drainJobs = 3
)

// intake learns how many messages a pod takes. Beside a backlog every pod takes all that it can, so
//
//	in flight = holds × pods + parked
//
// What a rise in pods adds is holds. More than that line explains is parked, and less is pods without work.
type intake struct {
	// holds is zero until a message has been in flight. Until a pod has been full it is only the most seen.
	holds float64
	// most is the highest that it has been since it was last measured. It falls only so far
	// below that, or pods that stop consuming would seem to take less with each job that they finish.
	most float64
	// least is the most that a pod has held if those that were starting held their share. Some consume before they are ready.
	least float64
	// agreed is holds as it was told, first measured or last shown by added pods. Parked messages do not raise it.
	agreed float64
	// proven means that two numbers of pods have agreed on it.
	// measured means that pods were full while few others were starting, which may consume before they are ready.
	// From then on, holds rises only by what neither those nor removed pods can account for.
	full, proven, measured bool
	// usual is holds as of the last completion, and silence the seconds since with work in flight.
	// pause is the silence before that completion.
	usual, silence, pause float64

	// parked messages are in flight but no work: tasks for later, and delayed retries.
	// For returning seconds some may be ready, on their way from a removed pod.
	parked, returning float64
	// mayWait means that they could instead be prefetched messages, behind long jobs.
	mayWait bool
	// excess is the least beyond the line over the last excessFor seconds.
	excess, excessFor float64
	// unfed pods have no work beside a backlog, and stopped ones are known to take none.
	unfed, stopped float64
	// lingering is the most messages that removed pods can still hold, and draining how many they are likely to.
	lingering, draining float64

	// seenPods is the pods that the readings reflect by now, and backlogFor how long messages have been ready.
	seenPods, backlogFor float64
	// latest is the newest point on the line, and base the last one before pods were added.
	latest, base point
}

// point is the messages in flight on so many full pods.
type point struct {
	pods, inFlight float64
	// wobble is by how much they vary, as they do with workers that fetch in batches.
	wobble float64
	// starting pods might consume before they are ready, and so make a later slope too low.
	starting float64
	// fits means that it agrees with what a pod holds.
	fits bool
}

// measureAnew is for pods that have been replaced, or were not full after all.
func (t *intake) measureAnew() {
	t.full, t.proven, t.measured, t.stopped, t.agreed, t.least = false, false, false, 0, 0, 0
}

// know sets what a pod holds, as it was told or measured before. Zero forgets it.
func (t *intake) know(holds float64) {
	t.holds, t.least, t.agreed, t.full, t.measured = holds, holds, holds, holds > 0, holds > 0
}

func (t *intake) observe(s *span, w *Worker) {
	t.seenPods += (pods(s.last) - t.seenPods) * s.weight(s.settle()/2)
	t.backlogFor += s.seconds
	t.unfed = 0
	_, waiting := t.work(inFlight(s.last), s.lastBacklog)
	switch last := s.last; {
	case !last.Whole() || !last.InFlight.IsKnown() || waiting == 0 || pods(last) == 0 || last.ConsumerPaused:
		t.backlogFor = 0
	case inFlight(last) >= float64(last.MaxInFlight.Or(math.MaxInt64)):
	case t.backlogFor >= s.settle() && math.Abs(t.seenPods-pods(last)) <= pods(last)/10:
		t.fitLine(s)
	}
	t.followPods(s)
	if s.in.Whole() && s.in.InFlight.IsKnown() {
		t.findParked(s, w)
		t.raiseHolds(s)
	}
	t.draining = min(t.draining*(1-s.weight(max(drainJobs*w.JobSeconds, patience)))+t.holds*max(pods(s.last)-pods(s.in), 0), t.lingering)
	if !s.comparable {
		t.draining = t.lingering // Pods may have been removed unseen.
	}
}

// fitLine takes in a span in which every pod was full.
func (t *intake) fitLine(s *span) {
	n, held := pods(s.last), inFlight(s.last)
	at, starting := &t.latest, float64(s.last.Replicas-s.last.ReadyPods())
	if at.pods != n {
		*at = point{pods: n, inFlight: held, starting: starting}
	}
	// Pods that were ordered since then hold nothing, unless the count has risen.
	if math.Round(held-at.inFlight) > 0 || starting < at.starting {
		at.starting = starting
	}
	at.wobble += (math.Abs(held-at.inFlight) - at.wobble) * s.weight(patience)
	at.inFlight += (held - at.inFlight) * s.weight(s.settle()/2)

	t.parked = max(min(t.parked, held-n), 0)
	ratio, added := (at.inFlight-t.parked)/n, n-t.base.pods
	slope := (at.inFlight - t.base.inFlight) / added
	if each := max(ratio, t.least, 1); each < t.holds && held > 0 {
		// Pods that have become ready added nothing, so they held their messages before.
		t.holds, t.most, t.agreed, t.proven = each, min(t.most, each), min(t.agreed, each), false
	}
	sure := t.full && t.measured
	if t.most = max(t.most, t.holds); !sure {
		t.most = 0
	}
	switch at.fits = false; {
	case held == 0:
	case t.base.pods == 0 || added <= 0:
		at.fits = ratio >= t.most/lineTolerance
	case added < 2*(at.wobble+t.base.wobble), added < 4*math.Abs(held-at.inFlight), added < 8*math.Abs(n-t.seenPods):
		// The count varies, is still moving, or may be older than the newest pod. So few pods show no slope beside that.
	case math.Abs(slope-ratio)+t.base.wobble < sameShare*ratio:
		// The added pods took just what the others steadily held, so those have not stopped.
		at.fits, t.proven, t.most, t.agreed = true, true, slope, 0
	case slope > ratio/lineTolerance && slope < ratio*lineTolerance:
		at.fits, t.proven, t.agreed = ratio >= t.most/lineTolerance, true, 0
	case allRun(s.in):
		// Every message in flight runs, so the count only lags.
	case slope >= 0.5 && added-t.base.starting > added/lineTolerance && (slope < ratio && !t.proven || slope > ratio && t.parked > 0):
		// The rest are parked. What a pod was thought to hold included them, so that is no longer sure.
		t.parked = math.Round(max(at.inFlight-slope*n, 0))
		ratio, t.lingering, sure = (at.inFlight-t.parked)/n, 0, false
		at.fits, t.proven, t.most, t.agreed = true, true, slope, 0
	}
	// Where whole pods explain the count, the others get nothing, and hold no less for that.
	if whole := sure && ratio < t.holds && math.Mod(held-t.parked, t.holds) == 0; at.fits && !whole {
		// The starting pods may hold their share.
		all := n + at.starting
		least := math.Floor((ratio*n-t.lingering)/all + 0.1)
		before := t.holds
		t.holds, t.stopped = max(min(max(t.holds, least), ratio), 1), 0
		t.full, t.measured = true, t.measured || all < n*lineTolerance
		if t.agreed == 0 && t.measured && (t.proven || t.parked == 0) {
			t.agreed = max(before, (held-t.parked)/n) // The mean may still be rising, or the reading be older than the pods.
		}
	}
	if t.base.pods == 0 || added <= 0 {
		t.base = *at
	}
	beyond := held - max(t.holds, 1)*(n-t.stopped)
	t.parked = min(t.parked, math.Round(max(beyond, 0)))
	t.lingering = min(t.lingering, max(beyond-t.parked, 0))
	t.unfed = max(t.parked-beyond, 0) / max(t.holds, 1)
}

func (t *intake) followPods(s *span) {
	before, after := pods(s.last), pods(s.in)
	if before > 0 { // With no pod to take them, they stay ready.
		t.returning -= s.seconds
	}
	switch {
	case after < before:
		// Removed pods finish the jobs that they run, and hand back the rest.
		t.lingering += t.holds * (before - after)
		t.returning, t.base = handBackSeconds, point{}
		t.stopped = max(min(t.stopped, after-1), 0)
	case after > before && t.latest.pods == before && t.latest.fits:
		t.base = t.latest
	case t.backlogFor == 0:
		// Parked messages come and go, so only points of one backlog are compared.
		t.base, t.latest = point{}, point{}
	}
	t.lingering = min(t.lingering, max(inFlight(s.in)-t.parked, 0))
}

// raiseHolds believes at once that a pod takes more, so that its running jobs never pass for waiting ones.
func (t *intake) raiseHolds(s *span) {
	n, work, holders := pods(s.in), inFlight(s.in)-t.parked, mayConsume(s.in)
	if t.measured {
		if !s.comparable {
			t.lingering = work // Pods may have been removed unseen.
		}
		work, holders = work-t.lingering, max(holders, float64(s.in.Replicas))
	}
	t.least = max(t.least, math.Ceil(work/max(holders, float64(s.in.Replicas), 1)-0.1))
	t.stopped = max(min(t.stopped, math.Round(n-work/max(t.holds, 1))), 0)
	if each := math.Ceil(work/holders - 0.1); n > 0 && each > t.holds && !t.proven {
		t.holds, t.full = each, false
	}
	// Counts of different ages can show more in flight than the broker allows.
	if told := ToldHolds(s.in); told > 0 && t.holds >= told {
		t.know(told)
	}
}

// mayConsume is the pods that could hold messages. The consumers show those that do before they are ready.
func mayConsume(in *observe.Observation) float64 {
	return max(pods(in), float64(min(in.Consumers.Or(0), int64(in.Replicas))))
}

// load is the work on the pods that consume. A pod that was never full may have any room.
func (t *intake) load(in *observe.Observation, backlog float64) load {
	held, waiting := t.work(inFlight(in), backlog)
	room := max(t.holds, 1)
	if !t.full {
		room = max(room, cmp.Or(ToldHolds(in), math.MaxInt32))
	}
	fed := min(mayConsume(in), cmp.Or(float64(in.MaxConsumers.Or(0)), math.Inf(1)))
	return load{held: held, pods: max(fed-t.stopped, 0), room: room, backlog: waiting > 0}
}

// work is the messages in flight and the ready ones, without those that are parked.
func (t *intake) work(held, waiting float64) (inFlight, ready float64) {
	parked := min(t.parked, held)
	if t.returning > 0 {
		waiting -= min(t.parked-parked, waiting)
	}
	return held - parked, waiting
}
