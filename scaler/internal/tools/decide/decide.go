// Package decide is the line format of `weir-scaler decide`: observations in,
// decisions out, one JSON object a line.
package decide

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// MaxLineBytes is the longest line that Run reads.
	MaxLineBytes = 1 << 20
	// lastSecond is in the year 2255, and keeps differences within a Duration.
	lastSecond = 9e9
)

// Line is one observation.
type Line struct {
	// Spec starts a fresh history. Later lines leave it out.
	Spec *v1alpha1.QueueAutoscalerSpec `json:"spec,omitempty"`
	// Second is the clock. Schedules read it as Unix time.
	Second float64 `json:"second"`
	policy.Observation
}

// NewLine returns the line that replays an observation made at now.
func NewLine(spec *v1alpha1.QueueAutoscalerSpec, in policy.Observation, now time.Time) Line {
	return Line{Spec: spec, Second: float64(now.UnixMicro()) / 1e6, Observation: in}
}

// Time is the line's clock.
func (l Line) Time() time.Time { return time.UnixMicro(int64(math.Round(l.Second * 1e6))).UTC() }

// Run answers each line of in with a line on out, in one write, before it reads
// the next. It stops at the first bad line, with its number and the cause.
// With explain, the answers include each decision's steps and findings.
func Run(in io.Reader, out io.Writer, explain bool) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, MaxLineBytes)
	answers := json.NewEncoder(out)
	answers.SetEscapeHTML(false)
	var s session
	number := 1
	for ; lines.Scan(); number++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		decision, err := s.decide(text)
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		var answer any = decision
		if !explain {
			answer = brief{Replicas: decision.Replicas, Reason: decision.Reason, Message: decision.Message}
		}
		if err := answers.Encode(answer); err != nil {
			return fmt.Errorf("writing the answer to line %d: %w", number, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d: longer than %d bytes; expected one JSON object a line", number, MaxLineBytes)
	} else if err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

type brief struct {
	Replicas int32       `json:"replicas"`
	Reason   step.Reason `json:"reason"`
	Message  string      `json:"message"`
}

// session is the lines since the last spec.
type session struct {
	policy  *policy.Policy
	history policy.History
	second  float64
}

func (s *session) decide(text []byte) (policy.Decision, error) {
	line, err := parse(text)
	if err != nil {
		return policy.Decision{}, err
	}
	switch {
	case line.Spec != nil:
		p, err := policy.New(*line.Spec)
		if err != nil {
			return policy.Decision{}, fmt.Errorf("spec: %w", err)
		}
		*s = session{policy: &p}
	case s.policy == nil:
		return policy.Decision{}, errors.New(`the first line needs a spec, such as "spec":{"targetWait":"30s","maxReplicas":20}`)
	case line.Second < s.second:
		return policy.Decision{}, fmt.Errorf("second goes back from %v to %v; only a line with a spec may restart the clock", s.second, line.Second)
	}
	var decision policy.Decision
	decision, s.history = policy.Decide(*s.policy, s.history, line.Observation, line.Time())
	s.second = line.Second
	return decision, nil
}
