package jobworlds

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

const (
	tick = 0.25
	// longestPlay leaves time to drain the slowest FIFO group.
	longestPlay = 30 * 3600
	never       = math.MaxFloat64
)

func ticks(seconds float64) int { return int(seconds / tick) }

// Outcome is what became of a world's messages.
type Outcome struct {
	// Deliveries counts a message again each time that a Job died with it. Left were never done.
	Deliveries, Left, Jobs int
	// Late messages waited longer than the slowest pod start and two readings, by at most Latest seconds.
	Late   int
	Latest float64
	// JobsInPause were made while the autoscaler was paused.
	JobsInPause int
}

// JobsPerMessage is 1 where no Job was made in vain.
func (o Outcome) JobsPerMessage() float64 { return float64(o.Jobs) / float64(o.Deliveries) }

// LateShare is the share of the deliveries that were late.
func (o Outcome) LateShare() float64 { return float64(o.Late) / float64(o.Deliveries) }

// Add makes o the outcome of one more world too.
func (o *Outcome) Add(more Outcome) {
	*o = Outcome{
		Deliveries: o.Deliveries + more.Deliveries, Left: o.Left + more.Left, Jobs: o.Jobs + more.Jobs,
		Late: o.Late + more.Late, Latest: max(o.Latest, more.Latest), JobsInPause: o.JobsInPause + more.JobsInPause,
	}
}

// pod is a Job's. Its times are never until they are known.
type pod struct {
	id                                          int64
	created, asks, exits, seenRunning, seenOver float64
	holds                                       *message
	dies                                        bool
}

type game struct {
	broker
	Outcome
	random *rand.Rand
	pods   []*pod
	now    float64
}

// Play runs the policy until the queue is drained. It decides only when the controller would.
func Play(w World) (Outcome, error) {
	spec := v1alpha1.QueueAutoscalerSpec{ScaleTargetRef: v1alpha1.TargetRef{APIVersion: "batch/v1", Kind: "CronJob", Name: "jobs"}, MaxReplicas: cmp.Or(w.maxReplicas, 10_000)}
	p, err := policy.New(spec)
	if err != nil {
		return Outcome{}, err
	}
	g := game{broker: broker{World: &w, busy: map[int]bool{}, freed: map[int]float64{}}, random: rand.New(rand.NewPCG(w.Seed, 2))} //nolint:gosec // A seed must replay its world.
	var history policy.History
	var shown counts
	var nextPoll, changedAt, due float64
	for ; g.now < longestPlay && g.completed < int64(len(w.arrivals)) && !w.misdirected || g.now < loadLength; g.now += tick {
		wake := g.advance() || g.now >= due
		if g.now >= nextPoll {
			nextPoll += w.poll * (1 - g.random.Float64()/10)
			if read := g.read(); read != shown {
				shown, changedAt, wake = read, g.now, true
			}
		}
		clock := time.Unix(0, 0).Add(step.Duration(g.now))
		if g.now >= w.restartAt && g.now < w.restartAt+tick {
			history, wake = policy.Restore(history.Record(p, clock), clock), true
			g.restart()
		}
		paused := g.now >= w.pauseAt && g.now < w.pauseAt+pauseLength
		for wake, p.Paused = wake || paused != p.Paused, paused; wake; {
			in := g.observe(shown, changedAt)
			var decision policy.Decision
			decision, history = policy.Decide(p, history, in, clock)
			for range decision.Replicas - in.Replicas {
				g.startJob(paused)
			}
			wake, due = decision.Replicas > in.Replicas, never
			if decision.RecheckAfter > 0 {
				due = g.now + decision.RecheckAfter.Seconds()
			}
		}
	}
	g.Left = len(w.arrivals) - int(g.completed)
	return g.Outcome, nil
}

// restart forgets what only the scaler knew: the Jobs that have ended, and when the others began to run.
func (g *game) restart() {
	g.pods = slices.DeleteFunc(g.pods, func(p *pod) bool { return p.seenOver <= g.now })
	for _, p := range g.pods {
		if p.seenRunning <= g.now {
			p.seenRunning = p.created
		}
	}
}

func (g *game) vary(seconds float64) float64 {
	return seconds * (1 + g.jitter*(2*g.random.Float64()-1))
}

func (g *game) lag() float64 {
	if g.busyNode {
		return g.statusLag * g.random.Float64()
	}
	return g.statusLag * (1 + g.random.Float64()) / 2
}

func (g *game) startJob(paused bool) {
	if paused {
		g.JobsInPause++
	}
	g.Jobs++
	runs := g.now + g.vary(g.schedule)
	g.pods = append(g.pods, &pod{id: int64(g.Jobs), created: g.now, asks: runs + g.vary(g.boot), exits: never, seenRunning: runs + g.lag(), seenOver: never})
}

// advance plays one tick, and reports whether a Job's status changed.
func (g *game) advance() (changed bool) {
	for int(g.arrived) < len(g.arrivals) && g.arrivals[g.arrived] <= g.now {
		g.publish(message{since: g.now, group: g.random.IntN(max(g.groups, 1))})
	}
	justNow := func(at float64) bool { return at <= g.now && at > g.now-tick }
	for _, p := range g.pods {
		if p.asks <= g.now && p.exits == never {
			g.ask(p)
		}
		if p.exits <= g.now && p.seenOver == never {
			g.exit(p)
		}
		changed = changed || justNow(p.seenRunning) || justNow(p.seenOver)
	}
	g.pods = slices.DeleteFunc(g.pods, func(p *pod) bool { return g.now-p.seenOver >= observe.LongestJobBoot.Seconds() })
	g.endTick(g.now)
	return changed
}

func (g *game) ask(p *pod) {
	var m message
	var found bool
	if !g.misdirected {
		m, found = g.take(g.now)
	}
	if !found {
		if g.now-p.asks >= g.patience {
			p.exits = g.now
		}
		return
	}
	g.Deliveries++
	if m.since < g.pauseAt+pauseLength && g.now > g.pauseAt {
		m.since = max(m.since, g.pauseAt+pauseLength)
	}
	// The ticks can add one to a reading and one to a pod's start.
	if late := g.now - m.since - g.slowestStart() - 2*g.reading() - 2*tick; late > 0 {
		g.Late, g.Latest = g.Late+1, max(g.Latest, late)
	}
	p.exits, p.dies = g.now+g.jobTime*math.Exp(g.random.NormFloat64()/2), g.random.Float64() < g.deaths
	if g.acksEarly {
		g.acknowledge(m, g.now)
	} else {
		p.holds = &m
	}
}

func (g *game) exit(p *pod) {
	p.seenOver = max(g.now+g.lag(), p.seenRunning)
	switch {
	case p.holds == nil:
	case p.dies:
		g.lose(*p.holds, g.now)
	default:
		g.acknowledge(*p.holds, g.now)
	}
}

func (g *game) observe(shown counts, changedAt float64) policy.Observation {
	in, running := g.observation(shown), int32(0)
	in.Jobs.ReadingAgeSeconds = g.now - changedAt
	for _, p := range g.pods {
		run := observe.JobRun{ID: p.id, AgeSeconds: g.now - p.seenRunning, PendingSeconds: p.seenRunning - p.created}
		if p.seenOver <= g.now {
			run.EndedSeconds, run.Failed = reading.Known(g.now-p.seenOver), p.dies
			in.Jobs.Recent = append(in.Jobs.Recent, run)
			continue
		}
		in.Replicas++
		if run.AgeSeconds >= 0 {
			running++
			if run.AgeSeconds < observe.LongestJobBoot.Seconds() {
				in.Jobs.Recent = append(in.Jobs.Recent, run)
			}
		}
	}
	in.ReadyReplicas = reading.Known(running)
	return in
}
