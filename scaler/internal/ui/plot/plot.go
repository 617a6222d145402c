// Package plot draws values over time as SVG, for a web page or as a file.
package plot

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// Shapes are drawn in a box of this size, which is stretched. Labels are not, so they stay legible at any width.
const boxWidth, boxHeight = 1000, 100

// Chart is some lines that share their axes. Times are in seconds.
type Chart struct {
	Title string
	// From and To are the edges. They are labelled as Unix time in UTC or, if Elapsed, as time since zero.
	From, To float64
	Elapsed  bool
	// Start is when each line's first value begins, and Step how long a value lasts.
	Start, Step float64
	// The first of Lines is drawn on top, and the chart is shaded where it is unknown.
	Lines []Line
	// Ceiling, if set, is where values are cut off.
	Ceiling float64
}

// Line is a value for each step or, with a Level, a constant. An unknown value is NaN, and leaves a gap.
type Line struct {
	Name   string
	Values []float64
	Level  float64
	// Colour defaults to grey. A page's style sheet can overrule it by Class.
	Colour, Class  string
	Filled, Dashed bool
}

// SVG returns an element that fills the size that it is given. Its labels lie outside, to the left and below.
func (c Chart) SVG() string {
	top := c.top()
	var out strings.Builder
	fmt.Fprintf(&out, `<svg class="plot" overflow="visible" role="img" aria-label="%s over time. Shaded where unknown.">`, html.EscapeString(c.Title))
	for i, value := range []float64{top, top / 2, 0} {
		fmt.Fprintf(&out, `<text x="-8" y="%d%%" dy="4" text-anchor="end">%s</text>`, 50*i, Compact(value))
	}
	grid := []byte("M0 0H1000M0 50H1000M0 100H1000")
	for _, t := range c.ticks() {
		share := (t.at - c.From) / (c.To - c.From)
		fmt.Fprintf(&out, `<text class="tick" x="%.2f%%" y="100%%" dy="17" text-anchor="middle">%s</text>`, 100*share, t.label)
		grid = fmt.Appendf(grid, "M%.1f 0V100", boxWidth*share)
	}
	fmt.Fprintf(&out, `<svg viewBox="0 0 %d %d" preserveAspectRatio="none" overflow="visible" fill="none">`, boxWidth, boxHeight)
	fmt.Fprintf(&out, `<path class="gap" fill="#777" opacity=".14" d="%s"/>`, c.shape(Line{Values: unknownSteps(c.Lines[0].Values)}, 1).Area)
	fmt.Fprintf(&out, `<path class="grid" stroke="#ddd" vector-effect="non-scaling-stroke" d="%s"/>`, grid)
	for _, line := range slices.Backward(c.Lines) {
		shape, colour, dashes := c.shape(line, top), html.EscapeString(cmp.Or(line.Colour, "#555")), "none"
		if line.Filled {
			fmt.Fprintf(&out, `<path class="area" fill="%s" opacity=".12" d="%s"/>`, colour, shape.Area)
		}
		if line.Dashed {
			dashes = "4 4"
		}
		fmt.Fprintf(&out, `<path class="line %s" stroke="%s" stroke-width="1.5" stroke-dasharray="%s" vector-effect="non-scaling-stroke" d="%s"/>`,
			html.EscapeString(line.Class), colour, dashes, shape.Stroke)
	}
	return out.String() + "</svg></svg>"
}

func (c Chart) top() float64 {
	var highest float64
	for _, line := range c.Lines {
		highest = Peak([]float64{highest, line.Level, Peak(line.Values)})
	}
	if c.Ceiling > 0 {
		highest = min(highest, c.Ceiling)
	}
	return roundTop(highest)
}

func (c Chart) shape(line Line, top float64) Shape {
	if line.Level > 0 {
		return steps([]float64{line.Level}, 0, boxWidth, top)
	}
	scale := boxWidth / (c.To - c.From)
	return steps(line.Values, (c.Start-c.From)*scale, c.Step*scale, top)
}

func unknownSteps(values []float64) []float64 {
	marks := slices.Repeat([]float64{math.NaN()}, len(values))
	for i, value := range values {
		if math.IsNaN(value) {
			marks[i] = 1
		}
	}
	return marks
}

// Shape is SVG path data, in a box of 1000 by 100.
type Shape struct{ Stroke, Area string }

// Sparkline fills the box with values, and has no axes.
func Sparkline(values []float64) Shape {
	return steps(values, 0, boxWidth/float64(len(values)), Peak([]float64{Peak(values), 1}))
}

func steps(values []float64, left, width, top float64) Shape {
	x := func(i int) int { return int(math.Round(min(max(left+float64(i)*width, 0), boxWidth))) }
	y := func(i int) int { return int(math.Round(boxHeight * (1 - min(values[i]/top, 1)))) }
	known := func(i int) bool { return i < len(values) && !math.IsNaN(values[i]) }
	var stroke, area strings.Builder
	for i := 0; i < len(values); i++ {
		if !known(i) {
			continue
		}
		first, from := i, stroke.Len()
		fmt.Fprintf(&stroke, "M%d %d", x(i), y(i))
		for i++; known(i); i++ {
			if y(i) != y(i-1) {
				fmt.Fprintf(&stroke, "H%dV%d", x(i), y(i))
			}
		}
		fmt.Fprintf(&stroke, "H%d", x(i))
		fmt.Fprintf(&area, "%sV%dH%dZ", stroke.String()[from:], boxHeight, x(first))
	}
	return Shape{Stroke: stroke.String(), Area: area.String()}
}

// Peak is the highest of values, and NaN only if none is known.
func Peak(values []float64) float64 {
	highest := math.NaN()
	for _, value := range values {
		if value > highest || math.IsNaN(highest) {
			highest = value
		}
	}
	return highest
}

// Peaks returns the Peak of each run of so many values.
func Peaks(values []float64, run int) (peaks []float64) {
	for chunk := range slices.Chunk(values, max(run, 1)) {
		peaks = append(peaks, Peak(chunk))
	}
	return peaks
}
