package jobworlds

import (
	"flag"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first world")
	seeds     = flag.Uint64("seeds", 8, "how many worlds of each kind to draw")
)

// Only counters show every take, and a FIFO queue's groups must be found by trial. Elsewhere the worlds
// of a kind are judged together, and may be about as late as these seeds are. docs/jobs.md has figures from others.
func TestJobsMatchTheMessagesInDrawnWorlds(t *testing.T) {
	for _, kind := range Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			var all Outcome
			for seed := range *seeds {
				w := Draw(kind, *firstSeed+seed)
				got, err := Play(w)
				if err != nil {
					t.Fatal(err)
				}
				exact := kind.counters && kind.statsEvery == 0 && w.deaths == 0 && w.restartAt > loadLength
				if got.Left > 0 || got.JobsInPause > 0 || kind.counters && got.JobsPerMessage() > kind.MostJobs() || exact && got.Late > 0 {
					t.Errorf("%s: %+v", w, got)
				}
				all.Add(got)
			}
			mostLate := 0.03
			if kind.grouped {
				mostLate = 0.15
			}
			if all.JobsPerMessage() > kind.MostJobs() || all.LateShare() > mostLate {
				t.Errorf("together: %+v", all)
			}
		})
	}
}
