package ownership

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/budget"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
)

// ReasonMemberUnknown says that nobody may grow, since what a member holds cannot be told.
const ReasonMemberUnknown = "MemberUnknown"

const (
	// freeAfter is how long pods must have been gone, since watches lag behind writes.
	freeAfter = time.Second
	// lendAfter is how long a share must have been unwanted, so that it does not change hands with every lull.
	lendAfter = 10 * time.Second
	// turnLength is how long a member with work goes without, where not all can have a replica.
	turnLength = 5 * time.Minute
)

// BudgetState is a budget as divided.
type BudgetState struct {
	// Used, Wanted and Minimums are sums of replicas × cost.
	Used, Wanted, Minimums int64
	Members                []v1alpha1.BudgetMember
	// Problem is why nothing may grow. Served means that this scaler runs some of the members.
	Problem error
	Served  bool
}

// account is one budget in the ledger.
type account struct {
	limit      int32
	unreadable error
	members    map[string]*member
	turnedAt   time.Time
}

type member struct {
	cost   int32
	dryRun bool

	term         context.Context //nolint:containedctx // The stake counts until it ends.
	stake        Stake
	held, wanted slowFall
	turn         int64
	starvedSince time.Time

	allowance observe.Allowance
}

func (m *member) reported() bool { return m.term != nil && m.term.Err() == nil }

// slowFall follows a number up at once, and down once it has stayed lower.
type slowFall struct {
	value      int32
	lowerSince time.Time
}

func (s *slowFall) raise(value int32) { *s = slowFall{value: max(s.value, value)} }

// follow returns in how long it will fall.
func (s *slowFall) follow(value int32, delay time.Duration, now time.Time) time.Duration {
	if s.lowerSince.IsZero() {
		s.lowerSince = now
	}
	wait := s.lowerSince.Add(delay).Sub(now)
	if value >= s.value || wait <= 0 {
		*s, wait = slowFall{value: value}, 0
	}
	return wait
}

// report returns when the passing of time alone will change something for m.
func (a *account) report(term context.Context, m *member, stake Stake, now time.Time) time.Duration {
	if m.term, m.stake = term, stake; stake.Unknown != nil {
		return 0
	}
	lend := lendAfter
	if stake.Wanted == 0 {
		lend = 0 // It has been idle for idleAfter already.
	}
	waits := []time.Duration{m.held.follow(stake.Held, freeAfter, now), m.wanted.follow(stake.Wanted, lend, now), a.takeTurn(m, now)}
	if waits = slices.DeleteFunc(waits, func(wait time.Duration) bool { return wait <= 0 }); len(waits) == 0 {
		return 0
	}
	return slices.Min(waits)
}

// takeTurn puts m first once it has starved for a turn, and for longer than any other.
func (a *account) takeTurn(m *member, now time.Time) time.Duration {
	if m.stake.Wanted == 0 || m.allowance.Share > 0 || m.dryRun {
		m.starvedSince = time.Time{}
		return 0
	}
	if m.starvedSince.IsZero() {
		m.starvedSince = now
	}
	if wait := turnLength - min(now.Sub(m.starvedSince), now.Sub(a.turnedAt)); wait > 0 {
		return wait
	}
	for _, other := range a.members {
		if !other.starvedSince.IsZero() && other.starvedSince.Before(m.starvedSince) {
			return turnLength
		}
	}
	m.turn, m.starvedSince, a.turnedAt = now.UnixNano(), now, now
	return turnLength
}

// problem is why nobody may grow, or nil.
func (a *account) problem() error {
	if a.unreadable != nil {
		return a.unreadable
	}
	for _, name := range slices.Sorted(maps.Keys(a.members)) {
		switch m := a.members[name]; {
		case m.dryRun:
		case !m.reported():
			return kube.Problemf(ReasonMemberUnknown, "what autoscaler %s holds of the budget is not known yet; one Weir release must run all its members", name)
		case m.stake.Unknown != nil:
			return kube.Problemf(ReasonMemberUnknown, "what autoscaler %s holds of the budget is not known: %v", name, m.stake.Unknown)
		}
	}
	return nil
}

// room is the largest size that m could have beside what the others hold now.
func (a *account) room(m *member) int32 {
	free := int64(a.limit) - int64(m.stake.Held)*int64(m.cost)
	for _, other := range a.members {
		if other != m && !other.dryRun {
			free -= int64(other.held.value) * int64(other.cost)
		}
	}
	return int32(min(int64(m.stake.Replicas)+max(free, 0)/int64(m.cost), math.MaxInt32))
}

// spare is the part of the limit that no member holds or wants.
func (a *account) spare() int32 {
	free := int64(a.limit)
	for _, m := range a.members {
		if !m.dryRun {
			free -= int64(max(m.held.value, m.wanted.value)) * int64(m.cost)
		}
	}
	return int32(max(free, 0))
}

// shares divides the limit, by name. A dry run is shown what it would get, and takes nothing.
func (a *account) shares(withDryRuns bool) map[string]int32 {
	var asking []budget.Member
	for name, m := range a.members {
		if withDryRuns || !m.dryRun {
			asking = append(asking, budget.Member{Name: name, Cost: m.cost, Least: m.stake.Least, Wanted: m.wanted.value, Held: m.stake.Replicas, Turn: m.turn})
		}
	}
	shares := map[string]int32{}
	for i, share := range budget.Divide(a.limit, asking) {
		shares[asking[i].Name] = share
	}
	return shares
}

// divide sets every allowance, and returns the members whose allowance has changed.
func (a *account) divide() (state BudgetState, changed []string) {
	state.Problem = a.problem()
	shares, previews := a.shares(false), a.shares(true)
	spare := a.spare()
	for _, name := range slices.Sorted(maps.Keys(a.members)) {
		m := a.members[name]
		next := observe.Allowance{Share: shares[name], Room: min(shares[name], a.room(m)), Spare: spare / m.cost}
		if m.dryRun {
			next = observe.Allowance{Share: previews[name], Room: previews[name]}
		} else {
			state.Used += int64(m.held.value) * int64(m.cost)
			state.Wanted += int64(m.wanted.value) * int64(m.cost)
			state.Minimums += int64(m.stake.Least) * int64(m.cost)
		}
		if state.Problem != nil {
			cause := kube.AsProblem(state.Problem)
			next = observe.Allowance{Trouble: policy.Finding{
				Reason: cause.Reason, Message: cause.Message, Unknown: cause.Reason == ReasonMemberUnknown || cause.Reason == kube.ReasonSyncing,
			}}
		}
		if next != m.allowance {
			m.allowance, changed = next, append(changed, name)
		}
		state.Served = state.Served || m.reported()
		state.Members = append(state.Members, v1alpha1.BudgetMember{Name: name, Cost: m.cost, Held: m.held.value, Wanted: m.wanted.value, Share: next.Share, DryRun: m.dryRun})
	}
	return state, changed
}
