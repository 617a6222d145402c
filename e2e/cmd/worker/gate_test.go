package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHoldKeepsOnlyAnIdleWorkerFromStartingJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gate
		const hold = 10 * time.Second
		began := time.Now()
		if g.busyOrHold(hold) {
			t.Fatal("busy with no job")
		}

		terminated, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if g.enter(terminated) || g.busyOrHold(0) {
			t.Fatal("a job started during the hold")
		}
		if !g.enter(t.Context()) || time.Since(began) != hold {
			t.Fatalf("the next job started after %s, want %s", time.Since(began), hold)
		}

		if !g.busyOrHold(hold) {
			t.Fatal("not busy in mid-job")
		}
		g.leave()
		if !g.enter(t.Context()) || time.Since(began) != hold {
			t.Error("a busy worker took the hold")
		}
	})
}
