package worlds

import (
	"flag"
	"sync"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first world")
	seeds     = flag.Uint64("seeds", 2, "how many worlds of each kind to draw")
)

// inferred are the invariants that rest on how many jobs a pod runs. That is inferred from noisy
// counts, so each may fail in one world of twenty. docs/wait-rule-figures.md gives their rates.
var inferred = map[Invariant]bool{HonestWait: true, KnowsPlain: true}

func TestTheInvariantsHoldInDrawnWorlds(t *testing.T) {
	var mu sync.Mutex
	breaches := map[Invariant][]string{}
	kinds := append([]Kind{Plain}, Widened...)
	t.Run("kinds", func(t *testing.T) {
		for i, kind := range kinds {
			t.Run(kind.Name, func(t *testing.T) {
				t.Parallel()
				for seed := range *seeds {
					// Each kind has its own seeds, so that few runs cover many workers.
					w := Draw(nil, kind, *firstSeed+uint64(i)**seeds+seed)
					got, err := Play(w)
					if err != nil {
						t.Fatal(err)
					}
					mu.Lock()
					for _, b := range got.Broken {
						breaches[b.Invariant] = append(breaches[b.Invariant], w.Name+": "+b.String())
					}
					mu.Unlock()
				}
			})
		}
	})
	for invariant, worlds := range breaches {
		if !inferred[invariant] || 20*len(worlds) > len(kinds)*int(*seeds) {
			t.Errorf("%q", worlds)
		}
	}
}
