package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Mistake is one thing wrong with one variable. Its text holds no secret.
type Mistake struct {
	Variable string
	Text     string
}

// Mistakes is the error of a program whose settings are wrong.
type Mistakes []Mistake //nolint:errname // It is a list first, and an error second.

// Error lists the mistakes, one a line.
func (m Mistakes) Error() string {
	var text strings.Builder
	if len(m) == 1 {
		text.WriteString("1 bad setting:")
	} else {
		fmt.Fprintf(&text, "%d bad settings:", len(m))
	}
	for _, mistake := range m {
		fmt.Fprintf(&text, "\n  %s: %s", mistake.Variable, mistake.Text)
	}
	return text.String()
}

// Reject notes a mistake. The text should say what was expected.
func (e *Env) Reject(variable, format string, args ...any) {
	e.mistakes = append(e.mistakes, Mistake{variable, fmt.Sprintf(format, args...)})
}

// Err returns the Mistakes noted so far, by variable, or nil.
func (e *Env) Err() error {
	if len(e.mistakes) == 0 {
		return nil
	}
	mistakes := slices.Clone(e.mistakes)
	slices.SortStableFunc(mistakes, func(a, b Mistake) int { return cmp.Compare(a.Variable, b.Variable) })
	return slices.Compact(mistakes)
}

// ExitStatus is 0 for no error, 2 for Mistakes and 1 for any other.
func ExitStatus(err error) int {
	if err == nil {
		return 0
	}
	if errors.As(err, new(Mistakes)) {
		return 2
	}
	return 1
}
