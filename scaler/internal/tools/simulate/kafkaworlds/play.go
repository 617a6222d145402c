package kafkaworlds

import (
	"sort"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

const (
	// tailSeconds is how long a run goes on after the last arrival.
	tailSeconds = 600
	maxReplicas = 300
)

// Outcome is what one run measured.
type Outcome struct {
	// OnTime is the share of all messages that started within the target.
	OnTime        float64
	Started, Late int
	PodSeconds    float64
	Rebalances    int
	// MidRebalance counts the resizes during one, and Unfed the seconds with more pods than partitions.
	MidRebalance, Unfed int
}

// play ends early once hopeless says so.
func (w World) play(scaler simulate.Scaler, detailed bool, hopeless func(Outcome) bool) Outcome {
	g := newGroup(&w)
	for second := 0; second < int(w.messages[len(w.messages)-1].arrival)+tailSeconds && !hopeless(g.Outcome); second++ {
		now := float64(second)
		g.advance(second)
		in := g.observe(now, detailed)
		replicas := scaler(second, in)
		if in.Partitions.Rebalancing && replicas != in.Replicas {
			g.MidRebalance++
		}
		if int(replicas) > w.partitions {
			g.Unfed++
		}
		g.scale(int(replicas), now)
	}
	g.OnTime = float64(g.Started-g.Late) / float64(len(w.messages))
	return g.Outcome
}

func never(Outcome) bool { return false }

// Play runs the wait rule, which is told only the target and a maximum that is far off.
func Play(w World) (Outcome, error) {
	p, err := policy.New(v1alpha1.QueueAutoscalerSpec{MaxReplicas: maxReplicas, TargetWait: v1alpha1.NewDuration(w.targetWait())})
	if err != nil {
		return Outcome{}, err
	}
	return w.play(simulate.Weir(p, time.Unix(0, 0), nil), true, never), nil
}

// TuneKEDA finds, with hindsight, the cheapest settings that start 95% of the messages on time. It
// tries fixed sizes too, and caps all at the partitions, as KEDA does. It reports false if none does.
func TuneKEDA(w World) (best Outcome, found bool) {
	most := int32(w.partitions)
	var fixed []simulate.KEDA
	for size := most; size > 0; size-- {
		fixed = append(fixed, simulate.KEDA{MinReplicas: size, MaxReplicas: size, PerWorker: 1, PollSeconds: 1})
	}
	families := [][]simulate.KEDA{fixed}
	for _, least := range []int32{0, 1, max(most/8, 2), most / 3} {
		for _, window := range []int{0, 30, 60, 120, 300, 900} {
			var family []simulate.KEDA
			for lag := 0.5; lag < 3000; lag *= 1.4 {
				family = append(family, simulate.KEDA{MinReplicas: least, MaxReplicas: most, PerWorker: lag, WindowSeconds: window, CooldownSeconds: window, PollSeconds: 1})
			}
			families = append(families, family)
		}
	}
	tooLate := func(o Outcome) bool { return float64(o.Late) > (1-simulate.EnoughOnTime)*float64(len(w.messages)) }
	tooDear := func(o Outcome) bool { return found && o.PodSeconds >= best.PodSeconds }
	for _, family := range families {
		// A family runs from generous to mean, so the point where the target is lost can be searched for.
		sort.Search(len(family), func(i int) bool {
			got := w.play(family[i].Scaler(), false, func(o Outcome) bool { return tooLate(o) || tooDear(o) })
			if tooDear(got) {
				return tooLate(got)
			}
			if got.OnTime >= simulate.EnoughOnTime {
				best, found = got, true
			}
			return got.OnTime < simulate.EnoughOnTime
		})
	}
	return best, found
}
