// Package leader decides, by a Lease, which of several scalers may write.
package leader

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/weirscale/weir/scaler/internal/kube"
)

// A standby polls every 1 to 2.2 retry periods, so it notices a crash within
// leaseDuration plus two polls: 18.6 s. A leader stops writing well before that.
const (
	leaseDuration = 12 * time.Second
	termDuration  = 9 * time.Second
	renewDeadline = 6 * time.Second
	retryPeriod   = 1500 * time.Millisecond
)

// Elector campaigns for a Lease. A scaler that loses it goes back to standby.
type Elector struct {
	// KeepsLease, if set before Run, leaves the Lease to expire instead of releasing it.
	KeepsLease bool

	cluster  *kube.Cluster
	lease    types.NamespacedName
	identity string
	ownKey   string
	log      *slog.Logger

	mu        sync.Mutex
	listeners []func()
	term      context.Context
	endTerm   context.CancelFunc
	expires   time.Time
	expiry    *time.Timer
	holder    string
	seenKey   string
	retired   bool
}

// NewElector returns an Elector that competes for the Lease in the name of pod.
func NewElector(cluster *kube.Cluster, lease types.NamespacedName, pod string, log *slog.Logger) *Elector {
	return &Elector{cluster: cluster, lease: lease, identity: pod + "_" + rand.String(8), ownKey: cryptorand.Text(), log: log}
}

// OnChange calls listener, which must not block, when a term starts or ends.
func (e *Elector) OnChange(listener func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listeners = append(e.listeners, listener)
}

// Term returns the context under which to write, or false on a standby. Each
// term has a context of its own, which is cancelled when the Lease may be lost.
func (e *Elector) Term() (context.Context, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// The clock, and not just the timer: a process that was frozen runs its
	// timers in no particular order.
	if e.term == nil || !time.Now().Before(e.expires) {
		return nil, false
	}
	return e.term, true
}

// Holder returns the identity in the Lease as last seen: a pod's name and a suffix.
func (e *Elector) Holder() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.holder
}

// Retire ends the term for good but keeps the Lease, so that writers can stop
// before Run releases it.
func (e *Elector) Retire() {
	e.change(func() {
		e.retired = true
		e.expires = time.Time{}
	})
}

// Run campaigns until ctx ends, and then releases the Lease.
func (e *Elector) Run(ctx context.Context) error {
	released := make(chan struct{}, 1)
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() { e.watchLease(ctx, released) })

	for ctx.Err() == nil {
		if err := e.campaign(ctx, released); err != nil {
			return err
		}
	}
	return nil
}

// campaign runs client-go's election once. It is cut short when the Lease is
// released, since starting again tries at once instead of at the next poll.
func (e *Elector) campaign(ctx context.Context, released <-chan struct{}) error {
	election, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &lock{elector: e, reported: map[string]string{}, LeaseLock: resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: e.lease.Namespace, Name: e.lease.Name},
			Client:     keyedLeases{e.cluster.Coordination.Leases(e.lease.Namespace), e},
			LockConfig: resourcelock.ResourceLockConfig{Identity: e.identity},
		}},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		ReleaseOnCancel: !e.KeepsLease,
		Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return fmt.Errorf("setting up leader election: %w", err)
	}
	round, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		election.Run(round)
	}()
	for {
		select {
		case <-done:
			return nil
		case <-released:
			if _, leading := e.Term(); !leading {
				stop()
			}
		}
	}
}

func (e *Elector) watchLease(ctx context.Context, released chan<- struct{}) {
	var watch *kube.Watch[string]
	watch = kube.NewWatch(kube.WatchOptions[string]{
		Resource:      coordinationv1.SchemeGroupVersion.WithResource("leases"),
		Namespace:     e.lease.Namespace,
		FieldSelector: fields.OneTermEqualSelector("metadata.name", e.lease.Name).String(),
		View: kube.View[string]{
			Convert: func(lease *unstructured.Unstructured) string {
				holder, _, _ := unstructured.NestedString(lease.Object, "spec", "holderIdentity")
				return holder
			},
			Same: func(a, b string) bool { return a == b },
		},
		OnChange: func(key types.NamespacedName) {
			if holder, _, _ := watch.Get(key); holder == "" {
				select {
				case released <- struct{}{}:
				default:
				}
			}
		},
	})
	watch.Run(ctx, e.cluster.Dynamic)
}

// saw notes who holds the Lease. A renewal gives the time at which it was sent.
func (e *Elector) saw(holder string, renewed time.Time) {
	e.change(func() {
		e.holder = holder
		switch {
		case holder != e.identity:
			e.expires = time.Time{}
		case !renewed.IsZero() && !e.retired:
			e.expires = renewed.Add(termDuration)
		}
	})
}

// change runs edit, which may move expires, and starts or ends the term to match.
func (e *Elector) change(edit func()) {
	e.mu.Lock()
	before := e.term
	e.endIfExpired()
	edit()
	e.endIfExpired()
	if left := time.Until(e.expires); left > 0 {
		if e.term == nil {
			e.term, e.endTerm = context.WithCancel(context.Background())
			e.expiry = time.AfterFunc(left, func() { e.change(func() {}) })
			e.log.Info("leading", "lease", e.lease.String(), "identity", e.identity)
		}
		e.expiry.Reset(left)
	}
	changed, listeners := e.term != before, e.listeners
	e.mu.Unlock()
	if changed {
		for _, listener := range listeners {
			listener()
		}
	}
}

func (e *Elector) endIfExpired() {
	if e.term != nil && !time.Now().Before(e.expires) {
		e.endTerm()
		e.expiry.Stop()
		e.term = nil
		e.log.Info("no longer leading", "lease", e.lease.String())
	}
}
