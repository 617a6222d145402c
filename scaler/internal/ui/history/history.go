// Package history keeps, in bounded memory, what each autoscaler and Idler is doing
// and has lately done. The status page and `weir-scaler explain` show it.
package history

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
)

// budget is the bytes of history that all autoscalers and Idlers share.
const budget = 6 << 20

// limits are one entry's share of the budget.
type limits struct{ points, changes, observationBytes int }

// limitsFor changes only when the count passes a power of two, so that
// trimming everyone is rare. Past 4,096 entries each keeps a bare minimum.
func limitsFor(entries int) limits {
	share := max(budget>>bits.Len(uint(max(entries, 1)-1)), budget/4096)
	a := limits{points: min(max(share/5/pointBytes, 20), maxPoints), changes: min(max(share/8/changeBytes, 2), maxChanges)}
	a.observationBytes = min(share-a.points*pointBytes-a.changes*changeBytes, maxObservationBytes)
	return a
}

// Store is an autoscaler.Observer and an idler.Observer. It is safe for concurrent use.
type Store struct {
	mu      sync.RWMutex
	entries map[entryKey]*entry
	limits  limits
}

// entryKey includes the kind, since an Idler and an autoscaler may share a name.
type entryKey struct {
	types.NamespacedName
	idler bool
}

// entry is one autoscaler, or one Idler, which has only a timeline and changes.
type entry struct {
	mu   sync.Mutex
	last autoscaler.Report
	// scaling is the last decision that was carried out.
	scaling      *Evaluation
	timeline     timeline
	changes      changeLog
	observations observationLog
}

// New returns an empty Store.
func New() *Store { return &Store{entries: map[entryKey]*entry{}} }

// Observe records one reconcile.
func (s *Store) Observe(report autoscaler.Report) {
	report.Decision.Findings = nil // Status has them, as conditions.
	s.write(entryKey{NamespacedName: report.Key}, report.At, func(e *entry, limit limits) { e.record(&report, limit) })
}

// write calls change on the entry of key, which it adds if there is none.
func (s *Store) write(key entryKey, now time.Time, change func(*entry, limits)) {
	s.mu.RLock()
	e := s.entries[key]
	if e != nil {
		e.mu.Lock()
		change(e, s.limits)
		e.mu.Unlock()
	}
	s.mu.RUnlock()
	if e == nil {
		s.add(key, now, change)
	}
}

func (s *Store) add(key entryKey, now time.Time, fill func(*entry, limits)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit := limitsFor(len(s.entries) + 1)
	if limit != s.limits {
		// An idle entry is not reconciled, so it would never trim itself.
		for _, e := range s.entries {
			e.mu.Lock()
			e.trim(limit, now)
			e.mu.Unlock()
		}
	}
	e := &entry{}
	fill(e, limit)
	s.entries[key], s.limits = e, limit
}

// Forget drops an autoscaler that is gone.
func (s *Store) Forget(key types.NamespacedName) { s.forget(entryKey{NamespacedName: key}) }

func (s *Store) forget(key entryKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, key)
	s.limits = limitsFor(len(s.entries))
}

func (e *entry) record(report *autoscaler.Report, limit limits) {
	if report.Target != e.last.Target {
		e.last, e.scaling, e.timeline, e.changes, e.observations = autoscaler.Report{}, nil, timeline{}, nil, observationLog{}
	}
	e.trim(limit, report.At)
	e.timeline.record(&e.last, report)
	e.changes.record(report, limit.changes)
	e.observations.record(&e.last, report, limit.observationBytes)
	if report.Scaled {
		e.scaling = evaluationOf(report)
	}
	e.last = *report
}

func (e *entry) trim(limit limits, now time.Time) {
	e.timeline.resize(limit.points, now)
	e.changes.trim(limit.changes)
	e.observations.trim(limit.observationBytes)
}

// read calls use on the entry of key, and reports whether there is one.
func (s *Store) read(key entryKey, use func(*entry)) bool {
	s.mu.RLock()
	e := s.entries[key]
	s.mu.RUnlock()
	if e == nil {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	use(e)
	return true
}

// List returns every autoscaler, trouble first and then by name.
func (s *Store) List() []Summary {
	s.mu.RLock()
	entries := make([]*entry, 0, len(s.entries))
	for key, e := range s.entries {
		if !key.idler {
			entries = append(entries, e)
		}
	}
	s.mu.RUnlock()

	list := make([]Summary, len(entries))
	for i, e := range entries {
		e.mu.Lock()
		list[i] = summarize(&e.last)
		e.mu.Unlock()
	}
	slices.SortFunc(list, func(a, b Summary) int {
		return cmp.Or(cmp.Compare(b.State.Severity(), a.State.Severity()), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return list
}

// Explain returns the last reconcile of an autoscaler, and its latest decisions.
func (s *Store) Explain(key types.NamespacedName) (explanation Explanation, found bool) {
	found = s.read(entryKey{NamespacedName: key}, func(e *entry) { explanation = e.explain() })
	return explanation, found
}

// Series returns an autoscaler's measures up to now.
func (s *Store) Series(key types.NamespacedName, now time.Time) (history Series) {
	s.read(entryKey{NamespacedName: key}, func(e *entry) { history = e.timeline.until(now) })
	return history
}

// Recording returns an autoscaler's latest observations.
func (s *Store) Recording(key types.NamespacedName) (recording Recording, found bool) {
	found = s.read(entryKey{NamespacedName: key}, func(e *entry) {
		recording = Recording{e.last.Spec, observationLog{blocks: slices.Clone(e.observations.blocks), open: slices.Clone(e.observations.open)}}
	})
	return recording, found
}
