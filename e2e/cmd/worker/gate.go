package main

import (
	"context"
	"sync"
	"time"
)

// gate counts the running jobs, and keeps new ones from starting during a hold.
// One lock covers both, so no job can slip in behind the answer "not busy".
type gate struct {
	mu        sync.Mutex
	running   int
	heldUntil time.Time
}

// busyOrHold reports whether a job is running. If none is, none starts for hold.
func (g *gate) busyOrHold(hold time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running == 0 && hold > 0 {
		g.heldUntil = time.Now().Add(hold)
	}
	return g.running > 0
}

// enter waits out any hold and counts a job. It is false if ctx ends first.
func (g *gate) enter(ctx context.Context) bool {
	for ctx.Err() == nil {
		wait := g.tryEnter()
		if wait <= 0 {
			return true
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return false
}

func (g *gate) tryEnter() (wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if wait = time.Until(g.heldUntil); wait <= 0 {
		g.running++
	}
	return wait
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
}
