package statuspage

import (
	"math"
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

func TestPodHoursAreThoseOfTheTimeShown(t *testing.T) {
	now := time.Now()
	// The first step begins 10 minutes before the window, and the last has run for 20.
	past := history.Series{Start: now.Add(-70 * time.Minute), Step: 25 * time.Minute, Points: []history.Point{
		{history.Replicas: 4}, {history.Replicas: float32(math.NaN())}, {history.Replicas: 6},
	}}
	if got := newCanvas(past, now).replicas().Unit; got != "about 3 pod-hours" {
		t.Errorf("got %q", got)
	}
}

func TestTheShareOnTimeIsThatOfTheTimeShown(t *testing.T) {
	now := time.Now()
	// The first step ends before the window begins.
	past := history.Series{Start: now.Add(-90 * time.Minute), Step: 25 * time.Minute, Points: []history.Point{
		{history.Started: 50}, {history.Started: 10, history.OnTime: 9}, {}, {history.Started: 30, history.OnTime: 30},
	}}
	if got := newCanvas(past, now).onTime(); got != "; 97% seen to start on time" {
		t.Errorf("got %q", got)
	}
	past.Points = past.Points[:1]
	if got := newCanvas(past, now).onTime(); got != "" {
		t.Errorf("with no message: got %q", got)
	}
}
