package simulate

import (
	"math"
	"slices"
	"sort"
)

// EnoughOnTime is the share of messages that must start within the target.
const EnoughOnTime = 0.95

// The choices of a tuned KEDA: messages a slot, and seconds of window.
var (
	perSlotChoices = []float64{0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 5, 7, 10, 15, 20, 50, 100}
	windowChoices  = []int{0, 30, 60, 120, 300, 900}
)

// tuned is some settings and what they gave.
type tuned struct {
	KEDA
	// onTime is the share on time, or EnoughOnTime if it was more.
	onTime, podSeconds float64
}

// beats prefers the cheaper of two that keep the target, and else the one that comes closer.
func (t tuned) beats(other tuned) bool {
	return t.onTime > other.onTime || t.onTime == other.onTime && t.podSeconds < other.podSeconds
}

// TuneKEDA finds, with hindsight, the cheapest settings that start 95% of the
// scenario's messages on time. If none does, it gives those that come closest.
func TuneKEDA(s Scenario, minReplicas, maxReplicas int32) (KEDA, Result) {
	jobs, best := s.Workload.drawJobs(len(s.Arrivals), s.Seed), tuned{onTime: -1}
	for _, family := range kedaFamilies(s, minReplicas, maxReplicas) {
		// A family runs from generous to mean, so the point where the target is lost can be searched for.
		sort.Search(len(family), func(i int) bool {
			t, tooMean := try(s.start(jobs), family[i], best)
			if t.beats(best) {
				best = t
			}
			return tooMean
		})
	}
	return best.KEDA, Run(s, best.Scaler())
}

// try plays some settings, and gives up as soon as they cannot beat best.
func try(r *run, k KEDA, best tuned) (t tuned, tooMean bool) {
	scaler := k.Scaler()
	for second := 0; r.step(second, scaler); second++ {
		if 1-float64(r.late+r.dropped)/float64(len(r.arrivals)) < best.onTime {
			return tuned{onTime: -1}, true
		}
		if best.onTime == EnoughOnTime && r.podSeconds > best.podSeconds {
			return tuned{onTime: -1}, false
		}
	}
	return tuned{KEDA: k, onTime: min(r.onTimeShare(), EnoughOnTime), podSeconds: r.podSeconds}, r.onTimeShare() < EnoughOnTime
}

// kedaFamilies lists the choices. Those of a family differ in one setting.
func kedaFamilies(s Scenario, minReplicas, maxReplicas int32) [][]KEDA {
	slots := float64(max(s.Workload.Concurrency, 1))
	load := float64(len(s.Arrivals)) * s.Workload.Job.Seconds() / slots / max(s.Arrivals[len(s.Arrivals)-1], 1)
	within := func(replicas float64) int32 {
		return int32(min(max(math.Ceil(replicas), float64(minReplicas)), float64(maxReplicas)))
	}
	var fixed []KEDA
	for size := maxReplicas; size >= max(minReplicas, 1); size-- {
		fixed = append(fixed, KEDA{MinReplicas: size, MaxReplicas: size, PerWorker: 1, PollSeconds: 1})
	}
	crons := []Cron{{}}
	if b := s.Bursts; b.Every > 0 {
		needed := float64(b.Messages) / slots / (1 + s.Target.Seconds()/s.Workload.Job.Seconds())
		for _, share := range []float64{0.9, 1, 1.1, 1.25} {
			crons = append(crons, Cron{
				Every: int(b.Every.Seconds()), Before: int(s.Workload.PodStart.Seconds()),
				After: int((s.Target + b.Late).Seconds()), Replicas: within(share * needed),
			})
		}
	}
	families := [][]KEDA{fixed}
	for _, least := range slices.Compact([]int32{minReplicas, within(load), within(2 * load)}) {
		for _, window := range windowChoices {
			for _, cron := range crons {
				for _, readyOnly := range []bool{false, true} {
					var family []KEDA
					for _, perSlot := range perSlotChoices {
						family = append(family, KEDA{
							MinReplicas: least, MaxReplicas: maxReplicas, PerWorker: perSlot * slots,
							WindowSeconds: window, CooldownSeconds: window, PollSeconds: 1, ReadyOnly: readyOnly, Cron: cron,
						})
					}
					families = append(families, family)
				}
			}
		}
	}
	return families
}
