package learn

import (
	"cmp"
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// approximateStall is the patience with counts that take a while to settle.
	approximateStall = 2 * time.Minute
	// A cap that is a guess is lifted for a trial after firstTrialGap, and then after twice as long each time.
	firstTrialGap, longestTrialGap = time.Minute, 10 * time.Minute
)

// Starved is a cap on a fleet whose pods get no work beside a backlog. The zero value is no cap.
type Starved struct {
	Replicas int32
	// Fed is how many pods get work. If none does, the workers have stalled.
	Fed int32
	// OnTrial means that the cap has room for a fresh pod, and Untried that it is the first, with the rest of the fleet still there.
	OnTrial, Untried bool
	// StalledBefore, if set, means that the pods created before it took no work while a fresh one did.
	StalledBefore time.Time
}

// trial says when a guess is next put to the test. The zero value says now.
type trial struct {
	dueAt time.Time
	gap   time.Duration
}

func (t *trial) open(clock *step.Clock) bool { return t.dueAt.IsZero() || clock.Elapsed(t.dueAt, 0) }

// upheld ends a trial in which the guess stood.
func (t *trial) upheld(clock *step.Clock) {
	t.gap = min(max(2*t.gap, firstTrialGap), longestTrialGap)
	t.dueAt = clock.Now.Add(t.gap)
	clock.RecheckAt(t.dueAt)
}

// starvation finds out why pods get no work. If a fresh pod takes some, the old ones have
// stopped consuming. If it takes none, the queue feeds only so many, or the workers have stalled.
type starvation struct {
	// since is when pods began to go without, and peak the most in flight while that was in doubt.
	since time.Time
	peak  float64
	// pods were ready then.
	pods int32
	// limit is the cap between trials, and zero while there is none.
	limit, fed int32
	trial      trial
	// trialAt is when the open trial began.
	trialAt time.Time
	// wrong counts the caps that were lifted with no fresh pod, as when pods boot slowly.
	wrong         int
	stalledBefore time.Time
}

// restoredStarvation goes on from a cap that a trial upheld. The next trial is due at once, since much may have changed unseen.
func restoredStarvation(fed int32, t *intake, now time.Time) starvation {
	if fed <= 0 {
		return starvation{}
	}
	return starvation{since: now, peak: float64(fed)*max(t.holds, 1) + t.parked, limit: step.Size(int64(fed) + 1), fed: fed, trial: trial{gap: firstTrialGap}}
}

// observe caps a fleet of which only some pods starve where partly is set.
func (v *starvation) observe(s *span, t *intake, partly bool, clock *step.Clock) Starved {
	in, stalled := s.in, isStalled(s)
	if t.stopped == 0 && s.rise > 0 && inFlight(in) >= pods(in)*max(t.holds, 1) || in.Replicas == 0 {
		v.stalledBefore = time.Time{}
	}
	partly = partly && inFlight(s.last) > 0 && t.unfed >= max(2, pods(s.last)/4) && ready(s.last) >= t.unfed/2
	if v.fed > 0 && stalled {
		v.forget() // The few that were fed have stopped too.
	}
	if v.limit == 0 {
		clock.Track(&v.since, stalled || partly)
	}
	if v.since.IsZero() {
		v.forget()
		return Starved{StalledBefore: v.stalledBefore}
	}

	v.pods = cmp.Or(v.pods, s.last.ReadyPods())
	wait := min(step.Duration(patience)<<v.wrong, longestTrialGap)
	if in.Approximate && stalled {
		wait = max(wait, approximateStall)
	}
	if v.limit == 0 {
		// More in flight means that pods are still beginning to consume.
		if inFlight(s.last) > v.peak && partly {
			v.since, v.peak = clock.Now, inFlight(s.last)
		}
		if !clock.Elapsed(v.since, wait) {
			return Starved{StalledBefore: v.stalledBefore}
		}
		v.limit, v.fed = in.Replicas, step.RoundUp((v.peak-t.parked)/max(t.holds, 1))
	}
	if v.fed == 0 && !stalled || v.fed > 0 && (inFlight(in) > v.peak || s.redeployed) {
		v.lift(s, t)
		return Starved{StalledBefore: v.stalledBefore}
	}

	if v.trialAt.IsZero() && v.fed > 0 && v.trial.open(clock) && ready(s.last) > 0 && pods(s.last) > float64(v.fed) {
		v.peak = inFlight(s.last)
	}
	clock.Track(&v.trialAt, v.trial.open(clock) && ready(s.last) > 0)
	if !v.trialAt.IsZero() && !s.starting() && clock.Elapsed(step.Later(v.trialAt, clock.Now.Add(-step.Duration(s.steady))), wait) {
		v.trial.upheld(clock)
		v.trialAt = time.Time{}
		if v.fed > 0 {
			v.limit = v.fed + 1 // One stands by, and shows at once when more can be fed.
		}
	}
	starved := Starved{Replicas: v.limit, Fed: v.fed, OnTrial: !v.trialAt.IsZero(), StalledBefore: v.stalledBefore}
	if starved.OnTrial {
		starved.Replicas, starved.Untried = step.Size(int64(v.limit)+1), v.trial.gap == 0 && in.Replicas >= v.limit
	}
	return starved
}

// lift ends a cap, because work is being taken or none is left.
func (v *starvation) lift(s *span, t *intake) {
	idle := math.Floor(pods(s.in) - (inFlight(s.in)-t.parked)/max(t.holds, 1))
	switch someIdle := s.in.InFlight.IsKnown() && idle >= 1; {
	case ready(s.last) == 0:
	case someIdle && !v.trialAt.IsZero() && s.in.ReadyPods() > v.limit:
		v.stalledBefore, t.stopped = v.trialAt, min(idle, float64(v.limit))
	case someIdle && s.in.ReadyPods() > v.pods:
		// Pods that were ordered before the trial are as fresh, but their age does not tell them from the rest.
		t.stopped = min(idle, float64(v.pods))
	default:
		v.wrong = min(v.wrong+1, 5)
	}
	v.forget()
}

// forget drops the cap, and keeps what the earlier ones showed.
func (v *starvation) forget() {
	*v = starvation{wrong: v.wrong, stalledBefore: v.stalledBefore}
}

// isStalled reports whether ready pods are known to do nothing beside a backlog. Unknown completions are not none.
func isStalled(s *span) bool {
	in := s.in
	none := in.Completed.IsKnown() && !moved(s.last.Completed, in.Completed) || in.CompletionsPerMinute.Or(1) == 0
	idle := in.InFlight.Or(1) == 0 || 2*in.IdleWorkers.Or(0) > int64(in.ReadyPods())
	// A broker that hands out few at once, as a rate limiter does, leaves pods idle on purpose.
	limited := in.MaxInFlight.Or(0) > 0 && int64(in.ReadyPods()) >= in.MaxInFlight.Or(0)
	return none && idle && in.Running.Or(0) == 0 && !limited && !in.ConsumerPaused &&
		ready(in) > 0 && ready(in) >= ready(s.last) && in.ReadyPods() > 0
}
