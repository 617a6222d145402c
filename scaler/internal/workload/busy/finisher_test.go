package busy_test

import (
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

func TestANewReleaseIsJudgedOnlyByItsOwnPods(t *testing.T) {
	const grace = 10 * time.Minute
	began := time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC)
	released := began.Add(time.Minute)
	target, idle := workload.Target{TemplateHash: "new"}, busy.Work{Unfinished: reading.Known[int64](0)}
	removedAt := func(deleted time.Time) []busy.Lifecycle {
		return []busy.Lifecycle{{UID: "pod", Started: began, Deleted: deleted, Grace: grace, OwnGrace: 30 * time.Second}}
	}
	for name, seeRelease := range map[string]func(*busy.Finisher){
		"the template comes before the pods": func(f *busy.Finisher) { f.ObserveWork(target, idle, released) },
		"both come at once":                  func(f *busy.Finisher) { f.Observe(target, removedAt(began), idle, released) },
		"a delete comes first":               func(f *busy.Finisher) { f.Deleted(target, nil, grace, released) },
		"a restart comes between": func(f *busy.Finisher) {
			f.ObserveWork(target, idle, released)
			*f = busy.Finisher{Known: f.Known}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := &busy.Finisher{Known: v1alpha1.Termination{TemplateHash: "old", OnSIGTERM: v1alpha1.SIGTERMIgnored, KilledAfterSeconds: 600}}
			seeRelease(f)
			f.Observe(target, removedAt(began), idle, began.Add(grace))
			if got := busy.Grace(f.Known, target.TemplateHash, time.Hour); got != grace {
				t.Fatalf("after an old pod was killed the new ones get %s, from %+v", got, f.Known)
			}

			f.Observe(target, nil, idle, began.Add(grace))
			later := began.Add(2 * grace)
			f.Observe(target, removedAt(later), idle, later.Add(grace))
			if f.Known.OnSIGTERM != v1alpha1.SIGTERMIgnored {
				t.Errorf("a new pod ran until it was killed, and this is known: %+v", f.Known)
			}
		})
	}
}
