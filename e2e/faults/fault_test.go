//go:build faults

package faults

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// longOutage outlasts a reading's freshness and the Lease.
	longOutage = 20 * time.Second
	slowSpell  = 12 * time.Second
)

// fault breaks something, lets that last, and mends it.
type fault struct {
	name string
	run  func(*testing.T)
}

// endure puts the system through the faults in the seed's order. It stops at
// the first failure, after which the system's state means little.
func (s *system) endure(t *testing.T, faults ...fault) {
	t.Helper()
	random(t, "order").Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for _, f := range faults {
		passed := t.Run(f.name, func(t *testing.T) {
			t.Logf("begins at %s", clock(time.Now()))
			f.run(t)
			t.Logf("ends at %s", clock(time.Now()))
			s.checkRecovery(t)
		})
		if !passed {
			return
		}
	}
	s.drain(t)
}

// processFaults kills, freezes, slows and restarts the process that victim
// picks anew for each. The outage of the first two lasts as long as meanwhile.
func (s *system) processFaults(victim func(*testing.T) *lab.Process, meanwhile func(*testing.T)) []fault {
	return []fault{
		{"kill", func(t *testing.T) {
			process := victim(t)
			process.Kill()
			meanwhile(t)
			lab.Require(t, process.Restart()) // as its supervisor would
		}},
		{"restart", func(t *testing.T) { lab.Require(t, victim(t).Restart()) }},
		freeze(victim, meanwhile),
		s.slow(victim),
	}
}

func freeze(victim func(*testing.T) *lab.Process, meanwhile func(*testing.T)) fault {
	return fault{"freeze", func(t *testing.T) {
		process := victim(t)
		process.Freeze()
		defer process.Thaw()
		meanwhile(t)
	}}
}

// slow lets a process run for only a tenth of a second at a time, as a starved
// CPU would. Unlike a proxy, that also slows its talk with its own cluster.
func (s *system) slow(victim func(*testing.T) *lab.Process) fault {
	return fault{"slow", func(t *testing.T) {
		process, dice := victim(t), random(t, "pauses")
		ctx, cancel := context.WithCancel(t.Context())
		var starving sync.WaitGroup
		defer starving.Wait()
		defer cancel()
		starving.Go(func() {
			for ctx.Err() == nil {
				process.Freeze()
				time.Sleep(time.Duration(300+dice.IntN(1200)) * time.Millisecond)
				process.Thaw()
				time.Sleep(100 * time.Millisecond)
			}
		})
		s.holdsFor(t, slowSpell)
	}}
}

func always(process *lab.Process) func(*testing.T) *lab.Process {
	return func(*testing.T) *lab.Process { return process }
}

// goesBlind is what to expect while Weir's only source is away.
func (s *system) goesBlind(t *testing.T) {
	s.admitsBlindness(t, string(reading.ReasonUnreachable), string(reading.ReasonUnavailable), string(reading.ReasonStale))
}

// waitsItOut is for outages that Weir may or may not be able to see past.
func (s *system) waitsItOut(t *testing.T) { s.holdsFor(t, longOutage) }
