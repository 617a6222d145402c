package jobworlds

import (
	"flag"
	"math"
	"slices"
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

// On a busy node the pods start in any order, and a Job's status tells late and out of turn that it runs or has ended.
func TestOneGroupWastesFewJobsHoweverThePodsStart(t *testing.T) {
	fifo := Kinds[slices.IndexFunc(Kinds, func(k Kind) bool { return k.grouped })]
	for seed := range 50 * *seeds {
		random, between := seeded(*firstSeed+seed, 3)
		w := World{
			Kind: fifo, Seed: *firstSeed + seed, load: "one burst", groups: 1,
			schedule: between(0.2, 10), boot: between(0.1, 1), jitter: 0.9, statusLag: between(1, 8),
			jobTime: between(2, 10), patience: between(1, 4), pauseAt: math.Inf(1), restartAt: math.Inf(1),
		}
		for count, gap := 10*(1+random.IntN(3)), between(0.001, 0.1); len(w.arrivals) < count; {
			w.arrivals = append(w.arrivals, 5+gap*float64(len(w.arrivals)))
		}
		got, err := Play(w)
		if err != nil || got.Left > 0 || got.JobsPerMessage() > w.MostJobs() {
			t.Errorf("%s: %+v, %v", w, got, err)
		}
	}
}

// A Job too many waits for ever. After a restart, late counters still have takes to show that came before it.
func TestABurstGetsOneJobAMessageWheneverTheScalerRestarts(t *testing.T) {
	for _, kind := range Kinds {
		if !kind.counters {
			continue
		}
		for seed := range 50 * *seeds {
			_, between := seeded(*firstSeed+seed, 4)
			w := World{
				Kind: kind, Seed: *firstSeed + seed, load: "one burst", maxReplicas: int32(between(2, 20)),
				schedule: between(0.5, 5), boot: between(0.1, 2), jitter: 0.5, statusLag: between(1, 4),
				jobTime: between(1, 10), patience: math.Inf(1), pauseAt: math.Inf(1), restartAt: between(10, 30),
			}
			w.arrivals = slices.Repeat([]float64{between(5, 10)}, int(between(5, 60)))
			got, err := Play(w)
			if err != nil || got.Left > 0 || got.Jobs != got.Deliveries {
				t.Errorf("%s: %+v, %v", w, got, err)
			}
		}
	}
}

// The first pause comes after at most two Jobs a message, since arrivals may have hidden what the first ones took.
func TestWorkersThatTakeNothingAreTriedOneAtATime(t *testing.T) {
	// Ten minutes have five pauses. A Job whose end shows late gets a second beside it.
	const trials = 2 * 5
	for _, kind := range Kinds {
		for seed := range 5 * *seeds {
			_, between := seeded(*firstSeed+seed, 5)
			w := World{
				Kind: kind, Seed: *firstSeed + seed, load: "one burst", groups: 5, misdirected: true,
				schedule: between(0.2, 10), boot: between(0.1, 1), jitter: 0.9, statusLag: between(1, 8), busyNode: true,
				patience: between(0.1, 4), pauseAt: math.Inf(1), restartAt: math.Inf(1),
			}
			for count, gap := int(between(5, 40)), between(0.001, 0.1); len(w.arrivals) < count; {
				w.arrivals = append(w.arrivals, 4.5+gap*float64(len(w.arrivals)))
			}
			if got, err := Play(w); err != nil || got.Jobs > 2*len(w.arrivals)+trials {
				t.Errorf("%s: %+v, %v", w, got, err)
			}
		}
	}
}
