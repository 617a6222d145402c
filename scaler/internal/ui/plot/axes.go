package plot

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

const (
	minute, hour, day = 60, 3600, 86400
	// maxTicks fit side by side on a phone.
	maxTicks = 4
	// A label further right than this would stick out.
	lastTickShare = 0.94
)

type tick struct {
	at    float64
	label string
}

// ticks fall on round times, so that each label stands where the time that it names is.
func (c Chart) ticks() (ticks []tick) {
	span := c.To - c.From
	step := math.Ceil(span/maxTicks/day) * day
	for _, round := range []float64{15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour} {
		if round*maxTicks >= span {
			step = round
			break
		}
	}
	for at := math.Ceil(c.From/step) * step; at <= c.From+lastTickShare*span; at += step {
		ticks = append(ticks, tick{at, c.label(at, step)})
	}
	return ticks
}

func (c Chart) label(at, step float64) string {
	layout, unit, name := "Jan 2", float64(day), "d"
	switch {
	case step < minute:
		layout, unit, name = time.TimeOnly, 1, "s"
	case step < hour:
		layout, unit, name = "15:04", minute, "min"
	case step < day:
		layout, unit, name = "Mon 15:04", hour, "h"
	}
	if c.Elapsed {
		return fmt.Sprintf("%g %s", at/unit, name)
	}
	return time.Unix(int64(at), 0).UTC().Format(layout)
}

// roundTop returns the top of an axis: at least highest, with a round half.
func roundTop(highest float64) float64 {
	if highest <= 2 {
		return 2
	}
	scale := math.Pow(10, math.Floor(math.Log10(highest)))
	for _, factor := range []float64{1, 1.2, 1.6, 2, 3, 4, 6, 8} {
		if top := math.Round(factor * scale); top >= highest && math.Mod(top, 2) == 0 {
			return top
		}
	}
	return 10 * scale
}

// Compact writes x in about four characters, and a dash for NaN.
func Compact(x float64) string {
	if math.IsNaN(x) {
		return "–"
	}
	suffix := ""
	for _, larger := range []string{"k", "M", "G", "T", "P", "E"} {
		if x >= 1000 {
			x, suffix = x/1000, larger
		}
	}
	precision := 100.0
	if x >= 100 {
		precision = 1
	} else if x >= 1 {
		precision = 10
	}
	return strconv.FormatFloat(math.Round(x*precision)/precision, 'f', -1, 64) + suffix
}
