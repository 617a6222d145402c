package statuspage

import (
	"fmt"
	"html/template"
	"math"
	"strings"
	"time"

	"github.com/weirscale/weir/scaler/internal/ui/history"
	"github.com/weirscale/weir/scaler/internal/ui/plot"
)

const (
	// Counters move once a poll, so rates are means: over more time on a longer plot.
	minRateWindow, maxRateWindow = 5 * time.Second, time.Minute
	rateWindowsPerPlot           = 30

	readoutColumns = 120

	trendWindow = 10 * time.Minute
	trendPoints = 40
)

// The styles of a trace, as CSS classes.
const (
	filled = "filled"
	second = "second"
	dashed = "dashed"
)

// trace is a measure to draw or, with a level, a constant.
type trace struct {
	name, style string
	measure     history.Measure
	level       float64
}

// figure is a chart with its keys.
type figure struct {
	plot.Chart
	Unit string
	Keys []key
	// Column is how many seconds each value of a readout spans, from the chart's Start on.
	Column float64
	Empty  bool
}

type key struct {
	Name, Style, Latest string
	// Readout is the highest value in each column, between spaces, so that no peak hides between two.
	Readout string
}

// Drawing is safe, since the plotter escapes what it is given.
func (f figure) Drawing() template.HTML { return template.HTML(f.SVG()) } //nolint:gosec // See above.

// canvas places a history in a window of time that ends now.
type canvas struct {
	history.Series
	now    time.Time
	window time.Duration
}

func newCanvas(past history.Series, now time.Time) canvas {
	c := canvas{Series: past, now: now}
	// The window grows in steps, so that the plots do not creep.
	for _, minutes := range []int{1, 2, 4, 8, 12, 20, 40, 60} {
		if c.window = time.Duration(minutes) * time.Minute; c.window >= now.Sub(past.Start) {
			break
		}
	}
	return c
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

func (c canvas) plot(title, unit string, traces ...trace) figure {
	run := math.Ceil(c.window.Seconds() / readoutColumns / max(c.Step.Seconds(), 1))
	f := figure{Unit: unit, Column: run * c.Step.Seconds(), Chart: plot.Chart{
		Title: title, From: unixSeconds(c.now.Add(-c.window)), To: unixSeconds(c.now), Start: unixSeconds(c.Start), Step: c.Step.Seconds(),
	}}
	for i, t := range traces {
		line := plot.Line{Level: t.level, Class: t.style, Filled: t.style == filled, Dashed: t.style == dashed}
		k := key{Name: t.name, Style: t.style, Latest: plot.Compact(t.level)}
		if t.level == 0 {
			line.Values = values(c.Points, t.measure)
			k.Latest = plot.Compact(float64(c.Latest[t.measure]))
			var columns []string
			for _, peak := range plot.Peaks(line.Values, int(run)) {
				columns = append(columns, plot.Compact(peak))
			}
			k.Readout = strings.Join(columns, " ")
		}
		unknown := t.level == 0 && math.IsNaN(plot.Peak(line.Values))
		if i == 0 {
			f.Empty = unknown
		} else if unknown {
			continue
		}
		f.Lines = append(f.Lines, line)
		f.Keys = append(f.Keys, k)
	}
	return f
}

func (c canvas) backlog(unit string) figure {
	return c.plot("Backlog", unit, trace{name: "all", measure: history.Backlog, style: filled}, trace{name: "in flight", measure: history.InFlight, style: second})
}

func (c canvas) replicas(more ...trace) figure {
	traces := []trace{{name: "set", measure: history.Replicas, style: filled}, {name: "ready", measure: history.ReadyReplicas, style: second}}
	return c.plot("Replicas", "about "+plot.Compact(c.podHours())+" pod-hours", append(traces, more...)...)
}

// podHours is the area under the replicas that were set, in the window. A step counts at its highest size.
func (c canvas) podHours() (hours float64) {
	for i, replicas := range values(c.Points, history.Replicas) {
		age := c.now.Sub(c.Start) - time.Duration(i)*c.Step
		if shown := min(age, c.window) - max(age-c.Step, 0); shown > 0 && !math.IsNaN(replicas) {
			hours += replicas * shown.Hours()
		}
	}
	return hours
}

// onTime words the share of the window's messages that were seen to keep the target. It is empty if none started.
func (c canvas) onTime() string {
	var started, onTime float64
	for i, point := range c.Points {
		if c.now.Sub(c.Start)-time.Duration(i+1)*c.Step < c.window {
			started, onTime = started+float64(point[history.Started]), onTime+float64(point[history.OnTime])
		}
	}
	if started*c.Step.Seconds() < 1 {
		return ""
	}
	return fmt.Sprintf("; %.0f%% seen to start on time", math.Floor(100*onTime/started+1e-3))
}

// trend is the recent backlog in miniature.
func trend(past history.Series) plot.Shape {
	if len(past.Points) == 0 {
		return plot.Shape{}
	}
	recent := past.Points[max(len(past.Points)-int(trendWindow/past.Step), 0):]
	return plot.Sparkline(plot.Peaks(values(recent, history.Backlog), (len(recent)+trendPoints-1)/trendPoints))
}

// smoothRates replaces each rate by its mean over the window before it. The
// last point's step is not over, so its own count is left out.
func smoothRates(past *history.Series) {
	points := past.Points
	window := min(max(time.Duration(len(points))*past.Step/rateWindowsPerPlot, minRateWindow), maxRateWindow)
	for _, measure := range []history.Measure{history.Arrivals, history.Completions} {
		raw := values(points, measure)
		for i := range points {
			end := min(i+1, len(points)-1)
			var sum, count float64
			for _, value := range raw[max(end-max(int(window/past.Step), 1), 0):end] {
				if !math.IsNaN(value) {
					sum, count = sum+value, count+1
				}
			}
			if count > 0 && !math.IsNaN(raw[i]) {
				points[i][measure] = float32(sum / count)
			}
			if i == len(points)-1 && !math.IsNaN(float64(past.Latest[measure])) {
				past.Latest[measure] = points[i][measure]
			}
		}
	}
}

func values(points []history.Point, measure history.Measure) []float64 {
	series := make([]float64, len(points))
	for i := range points {
		series[i] = float64(points[i][measure])
	}
	return series
}
