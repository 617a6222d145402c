package size

import (
	"cmp"
	"slices"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// Chance queues messages up at a member, so it is kept idle for idleJobs job times in each targetWait, and at most mostIdle of the time.
	idleJobs, mostIdle = 0.5, 0.7
	// A size stays under an overload until the backlog would use up the target within a resize and a target, divided by overloadPatience.
	overloadPatience = 3
	// No pod is added to take less than hotSlack of its work off the member with the hottest partition.
	hotSlack = 0.1
)

// partitioned sizes a group whose members each serve their own partitions. No member can
// take another's backlog, so what counts is the largest share that one of them has.
type partitioned struct {
	in    *observe.Observation
	group *learn.Group
	// active is how many partitions have work.
	active int32
}

// byPartitions corrects what a rule asked for, which took any pod to be able to run any message.
func byPartitions(d *Demand, p *spec.Policy, in *observe.Observation, known *learn.Estimates) {
	parts := in.Partitions
	if parts.Count <= 0 || max(d.Replicas, d.VelocityMinimum) == 0 {
		return
	}
	g := partitioned{in: in, group: &known.Group, active: parts.Count}
	if parts.Active > 0 {
		g.active = min(parts.Active, parts.Count)
	}
	if p.UsesWaitRule() && g.group.JobSeconds > 0 && len(known.Flow.Queues) > 0 {
		g.meetTarget(d, known.Flow)
	} else if lag := in.Backlog(); lag > 0 {
		others := float64(d.Replicas) * float64(max(lag-parts.HottestLag, 0)) / float64(lag)
		d.Lower(step.RoundUp(others+1), step.Partitions, "%d of %s are in one partition, which only one worker can read", parts.HottestLag, step.Count(lag, "message"))
	}
	g.keepToActive(d)
	d.Partitions = g.active
}

// keepToActive allows a member for each partition that has work. The broker assigns idle ones too,
// so where two with work have met on one member it takes more, and those stay while they are needed.
func (g partitioned) keepToActive(d *Demand) {
	parts := g.in.Partitions
	most, all := g.group.FewestPods(g.active, 1), g.group.FewestPods(parts.Count, 1)
	switch {
	case g.active == 1 || g.in.Replicas < most:
	case parts.Crowded && g.in.ReadyPods() == g.in.Replicas:
		most = all
	default:
		most = min(g.in.Replicas, all)
	}
	d.Cap(most, step.Partitions, "there is work in %d of %s, each goes to one member, and a pod has %s",
		g.active, step.Count(parts.Count, "partition"), step.Count(g.group.MembersPerPod(), "member"))
}

// burden is what one member has to do: the part of its time that arrivals take, and the seconds that its backlog does.
type burden struct{ load, backlog float64 }

func (b burden) within(limit burden) bool { return b.load <= limit.load && b.backlog <= limit.backlog }

// burdens returns that of the member with the hottest partition, and that of any other, if each has share partitions.
func (g partitioned) burdens(share int32) (hot, other burden) {
	split := func(total, hottest float64) (hot, other float64) {
		hottest = min(max(hottest, total/float64(g.active)), total)
		each := (total - hottest) / float64(max(g.active-1, 1))
		return hottest + float64(share-1)*each, float64(share) * each
	}
	job, parts := g.group.JobSeconds, g.in.Partitions
	load := g.group.PerSecond * job
	hot.load, other.load = split(load, load*parts.HottestShare)
	hot.backlog, other.backlog = split(float64(g.in.Backlog())*job, float64(parts.HottestLag)*job)
	return hot, other
}

// meetTarget replaces the wait rule's size with the smallest whose busiest member keeps the target.
// A change takes a pod's start and a rebalance, so the present size is held to the loosest limit.
func (g partitioned) meetTarget(d *Demand, flow *learn.Flow) {
	parts, job := g.in.Partitions, g.group.JobSeconds
	target := slices.MinFunc(flow.Queues, func(a, b learn.Queue) int { return cmp.Compare(a.Target, b.Target) }).Target.Seconds()
	change := flow.PodStart + g.group.Rebalance.Seconds()
	present := g.group.LargestShare(g.active, g.in.Replicas)
	alone, _ := g.burdens(1)

	var pods, share int32
	var hot, other burden
	for pods = 1; ; pods = g.group.FewestPods(g.active, share-1) {
		share = g.group.LargestShare(g.active, pods)
		hot, other = g.burdens(share)
		// The last job of a backlog need only start in time.
		limit := burden{load: 1 - min(idleJobs*job/target, mostIdle), backlog: job}
		switch {
		case share == present:
			if g.in.ReadyPods() == g.in.Replicas && parts.MemberLag > 0 {
				hot.backlog = float64(parts.MemberLag) * job
			}
			limit.load += overloadPatience * max(target-hot.backlog, 0) / (change + target)
			limit.backlog += target
		case share < present:
			limit.backlog += max(target-change, change/2)
		default:
			limit.backlog += target / 2
		}
		hotLimit := burden{max(limit.load, alone.load*(1+hotSlack)), max(limit.backlog, alone.backlog*(1+hotSlack))}
		if share <= 1 || hot.within(hotLimit) && other.within(limit) {
			break
		}
	}
	if share == 1 && g.active > 1 {
		pods = g.group.FewestPods(parts.Count, 1) // keepToActive finds how many it takes to keep them apart.
	}
	if d.Reason == step.Forecast && d.Replicas >= pods {
		return
	}
	d.VelocityMinimum = min(d.VelocityMinimum, pods)
	d.Set(pods, step.WaitTarget, "with %s, the busiest member has %s, %.0f%% load and %ss of backlog (%ss a job, %s a second)",
		step.Count(pods, "pod"), step.Count(share, "partition"), 100*hot.load, step.Number(hot.backlog), step.Number(job), step.Number(g.group.PerSecond))
	keepReserve(d, g.in.Replicas, flow.Lateness.Caution, flow.Arrivals.Peak*job, float64(g.group.MembersPerPod()))
	if g.in.Backlog() > 0 && g.in.OldestAgeSeconds.Or(0)+g.group.Rebalance.Seconds() > nearlyLate*target {
		d.Raise(g.in.Replicas, step.Rebalance, "%d would do, but the oldest message would be late after a rebalance", d.Replicas)
	}
}
