package learn

import (
	"math"

	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// sampleJobs is enough jobs to show a gain of leastGain.
	// It takes liftingGain to end a limit, since every sample has its chance to, and the fleet then grows at once.
	sampleJobs, leastGain, liftingGain = 100.0, 0.1, 0.2
	// Growth by suspectGrowth with no gain sets a limit of limitRoom times the pods that were enough.
	suspectGrowth, limitRoom = 1.5, 1.6
	// A sample is dropped if it ends with lateGrowth times its mean pods.
	lateGrowth = 1.3
)

// ThroughputLimit is a cap on a fleet that gets no more done with more pods. The zero value is no cap.
type ThroughputLimit struct {
	Replicas int32
	// Pods were enough for PerSecond.
	Pods, PerSecond float64
}

// sample is what some pods got through beside a backlog.
type sample struct{ seconds, podSeconds, jobs float64 }

func (s sample) pods() float64      { return s.podSeconds / s.seconds }
func (s sample) perSecond() float64 { return s.jobs / s.seconds }

// throughput notices when more pods stop raising it. Slower jobs look the same at first,
// so the limit goes when throughput moves either way, and is doubled for a trial now and then.
type throughput struct {
	// base is the fewest pods that gave the present throughput.
	open, base sample
	// falling means that the last growth lowered throughput.
	limited, falling bool
	trial            trial
}

func (t *throughput) observe(s *span, w *Worker, clock *step.Clock) ThroughputLimit {
	if s.lastBacklog == 0 {
		// A limit that a trial upheld outlasts the backlog. Otherwise each burst would begin from the last one's fleet.
		if t.open = (sample{}); !t.upheld() {
			*t = throughput{}
		}
	} else if jobs, counted := s.completed.Get(); counted && pods(s.last) > 0 {
		t.open = sample{t.open.seconds + s.seconds, t.open.podSeconds + pods(s.last)*s.seconds, t.open.jobs + jobs}
		if jobs > 0 && t.open.jobs >= sampleJobs && t.open.seconds >= max(w.JobSeconds*max(w.Holds/w.Slots, 1), 2*s.settle()) {
			// Pods that came near its end have had no time to finish a job.
			if pods(s.last) < lateGrowth*t.open.pods() {
				t.compare(t.open, clock)
			}
			t.open = sample{}
		}
	}
	if !t.limited {
		return ThroughputLimit{}
	}
	limit := t.limit()
	if t.trial.open(clock) {
		limit *= 2
	}
	return ThroughputLimit{Replicas: step.RoundUp(limit), Pods: t.base.pods(), PerSecond: t.base.perSecond()}
}

func (t *throughput) upheld() bool { return t.trial.gap > 0 }

// restoredThroughput goes on from a limit that a trial upheld. The next trial is due at once, since much may have changed unseen.
func restoredThroughput(perSecond, pods float64) throughput {
	if perSecond == 0 || pods == 0 {
		return throughput{}
	}
	seconds := sampleJobs / perSecond
	return throughput{base: sample{seconds, pods * seconds, sampleJobs}, limited: true, trial: trial{gap: firstTrialGap}}
}

// limit is the cap between trials.
func (t *throughput) limit() float64 { return limitRoom*t.base.pods() + 1 }

func (t *throughput) compare(now sample, clock *step.Clock) {
	if t.base.jobs == 0 {
		t.base = now
		return
	}
	gain, growth := now.perSecond()/t.base.perSecond()-1, now.pods()/t.base.pods()
	least := leastGain
	if t.limited {
		least = liftingGain
	}
	moved := math.Abs(gain) > least+math.Sqrt(1/now.jobs+1/t.base.jobs)
	switch {
	case growth >= suspectGrowth && (!moved || gain < 0 && t.falling):
		t.limited = true
		if now.pods() >= suspectGrowth*t.limit() && t.trial.open(clock) {
			t.trial.upheld(clock)
		}
	case moved:
		*t = throughput{base: now, falling: gain < 0 && growth >= suspectGrowth}
	case growth < 1 && !t.limited:
		t.base = now
	}
}
