package learn

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
)

// storedSilence is in seconds.
const storedSilence = 60

var ackNames = map[Acks]v1alpha1.Acknowledges{AcksEarly: v1alpha1.AcknowledgesEarly, AcksLate: v1alpha1.AcknowledgesLate}

// Record returns what the wait rule has learned, as status keeps it.
func (m *Memory) Record(now time.Time) (*v1alpha1.Learned, []v1alpha1.Burst) {
	f := m.flow
	if f == nil {
		return nil, nil
	}
	w := f.worker.asMeasured()
	learned := v1alpha1.Learned{Parked: int64(m.intake.parked), SleepSeconds: int32(m.sleep.seconds)}
	if f.worker.jobs.measured {
		learned.JobSeconds, learned.LongestJobSeconds = rounded(w.JobSeconds), positive(w.LongestJobSeconds)
	}
	if f.worker.bound.proven {
		learned.MaxJobSeconds = rounded(f.worker.bound.seconds * w.Slots)
	}
	if f.worker.jobs.measured || f.worker.bound.proven || w.Holds > 0 {
		learned.Acknowledges = ackNames[w.Acks]
		learned.Concurrency, learned.MinConcurrency = new(math.Round(w.Slots)), new(math.Round(w.FewestSlots))
		learned.Prefetch, learned.PrefetchIsLimit, learned.PrefetchIsProven = new(math.Round(w.Holds)), w.Full, w.Full && m.intake.proven
	}
	for name, told := range map[string]bool{"acknowledges": w.Told.Acks, "concurrency": w.Told.Slots, "prefetch": w.Told.Holds} {
		if told && learned.Concurrency != nil {
			learned.Told = append(learned.Told, name)
		}
	}
	slices.Sort(learned.Told)

	if t := &f.throughput; t.upheld() {
		learned.MaxCompletionsPerSecond, learned.EnoughPods = rounded(t.base.perSecond()), rounded(t.base.pods())
	}
	if m.starvation.trial.gap > 0 {
		learned.FedPods = m.starvation.fed
	}

	learned.PodStartSeconds = positive(f.starts.Seconds)
	if warm, cold, differ := (&PodStarts{warm: Rounded(f.starts.warm), cold: Rounded(f.starts.cold)}).Split(); differ {
		learned.PodStartSeconds, learned.NewNodeStartSeconds = rounded(warm), rounded(cold)
	}
	if rate, known := f.arrivals.shown.PerSecond(now).Get(); known && f.arrivals.shown.Seconds() >= 10 {
		if f.dormant {
			rate = 0
		}
		learned.ArrivalsPerSecond = rounded(rate)
	}
	overall, avoidable := f.lateness.overall, f.lateness.avoidable
	if share, known := overall.share(overall.Late).Get(); known {
		learned.LatePercent = percent(share)
		if part := percent(avoidable.share(avoidable.Late).Or(0)); *part < *learned.LatePercent/2 {
			learned.AvoidableLatePercent = part
		}
	}
	bursts := recordBursts(&f.arrivals.patterns)
	if !Differs(nil, &learned) {
		return nil, bursts
	}
	return &learned, bursts
}

// SilentSince is when a silence began, once it is unusual enough to be worth a status write.
func (m *Memory) SilentSince(now time.Time) *metav1.Time {
	if since := m.health.maybeSilentSince(); !since.IsZero() && now.Sub(since).Seconds() >= max(storedSilence, 2*m.health.usualJobSeconds) {
		return new(metav1.NewTime(since).Rfc3339Copy())
	}
	return nil
}

// Restore gives stored values a small weight, so that fresh readings soon outweigh them.
func Restore(stored v1alpha1.Record, now time.Time) Memory {
	learned, f := ptr.Deref(stored.Learned, v1alpha1.Learned{}), &flow{}
	amount := func(value *float64) float64 {
		if x := ptr.Deref(value, 0); observe.IsAmount(x) && x <= longestJob {
			return x
		}
		return 0
	}
	m := Memory{flow: f, sleep: sleep{seconds: min(max(float64(learned.SleepSeconds), 0), sleepMargin*longestSleep)}}
	if stored.SilentSince != nil {
		m.health.doubt.since = stored.SilentSince.Time // Jobs may have ended while nobody looked.
	}
	if learned.JobSeconds != nil || learned.Concurrency != nil {
		f.worker.Worker = restoreWorker(&learned, amount)
	}
	w := &f.worker.Worker
	m.intake = intake{holds: w.Holds, least: w.Holds, usual: w.Holds, parked: float64(max(learned.Parked, 0))}
	if w.Full {
		m.intake.agreed, m.intake.full, m.intake.measured, m.intake.proven = w.Holds, true, true, learned.PrefetchIsProven
		f.surplus = surplus{usual: *w, settled: w.Timed, done: math.Inf(1)}
	}
	m.starvation = restoredStarvation(learned.FedPods, &m.intake, now)
	m.acksEarly = w.Acks == AcksEarly && w.Told.Acks && !w.Told.Slots
	if w.Told.Acks && w.Told.Slots {
		f.worker.beats = heartbeats{slots: w.Slots, seconds: patience}
		if w.Acks == AcksLate {
			f.worker.beats.shown = patience
		}
	}
	f.worker.resume(*w, m.intake.parked)
	f.worker.bound = jobBound{seconds: amount(learned.MaxJobSeconds) / max(w.Slots, 1), proven: amount(learned.MaxJobSeconds) > 0}
	f.throughput = restoredThroughput(amount(learned.MaxCompletionsPerSecond), amount(learned.EnoughPods))

	f.starts = PodStarts{Seconds: amount(learned.PodStartSeconds)}
	if cold := amount(learned.NewNodeStartSeconds); cold > 0 {
		f.starts.warm, f.starts.cold = f.starts.Seconds, cold
	}
	f.arrivals.patterns = restoreBursts(stored.Bursts, now)
	if learned.ArrivalsPerSecond != nil {
		f.arrivals.peak = amount(learned.ArrivalsPerSecond)
		f.arrivals.shown = restoredRate(f.arrivals.peak, 60, shownRateMemory, now)
	}
	if learned.LatePercent != nil {
		started := max(shownRateMemory.Seconds()*f.arrivals.peak, 2*fewMessages)
		f.lateness.overall = Tally{Started: started, Late: started * min(amount(learned.LatePercent)/100, 1)}
		f.lateness.avoidable = Tally{Started: started, Late: started * min(amount(cmp.Or(learned.AvoidableLatePercent, learned.LatePercent))/100, 1)}
	}
	return m
}

func restoreWorker(learned *v1alpha1.Learned, amount func(*float64) float64) Worker {
	w := Worker{
		Holds: amount(learned.Prefetch), Full: learned.PrefetchIsLimit, Slots: max(math.Round(amount(learned.Concurrency)), 1),
		JobSeconds: amount(learned.JobSeconds), Timed: amount(learned.JobSeconds) > 0, LongestJobSeconds: amount(learned.LongestJobSeconds),
	}
	w.FewestSlots = min(cmp.Or(amount(learned.MinConcurrency), w.Slots), w.Slots)
	for acks, name := range ackNames {
		if learned.Acknowledges == name {
			w.Acks = acks
		}
	}
	w.Told = Told{Acks: slices.Contains(learned.Told, "acknowledges"), Slots: slices.Contains(learned.Told, "concurrency"), Holds: slices.Contains(learned.Told, "prefetch")}
	return w
}

// Differs reports whether b is far enough from a, which was stored, to be worth a status write.
func Differs(a, b *v1alpha1.Learned) bool {
	x, y := ptr.Deref(a, v1alpha1.Learned{}), ptr.Deref(b, v1alpha1.Learned{})
	// A job time that is stored too short makes messages late after a restart, so it is corrected sooner.
	longer := ptr.Deref(y.JobSeconds, 0) > 1.2*ptr.Deref(x.JobSeconds, 0)+0.005
	return longer || x.Acknowledges != y.Acknowledges || x.PrefetchIsLimit != y.PrefetchIsLimit || x.PrefetchIsProven != y.PrefetchIsProven ||
		!slices.Equal(x.Told, y.Told) || x.FedPods != y.FedPods ||
		apart(x.JobSeconds, y.JobSeconds, 1.5, 0.005) || apart(x.MaxJobSeconds, y.MaxJobSeconds, 2, 0.005) ||
		apart(x.LongestJobSeconds, y.LongestJobSeconds, 1.5, 10) ||
		apart(x.Concurrency, y.Concurrency, 1.2, 0) || apart(x.MinConcurrency, y.MinConcurrency, 2, 0) || apart(x.Prefetch, y.Prefetch, 1.5, 0) ||
		apart(new(float64(x.Parked)), new(float64(y.Parked)), 2, 10) || apart(new(float64(x.SleepSeconds)), new(float64(y.SleepSeconds)), 2, 3) ||
		apart(x.MaxCompletionsPerSecond, y.MaxCompletionsPerSecond, 1+leastGain, 0) || apart(x.EnoughPods, y.EnoughPods, 1.2, 0) ||
		apart(x.PodStartSeconds, y.PodStartSeconds, 1.5, 2) || apart(x.NewNodeStartSeconds, y.NewNodeStartSeconds, 1.5, 2) ||
		apart(x.ArrivalsPerSecond, y.ArrivalsPerSecond, 2, 0.2) || apart(x.LatePercent, y.LatePercent, 1.5, 3) ||
		apart(cmp.Or(x.AvoidableLatePercent, x.LatePercent), cmp.Or(y.AvoidableLatePercent, y.LatePercent), 1.5, 3)
}

// apart reports whether one value exceeds the other by a factor, plus slack for small values, which are the noisiest.
func apart(a, b *float64, factor, slack float64) bool {
	if a == nil || b == nil {
		return a != b
	}
	return max(*a, *b) > min(*a, *b)*factor+slack
}

// Rounded gives x to two significant digits.
func Rounded(x float64) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 2, 64), 64) // What was just formatted parses.
	return short
}

func rounded(x float64) *float64 {
	if short := Rounded(x); observe.IsAmount(short) {
		return &short
	}
	return nil
}

func positive(x float64) *float64 {
	if x <= 0 {
		return nil
	}
	return rounded(x)
}

func percent(share float64) *float64 { return new(Rounded(math.Round(1000*share) / 10)) }
