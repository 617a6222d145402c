package history

import (
	"math"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/shared/reading"
)

const (
	maxPoints  = 900
	pointBytes = 4 * int(measures)

	// A full timeline halves its detail until it spans maxSpan or
	// reaches maxStep. Only then does it drop its oldest points.
	maxSpan = time.Hour
	minStep = time.Second
	maxStep = 32 * time.Second

	// stalledAfter is longer than a poll. After so long without a reconcile, nothing
	// is being taken from the queue, and its oldest message has only aged.
	stalledAfter = 15 * time.Second
)

// Measure indexes a Point.
type Measure int

// The rates, up to Backlog, are per second, and are means over a step. The others are its highest value.
const (
	Arrivals Measure = iota
	Completions
	// Started is all the messages that did, and OnTime those that were seen to keep the target.
	Started
	OnTime
	Backlog
	InFlight
	WaitSeconds
	Replicas
	ReadyReplicas
	DesiredReplicas
	measures
)

// Point holds the measures of one step of time. One that is unknown is NaN.
type Point [measures]float32

// Series is a point for each step since Start.
type Series struct {
	Start  time.Time
	Step   time.Duration
	Points []Point
	// Latest is the present value of each measure but the rates.
	Latest Point
}

// timeline is a Series that stays within limit points. It takes their memory only as it needs it.
type timeline struct {
	Series
	limit int
	// held is the last point recorded. It still applies, since any change causes a reconcile.
	held   Point
	heldAt time.Time
}

// hold records measures that apply from now on, and returns the point that covers now.
func (t *timeline) hold(held Point, now time.Time) *Point {
	if t.heldAt.IsZero() {
		t.held, t.heldAt = held, now
	}
	t.advance(now)
	current := &t.Points[len(t.Points)-1]
	for m := range measures {
		current[m] = higher(current[m], held[m])
	}
	t.held, t.heldAt = held, now
	return current
}

func (t *timeline) record(before, report *autoscaler.Report) {
	current := t.hold(pointOf(report), report.At)
	current[Started] += float32(report.Results.Started.All() / t.Step.Seconds())
	current[OnTime] += float32(report.Results.Started.OnTime / t.Step.Seconds())
	was, in := &before.Observation, &report.Observation
	for m, counter := range [...][2]reading.Value[int64]{Arrivals: {was.Arrived, in.Arrived}, Completions: {was.Completed, in.Completed}} {
		if from, to := counter[0], counter[1]; was.Epoch == in.Epoch && from.IsKnown() && to.Or(0) > from.Or(0) {
			current[m] += float32(float64(to.Or(0)-from.Or(0)) / t.Step.Seconds())
		}
	}
}

func pointOf(report *autoscaler.Report) Point {
	in, status := &report.Observation, report.Status
	backlog, inFlight := counts(report.Readings)
	wait := report.Decision.WaitSeconds
	if !backlog.IsKnown() {
		wait = reading.Value[float64]{}
	} else if backlog.Or(0) == inFlight.Or(0) {
		wait = reading.Known(0.0)
	}
	rate := func(counter reading.Value[int64], perMinute reading.Value[float64]) float32 {
		switch {
		case !backlog.IsKnown():
			return unknown
		case counter.IsKnown():
			return 0 // Its growth is added where it happens.
		}
		return plotted(perMinute) / 60
	}
	return Point{
		Arrivals: rate(in.Arrived, in.ArrivalsPerMinute), Completions: rate(in.Completed, in.CompletionsPerMinute),
		Backlog: plotted(backlog), InFlight: plotted(inFlight), WaitSeconds: plotted(wait),
		Replicas: plotted(optional(status.CurrentReplicas)), ReadyReplicas: plotted(optional(status.ReadyReplicas)),
		DesiredReplicas: plotted(optional(status.DesiredReplicas)),
	}
}

// advance adds points until the last one covers now.
func (t *timeline) advance(now time.Time) {
	needed := t.fit(t.limit, now)
	if needed > cap(t.Points) {
		t.Points = append(make([]Point, 0, min(2*needed, t.limit)), t.Points...)
	}
	for len(t.Points) < needed {
		t.Points = append(t.Points, t.heldUntil(t.Start.Add(time.Duration(len(t.Points))*t.Step)))
	}
}

func (t *timeline) heldUntil(at time.Time) Point {
	point := t.held
	if silence := at.Sub(t.heldAt); point[WaitSeconds] > 0 && silence > stalledAfter {
		point[WaitSeconds] += float32(silence.Seconds())
	}
	return point
}

// fit coarsens or drops points until at most limit of them reach now, and returns how many do.
func (t *timeline) fit(limit int, now time.Time) int {
	for {
		needed := max(int(now.Sub(t.Start)/t.Step)+1, len(t.Points), 1)
		switch {
		case needed <= limit:
			return needed
		case t.Step < maxStep && time.Duration(limit)*t.Step < maxSpan:
			t.coarsen()
		default:
			t.Points = slices.Delete(t.Points, 0, min(needed-limit, len(t.Points)))
			t.Start = t.Start.Add(time.Duration(needed-limit) * t.Step)
		}
	}
}

func (t *timeline) coarsen() {
	for i := 0; i < len(t.Points); i += 2 {
		a, b := t.Points[i], t.held
		if i+1 < len(t.Points) {
			b = t.Points[i+1]
		}
		for m := range measures {
			if mean := (a[m] + b[m]) / 2; m < Backlog && isKnown(mean) {
				a[m] = mean
			} else {
				a[m] = higher(a[m], b[m])
			}
		}
		t.Points[i/2] = a
	}
	t.Points, t.Step = t.Points[:(len(t.Points)+1)/2], 2*t.Step
}

func (t *timeline) resize(limit int, now time.Time) {
	if t.Step == 0 {
		t.Start, t.Step = now, minStep
	}
	if t.limit = limit; cap(t.Points) > limit {
		t.fit(limit, now)
		t.Points = append(make([]Point, 0, limit), t.Points...)
	}
}

// until returns a copy that reaches now.
func (t timeline) until(now time.Time) Series {
	t.Points = slices.Clone(t.Points)
	t.advance(now)
	t.Latest = t.heldUntil(now)
	return t.Series
}

var unknown = float32(math.NaN())

func isKnown(x float32) bool { return !math.IsNaN(float64(x)) }

func plotted[T reading.Number](v reading.Value[T]) float32 {
	if number, known := v.Get(); known {
		return float32(number)
	}
	return unknown
}

// higher is unknown only if both are.
func higher(a, b float32) float32 {
	if b > a || !isKnown(a) {
		return b
	}
	return a
}
