// Package step is the arithmetic of a decision: its steps, their words and their timers.
package step

import (
	"fmt"
	"math"
	"slices"
)

// Step is one line of a decision's arithmetic.
type Step struct {
	Reason Reason `json:"reason"`
	// Working shows the numbers, such as "ceil(35 messages / 10 a worker)".
	Working string `json:"working"`
	// Replicas is the size after this step.
	Replicas int32 `json:"replicas"`
}

// Trail is a size, and the steps that led to it.
type Trail struct {
	Replicas int32
	// Reason is that of the last step.
	Reason Reason
	Steps  []Step
}

// Set adds a step.
func (t *Trail) Set(replicas int32, reason Reason, format string, args ...any) {
	t.Replicas = replicas
	t.Reason = reason
	t.Steps = append(t.Steps, Step{Reason: reason, Working: fmt.Sprintf(format, args...), Replicas: replicas})
}

// Raise adds a step if it gives more replicas than the steps so far.
func (t *Trail) Raise(replicas int32, reason Reason, format string, args ...any) {
	if replicas > t.Replicas {
		t.Set(replicas, reason, format, args...)
	}
}

// Lower adds a step if it gives fewer replicas than the steps so far.
func (t *Trail) Lower(replicas int32, reason Reason, format string, args ...any) {
	if replicas < t.Replicas {
		t.Set(replicas, reason, format, args...)
	}
}

// Took reports whether a step with this reason changed the size.
func (t *Trail) Took(reason Reason) bool {
	return slices.ContainsFunc(t.Steps, func(s Step) bool { return s.Reason == reason })
}

// RoundUp turns any float into a size. It forgives rounding error, so that
// 0.1 × 30 is 3 replicas and not 4.
func RoundUp(x float64) int32 {
	if math.IsNaN(x) || x <= 0 {
		return 0
	}
	return int32(min(math.Ceil(x*(1-1e-12)), math.MaxInt32))
}

// Size turns any count into a size.
func Size(n int64) int32 { return int32(min(max(n, 0), math.MaxInt32)) }
