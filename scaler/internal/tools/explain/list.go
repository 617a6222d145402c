package explain

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weirscale/weir/scaler/internal/ui/history"
)

// Summaries returns the autoscalers of a namespace or of all, trouble first. The error says why others may be missing.
func (d Directory) Summaries(namespace string) ([]history.Summary, error) {
	list := []history.Summary{}
	for _, a := range d.Autoscalers {
		if namespace == "" || a.Namespace == namespace {
			list = append(list, a.Summary)
		}
	}
	slices.SortStableFunc(list, func(a, b history.Summary) int { return cmp.Compare(b.State.Severity(), a.State.Severity()) })
	return list, errors.Join(d.failures...)
}

// WriteList writes a row for each autoscaler, with tabs between columns.
func WriteList(out io.Writer, list []history.Summary) {
	p := printer{out: out}
	if len(list) == 0 {
		p.row("No autoscalers. Create a QueueAutoscaler, or give a queue in the values a target.")
		return
	}
	p.row("NAMESPACE", "NAME", "STATE", "BACKLOG", "REPLICAS", "WHY")
	for _, s := range list {
		var states []string
		for _, state := range s.States() {
			states = append(states, string(state))
		}
		replicas := "unknown"
		if current, known := s.Replicas.Get(); known {
			replicas = fmt.Sprint(current)
			if desired := s.DesiredReplicas.Or(current); desired != current {
				replicas += fmt.Sprint(" -> ", desired)
			}
		}
		p.row(s.Namespace, s.Name, strings.Join(states, ", "), count(s.Backlog), replicas, cmp.Or(s.Trouble, s.Message))
	}
}
