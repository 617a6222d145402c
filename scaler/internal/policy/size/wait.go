package size

import (
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// A message should start within this share of targetWait, less aimTightening at full caution.
	aimShare, aimTightening = 0.95, 0.4
	// The wait that a pod may hide, and spreadMargin standard deviations of it, come out of the aim, up to hiddenShare of targetWait.
	spreadMargin, hiddenShare = 1.6, 0.7
	// A pod goes when all but this share of it is spare.
	spareRounding = 0.3
	// Idle pods are held for up to heldPeaks times the recent peak load, and one more.
	heldPeaks = 2
)

// sizing is what the wait rule goes by.
type sizing struct {
	p      *spec.Policy
	in     *observe.Observation
	worker *learn.Worker
	flow   *learn.Flow
}

// waitRule asks for the most of three sizes: what arrivals keep busy, what has
// had work lately, and what the waiting messages need to start in time.
func waitRule(d *Demand, p *spec.Policy, in *observe.Observation, known *learn.Estimates, clock *step.Clock) {
	worker, f := known.Worker, known.Flow
	worker.Slots = f.Room
	s := sizing{p, in, &worker, f}
	d.Dormant = dormant(in, known, max(d.IdleAfter, step.Duration(2*f.Poll)), clock)
	if d.Dormant {
		d.ArrivalsPerSecond = reading.Known(0.0)
		d.Set(0, step.Idle, nothingQueued)
		s.prepareForBursts(d, 0, clock)
		return
	}
	// Messages age between readings. Where those come regularly the aim allows
	// for the gap, and the next one is soon enough to look again.
	nextReading := min(step.Duration(1.25*f.Poll), p.Wait/6)
	clock.RecheckIn(min(max(p.Wait/30, nextReading, 250*time.Millisecond), 5*time.Second))
	d.ArrivalsPerSecond = f.Arrivals.Slow

	s.carryLoad(d)
	s.keepRecentDemand(d)
	for _, queue := range f.Queues {
		// Until a job has begun, nothing says how many a pod starts.
		if worker.Timed || worker.JobSeconds > learn.ShortestJob {
			s.meetDeadlines(d, queue)
		}
	}
	s.guessFirstOrder(d)
	s.keepForLargePrefetch(d)
	s.keepUpWithDrops(d)
	s.keepToWork(d)
	s.growInSteps(d)

	if workers, working, driver := workersByQueue(p, in, !p.ExcludeInFlight); step.RoundUp(workers) > d.Replicas {
		d.Queue = driver
		d.Set(step.RoundUp(workers), step.Backlog, "ceil(%s)", working)
	}
	s.prepareForBursts(d, f.Arrivals.Lasting, clock)
	if known.Parked > 0 && d.Replicas <= 1 && known.Parked >= in.InFlight.Or(0) {
		d.Set(1, step.Parked, "%s in flight for later, which one worker can hold", step.Count(known.Parked, "message"))
	} else if in.Backlog() > 0 {
		d.Raise(1, step.WaitTarget, "a worker is needed for %s", step.Count(in.Backlog(), "message"))
	}
	// A pod that is removed as it starts can miss its signal, and the next reading may want it back.
	if ordered := &f.Starts.Ordered; !ordered.Empty() && f.Clock-ordered.Newest() < 2*max(f.PodStart, f.Starts.Longest()) {
		d.Raise(in.Replicas, step.PodsStarting, "%d would do, but no pod is removed while others start", d.Replicas)
	}
	if limit := f.Throughput; limit.Replicas > 0 {
		d.Cap(limit.Replicas, step.ThroughputLimit, "throughput has stayed near %s a second since there were %s pods", step.Number(limit.PerSecond), step.Number(limit.Pods))
	}
}

// podsFor is how many pods run this many jobs at once.
func (s sizing) podsFor(jobs float64) int32 { return step.RoundUp(jobs / s.worker.Slots) }

// guessing reports whether the readings have yet to show anything of the job time.
func (s sizing) guessing() bool { return !s.worker.Timed && !s.flow.Bounded }

// carryLoad sets the velocity minimum. It rounds down, because the queue can absorb a part of a pod.
func (s sizing) carryLoad(d *Demand) {
	// A burst is not yet a load, and arrivals that have stopped are one no longer.
	rate, job := min(s.flow.Arrivals.Fast, s.flow.Arrivals.Lasting), s.worker.JobSeconds
	d.VelocityMinimum = step.RoundUp(math.Floor(rate*job/s.flow.Room + 1e-9))
	d.Set(d.VelocityMinimum, step.VelocityMinimum, "lasting arrivals keep floor(%s a second × %ss a job / %s at once) busy",
		step.Number(rate), step.Number(job), step.Number(s.flow.Room))
	d.Raise(step.RoundUp(s.flow.TrialPods-spareRounding), step.Trial, "the pods run lightly for a while, to show whether the messages that they hold run or wait")
}

// keepRecentDemand never adds. A busy pod wastes nothing, and an idle one is
// cheaper than a new one until it has idled for about as long as a start takes.
func (s sizing) keepRecentDemand(d *Demand) {
	f, current := s.flow, s.in.Replicas
	kept := current - int32(min(f.Spare/s.worker.Slots+spareRounding, float64(current)))
	peak := f.Arrivals.Peak * s.worker.JobSeconds
	switch useful := s.podsFor(heldPeaks*max(peak, f.Busy) + s.worker.Slots); {
	case s.in.Ready.Or(0) > 0:
		d.Raise(kept, step.RecentDemand, "messages are waiting, so %d of %s stay", kept, step.Count(current, "replica"))
	case s.worker.Timed && f.Clock > f.PodStart+f.Poll && useful < kept:
		// The load has been watched for a while, and would never want the rest back. They were ordered on a guess.
		d.Raise(useful, step.RecentDemand, "%d of %s are ample for the recent peak load, which was %s jobs at once", useful, step.Count(current, "replica"), step.Number(max(peak, f.Busy)))
	default:
		d.Raise(kept, step.RecentDemand, "%d of %s had work over the last %s", kept, step.Count(current, "replica"), step.Span(step.Duration(f.Hold)))
	}
	keepReserve(d, current, f.Lateness.Caution, peak, s.worker.Slots)
}

// keepReserve never adds either. The peak is in jobs at once, of which a pod runs so many.
func keepReserve(d *Demand, current int32, caution, peak, slots float64) {
	d.Raise(min(current, step.RoundUp((caution*peak-0.5)/slots)), step.Reserve,
		"messages have been late, so %.0f%% of the recent peak load, which was %s jobs at once, is kept ready", 100*caution, step.Number(peak))
}

// keepToWork trusts no estimate with more pods than there is work for. A new pod
// gets only messages that are ready or still to come.
func (s sizing) keepToWork(d *Demand) {
	f, ready := s.flow, float64(s.in.Ready.Or(0))
	coming := math.Floor(min(f.Arrivals.Fast, f.Arrivals.Sudden, f.Arrivals.Paced) * max(f.PodStart, f.Starts.Longest()) / 2)
	work := min(max(float64(s.in.Unfinished()), ready+min(ready, 1)*f.Busy/s.worker.Slots), float64(s.in.ReadyPods())+ready+math.Ceil(f.Arrivals.Fast*s.worker.JobSeconds-0.5)) + coming
	d.Cap(max(s.in.Replicas, step.RoundUp(work)), step.WaitTarget, "there is work for no more than %s", step.Number(math.Ceil(work)))
}

// growInSteps doubles a fleet that has yet to show what it does, for as long as there is time to order the rest.
func (s sizing) growInSteps(d *Demand) {
	f, ready := s.flow, s.in.ReadyPods()
	if s.guessing() && ready > 0 && f.OldestWait(s.p)+2*(f.PodStart+f.Poll) < s.aim(s.p.Wait) {
		d.Cap(max(s.in.Replicas, step.Size(2*int64(ready)+1)), step.WaitTarget, "no job has been timed, and there is time to see what twice the pods do")
		d.VelocityMinimum = min(d.VelocityMinimum, d.Replicas)
	}
}

// guessFirstOrder is for messages that came at once, before any job has been timed. Those that
// trickle in can wait for the first pod to show what it does, unless that takes longer than they have.
func (s sizing) guessFirstOrder(d *Demand) {
	if !s.guessing() {
		return
	}
	target, waiting := s.p.Wait.Seconds(), 0.0
	for _, q := range s.flow.Queues {
		if q.Target == s.p.Wait {
			waiting += q.Waiting.Total()
		}
	}
	job := learn.GuessedJob(s.p.Wait)
	messages := min(waiting, float64(s.in.Ready.Or(0)))
	if s.flow.OldestWait(s.p) <= target {
		messages = min(messages, s.flow.Arrivals.Batch)
	}
	perSlot := 1 + (aimShare*target-learn.GuessedStart(s.p.Wait))/job
	d.Raise(s.podsFor(messages/perSlot), step.WaitTarget, "%s must start within %s. No job has been timed, so each is taken to last %ss",
		step.Count(step.RoundUp(messages), "message"), step.Span(s.p.Wait), step.Number(job))
}

// keepUpWithDrops sizes for the arrivals and for chance, where the queue is too
// short to absorb them until new pods are ready.
func (s sizing) keepUpWithDrops(d *Demand) {
	f, job := s.flow, s.worker.JobSeconds
	rate := f.Arrivals.Paced
	if f.Overflow.Dropping {
		rate = f.Arrivals.Fast
	}
	if load := rate * job; f.Overflow.Length > 0 && (f.Overflow.Dropping || f.Overflow.Length < rate*f.PodStart) {
		d.Raise(s.podsFor(load+math.Sqrt(load)), step.QueueFull, "the queue holds only %s, so %s a second of %ss each must be taken as they come",
			step.Count(step.RoundUp(f.Overflow.Length), "message"), step.Number(rate), step.Number(job))
	}
	// A queue that refuses messages does not count them.
	if f.Overflow.Refusing {
		d.Raise(step.RoundUp(1.5*float64(s.in.Replicas)), step.QueueFull, "the queue is still full")
	}
}
