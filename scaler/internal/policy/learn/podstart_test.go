package learn

import "testing"

func TestPodStartIsTimedFromTheOrderAndShrugsOffAStuckPod(t *testing.T) {
	var s PodStarts
	s.Observe(3, 0, 3, 100, 100)
	s.Observe(0, 3, 0, 120, 120)
	near(t, "the start time", s.Seconds, 20, 0)
	s.Observe(1, 3, 1, 200, 200)
	s.Observe(0, 4, 0, 3800, 3800)
	if s.Seconds > 35 {
		t.Errorf("one stuck pod made the start time %v s", s.Seconds)
	}
}

func TestStartsPastTheRecentPeakAreTimedApart(t *testing.T) {
	var s PodStarts
	s.Observe(10, 0, 10, 0, 0)
	s.Observe(0, 10, 0, 90, 90)
	s.Observe(-8, 2, 0, 100, 100)
	s.Observe(4, 2, 4, 200, 200)
	s.Observe(0, 6, 0, 205, 205)
	if warm, cold, differ := s.Split(); !differ || warm != 5 || cold != 90 || s.Warm() != 10 {
		t.Errorf("starts take %v s up to %v pods, and %v s past that", warm, s.Warm(), cold)
	}
	s.Observe(0, 6, 0, 900, 900)
	near(t, "the pods that still have a node", s.Warm(), 6, 0)
}
