package plot

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestAnUnknownValueIsAGapAndNotAZero(t *testing.T) {
	got := steps([]float64{10, 5, math.NaN(), 0, 0}, -100, 220, 10)
	want := Shape{Stroke: "M0 0H120V50H340M560 100H1000", Area: "M0 0H120V50H340V100H0ZM560 100H1000V100H560Z"}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAxesHaveRoundLabels(t *testing.T) {
	for highest, want := range map[float64]string{0: "2 1", 2.1: "4 2", 9: "10 5", 11: "12 6", 25: "30 15", 999: "1k 500", 2.6e6: "3M 1.5M"} {
		if top := roundTop(highest); Compact(top)+" "+Compact(top/2) != want {
			t.Errorf("the axis for %v goes to %v, want labels %s", highest, top, want)
		}
	}
}

func TestALabelStandsAtTheTimeThatItNames(t *testing.T) {
	now := float64(time.Date(2026, 3, 4, 2, 13, 57, 0, time.UTC).Unix())
	for span, want := range map[float64]string{
		minute:     `x="5.00%" y="100%" dy="17" text-anchor="middle">02:13:00<`,
		4 * minute: `x="1.25%" y="100%" dy="17" text-anchor="middle">02:10<`,
		hour:       `x="76.75%" y="100%" dy="17" text-anchor="middle">02:00<`,
		day:        `x="90.70%" y="100%" dy="17" text-anchor="middle">Wed 00:00<`,
	} {
		if svg := (Chart{From: now - span, To: now, Lines: []Line{{}}}).SVG(); !strings.Contains(svg, want) {
			t.Errorf("no %s in %s", want, svg)
		}
	}
	for span := 60.0; span < 400*day; span *= 1.1 {
		if ticks := (Chart{From: now - span, To: now}).ticks(); len(ticks) == 0 || len(ticks) > maxTicks {
			t.Errorf("%v s have the ticks %v", span, ticks)
		}
	}
}
