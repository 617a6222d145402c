package kube

import (
	"testing"
	"time"
)

func TestLongWaitsEndTogetherAndNeverEarly(t *testing.T) {
	now := time.Unix(1000, int64(30*time.Millisecond))
	for wait, want := range map[time.Duration]time.Duration{
		0:                       0,
		250 * time.Millisecond:  250 * time.Millisecond,
		time.Second:             1070 * time.Millisecond,
		1070 * time.Millisecond: 1070 * time.Millisecond,
		1071 * time.Millisecond: 1170 * time.Millisecond,
	} {
		if got := onBeat(wait, now); got != want {
			t.Errorf("a wait of %s became %s, want %s", wait, got, want)
		}
	}
}
