//go:build faults

package faults

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/internal/lab"
)

// checkRecovery is what must be true after every fault. Nothing here restarts
// a program, so one that had crashed would fail it.
func (s *system) checkRecovery(t *testing.T) {
	t.Helper()
	s.followsTheQueue(t)
	s.finishes(t, busy)
	s.checkBaseline(t)

	s.holdsFor(t, 0)
	writes := s.cluster.writes(t, s.namespace)
	resizes := resizesOf(writes, busy, busyMinReplicas)
	if len(resizes) == 0 {
		t.Fatal("the audit log shows no scaling, so it proves nothing")
	}
	if err := errors.Join(oneWriter(writes), withinBounds(resizes), withinWindow(resizes), noneRemovedIn(s.blind, resizes)); err != nil {
		t.Error(err)
	}
}

// oneWriter demands that each size came from the holder of the Lease.
func oneWriter(writes []write) error {
	holder := ""
	for _, w := range writes {
		switch {
		case w.deployment == "" && w.holder == "":
			holder = ""
		case w.deployment == "":
			holder = w.user
		case w.user != holder:
			return fmt.Errorf("%s scaled %s at %s, while the Lease was with %q", w.user, w.deployment, clock(w.at), holder)
		}
	}
	return nil
}

type resize struct {
	at       time.Time
	from, to int32
}

func (r resize) removed() int32 { return max(r.from-r.to, 0) }

func (r resize) String() string { return fmt.Sprintf("%d → %d at %s", r.from, r.to, clock(r.at)) }

func clock(at time.Time) string { return at.Format("15:04:05.000") }

func resizesOf(writes []write, deployment string, size int32) []resize {
	var resizes []resize
	for _, w := range writes {
		if w.deployment == deployment {
			resizes, size = append(resizes, resize{at: w.at, from: size, to: w.replicas}), w.replicas
		}
	}
	return resizes
}

func withinBounds(resizes []resize) error {
	for _, r := range resizes {
		if r.to < busyMinReplicas || r.to > busyMaxReplicas {
			return fmt.Errorf("%s is out of bounds", r)
		}
	}
	return nil
}

func withinWindow(resizes []resize) error {
	for i, first := range resizes {
		removed := int32(0)
		for j, r := range resizes[i:] {
			if r.at.Sub(first.at) >= disruptionWindow {
				break
			}
			if removed += r.removed(); removed > maxDisruption {
				return fmt.Errorf("more than %d removed within %s: %v", maxDisruption, disruptionWindow, resizes[i:i+j+1])
			}
		}
	}
	return nil
}

func noneRemovedIn(blind []span, resizes []resize) error {
	for _, r := range resizes {
		if r.removed() > 0 && slices.ContainsFunc(blind, func(s span) bool { return r.at.After(s.from) && r.at.Before(s.to) }) {
			return fmt.Errorf("%s came while the queues could not be read", r)
		}
	}
	return nil
}

// usage is what a program holds, by the name of its metric.
type usage map[string]float64

// slack is how far above its baseline each figure may settle. The baseline is
// taken once, so a leak adds up over a system's faults.
var slack = usage{
	"go_goroutines":    2,
	"process_open_fds": 1, // connections, above all
	// Twice the live heap. Unlike the heap in use, it leaves out garbage.
	"go_memstats_next_gc_bytes": 4 << 20,
}

func (p *pod) programs() map[string]*rig.Program {
	return map[string]*rig.Program{"exporter": p.Exporter, "scaler": p.Scaler}
}

func usageOf(program *rig.Program) (usage, error) {
	metrics, err := program.Scrape()
	if err != nil {
		return nil, err
	}
	u := usage{}
	for name := range slack {
		if u[name], err = metrics.Sum(name); err != nil {
			return nil, err
		}
	}
	return u, nil
}

// measureBaseline takes the most that either pod uses, since they swap roles.
func (s *system) measureBaseline(t *testing.T) map[string]usage {
	t.Helper()
	baseline := map[string]usage{"exporter": {}, "scaler": {}}
	lab.Consistently(t, 3*time.Second, "both programs' metrics", func() error {
		return s.eachUsage(func(_ *pod, program, metric string, value float64) error {
			baseline[program][metric] = max(baseline[program][metric], value)
			return nil
		})
	})
	t.Logf("the baseline is %v", baseline)
	return baseline
}

func (s *system) checkBaseline(t *testing.T) {
	t.Helper()
	lab.Eventually(t, "goroutines, connections and memory to be back at their baseline", func() error {
		return s.eachUsage(func(p *pod, program, metric string, value float64) error {
			if before := s.baseline[program][metric]; value > before+slack[metric] {
				return fmt.Errorf("the %s of %s has %s %.0f, and had %.0f", program, p.user, metric, value, before)
			}
			return nil
		})
	})
}

func (s *system) eachUsage(visit func(p *pod, program, metric string, value float64) error) error {
	for _, p := range s.pods {
		for name, program := range p.programs() {
			u, err := usageOf(program)
			if err != nil {
				return err
			}
			for metric, value := range u {
				if err := visit(p, name, metric, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func TestTheChecksCatchWhatTheyAreFor(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	for name, err := range map[string]error{
		"a deposed leader's write": oneWriter([]write{{user: "a", holder: "a"}, {user: "b", holder: "b"}, {user: "a", deployment: busy}}),
		"a write after release":    oneWriter([]write{{user: "a", holder: "a"}, {user: "a"}, {user: "a", deployment: busy}}),
		"a size above the maximum": withinBounds([]resize{{to: busyMaxReplicas + 1}}),
		"two removals in a window": withinWindow([]resize{{at(0), 5, 4}, {at(1), 4, 5}, {at(2), 5, 4}}),
		"a removal while blind":    noneRemovedIn([]span{{at(0), at(2)}}, []resize{{at(1), 5, 4}}),
	} {
		if err == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}
