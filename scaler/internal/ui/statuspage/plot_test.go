package statuspage

import (
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/internal/ui/history"
)

func TestACounterThatMovesOnceAPollGivesASteadyRate(t *testing.T) {
	past := history.Series{Step: time.Second, Points: make([]history.Point, 21)}
	for i := 0; i < 20; i += 5 {
		past.Points[i][history.Arrivals] = 50
	}
	smoothRates(&past)
	for i, point := range append(past.Points, past.Latest)[4:] {
		if point[history.Arrivals] != 10 {
			t.Errorf("second %d has the rate %v, want 10", i+4, point[history.Arrivals])
		}
	}
}
