package ownership

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
)

// Limits knows the ReplicaBudgets.
type Limits interface {
	// Limit fails, with a kube.Problem, for a budget that is missing or cannot be read.
	Limit(budget types.NamespacedName) (int32, error)
	Wake(budget types.NamespacedName)
}

// Budgets is the ledger of every ReplicaBudget. Only the leader writes, and it takes
// from the ledger first, so two autoscalers never spend the same part. Nothing is
// stored: each term begins with what the workloads and their pods show.
type Budgets struct {
	// Limits is set once, before any controller runs.
	Limits Limits
	index  *Index

	mu       sync.Mutex
	accounts map[types.NamespacedName]*account
}

// Stake is what an autoscaler has and asks, in replicas.
type Stake struct {
	// Held is Replicas with the pods that have yet to go.
	Replicas, Held, Least, Wanted int32
	// Unknown is why none of them can be told, if so.
	Unknown error
}

// enrol follows a change in which budget an autoscaler names.
func (b *Budgets) enrol(autoscaler types.NamespacedName, before, after Claim) {
	if before.Budget == after.Budget && before.Cost == after.Cost && before.Owns == after.Owns {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	key := types.NamespacedName{Namespace: autoscaler.Namespace, Name: before.Budget}
	if a := b.accounts[key]; a != nil {
		if delete(a.members, autoscaler.Name); len(a.members) == 0 {
			delete(b.accounts, key)
		}
		b.Limits.Wake(key)
	}
	if key.Name = after.Budget; key.Name != "" {
		if b.accounts[key] == nil {
			b.accounts[key] = &account{members: map[string]*member{}}
		}
		b.accounts[key].members[autoscaler.Name] = &member{cost: after.Cost, dryRun: !after.Owns}
		b.Limits.Wake(key)
	}
}

// with divides a budget afresh after change, which may be nil, and wakes whom that concerns.
func (b *Budgets) with(key types.NamespacedName, change func(*account)) (state BudgetState) {
	limit, err := b.Limits.Limit(key)
	if err == nil {
		err = b.index.unlisted(Autoscaler, key.Namespace)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.accounts[key]
	if a == nil {
		return BudgetState{Problem: err}
	}
	a.limit, a.unreadable = limit, err
	if change != nil {
		change(a)
	}
	state, changed := a.divide()
	for _, name := range changed {
		b.index.controllers[Autoscaler].Wake(types.NamespacedName{Namespace: key.Namespace, Name: name})
	}
	return state
}

// State returns who holds what of a budget.
func (b *Budgets) State(budget types.NamespacedName) BudgetState { return b.with(budget, nil) }

// Report takes an autoscaler's stake, which counts for as long as term lasts. It
// returns the autoscaler's allowance, and when to report again.
func (b *Budgets) Report(term context.Context, budget types.NamespacedName, autoscaler string, stake Stake, now time.Time) (observe.Allowance, time.Duration) {
	var own *member
	var again time.Duration
	b.with(budget, func(a *account) {
		if own = a.members[autoscaler]; own != nil {
			again = a.report(term, own, stake, now)
		}
	})
	b.Limits.Wake(budget)
	b.mu.Lock()
	defer b.mu.Unlock()
	if own == nil {
		return observe.Allowance{}, 0 // Its spec has changed, and the next reconcile follows.
	}
	return own.allowance, again
}

// Reserve takes what an autoscaler needs to grow to replicas, if that is still free.
func (b *Budgets) Reserve(budget types.NamespacedName, autoscaler string, replicas int32) (granted bool) {
	b.with(budget, func(a *account) {
		own := a.members[autoscaler]
		if granted = own != nil && a.problem() == nil && replicas <= a.room(own); granted {
			own.held.raise(own.stake.Held + replicas - own.stake.Replicas)
		}
	})
	return granted
}
