package learn

import (
	"cmp"
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// The members and the pods must stay the same for groupSettles to be compared. It takes membersLinger to
	// believe that a pod has more than was thought, since a removed pod's members stay while it finishes.
	groupSettles, membersLinger = 10 * time.Second, 15 * time.Minute
	// A job time is measured over at least so many jobs and seconds, which is twice the usual time between commits.
	groupJobs, groupSeconds = 20, 10
	// Until the first has been, firstGroupJobs give a rough one. Each later one has the weight jobTimeGain.
	firstGroupJobs, jobTimeGain = 3, 0.2
	// The arrivals are the lower of two rates. A burst is not yet a load, and arrivals that have stopped are one no longer.
	recentGroupMemory, lastingGroupMemory = 20 * time.Second, 90 * time.Second
)

// Group is what is known of a group whose members divide partitions among them.
type Group struct {
	// perPod is zero until settled pods have had the same number of members each.
	perPod int32
	// JobSeconds is what one message takes of a member, and zero until that has been measured.
	JobSeconds float64
	// PerSecond is the arrivals that a size must keep up with.
	PerSecond float64
	// Rebalance is how long those have lasted, and zero until one has ended.
	Rebalance time.Duration
	// RebalancingSince is zero outside of one.
	RebalancingSince time.Time
}

// MembersPerPod is 1 until pods have shown more.
func (g *Group) MembersPerPod() int32 { return cmp.Or(g.perPod, 1) }

// LargestShare is the most of some partitions that one member has, with so many pods.
func (g *Group) LargestShare(partitions, pods int32) int32 {
	return step.RoundUp(float64(partitions) / float64(max(pods, 1)) / float64(g.MembersPerPod()))
}

// FewestPods is how many it takes for no member to have more than share of the partitions.
func (g *Group) FewestPods(partitions, share int32) int32 {
	return step.RoundUp(math.Ceil(float64(partitions)/float64(max(share, 1))) / float64(g.MembersPerPod()))
}

// group is the memory behind a Group.
type group struct {
	Group
	recent, lasting Rate
	settledSince    time.Time
	// These are of the measurement under way. Behind is the seconds in which every busy member had a backlog.
	seconds, busy, behind, jobs float64
	timed                       bool
}

func (g *group) observe(p *spec.Policy, s *span, clock *step.Clock) Group {
	in, now := s.in, clock.Now
	if !in.Whole() {
		g.RebalancingSince, g.settledSince = time.Time{}, time.Time{}
		return g.Group
	}
	if since := g.RebalancingSince; !since.IsZero() && !in.Partitions.Rebalancing {
		g.Rebalance = (now.Sub(since) + 2*cmp.Or(g.Rebalance, now.Sub(since))) / 3
	}
	clock.Track(&g.RebalancingSince, in.Partitions.Rebalancing)
	if in.Partitions.Count == 0 {
		return g.Group
	}

	if s.redeployed {
		g.perPod = 0
	}
	members := in.Consumers.Or(0)
	if members != s.last.Consumers.Or(0) || in.Replicas != s.last.Replicas {
		g.settledSince = time.Time{}
	}
	clock.Track(&g.settledSince, members > 0 && in.Replicas > 0 && in.ReadyPods() == in.Replicas && members%int64(in.Replicas) == 0 && !in.Partitions.Rebalancing)
	each, patience := step.Size(members/int64(max(in.Replicas, 1))), groupSettles
	if g.perPod > 0 && each > g.perPod {
		patience = membersLinger
	}
	if each != g.perPod && clock.Elapsed(g.settledSince, patience) {
		g.perPod = each
	}

	g.recent.Observe(s.arrived, recentGroupMemory, now)
	g.lasting.Observe(s.arrived, lastingGroupMemory, now)
	g.PerSecond = min(g.recent.PerSecond(now).Or(0), g.lasting.PerSecond(now).Or(0))
	if p.JobSeconds > 0 {
		g.JobSeconds = p.JobSeconds * float64(g.MembersPerPod()) / float64(max(p.Concurrency(), g.MembersPerPod()))
	} else {
		g.timeJobs(s)
	}
	return g.Group
}

// timeJobs divides the time that members had lag by their completions. A member that commits on a timer has lag
// while it idles, so that is only an upper bound. It raises the estimate only where the members were behind.
func (g *group) timeJobs(s *span) {
	jobs, counted := s.completed.Get()
	was := s.last.Partitions
	if !counted || was.Rebalancing || s.in.Partitions.Rebalancing {
		return
	}
	busy := float64(was.BusyMembers) * s.seconds
	g.seconds, g.busy, g.jobs = g.seconds+s.seconds, g.busy+busy, g.jobs+jobs
	if float64(was.MemberLag)*g.JobSeconds > groupSeconds/2 {
		g.behind += s.seconds
	}
	if jobs == 0 || g.busy == 0 {
		return
	}
	measured := g.busy / g.jobs
	if !g.timed && g.jobs >= firstGroupJobs {
		g.JobSeconds = measured
	}
	// Short jobs are seldom caught with lag, so it takes some busy time too.
	if g.jobs < groupJobs || g.seconds < groupSeconds || g.busy < groupSeconds {
		return
	}
	if measured < g.JobSeconds || g.behind > g.seconds/2 {
		g.JobSeconds *= math.Pow(measured/g.JobSeconds, jobTimeGain)
	}
	g.timed = true
	g.seconds, g.busy, g.behind, g.jobs = 0, 0, 0, 0
}
