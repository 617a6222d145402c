package idler

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/input/promql"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/panics"
)

// A tenth of the shortest window passes between two tries, within these bounds.
const (
	shortestInterval = 500 * time.Millisecond
	longestInterval  = 15 * time.Second
)

// verdict is what Prometheus said of all the rules at one time. With neither a
// problem nor an objection, every rule held.
type verdict struct {
	asked time.Time
	// problem is why some rule cannot be judged.
	problem error
	// objection names a rule that did not hold.
	objection string
	// expires is when another answer could differ.
	expires time.Time
}

// ruleWatch asks Prometheus in the background, so that a slow one delays no wake-up.
type ruleWatch struct {
	latest *verdict
	// queries are the rules', in order.
	queries []*promql.Query
	// answer and stop are set while a question is out.
	answer chan *verdict
	stop   context.CancelFunc
}

// poll returns the latest verdict, if any, and when to call again: zero while a
// question is out. It asks once at the start, to show mistakes early, and then
// only when the group could idle.
func (w *ruleWatch) poll(ctx context.Context, instance *runtime.Instance, rules []v1alpha1.IdleRule, earliest time.Time) (*verdict, time.Time) {
	if w.answer != nil {
		select {
		case w.latest = <-w.answer:
			w.stop()
			w.answer = nil
		default:
			return w.latest, time.Time{}
		}
	}
	if v := w.latest; v != nil {
		next := v.expires
		if v.problem == nil && v.asked.Before(earliest) && (v.objection == "" || next.Before(earliest)) {
			next = earliest
		}
		if instance.Clock.Now().Before(next) {
			return v, next
		}
	}
	for _, rule := range rules[len(w.queries):] {
		w.queries = append(w.queries, instance.Prometheus.Query(rule.Query))
	}
	// A verdict is as old as the answer to its first rule, so all of them share one deadline.
	ctx, stop := context.WithTimeout(ctx, longestInterval)
	answer := make(chan *verdict, 1)
	w.answer, w.stop = answer, stop
	queries := w.queries
	go func() {
		var v *verdict
		if caught := panics.Catch(func() { v = judge(ctx, queries, instance.Clock, rules) }); caught != nil {
			v = &verdict{problem: kube.Problemf(ReasonRuleFailed, "%v", caught), expires: instance.Clock.Now().Add(longestInterval)}
		}
		answer <- v
		instance.Wake()
	}()
	return w.latest, time.Time{}
}

func (w *ruleWatch) reset() {
	if w.answer != nil {
		w.stop()
		<-w.answer
	}
	*w = ruleWatch{}
}

func judge(ctx context.Context, queries []*promql.Query, clock clock.PassiveClock, rules []v1alpha1.IdleRule) *verdict {
	v := &verdict{asked: clock.Now()}
	var blockedUntil time.Time
	for i, rule := range rules {
		span, err := queries[i].Range(ctx, rule.Window.Duration, v.asked)
		if err != nil {
			v.problem = kube.Problemf(ReasonRuleFailed, "idleWhen rule %d: %v", i+1, err)
			break
		}
		if math.IsNaN(span.Values[len(span.Values)-1]) {
			v.problem = kube.Problemf(ReasonRuleNoData, "idleWhen rule %d: %v", i+1, promql.ErrNoData)
			break
		}
		at, what := lastBreach(span, rule.Threshold)
		// The rule cannot hold before that step has left the window.
		if until := span.Time(at + 1).Add(rule.Window.Duration); at >= 0 && until.After(blockedUntil) {
			blockedUntil = until
			v.objection = fmt.Sprintf("idleWhen rule %d %s within the last %s.", i+1, what, rule.Window)
		}
	}
	shortest, _ := windows(rules)
	v.expires = clock.Now().Add(min(max(shortest/10, shortestInterval), longestInterval))
	if v.problem == nil && blockedUntil.After(v.expires) {
		v.expires = blockedUntil
	}
	return v
}

// lastBreach returns the latest step that is above the threshold or has no data, or -1.
func lastBreach(span promql.Span, threshold float64) (int, string) {
	for at, value := range slices.Backward(span.Values) {
		if math.IsNaN(value) {
			return at, "had a gap in its data"
		}
		if value > threshold {
			return at, fmt.Sprintf("was above %g", threshold)
		}
	}
	return -1, ""
}

func windows(rules []v1alpha1.IdleRule) (shortest, longest time.Duration) {
	for _, rule := range rules {
		shortest, longest = runtime.Soonest(shortest, rule.Window.Duration), max(longest, rule.Window.Duration)
	}
	return shortest, longest
}
