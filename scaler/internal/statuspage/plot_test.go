package statuspage

import (
	"math"
	"testing"
)

func TestAnUnknownValueIsAGapAndNotAZero(t *testing.T) {
	got := draw([]float64{10, 5, math.NaN(), 0, 0}, -100, 220, 10)
	want := shape{Stroke: "M0 0H120V50H340M560 100H1000", Area: "M0 0H120V50H340V100H0ZM560 100H1000V100H560Z"}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAxesHaveRoundLabels(t *testing.T) {
	for highest, want := range map[float64]string{0: "2 1", 2.1: "4 2", 9: "10 5", 11: "12 6", 25: "30 15", 999: "1k 500", 2.6e6: "3M 1.5M"} {
		if top := roundTop(highest); compact(top)+" "+compact(top/2) != want {
			t.Errorf("the axis for %v goes to %v, want labels %s", highest, top, want)
		}
	}
}
