package size

import (
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// leastWork is how much work a new pod must get, in pod start times.
const leastWork = 0.5

// deadline is some messages that must start within some seconds.
type deadline struct {
	messages, within float64
	// covered is how many of them the pods that are ready or ordered will start,
	// and perSlot how many each further slot would.
	covered, perSlot float64
	// slots is how many more it takes or, if negative, how many fewer would do.
	slots float64
}

// supply is what the workload can start, and when.
type supply struct {
	job, podStart float64
	// ready slots work now, and free ones among them take a message at once.
	ready, free float64
	// ordered slots start working after delay seconds, on average.
	ordered, delay float64
	// replicas is the size that all this takes.
	replicas int32
}

func (s sizing) supply(podStart float64) supply {
	f, slots := s.flow, s.worker.Slots
	u := supply{job: s.worker.JobSeconds, podStart: podStart, replicas: s.in.Replicas, ready: (float64(s.in.ReadyPods()) - f.Stopped) * slots}
	u.free = max(u.ready-f.Busy, 0)
	if unready := float64(s.in.Replicas - s.in.ReadyPods()); unready > 0 {
		u.ordered, u.delay = unready*slots, podStart
		for _, pods := range f.Starts.Ordered.All() {
			u.delay -= min(f.Clock-pods.At, podStart) * pods.Size / unready
		}
	}
	return u
}

// against measures the supply against a deadline that is a pod start away or more.
func (u supply) against(messages, within float64) deadline {
	d := deadline{messages: messages, within: within, perSlot: 1 + (within-u.podStart)/u.job}
	d.covered = u.free + u.ready*within/u.job + u.ordered*(1+(within-u.delay)/u.job)
	d.slots = (messages - d.covered) / d.perSlot
	if d.slots < 0 {
		d.slots = (messages - d.covered) / (1 + within/u.job)
	}
	return d
}

// aim is the wait that the rule plans for.
func (s sizing) aim(target time.Duration) float64 {
	seconds, w := target.Seconds(), s.worker
	unseen := min(w.Allowance(seconds)+spreadMargin*w.Spread(min(w.Prefetched(), s.flow.Deepest)), hiddenShare*seconds)
	return max(seconds*(aimShare-aimTightening*s.flow.Lateness.Caution)-s.flow.Poll-unseen, 0)
}

// meetDeadlines sizes the workload for the tightest deadline in the queue. Where
// pods past the recent peak start slowly, it plans for those apart.
func (s sizing) meetDeadlines(d *Demand, q learn.Queue) {
	warm, cold, differ := s.flow.Starts.Split()
	if !differ {
		s.meetDeadlinesWith(d, s.supply(s.flow.PodStart), q, 0, math.MaxInt32)
		return
	}
	nodes := int32(s.flow.Starts.Warm())
	s.meetDeadlinesWith(d, s.supply(warm), q, 0, nodes)
	// Beside a slow start, pods for the nodes that are there are as good as ready.
	u, quick := s.supply(cold), max(float64(nodes-s.in.ReadyPods()), 0)*s.worker.Slots
	u.ready += quick
	u.ordered = max(u.ordered-quick, 0)
	u.replicas = max(u.replicas, nodes)
	s.meetDeadlinesWith(d, u, q, nodes+1, math.MaxInt32)
}

// meetDeadlinesWith asks for at most highest replicas, and for none unless lowest are needed.
func (s sizing) meetDeadlinesWith(d *Demand, u supply, q learn.Queue, lowest, highest int32) {
	f, aim := s.flow, s.aim(q.Target)
	// A pod is not worth starting for much less work than its start costs, so
	// a message that is due sooner than this counts as due then.
	soonest := u.podStart + max(leastWork*u.podStart-u.job, 0)
	// If pods start too slowly to wait for messages, those to come count too.
	horizon := max(aim, soonest)
	tightest := u.against(starts(q, q.Waiting.Total()+q.PerSecond*(horizon-aim), horizon), horizon)
	ahead := 0.0
	for _, batch := range q.Waiting.All() {
		ahead += batch.Size
		within := max(batch.At+aim-f.Clock, soonest)
		if next := u.against(starts(q, ahead, within), within); next.slots > tightest.slots {
			tightest = next
		}
	}
	if tightest.messages == 0 {
		return
	}
	// New pods cannot take what others have prefetched.
	unclaimed := float64(s.in.Ready.Or(0)) + math.Floor(q.PerSecond*horizon)
	more := min(tightest.slots, max(unclaimed-u.ordered-u.free, 0))
	// A deadline is the better reason where sizes tie.
	if size := min(step.RoundUp(float64(u.replicas)+more/s.worker.Slots), highest); size >= max(lowest, d.Replicas, 1) {
		d.Queue = q.Name
		d.Set(size, step.WaitTarget, "%s. In the next %s, %s are due, present pods will start %s, and each new pod %s (%ss a job, %ss to start a pod)",
			urgency(q, tightest), step.Span(step.Duration(tightest.within)), step.Number(math.Ceil(tightest.messages)), step.Number(tightest.covered),
			step.Number(tightest.perSlot*s.worker.Slots), step.Number(u.job), step.Number(u.podStart))
	}
}

// starts is how many jobs must start for so many of the queue's own to.
func starts(q learn.Queue, own, within float64) float64 {
	return own + min(own*(1/q.Share-1), q.Rivals+q.RivalsPerSecond*within)
}

// urgency is the plain cause of a deadline.
func urgency(q learn.Queue, d deadline) string {
	target := step.Span(q.Target).String()
	if q.Name != "" {
		target += " (queue " + q.Name + ")"
	}
	switch waiting := step.RoundUp(q.Waiting.Total()); {
	case waiting == 0:
		return "messages keep arriving, and must start within " + target
	case d.within > q.Target.Seconds():
		return "pods start too slowly for the target of " + target + ", so the " + step.Count(waiting, "waiting message") + " will be served as soon as is worthwhile"
	default:
		return step.Count(waiting, "message") + " must start within " + target
	}
}
