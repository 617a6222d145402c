package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/shared/reading"
)

// Fact is a named quantity in words.
type Fact struct{ Name, Text string }

// Inputs lists what the decision was made from.
func (w Evaluation) Inputs() []Fact {
	in, d := w.Observation, w.Decision
	messages := join(phrase(in.Ready, "%s ready"), phrase(in.InFlight, "%s in flight"), phrase(in.Delayed, "%s delayed"))
	switch {
	case !in.Ready.IsKnown():
		messages = "unknown"
	case in.Partial:
		messages += ", not counting the queues that cannot be read"
	}
	facts := []Fact{
		{"Messages", messages},
		{"Arrivals", phrase(d.ArrivalsPerSecond, "%s a second of late, as the rule reckons")},
		{"Oldest", phrase(d.WaitSeconds, "had waited %ss at "+w.At.UTC().Format(time.TimeOnly))},
		{"Replicas", join(strconv.Itoa(int(in.Replicas)), phrase(in.ReadyReplicas, "%s ready"), phrase(in.Removable, "%s free to go"))},
		{"Workers asking for a message", phrase(in.IdleWorkers, "%s")},
		{"Running, by the workers' word", phrase(in.Running, "%s")},
	}
	for i, signal := range in.Signals {
		facts = append(facts, Fact{fmt.Sprintf("Signal %d", i+1), cmp.Or(phrase(signal, "%s"), "unknown")})
	}
	facts = append(facts, Fact{"Driving queue", d.Queue})
	if budget := in.Budget; budget != nil {
		facts = append(facts, Fact{"Budget", cmp.Or(budget.Trouble.Message, fmt.Sprintf("a share of %d, with room for %d now; %d are wanted", budget.Share, budget.Room, d.Wanted))})
	}
	facts = append(facts, Fact{"Bounds", fmt.Sprintf("%d to %d replicas", d.MinReplicas, d.MaxReplicas)})
	return slices.DeleteFunc(facts, func(f Fact) bool { return f.Text == "" })
}

// Learning says what the wait rule has measured, or is empty.
func (e Explanation) Learning() string {
	if e.Learned == nil {
		return ""
	}
	l := e.Learned
	source := func(field, text string) string {
		if text != "" && slices.Contains(l.Told, field) {
			return text + " (as told)"
		}
		return text
	}
	holds, runs := "a pod has held %s", "runs %s at once"
	if l.PrefetchIsLimit {
		holds = "a pod takes %s"
	}
	if fewest := optional(l.MinConcurrency); fewest.IsKnown() && fewest != optional(l.Concurrency) {
		runs = phrase(fewest, "runs %s to ") + "%s at once"
	}
	acks := map[v1alpha1.Acknowledges]string{v1alpha1.AcknowledgesEarly: "acknowledges as a job starts", v1alpha1.AcknowledgesLate: "acknowledges as a job ends"}
	var sleep, fed reading.Value[float64]
	if l.SleepSeconds > 1 { // Any worker that pulls its messages takes a moment.
		sleep = reading.Known(float64(l.SleepSeconds))
	}
	if l.FedPods > 0 {
		fed = reading.Known(float64(l.FedPods))
	}
	return join(
		phrase(optional(l.JobSeconds), "a job takes %ss"), phrase(optional(l.MaxJobSeconds), "a job takes at most %ss"),
		phrase(optional(l.LongestJobSeconds), "the longest seen took %ss"),
		source("prefetch", phrase(optional(l.Prefetch), holds)), source("concurrency", phrase(optional(l.Concurrency), "a pod "+runs)),
		source("acknowledges", acks[l.Acknowledges]), phrase(sleep, "sleeps for up to %ss when idle"),
		phrase(optional(l.MaxCompletionsPerSecond), "no number of pods completes over %s a second"), phrase(fed, "the pods that get work are at most %s"),
		phrase(optional(l.PodStartSeconds), "a pod starts in %ss"), phrase(optional(l.NewNodeStartSeconds), "or in %ss on a new node"),
		phrase(optional(l.ArrivalsPerSecond), "%s messages arrive a second over ten minutes"))
}

// Expecting says which burst the wait rule foresees, or is empty.
func (e Explanation) Expecting() string {
	if e.Latest == nil || e.Latest.Decision.Forecast == nil {
		return ""
	}
	f := e.Latest.Decision.Forecast
	return fmt.Sprintf("A burst of about %d messages comes every %s. The next is due at %s, and will find %d ready.",
		f.Messages, duration.HumanDuration(time.Duration(f.PeriodSeconds)*time.Second), f.At.UTC().Format("Jan 2 15:04:05 UTC"), f.Replicas)
}

// ModeNotes say what keeps the autoscaler from scaling on purpose, and how to end that.
func (e Explanation) ModeNotes() (notes []string) {
	undo := func(field, variable string) string {
		if queue, declared := strings.CutPrefix(e.Name, v1alpha1.DeclaredPrefix); declared {
			return fmt.Sprintf("remove %s from the queue %s in the release's values, or its variable %s", field, queue, variable)
		}
		return fmt.Sprintf(`run: kubectl -n %s patch qas %s --type merge -p '{"spec":{"%s":null}}'`, e.Namespace, e.Name, field)
	}
	by := ""
	if e.PausedBy != "" {
		by = " by " + e.PausedBy
	}
	if e.Spec.PausedReplicas != nil {
		notes = append(notes, fmt.Sprintf("Paused at a size of %d%s. To resume, %s", *e.Spec.PausedReplicas, by, undo("pausedReplicas", "_PAUSED_REPLICAS")))
	}
	if e.Spec.Paused {
		notes = append(notes, fmt.Sprintf("Paused%s, so the size stays as it is. To resume, %s", by, undo("paused", "_PAUSED")))
	}
	if e.Spec.DryRun {
		notes = append(notes, "This is a dry run: the target is never changed, so any lateness comes from whatever else sets its size. To let Weir scale, "+undo("dryRun", "_DRY_RUN"))
	}
	return notes
}

// phrase is empty for an unknown value. It keeps three digits of a fraction.
func phrase[T reading.Number](v reading.Value[T], format string) string {
	if !v.IsKnown() {
		return ""
	}
	x := float64(v.Or(0))
	if math.Abs(x) >= 100 {
		return fmt.Sprintf(format, strconv.FormatFloat(x, 'f', 0, 64))
	}
	return fmt.Sprintf(format, strconv.FormatFloat(x, 'g', 3, 64))
}

func join(phrases ...string) string {
	return strings.Join(slices.DeleteFunc(phrases, func(p string) bool { return p == "" }), ", ")
}
