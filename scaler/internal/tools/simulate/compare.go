package simulate

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
)

// MaxReplicas is the largest workload that a run models.
const MaxReplicas = 100_000

// Comparison is one scenario under several scalers.
type Comparison struct {
	TargetWaitSeconds float64 `json:"targetWaitSeconds"`
	Entries           []Entry `json:"results"`
}

// Entry is one scaler's run.
type Entry struct {
	// Scaler is wait-rule, backlog-rule, keda-stock, keda-own or keda-tuned.
	Scaler string `json:"scaler"`
	// Label names the scaler and its settings for people.
	Label string `json:"label"`
	Result
	// Troubles are the findings that were not OK at some time in the run.
	Troubles []policy.Finding `json:"troubles,omitempty"`
}

// Options say what to compare.
type Options struct {
	// Spec gives the limits of both rules, and the target of the one that it picks.
	Spec v1alpha1.QueueAutoscalerSpec
	// PerWorker is the backlog rule's target where Spec has none.
	PerWorker int32
	// Start is the date of second 0, for schedules.
	Start    time.Time
	TuneKEDA bool
	// OwnKEDA, if set, is the user's own settings.
	OwnKEDA *KEDA
}

// Compare plays the scenario under both of Weir's rules and the model of KEDA.
func Compare(s Scenario, o Options) (Comparison, error) {
	largest := max(o.Spec.MaxReplicas, *cmp.Or(o.Spec.PausedReplicas, new(int32)))
	for _, schedule := range o.Spec.Schedules {
		largest = max(largest, *cmp.Or(schedule.MaxReplicas, new(int32)))
	}
	if o.OwnKEDA != nil {
		largest = max(largest, o.OwnKEDA.MaxReplicas)
	}
	if largest > MaxReplicas {
		return Comparison{}, fmt.Errorf("the spec allows %d replicas, and a run models at most %d", largest, MaxReplicas)
	}
	wait, backlog := o.Spec, o.Spec
	wait.TargetWait, wait.TargetMessagesPerWorker = v1alpha1.NewDuration(s.Target), nil
	backlog.TargetWait, backlog.TargetMessagesPerWorker = nil, cmp.Or(o.Spec.TargetMessagesPerWorker, &o.PerWorker)

	c := Comparison{TargetWaitSeconds: s.Target.Seconds(), Entries: []Entry{
		{Scaler: "wait-rule", Label: "wait rule"},
		{Scaler: "backlog-rule", Label: fmt.Sprintf("backlog rule (%d a worker)", *backlog.TargetMessagesPerWorker)},
	}}
	for i, spec := range []v1alpha1.QueueAutoscalerSpec{wait, backlog} {
		p, err := policy.New(spec)
		if err != nil {
			return Comparison{}, err
		}
		entry := &c.Entries[i]
		entry.Result = Run(s.UnderWeir(), Weir(p, o.Start, entry.noteTroubles))
	}
	stock := Run(s, StockKEDA(o.Spec.MinReplicas, o.Spec.MaxReplicas).Scaler())
	c.Entries = append(c.Entries, Entry{Scaler: "keda-stock", Label: "KEDA model, stock", Result: stock})
	if k := o.OwnKEDA; k != nil {
		c.Entries = append(c.Entries, Entry{Scaler: "keda-own", Label: fmt.Sprintf("KEDA model, yours (%s)", k), Result: Run(s, k.Scaler())})
	}
	if o.TuneKEDA {
		k, tuned := TuneKEDA(s, o.Spec.MinReplicas, o.Spec.MaxReplicas)
		label := fmt.Sprintf("KEDA model, tuned (%s)", k)
		c.Entries = append(c.Entries, Entry{Scaler: "keda-tuned", Label: label, Result: tuned})
	}
	return c, nil
}

func (e *Entry) noteTroubles(d policy.Decision, _ policy.History) {
	for _, f := range d.Findings {
		if !f.OK && !slices.ContainsFunc(e.Troubles, func(seen policy.Finding) bool { return seen.Reason == f.Reason }) {
			e.Troubles = append(e.Troubles, f)
		}
	}
}

// WriteTable writes the comparison for people, with tabs between columns.
func (c Comparison) WriteTable(table io.Writer) {
	fmt.Fprintf(table, "%d messages; on time means started within %g s.\n\n", c.Entries[0].Messages, c.TargetWaitSeconds)
	fmt.Fprintln(table, "SCALER\tON TIME\tWAIT P50\tP95\tP99\tMAX\tPOD-SECONDS\tCOST\tPOD STARTS\tPEAK")
	for _, e := range c.Entries {
		waits := e.WaitSeconds
		fmt.Fprintf(table, "%s\t%s\t%.1fs\t%.1fs\t%.1fs\t%.1fs\t%.0f\t%.2f\t%d\t%d\n", e.Label, Percent(e.OnTimeShare),
			waits.P50, waits.P95, waits.P99, waits.Max, e.PodSeconds, e.Cost, e.PodStarts, e.PeakReplicas)
	}
	fmt.Fprintln(table, "\nCost is the time paid for over the time worked, so 1.00 is the limit.")
	for _, e := range c.Entries {
		if e.Unstarted > 0 {
			fmt.Fprintf(table, "%s: %d messages had not started %g s after the last arrival.\n", e.Label, e.Unstarted, tailSeconds+c.TargetWaitSeconds)
		}
	}
	for _, f := range c.Entries[0].Troubles {
		fmt.Fprintf(table, "For a time, the wait rule reported %s: %s\n", f.Reason, f.Message)
	}
}

// Percent rounds a share down, so that a miss never reads as 95.0%.
func Percent(share float64) string {
	return fmt.Sprintf("%.1f%%", float64(int(share*1000+1e-9))/10)
}
