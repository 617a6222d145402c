package learn

import (
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/spec"
)

const (
	// provingJobs are the fewest that prove a bound.
	provingJobs = 12
	// A bound that is too short doubles in about a pod start or, once it is proven, in up to provenDoubling times a start and a wait.
	provenDoubling = 12.0
	// A fall is a purge if it is over purgeFactor times both what the pods could have done and what is left.
	purgeFactor = 10
	// It takes promptScaleUps in a row to believe that pods consume only once they are ready.
	promptScaleUps = 3
)

// GuessedJob is how long a job is taken to last until the readings have shown something.
func GuessedJob(target time.Duration) float64 { return min(max(target.Seconds()/8, ShortestJob), 30) }

// jobBound is the pod time that a job takes, for a broker that counts no completions. Each fall of the backlog proves
// that at least so many jobs were done, so it errs long: too short a guess would make messages late.
type jobBound struct {
	seconds float64
	proven  bool
	// prompt is how many scale-ups in a row made the backlog drop as their pods became ready.
	prompt int
	// pool is the busy time and the latest falls. run is those since the falls last were too few for a shorter bound.
	pool, run work
	// fall is the last span's, which is counted with the next, and pods how many there were.
	fall, pods float64
	// backlogFor is how long messages have waited beside pods.
	backlogFor float64
}

// observe takes in a span's work.
func (b *jobBound) observe(p *spec.Policy, s *span, busyPods, holds, podStart float64) {
	done := work{seconds: busyPods * s.seconds, jobs: b.fall}
	b.pool.add(done, 0)
	b.run.add(done, 0)
	b.fall = max(-s.rise, 0)
	usual, added := b.pods*s.gap/b.seconds, s.readPods-b.pods
	if busyPods+pods(s.last)+pods(s.in) == 0 {
		b.fall = 0 // No pod was there to take them.
	}
	if b.proven && b.fall > purgeFactor*(usual+provingJobs) && ready(s.in) < b.fall/purgeFactor {
		b.fall = usual // It was purged. Jobs that have become shorter show that before the queue is empty.
	}
	if added > 0 && ready(s.last) > 0 {
		if b.prompt++; b.fall < usual+added/2 {
			b.prompt = 0
		}
	}
	// Where nothing is in flight, a sudden fall is the only sign of pods that consume before they are ready.
	early := b.proven && b.prompt < promptScaleUps && s.starting() && !s.in.InFlight.IsKnown() && b.fall > 2*(usual+1)
	if added > 0 || early {
		// New pods may acknowledge their first messages at once, which proves nothing. Those are no more than they hold.
		first := math.Inf(1)
		if s.in.InFlight.IsKnown() {
			first = added * max(holds, 1)
		}
		b.fall = max(min(b.fall, usual), b.fall-first)
	}
	b.pods = s.readPods
	b.lengthen(p, s, podStart+s.settle())
	if b.pool.jobs >= provingJobs {
		b.proven, b.pool = true, work{}
	}
	switch {
	case b.run.jobs >= provingJobs && b.run.sure() < b.seconds:
		// One proof can only halve it, since that may have been a purge.
		b.seconds, b.run = max(b.run.sure(), b.seconds/2), work{}
	case b.run.seconds > b.seconds*b.run.jobs && s.sinceReading == 0 && b.run.seconds > 0 && b.fall == 0:
		b.run = work{}
	}
}

// lengthen raises the bound as far as the falls allow, while a backlog outlasts the pods that were ordered for it.
// One that they clear as they start shows that the bound is long enough.
func (b *jobBound) lengthen(p *spec.Policy, s *span, reaction float64) {
	b.backlogFor += s.seconds
	if !s.saturated() {
		b.backlogFor = 0
	}
	doubling, due := reaction, reaction+p.Wait.Seconds()
	if b.proven {
		doubling = provenDoubling * due
	}
	// The longer a backlog outlasts the target, the likelier it is that jobs have slowed. Under several targets it may be meant to last.
	if overdue := b.backlogFor / due; overdue > 1 && !p.TargetsDiffer() {
		doubling = max(doubling/(overdue*overdue), reaction)
	}
	if sure := b.pool.sure(); b.backlogFor >= reaction && b.seconds < sure {
		b.seconds = min(b.seconds*math.Exp2(min(s.seconds/doubling, 1)), sure)
	}
}
