package learn

import (
	"math"

	"github.com/weirscale/weir/shared/reading"
)

const (
	// Caution rises from 0 to 1 between these shares of late messages, over lateMemory seconds.
	calmLateShare, cautiousLateShare, lateMemory = 0.01, 0.05, 10800.0
	// jobSpread is the job times' standard deviation over their mean, where a few are long.
	jobSpread = 1.1
	// A pod that has gathered long jobs stays slow, and so stays full. Its waits are up to this much longer than the usual ones.
	slowPod = 0.6
)

const (
	// fewMessages are too few to take a share of.
	fewMessages = 40
	// recentMinutes is how far back a finding looks. A message that may have waited
	// in a pod started later than it was counted, so doubt lasts for doubtMinutes.
	recentMinutes, doubtMinutes = 6, 8
)

// Lateness is how well the target has been kept.
type Lateness struct {
	// Recent is the share of the last minutes' messages that were late, and AtWorst the share that may have been.
	Recent, AtWorst float64
	// Vanished is the share of them that left the queue and were not completed.
	Vanished float64
	// Undated is the share of them whose wait is only a guess, and may have been too long.
	Undated float64
	// Avoidable is the share over hours, without those that met a limit or came before their forecast, unless that leaves too few.
	Avoidable reading.Value[float64]
	// Caution runs from 0 to 1 as that share nears what the target allows.
	Caution float64
	// Latest is the messages since the previous decision.
	Latest Tally
}

// Tally counts started messages and the late ones among them. What is hidden in the pods leaves a range from AtBest to AtWorst.
type Tally struct{ Started, Late, AtBest, AtWorst float64 }

func (t *Tally) add(more Tally, keep float64) {
	*t = Tally{t.Started*keep + more.Started, t.Late*keep + more.Late, t.AtBest*keep + more.AtBest, t.AtWorst*keep + more.AtWorst}
}

func (t Tally) share(part float64) reading.Value[float64] {
	if t.Started < fewMessages {
		return reading.Value[float64]{}
	}
	return reading.Known(part / t.Started)
}

type recentTally struct {
	Tally
	vanished, undated float64
}

type lateness struct {
	latest, overall, avoidable Tally
	// minutes are the latest, newest first.
	minutes [doubtMinutes]recentTally
	minute  float64
	caution float64
	// excused means that the messages that wait now have met a limit.
	excused bool
}

func (l *lateness) age(s *span, clock float64) {
	l.latest = Tally{}
	if s.seconds == 0 && clock > 0 {
		return
	}
	l.overall.add(Tally{}, 1-s.weight(lateMemory))
	l.avoidable.add(Tally{}, 1-s.weight(lateMemory))
	shiftMinutes(l.minutes[:], &l.minute, clock)
	share := l.avoidable.Late / (l.avoidable.Started + fewMessages)
	l.caution = min(max((share-calmLateShare)/(cautiousLateShare-calmLateShare), 0), 1)
}

// shiftMinutes moves values that are kept by the minute, newest first, on to clock.
func shiftMinutes[T any](values []T, minute *float64, clock float64) {
	now := math.Floor(clock / 60)
	passed := int(min(now-*minute, float64(len(values))))
	copy(values[passed:], values)
	clear(values[:passed])
	*minute = now
}

// Spread is by how many seconds the wait behind so many messages in one pod varies.
func (w *Worker) Spread(ahead float64) float64 {
	return jobSpread * w.WaitBehind(math.Sqrt(ahead))
}

// count takes in messages that have started after about so long, with so many others waiting in a pod.
func (l *lateness) count(messages, waited, target, poll float64, w *Worker, deepest float64) {
	// A wait is known only to within a reading and a pod's luck, so one near the target is partly late.
	inPod := w.WaitBehind(deepest)
	blur, luck := min(max(poll, 1), target/4), max(2*w.Spread(deepest), slowPod*inPod)
	late := func(waited float64) float64 {
		return messages * min(max((waited-target+blur+luck)/(blur+2*luck), 0), 1)
	}
	started := Tally{Started: messages, Late: late(waited), AtBest: late(waited - inPod - luck), AtWorst: late(waited + inPod + 1.5*w.HiddenSeconds())}
	l.latest.add(started, 1)
	l.minutes[0].add(started, 1)
	l.overall.add(started, 1)
	if !l.excused {
		l.avoidable.add(started, 1)
	}
}

// lose takes in messages that were seen to be dropped, and those that are missing. Both left the queue as if they had started.
func (l *lateness) lose(messages, vanished float64) {
	l.minutes[0].vanished += vanished + messages
	l.latest.add(Tally{Late: messages, AtBest: messages}, 1)
	l.minutes[0].add(Tally{Late: messages}, 1)
	l.overall.Late += messages
	if !l.excused {
		l.avoidable.Late += messages
	}
}

// retract is for waits that were counted behind messages that turn out not to wait. Those that seemed late may still have been.
func (l *lateness) retract() {
	for i, minute := range l.minutes {
		l.minutes[i] = recentTally{Tally: Tally{Started: minute.Started}, vanished: minute.vanished, undated: minute.undated + minute.Late}
	}
	l.overall, l.avoidable, l.caution = Tally{}, Tally{}, 0
}

// report adds so many messages to the undated ones.
func (l *lateness) report(undated float64) Lateness {
	// The newest minute is not whole, so the worse of two windows counts.
	sum := recentTally{undated: undated}
	known := Lateness{Avoidable: l.avoidable.share(l.avoidable.Late), Caution: l.caution, Latest: l.latest}
	if !known.Avoidable.IsKnown() {
		known.Avoidable = l.overall.share(l.overall.Late)
	}
	for i, minute := range l.minutes {
		sum.add(minute.Tally, 1)
		sum.vanished, sum.undated = sum.vanished+minute.vanished, sum.undated+minute.undated
		if i < recentMinutes-2 {
			continue
		}
		started := max(sum.Started, 2*fewMessages) // A few may be late by chance.
		known.AtWorst = max(known.AtWorst, max(sum.AtWorst, sum.Late)/started)
		if i < recentMinutes {
			known.Undated = max(known.Undated, sum.undated/started)
			known.Recent, known.Vanished = max(known.Recent, sum.Late/started), max(known.Vanished, sum.vanished/started)
		}
	}
	return known
}
