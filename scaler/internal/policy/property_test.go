package policy

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/dump"
	"pgregory.net/rapid"

	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

func TestMain(m *testing.M) {
	// The same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func pick[T any](t *rapid.T, label string, among ...T) T {
	return rapid.SampledFrom(among).Draw(t, label)
}

func drawSpec(t *rapid.T) string {
	return strings.Join([]string{
		pick(t, "rule", "targetWait: 30s", "targetWait: 5s", "targetWait: 1ms", "targetWait: 8760h", "targetMessagesPerWorker: 7"),
		pick(t, "bounds", "maxReplicas: 200", "minReplicas: 3, maxReplicas: 40", "maxReplicas: 2147483647"),
		pick(t, "job", "secondsToProcessOneJob: 0", "secondsToProcessOneJob: 2", "secondsToProcessOneJob: 31536000"),
		pick(t, "concurrency", "excludeInFlight: false", "concurrency: 1", "concurrency: 4", "concurrency: 2147483647"),
		pick(t, "delays", "scaleDownDelay: 0s, idleAfter: 0s", "warmUp: 0s"),
	}, ", ")
}

// moment is one decision of a random sequence.
type moment struct {
	past     History
	last, in Observation
	now      time.Time
	decision Decision
}

// wander decides on a random sequence of observations, plausible and absurd.
// With obey, the target takes each size that is decided and no other.
func wander(t *rapid.T, p Policy, obey bool, each func(moment)) {
	amount := func(label string, usual int64) reading.Value[int64] {
		switch rapid.IntRange(0, 24).Draw(t, label+" kind") {
		case 12:
			return reading.Value[int64]{}
		case 13:
			return reading.Known(pick[int64](t, label, -1, 0, 1e9, math.MaxInt64))
		}
		return reading.Known(usual)
	}
	var history History
	var last Observation
	var arrived, completed int64
	now, replicas, approximate := epoch, rapid.Int32Range(0, 40).Draw(t, "replicas"), rapid.Bool().Draw(t, "approximate")
	for range rapid.IntRange(20, 120).Draw(t, "length") {
		now = now.Add(pick(t, "gap", time.Second, 100*time.Millisecond, time.Second, 7*time.Second, 0, 40*time.Second, 100*time.Hour))
		arrived += rapid.Int64Range(0, 300).Draw(t, "arrivals")
		completed += rapid.Int64Range(0, arrived-completed).Draw(t, "completions")
		inFlight := min(arrived-completed, rapid.Int64Range(0, 60).Draw(t, "inFlight"))
		in := Observation{
			Replicas: replicas, ReadyReplicas: reading.Known(max(replicas-pick[int32](t, "unready", 0, 0, 3, 50), 0)),
			Ready: amount("ready", arrived-completed-inFlight), InFlight: amount("inFlight", inFlight),
			Partial: rapid.IntRange(0, 19).Draw(t, "partial") == 10, Approximate: approximate,
		}
		if approximate {
			in.CompletionsPerMinute = reading.Known(pick(t, "rate", 100, 0, 1e300, math.NaN(), math.Inf(1)))
			in.ArrivalsPerMinute = in.CompletionsPerMinute
		} else {
			in.Arrived, in.Completed = amount("arrived", arrived), amount("completed", completed)
		}
		m := moment{past: history, last: last, in: in, now: now}
		last = in
		m.decision, history = Decide(p, history, in, now)
		each(m)
		if replicas = m.decision.Replicas; !obey {
			replicas = pick(t, "writer", replicas, replicas, replicas, in.Replicas, 0, 300)
		}
	}
}

func TestEveryDecisionIsBoundedFiniteAndPure(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		fields := drawSpec(rt) + ", maxDisruption: 30%"
		p, spec := mustPolicy(t, fields), parseSpec(t, fields)
		wander(rt, p, false, func(m moment) {
			d := m.decision
			if d.Replicas < spec.MinReplicas || d.Replicas > spec.MaxReplicas || d.VelocityMinimum < 0 || d.RecheckAfter < 0 {
				rt.Fatalf("out of bounds: %+v", d)
			}
			// Another decision from the same past must leave no trace.
			Decide(p, m.past, Observation{Replicas: m.in.Replicas/2 + 1, Ready: reading.Known[int64](99)}, m.now)
			again, history := Decide(p, m.past, m.in, m.now)
			if !reflect.DeepEqual(d, again) {
				rt.Fatalf("first %+v, then %+v", d, again)
			}
			text, err := json.Marshal([]any{d, history.Record(p, m.now)})
			if err != nil || strings.Contains(string(text), "NaN") || strings.Contains(string(text), "Inf") || strings.Contains(string(text), "%!") {
				rt.Fatalf("%v: %s", err, text)
			}
			if state := dump.OneLine(history.learn); strings.Contains(state, "NaN") {
				rt.Fatalf("learned %s", state)
			}
		})
	})
}

func TestUnknownNeverScalesDown(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		p := mustPolicy(t, drawSpec(rt))
		wander(rt, p, false, func(m moment) {
			unknown, partial := m.in, m.in
			unknown.Ready, partial.Partial = reading.Value[int64]{}, true
			for _, in := range []Observation{unknown, partial} {
				if d, _ := Decide(p, m.past, in, m.now); d.Replicas < min(in.Replicas, d.MaxReplicas) {
					rt.Fatal(d.Message)
				}
			}
		})
	})
}

func TestMoreBacklogNeverMeansFewerReplicas(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		p := mustPolicy(t, drawSpec(rt))
		wander(rt, p, false, func(m moment) {
			ready := m.in.Ready.Or(-1)
			if ready < 0 || ready > 1e9 {
				return
			}
			// A reading that repeats the last one may be no reading at all, while
			// workers go on, so only new readings are compared.
			last, in := m.last.Sane(), m.in.Sane()
			grown := in.Backlog() > last.Backlog() && ready > last.Ready.Or(0)
			if !grown && (in.Completed.Or(0) <= last.Completed.Or(math.MaxInt64) || in.Partial != last.Partial) {
				return
			}
			more, extra := m.in, rapid.Int64Range(1, 500).Draw(rt, "extra")
			more.Ready = reading.Known(ready + extra)
			if arrived := more.Arrived.Or(-1); arrived >= 0 && arrived <= 1e9 && rapid.Bool().Draw(rt, "counted") {
				more.Arrived = reading.Known(arrived + extra)
			}
			// A backlog that idle workers ignore is the one thing that should not add.
			if d, _ := Decide(p, m.past, more, m.now); d.Replicas < m.decision.Replicas && !tookStep(d, step.Stalled) {
				rt.Fatalf("%s\nWith %d more: %s", m.decision.Message, extra, d.Message)
			}
		})
	})
}

func tookStep(d Decision, reason step.Reason) bool {
	return slices.ContainsFunc(d.Steps, func(s step.Step) bool { return s.Reason == reason })
}

func TestTheWindowLimitHoldsOverAnySequence(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		limit, window := pick(rt, "limit", "0", "3", "10%", "50%"), pick(rt, "window", 30*time.Second, 1000*time.Hour)
		p := mustPolicy(t, fmt.Sprintf("%s, maxDisruption: %s, disruptionWindow: %s", drawSpec(rt), limit, window))
		var moments []moment
		wander(rt, p, true, func(m moment) { moments = append(moments, m) })
		for i, first := range moments {
			var removed int64
			for _, m := range moments[i:] {
				if m.now.Sub(first.now) < window {
					removed += max(int64(m.in.Replicas)-int64(m.decision.Replicas), 0)
				}
			}
			if allowed := p.MaxDisruption.Of(first.in.Replicas); removed > allowed && first.decision.Replicas != first.in.Replicas {
				rt.Fatalf("%d removed within %s of decision %d, where %d are allowed", removed, window, i, allowed)
			}
		}
	})
}

func BenchmarkDecide(b *testing.B) {
	for _, rule := range []string{"targetMessagesPerWorker: 10", "targetWait: 30s"} {
		b.Run(rule, func(b *testing.B) {
			p := mustPolicy(b, rule+", maxReplicas: 100")
			var history History
			b.ReportAllocs()
			for i := int64(0); b.Loop(); i++ {
				_, history = Decide(p, history, Observation{
					Replicas: 20, ReadyReplicas: reading.Known[int32](20), Ready: reading.Known(200 + i%7), InFlight: reading.Known[int64](20),
					Arrived: reading.Known(220 + 10*i + i%7), Completed: reading.Known(10 * i),
				}, epoch.Add(time.Duration(i)*time.Second))
			}
		})
	}
}
