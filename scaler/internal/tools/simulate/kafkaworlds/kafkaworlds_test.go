package kafkaworlds

import (
	"flag"
	"testing"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first world")
	seeds     = flag.Int("seeds", 1, "how many worlds of each kind to draw")
)

// `make bench-policy` compares the cost with tuned KEDA's. Here it is held against a pod for each partition.
func TestDrawnGroupsAreOnTimeAndNeverResizedInARebalance(t *testing.T) {
	for i, kind := range Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			for n := range *seeds {
				w := Draw(nil, kind, *firstSeed+uint64(n*len(Kinds)+i))
				got, err := Play(w)
				if err != nil {
					t.Fatal(err)
				}
				size := int32(w.partitions)
				fixed := w.play(simulate.KEDA{MinReplicas: size, MaxReplicas: size, PerWorker: 1, PollSeconds: 1}.Scaler(), false, never)
				if got.OnTime < simulate.EnoughOnTime || got.Started != len(w.messages) || got.MidRebalance+got.Unfed > 0 || got.PodSeconds > 0.9*fixed.PodSeconds {
					t.Errorf("%s: %+v, and at a fixed size %+v", w, got, fixed)
				}
			}
		})
	}
}
