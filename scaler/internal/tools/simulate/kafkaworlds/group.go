package kafkaworlds

import (
	"math"
	"slices"

	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/shared/reading"
)

type partition struct {
	// log holds the index of each message. Those before started have begun, and those before committed are committed.
	log                     []int32
	started, committed, end int
	// owner counts from 1. Nothing starts before freeAt, when the last job or the rebalance ends.
	owner            int
	freeAt, lastEnds float64
	// seen is the end at the last reading.
	seen int
}

// group is the consumers of a world, played a second at a time. Each member runs one job at a time, the oldest of its partitions first.
type group struct {
	*World
	parts   []partition
	arrived int
	// pods holds when each is ready, oldest first, and busyUntil when each member is free.
	pods, busyUntil []float64
	members         int
	rebalanceEnds   float64
	spread          reading.Spread
	view            []reading.Partition
	Outcome
}

func newGroup(w *World) *group {
	g := &group{World: w, parts: make([]partition, w.partitions), view: make([]reading.Partition, w.partitions)}
	for i, m := range w.messages {
		g.parts[m.partition].log = append(g.parts[m.partition].log, int32(i))
	}
	return g
}

// scale adds pods, or removes the newest, which are paid for until their jobs end.
func (g *group) scale(replicas int, now float64) {
	for len(g.pods) < replicas {
		g.pods = append(g.pods, now+g.podStart)
	}
	for pod := replicas; pod < len(g.pods) && pod*g.membersPerPod < g.members; pod++ {
		g.PodSeconds += max(slices.Max(g.busyUntil[pod*g.membersPerPod:][:g.membersPerPod])-now, 0)
	}
	g.pods = g.pods[:replicas]
	g.PodSeconds += float64(replicas)
	if members := g.readyPods(now) * g.membersPerPod; members != g.members {
		g.rebalance(members, now)
	}
}

func (g *group) readyPods(now float64) int {
	ready := len(g.pods)
	for ready > 0 && g.pods[ready-1] > now {
		ready--
	}
	return ready
}

// rebalance deals the partitions out in ranges. A cooperative group leaves each where it is if it can.
func (g *group) rebalance(members int, now float64) {
	joined := now
	for _, until := range g.busyUntil {
		joined = max(joined, until)
	}
	g.members, g.busyUntil = members, append(g.busyUntil, make([]float64, members)...)[:members]
	if members > 0 {
		g.Rebalances++
	}
	owners := g.assign()
	for i := range g.parts {
		p := &g.parts[i]
		switch {
		case members == 0:
		case !g.cooperative:
			p.freeAt = joined + g.syncTime
		case p.owner != owners[i]:
			p.freeAt = max(p.freeAt, now) + g.syncTime
		}
		if p.owner != owners[i] || !g.cooperative {
			g.rebalanceEnds = max(g.rebalanceEnds, p.freeAt)
		}
		p.owner = owners[i]
	}
}

func (g *group) assign() []int {
	owners, room := make([]int, len(g.parts)), make([]int, g.members+1)
	if g.members == 0 {
		return owners
	}
	for i := range g.parts {
		room[1+i%g.members]++
	}
	for i, p := range g.parts {
		if g.cooperative && p.owner <= g.members && room[p.owner] > 0 {
			owners[i] = p.owner
			room[p.owner]--
		}
	}
	for i := range owners {
		if owners[i] == 0 {
			owners[i] = slices.IndexFunc(room, func(left int) bool { return left > 0 })
			room[owners[i]]--
		}
	}
	return owners
}

// advance plays the second that ends now.
func (g *group) advance(second int) {
	now := float64(second)
	for ; g.arrived < len(g.messages) && g.messages[g.arrived].arrival <= now; g.arrived++ {
		g.parts[g.messages[g.arrived].partition].end++
	}
	for i := range g.parts {
		if p := &g.parts[i]; p.owner > 0 && p.started < p.end && max(p.freeAt, g.busyUntil[p.owner-1]) <= now {
			for g.startNext(p.owner, now) {
			}
		}
	}
	for i := range g.parts {
		if p := &g.parts[i]; g.commitEvery == 0 || (second+p.owner)%g.commitEvery == 0 || p.owner == 0 {
			if p.committed = p.started; p.lastEnds > now {
				p.committed--
			}
		}
	}
}

// startNext starts a member's next job, and reports false if none can start by now.
func (g *group) startNext(member int, now float64) bool {
	var next *partition
	soonest := math.Inf(1)
	for i := range g.parts {
		if p := &g.parts[i]; p.owner == member && p.started < p.end {
			at := max(g.messages[p.log[p.started]].arrival, p.freeAt, g.busyUntil[member-1])
			if at < soonest || at == soonest && p.log[p.started] < next.log[next.started] {
				next, soonest = p, at
			}
		}
	}
	if soonest > now {
		return false
	}
	m := g.messages[next.log[next.started]]
	next.started++
	next.lastEnds = soonest + m.job
	next.freeAt, g.busyUntil[member-1] = next.lastEnds, next.lastEnds
	if g.Started++; soonest-m.arrival > g.target {
		g.Late++
	}
	return true
}

// observe gives what the exporter and the controller would. KEDA needs no more than the lag.
func (g *group) observe(now float64, detailed bool) policy.Observation {
	lag := int64(0)
	for i := range g.parts {
		p := &g.parts[i]
		g.view[i] = reading.Partition{Lag: int64(p.end - p.committed), Arrived: int64(p.end - p.seen), Member: p.owner}
		p.seen, lag = p.end, lag+g.view[i].Lag
	}
	in := policy.Observation{Replicas: int32(len(g.pods)), ReadyReplicas: reading.Known(int32(g.readyPods(now))), Ready: reading.Known(lag)}
	if !detailed {
		return in
	}
	in.Arrived, in.Completed = reading.Known(int64(g.arrived)), reading.Known(int64(g.arrived)-lag)
	in.Consumers, in.MaxConsumers = reading.Known(int64(g.members)), reading.Known(int64(g.partitions))
	in.Partitions = g.spread.Observe(g.view)
	in.Partitions.Rebalancing = g.members > 0 && now < g.rebalanceEnds
	if lag > 0 {
		in.OldestAgeSeconds = reading.Known(now - g.messages[int64(g.arrived)-lag].arrival)
	}
	return in.SplitUnfinished(lag, 1)
}
