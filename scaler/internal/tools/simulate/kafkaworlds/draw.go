// Package kafkaworlds draws consumer groups from a seed, and plays them under Weir and under a model of KEDA.
package kafkaworlds

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sort"
	"time"

	"github.com/weirscale/weir/scaler/internal/tools/simulate/worlds"
)

// Kind is one way in which groups differ.
type Kind struct {
	Name string
	// cooperative groups pause only the partitions that move. The others all wait for the longest running job.
	cooperative bool
	// commitEvery is the seconds between commits, or 0 for one after each job.
	commitEvery int
	// skewed partitions get from a third to three times an even share.
	skewed        bool
	membersPerPod int
}

// Kinds are all that are drawn.
var Kinds = []Kind{
	{Name: "Eager rebalances", membersPerPod: 1},
	{Name: "Cooperative rebalances", cooperative: true, membersPerPod: 1},
	{Name: "A commit every 5 s", commitEvery: 5, membersPerPod: 1},
	{Name: "Uneven partitions", skewed: true, membersPerPod: 1},
	{Name: "Three members a pod", membersPerPod: 3},
}

type message struct {
	arrival, job float64
	partition    int
}

// World is a topic, its messages and the group that reads them.
type World struct {
	Kind
	name       string
	partitions int
	messages   []message
	// These are seconds. A rebalance takes syncTime once the running jobs have ended.
	podStart, target, syncTime float64
}

func (w World) String() string { return w.name }

// Draw takes its arrivals, its pods' start and its target from a plain world. At the
// peak, the jobs keep the hottest partition's own member from a fifth to four fifths busy.
func Draw(traces worlds.Traces, kind Kind, seed uint64) World {
	random := rand.New(rand.NewPCG(seed, 11))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	for {
		plain := worlds.Draw(traces, worlds.Plain, random.Uint64())
		w := World{
			Kind: kind, partitions: []int{6, 8, 12, 16, 24, 32, 48}[random.IntN(7)],
			podStart: plain.Workload.PodStart.Seconds(), target: plain.Target.Seconds(), syncTime: between(2, 8),
		}
		var total, hottest float64
		bounds := make([]float64, w.partitions)
		for i := range bounds {
			weight := between(1.0/3, 3)
			if !kind.skewed {
				weight = 1
			}
			total, hottest = total+weight, max(hottest, weight)
			bounds[i] = total
		}
		job := between(0.2, 0.8) * total / hottest / peakRate(plain.Arrivals, w.target)
		// No size keeps a target that is only a few jobs or rebalances long.
		if job < 0.05 || job > w.target/8 || w.syncTime > w.target/3 {
			continue
		}
		const sigma = 0.5
		for _, at := range plain.Arrivals {
			w.messages = append(w.messages, message{at, job * math.Exp(sigma*random.NormFloat64()-sigma*sigma/2), sort.SearchFloat64s(bounds, total*random.Float64())})
		}
		w.name = fmt.Sprintf("%s, seed %d: %d partitions, %d messages, job %.2gs, start %.0fs, target %.0fs", kind.Name, seed, w.partitions, len(w.messages), job, w.podStart, w.target)
		return w
	}
}

// peakRate is the most arrivals a second over any span of so many seconds.
func peakRate(arrivals []float64, span float64) float64 {
	most, first := 0, 0
	for i, at := range arrivals {
		for arrivals[first] < at-span {
			first++
		}
		most = max(most, i-first+1)
	}
	return float64(most) / span
}

func (w World) targetWait() time.Duration { return time.Duration(w.target) * time.Second }
