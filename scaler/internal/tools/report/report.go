package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// A step is bad if more than allowedLate of its messages were late.
	allowedLate = 0.05
	// worstPeriods is how many runs of bad steps are named.
	worstPeriods = 3
)

// Report is what one autoscaler's workload achieved. No figure counts the gaps.
type Report struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Period
	Gaps []Period `json:"gaps"`
	// CoveredHours is the period without its gaps.
	CoveredHours float64 `json:"coveredHours"`

	// Messages is all zero without a targetWait.
	Messages policy.Starts `json:"messages"`
	PodHours float64       `json:"podHours"`
	// BusyHours is absent where work cannot be seen.
	BusyHours    reading.Value[float64] `json:"busyHours,omitzero"`
	PeakReplicas float64                `json:"peakReplicas"`
	// FixedFleetHours is what PeakReplicas pods would have taken.
	FixedFleetHours float64      `json:"fixedFleetHours"`
	Worst           []LatePeriod `json:"worstPeriods"`
	// Simulated is set for a dry run, whose other figures are those of the scaler in charge.
	Simulated *Simulated `json:"simulated,omitempty"`

	step time.Duration
	// These have a value for each step, and NaN in a gap.
	podSeconds, busySeconds, onTime, late, unknown []float64
}

// Period is a stretch of time.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// LatePeriod is one in which too many messages were late.
type LatePeriod struct {
	Period
	Late float64 `json:"late"`
	// Reasons are those of the conditions that were false then.
	Reasons []string `json:"reasons"`
}

func (r *Report) summarise(t timeline) {
	started := func(result string) []float64 { return t.growth("messages_started_total", "result", result) }
	r.Period, r.step = Period{t.Start, t.End}, t.Step
	r.podSeconds, r.busySeconds = t.growth("pod_seconds_total"), t.growth("busy_seconds_total")
	r.onTime, r.late, r.unknown = started("on_time"), started("late"), started("unknown")

	r.Messages = policy.Starts{OnTime: sum(r.onTime), Late: sum(r.late), Unknown: sum(r.unknown)}
	r.PodHours = sum(r.podSeconds) / time.Hour.Seconds()
	if len(t.matching("busy_seconds_total")) > 0 {
		r.BusyHours = reading.Known(sum(r.busySeconds) / time.Hour.Seconds())
	}
	r.Gaps, r.CoveredHours = []Period{}, t.End.Sub(t.Start).Hours()
	for _, gap := range runs(t.steps(), func(i int) bool { return math.IsNaN(r.podSeconds[i]) }) {
		r.Gaps = append(r.Gaps, gap.in(t))
		r.CoveredHours = max(r.CoveredHours-float64(gap.end-gap.first)*t.Step.Hours(), 0)
	}
	r.FixedFleetHours = r.PeakReplicas * r.CoveredHours

	r.Worst = []LatePeriod{}
	for _, bad := range runs(t.steps(), func(i int) bool { return r.late[i] > allowedLate*(r.onTime[i]+r.late[i]+r.unknown[i]) }) {
		// A condition can turn a little after the messages that it tells of.
		r.Worst = append(r.Worst, LatePeriod{bad.in(t), sum(r.late[bad.first:bad.end]), t.troubles(bad.first, bad.end+1)})
	}
	slices.SortStableFunc(r.Worst, func(a, b LatePeriod) int { return cmp.Compare(b.Late, a.Late) })
	r.Worst = r.Worst[:min(len(r.Worst), worstPeriods)]
	r.Simulated = simulateWeir(t)
}

// run is the steps from first up to end.
type run struct{ first, end int }

func (r run) in(t timeline) Period { return Period{t.edge(r.first), t.edge(r.end)} }

func runs(steps int, holds func(step int) bool) (found []run) {
	for i := range steps {
		switch last := len(found) - 1; {
		case !holds(i):
		case last >= 0 && found[last].end == i:
			found[last].end++
		default:
			found = append(found, run{i, i + 1})
		}
	}
	return found
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		if !math.IsNaN(value) {
			total += value
		}
	}
	return total
}
