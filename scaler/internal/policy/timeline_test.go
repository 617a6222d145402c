package policy

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

// epoch is a Monday.
var epoch = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

func parseSpec(t testing.TB, fields string) (spec v1alpha1.QueueAutoscalerSpec) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func mustPolicy(t testing.TB, fields string) Policy {
	t.Helper()
	p, err := New(parseSpec(t, fields))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// timeline plays the controller: it applies each answer, and decides only when
// the observation changes or RecheckAfter passes. A missing recheck therefore
// shows as a wrong size.
type timeline struct {
	t       *testing.T
	policy  Policy
	history History
	in      Observation
	now     time.Time
	last    Decision
	// slowPods leaves readyReplicas to the test, and dryRun leaves replicas to it.
	slowPods, dryRun bool
}

func play(t *testing.T, spec string) *timeline {
	t.Helper()
	return &timeline{t: t, policy: mustPolicy(t, spec), now: epoch}
}

// see changes the given fields of the observation at a second. null is unknown.
func (tl *timeline) see(second float64, format string, args ...any) *timeline {
	tl.t.Helper()
	tl.until(second)
	tl.in.Jobs.ReadingAgeSeconds = 0
	fields, err := yaml.YAMLToJSON([]byte("{" + fmt.Sprintf(format, args...) + "}"))
	if err == nil {
		err = json.Unmarshal(fields, &tl.in)
	}
	if err != nil {
		tl.t.Fatal(err)
	}
	tl.decide()
	return tl
}

// until lets time pass up to a second, with only the rechecks that were asked for.
func (tl *timeline) until(second float64) *timeline {
	tl.t.Helper()
	end := epoch.Add(step.Duration(second))
	for tl.last.RecheckAfter > 0 && !tl.history.at.Add(tl.last.RecheckAfter).After(end) {
		tl.moveTo(tl.history.at.Add(tl.last.RecheckAfter))
		tl.decide()
	}
	tl.moveTo(end)
	return tl
}

func (tl *timeline) moveTo(now time.Time) {
	age := tl.in.TemplateAgeSeconds
	tl.in.TemplateAgeSeconds = age.Plus(reading.Known(now.Sub(tl.now).Seconds()))
	passed := now.Sub(tl.now).Seconds()
	tl.in.Jobs.ReadingAgeSeconds += passed
	for i := range tl.in.Jobs.Recent {
		run := &tl.in.Jobs.Recent[i]
		run.AgeSeconds, run.EndedSeconds = run.AgeSeconds+passed, run.EndedSeconds.Plus(reading.Known(passed))
	}
	tl.now = now
}

func (tl *timeline) decide() {
	tl.t.Helper()
	if !tl.slowPods {
		tl.in.ReadyReplicas = reading.Known(tl.in.Replicas)
	}
	tl.last, tl.history = Decide(tl.policy, tl.history, tl.in, tl.now)
	// The change comes back as an observation, which must not lead to another.
	if first := tl.last; first.Replicas != tl.in.Replicas && !tl.dryRun {
		tl.history = tl.history.Scaled(tl.in.Replicas, first.Replicas, tl.now)
		if tl.in.Replicas = first.Replicas; !tl.slowPods {
			tl.in.ReadyReplicas = reading.Known(tl.in.Replicas)
		}
		tl.last, tl.history = Decide(tl.policy, tl.history, tl.in, tl.now)
		if tl.last.Replicas != first.Replicas {
			tl.t.Fatalf("%s %s", first.Message, tl.last.Message)
		}
		first.RecheckAfter = tl.last.RecheckAfter
		tl.last = first
	}
}

func (tl *timeline) want(replicas int32, why step.Reason) *timeline {
	tl.t.Helper()
	if tl.last.Replicas != replicas || why != "" && tl.last.Reason != why {
		tl.t.Fatalf("at %s: got %d (%s), want %d (%s): %s", tl.now.Sub(epoch), tl.last.Replicas, tl.last.Reason, replicas, why, tl.last.Message)
	}
	return tl
}

// finds checks the reason of a condition's finding; "" means that there is none.
func (tl *timeline) finds(condition, reason string) *timeline {
	tl.t.Helper()
	var got Finding
	for _, f := range tl.last.Findings {
		if f.Condition == condition {
			got = f
		}
	}
	if got.Reason != reason {
		tl.t.Fatalf("at %s: %s is %+v, want %q", tl.now.Sub(epoch), condition, got, reason)
	}
	return tl
}

func (tl *timeline) atRest() {
	tl.t.Helper()
	if tl.last.RecheckAfter != 0 {
		tl.t.Fatalf("at %s: asks for a recheck in %s: %s", tl.now.Sub(epoch), tl.last.RecheckAfter, tl.last.Message)
	}
}

// restart goes on from the record alone, as it reads once stored.
func (tl *timeline) restart() *timeline {
	tl.t.Helper()
	var stored v1alpha1.Record
	text, err := json.Marshal(tl.history.Record(tl.policy, tl.now))
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil {
		tl.t.Fatal(err)
	}
	tl.history = Restore(stored, tl.now)
	tl.decide()
	return tl
}

func (tl *timeline) edit(spec string) *timeline {
	tl.t.Helper()
	tl.policy = mustPolicy(tl.t, spec)
	tl.decide()
	return tl
}
