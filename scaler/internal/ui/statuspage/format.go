package statuspage

import (
	"fmt"
	"html/template"
	"regexp"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/ui/history"
	"github.com/weirscale/weir/shared/reading"
)

// unknownMark stands for a number that could not be read. It is never a zero.
const unknownMark = "–"

var functions = template.FuncMap{
	"number": number,
	"slug":   slug,
	"parts":  parts,
	"queues": queueNames,
	"tone":   tone,
	"clock":  func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
	"moment": func(t time.Time) string { return t.UTC().Format("Jan 2 " + time.TimeOnly) },
	"date":   func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	"age":    func(now, then time.Time) string { return duration.HumanDuration(max(now.Sub(then), 0)) },
}

// number writes a count with its thousands grouped.
func number(count any) (string, error) {
	var n int64
	known := true
	switch count := count.(type) {
	case int:
		n = int64(count)
	case int32:
		n = int64(count)
	case reading.Value[int32]:
		n, known = int64(count.Or(0)), count.IsKnown()
	case reading.Value[int64]:
		n, known = count.Get()
	default:
		return "", fmt.Errorf("%T is not a count", count)
	}
	if !known {
		return unknownMark, nil
	}
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0 && n > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits, nil
}

var nameParts = regexp.MustCompile(`[^.:/_]*[.:/_]*`)

// parts splits a name after each dot and the like, which is where it should wrap. Browsers do so after a hyphen.
func parts(name string) []string { return nameParts.FindAllString(name, -1) }

func slug(state history.State) string {
	return strings.ReplaceAll(strings.ToLower(string(state)), " ", "-")
}

// tone returns the CSS class of a condition, which it shares with a state.
func tone(c metav1.Condition) string {
	switch {
	case c.Status == metav1.ConditionTrue:
		return slug(history.Active)
	case !runtime.Troubled(c):
		return slug(history.Asleep)
	case c.Type == v1alpha1.ConditionReady:
		return slug(history.Failing)
	}
	return slug(history.Warning)
}

func queueNames(queues []v1alpha1.QueueRef) string {
	names := make([]string, len(queues))
	for i, queue := range queues {
		names[i] = queue.String()
	}
	return strings.Join(names, ", ")
}
