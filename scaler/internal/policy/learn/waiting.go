package learn

import (
	"math"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// distrustSeconds is how long counters are ignored after a measured age has contradicted them.
	distrustSeconds = 1800
	// A backlog of unknown age is taken to have waited at most this share of its target, so that a guess alone makes none late.
	keptShare = 0.75
	// Messages that came evenly are dated in so many parts.
	evenParts = 8
)

// Queue is messages that must start within a target, and what competes with them.
type Queue struct {
	// Name is empty where all the queues have the same target.
	Name    string
	Target  time.Duration
	Waiting *FIFO
	// PerSecond is their own arrivals. Of the workers' starts they get Share, for as
	// long as there are rivals: those that wait now, and RivalsPerSecond to come.
	PerSecond, Share, Rivals, RivalsPerSecond float64
}

// waiting dates the messages that have not started, from the counts alone.
type waiting struct {
	all FIFO
	// queues is empty where all have the same target. Each decision makes its own.
	queues []queueState
	// A measured age has contradicted the dates for contradictedFor seconds.
	contradictedFor, distrustUntil float64
}

// queueState is one queue among several whose targets differ. The workers are measured
// on all the queues together, and only the deadlines are its own.
type queueState struct {
	observe.QueueCounts
	target  time.Duration
	waiting FIFO
	// arrived is its part of the last span's arrivals, and left what workers took from it if it waited throughout.
	arrived float64
	left    reading.Value[float64]
	// taken is the messages that workers took from it while others waited too,
	// and takenInAll those that they took from any queue meanwhile.
	taken, takenInAll float64
}

// holding is the queue's weight among those that the workers hold messages of.
func (q *queueState) holding() float64 { return float64(q.InFlight) + epsilon*float64(min(q.Ready, 1)) }

// splitArrivals brings the queues' counts up to date, and returns the arrivals under the tightest
// target. The others are no load to size for, since their deadlines ask for pods in good time.
func (w *waiting) splitArrivals(p *spec.Policy, s *span, arrived reading.Value[float64]) reading.Value[float64] {
	before := w.queues
	if !s.in.Ready.IsKnown() {
		return arrived
	}
	w.queues = nil
	if !p.TargetsDiffer() || len(s.in.Queues) == 0 {
		return arrived
	}
	held, pressing := 0.0, 0.0
	for i := range before {
		held += before[i].holding()
	}
	completed := max(arrived.Or(0)-s.rise, 0)
	for _, q := range s.in.Queues {
		var next queueState
		if at := slices.IndexFunc(before, func(was queueState) bool { return was.Name == q.Name }); at >= 0 {
			next = before[at]
			// Without a counter, a queue's completions are taken to go by its messages in flight.
			guessed := float64(q.Ready+q.InFlight-next.Ready-next.InFlight) + completed*next.holding()/max(held, epsilon)
			next.arrived = s.growth(next.Arrived, q.Arrived).Or(max(guessed, 0))
		}
		next.QueueCounts, next.target = q, p.TargetOf(q.Name).Wait
		if next.target == p.Wait {
			pressing += next.arrived
		}
		w.queues = append(w.queues, next)
	}
	if !arrived.IsKnown() {
		return arrived
	}
	return reading.Known(pressing)
}

// checkAge reports whether the broker has for some time given an age far above the inferred wait.
// It then dates the backlog anew, and returns the pod time that a job really takes to leave it.
func (w *waiting) checkAge(p *spec.Policy, s *span, clock float64) (perJob float64, contradicted bool) {
	age := s.last.OldestAgeSeconds.Or(0)
	w.contradictedFor += s.seconds
	if s.last.Approximate || ready(s.last) == 0 || len(w.queues) > 0 || age <= 2*w.all.LongestWait(clock)+p.Wait.Seconds()/2+s.settle() {
		w.contradictedFor = 0
	}
	// A message that a removed pod handed back is old too, but soon gone.
	if w.contradictedFor <= 3*s.settle() {
		return 0, false
	}
	w.all, w.contradictedFor, w.distrustUntil = spread(w.all.Total(), age, clock), 0, clock+distrustSeconds
	return min(pods(s.last)*age/ready(s.last), longestJob), true
}

// spread takes a backlog of known age to have built up evenly.
func spread(messages, age, clock float64) (q FIFO) {
	for part := range evenParts {
		q.Push(clock-age*(1-float64(part)/evenParts), messages/evenParts)
	}
	return q
}

// usualTraffic is the peak arrivals, and whether more have been late than the target allows.
type usualTraffic struct {
	perSecond float64
	late      bool
}

// firstAge is how long a backlog had waited when it was first read. Unless the broker tells that, one
// that pods work on is taken to have come at the usual rate, and to have been kept within its target if most are.
func firstAge(s *span, told reading.Value[float64], target time.Duration, messages float64, usual usualTraffic) float64 {
	switch {
	case s.tells(told):
		return told.Or(0)
	case usual.perSecond == 0 || pods(s.in) == 0:
		return 0
	case usual.late:
		return messages / usual.perSecond
	}
	return min(messages/usual.perSecond, keptShare*target.Seconds())
}

// date keeps each FIFO at the size that was read, and passes the messages that leave it to started.
func (w *waiting) date(p *spec.Policy, s *span, place *placement, arrived, clock float64, usual usualTraffic, started func(messages, waited, target float64)) {
	at := clock - min(s.poll, s.gap)/2
	date := func(q *FIFO, target time.Duration, age reading.Value[float64], arrived, waiting float64) {
		before, parts := q.Total(), 1.0
		switch unread, told := !s.last.Ready.IsKnown(), s.tells(age); {
		case s.comparable:
		case waiting > 0 && q.Empty() && (s.ended.seconds == 0 || told), !unread && told && age.Or(0) > 2*q.LongestWait(clock)+s.settle():
			// These were not seen to come: the readings have just begun, or are of other queues now.
			*q, arrived = spread(waiting, firstAge(s, age, target, waiting, usual), clock), 0
		case unread:
			parts = evenParts // Through a gap, messages are taken to have come and gone evenly.
		}
		for left := parts - 1; left >= 0; left-- {
			at, waiting := at-s.ended.seconds*left/parts, waiting+(before-waiting)*left/parts
			if s.seconds > 0 {
				q.MakeRoom() // Whether or not any join, so that arrivals cannot ease a deadline.
			}
			q.Push(at, arrived/parts)
			q.Cancel(-arrived / parts)
			q.Push(at, waiting-q.Total())
			q.Pop(q.Total()-waiting, func(b Batch) {
				if target > 0 {
					started(b.Size, at-b.At, target.Seconds())
				}
			})
		}
	}
	if len(w.queues) == 0 {
		date(&w.all, p.Wait, s.in.OldestAgeSeconds, arrived, place.ready+place.prefetched)
		return
	}
	date(&w.all, 0, s.in.OldestAgeSeconds, arrived, place.ready+place.prefetched)

	// A queue's share of the workers shows while another waits too.
	inAll, contenders := 0.0, 0
	for i := range w.queues {
		q := &w.queues[i]
		before := q.waiting.Total()
		after := float64(q.Ready) + place.prefetched*float64(q.InFlight)/max(inFlight(s.in), float64(q.InFlight), 1)
		date(&q.waiting, q.target, q.OldestAgeSeconds, q.arrived, after)
		left := max(before+q.arrived-after, 0)
		inAll += left
		q.left = reading.Value[float64]{}
		if before >= 1 && after >= 1 {
			q.left = reading.Known(left)
			contenders++
		}
	}
	keep := 1 - s.weight(2*patience)
	for i := range w.queues {
		if q := &w.queues[i]; contenders > 1 && q.left.IsKnown() {
			q.taken, q.takenInAll = q.taken*keep+q.left.Or(0), q.takenInAll*keep+inAll
		}
	}
}

// byTarget returns all that has a deadline. The arrivals are those under the tightest target.
func (w *waiting) byTarget(p *spec.Policy, perSecond float64) (queues []Queue) {
	if len(w.queues) == 0 {
		return []Queue{{Target: p.Wait, Waiting: &w.all, PerSecond: perSecond, Share: 1}}
	}
	total, contenders := 0.0, 0.0
	for i := range w.queues {
		total += w.queues[i].waiting.Total()
		contenders += min(math.Ceil(w.queues[i].waiting.Total()), 1)
	}
	for i := range w.queues {
		q := &w.queues[i]
		// Until it has been measured, workers are taken to serve their queues in turn.
		share := (q.taken + fewestEvents/max(contenders, 2)) / (q.takenInAll + fewestEvents)
		next := Queue{Name: q.Name, Target: q.target, Waiting: &q.waiting, Share: share, Rivals: total - q.waiting.Total(), RivalsPerSecond: perSecond}
		if q.target == p.Wait {
			next.PerSecond, next.RivalsPerSecond = perSecond, 0
		}
		if q.target > 0 {
			queues = append(queues, next)
		}
	}
	return queues
}
