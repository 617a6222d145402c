// Package simulate plays arrivals against a scaler, with modelled workers and
// readings, and measures the waits and the cost.
package simulate

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy"
)

const (
	// tailSeconds is how long a run goes on after the last arrival. While
	// messages wait it goes on for up to the target more.
	tailSeconds = 600
	// timelinePoints is about how many samples a timeline has.
	timelinePoints = 600
)

// Scenario is everything about a run but the scaler.
type Scenario struct {
	// Arrivals are seconds from the start, in order. There is at least one.
	Arrivals []float64
	// Bursts tells a tuned KEDA which of the arrivals recur, for its cron trigger.
	Bursts   Bursts
	Workload Workload
	Readings Readings
	// Target is the longest wait that is on time.
	Target time.Duration
	Seed   uint64

	// replacementSeconds is what removing a pod that may be busy costs the scaler.
	replacementSeconds float64
}

// UnderWeir adds the cost of giving pods time to finish. Weir deletes those that may be busy, and
// on a real node the replacement that the ReplicaSet made for each held a slot for 2.5 s.
func (s Scenario) UnderWeir() Scenario {
	s.replacementSeconds = 2.5
	return s
}

// Scaler is asked once a second, in order, for the number of replicas.
type Scaler func(second int, in policy.Observation) int32

// Result is what one run measured.
type Result struct {
	Messages int `json:"messages"`
	// Unstarted messages were still waiting at the end. They are late, and
	// count in the percentiles with their wait so far.
	Unstarted int `json:"unstarted"`
	// Dropped messages were lost to the queue's maximum length, and are not on time.
	Dropped     int         `json:"dropped,omitempty"`
	OnTimeShare float64     `json:"onTimeShare"`
	WaitSeconds Percentiles `json:"waitSeconds"`
	PodSeconds  float64     `json:"podSeconds"`
	// Cost is the time paid for over the time worked, so 1 is the limit.
	Cost         float64  `json:"cost"`
	PodStarts    int      `json:"podStarts"`
	PeakReplicas int      `json:"peakReplicas"`
	Timeline     []Sample `json:"-"`
}

// Percentiles summarise the waits.
type Percentiles struct {
	P50 float64 `json:"p50"`
	P95 float64 `json:"p95"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

// Sample is a stretch of a run, up to Second.
type Sample struct {
	Second            int
	ArrivalsPerSecond float64
	// Replicas is the most in the stretch, and WaitSeconds the longest wait that ended in it.
	Replicas    int
	WaitSeconds float64
}

// Truth is what has really happened up to some second, whatever the readings show.
type Truth struct {
	// These count from the start. A dropped message is started, and late.
	Arrived, Started, Late, Finished int
	// Running is the jobs under way, and OldestAge how long the front of the queue has waited.
	Running   int
	OldestAge float64
	// PodSeconds have been paid for.
	PodSeconds float64
}

// run is a scenario under way.
type run struct {
	*fleet
	sensor sensor
	// It lasts until end, and while messages wait up to the target more.
	end int
}

func (s Scenario) start(jobs []float64) *run {
	s.Workload.Concurrency = max(s.Workload.Concurrency, 1)
	end := int(s.Arrivals[len(s.Arrivals)-1]) + tailSeconds
	r := &run{
		fleet:  &fleet{workload: s.Workload, random: rand.New(rand.NewPCG(s.Seed, 4)), arrivals: s.Arrivals, jobs: jobs, target: s.Target.Seconds(), replacementSeconds: s.replacementSeconds, waits: make([]float32, 0, len(s.Arrivals))},
		sensor: sensor{Readings: s.Readings, random: rand.New(rand.NewPCG(s.Seed, 3)), past: make([]snapshot, 0, end+1)},
		end:    end,
	}
	for range s.Workload.Outsiders {
		r.offer(&pod{})
	}
	return r
}

// step plays one second, and reports false instead once the run is over.
func (r *run) step(second int, scaler Scaler) bool {
	if second > r.end && (r.waiting() == 0 || second > r.end+int(r.target)) {
		return false
	}
	r.advance(float64(second))
	r.scale(int(scaler(second, r.sensor.observe(r.fleet))))
	return true
}

// Run plays the scenario from zero replicas.
func Run(s Scenario, scaler Scaler) Result { return Watch(s, scaler, func(Truth) {}) }

// Watch is Run, and tells watch the truth after each second's decision.
func Watch(s Scenario, scaler Scaler, watch func(Truth)) Result {
	r := s.start(s.Workload.drawJobs(len(s.Arrivals), s.Seed))
	f := r.fleet
	result := Result{Messages: len(s.Arrivals)}
	stride := max(r.end/timelinePoints, 1)
	var most, arrived, started int
	for second := 0; r.step(second, scaler); second++ {
		watch(Truth{
			Arrived: f.arrived, Started: len(f.waits) + f.dropped, Late: f.late + f.dropped, Finished: len(f.waits) - len(f.running),
			Running: len(f.running), OldestAge: f.oldestAge(), PodSeconds: f.podSeconds,
		})
		most = max(most, len(f.pods))
		result.PeakReplicas = max(result.PeakReplicas, most)
		if second%stride == 0 {
			sample := Sample{Second: second, ArrivalsPerSecond: float64(f.arrived-arrived) / float64(stride), Replicas: most}
			if len(f.waits) > started {
				sample.WaitSeconds = float64(slices.Max(f.waits[started:]))
			}
			result.Timeline = append(result.Timeline, sample)
			most, arrived, started = 0, f.arrived, len(f.waits)
		}
	}
	result.measure(f)
	return result
}

func (f *fleet) onTimeShare() float64 { return float64(len(f.waits)-f.late) / float64(len(f.arrivals)) }

func (r *Result) measure(f *fleet) {
	r.OnTimeShare = f.onTimeShare()
	waits := f.waits
	for _, message := range f.unstarted() {
		waits = append(waits, float32(f.now-f.arrivals[message]))
		r.Unstarted++
	}
	slices.Sort(waits)
	rank := func(share float64) float64 {
		return math.Round(float64(waits[int(math.Ceil(share*float64(len(waits))))-1])*1000) / 1000
	}
	r.WaitSeconds = Percentiles{P50: rank(0.5), P95: rank(0.95), P99: rank(0.99), Max: rank(1)}
	r.PodSeconds, r.PodStarts, r.Dropped = math.Round(f.podSeconds), f.podStarts, f.dropped
	if f.jobSeconds > 0 {
		r.Cost = f.podSeconds * float64(f.workload.Concurrency) / f.jobSeconds
	}
}

// Weir scales by policy.Decide. Second 0 is start. Each decision is also passed
// to watch, unless that is nil.
func Weir(p policy.Policy, start time.Time, watch func(policy.Decision, policy.History)) Scaler {
	var history policy.History
	return func(second int, in policy.Observation) int32 {
		var decision policy.Decision
		decision, history = policy.Decide(p, history, in, start.Add(time.Duration(second)*time.Second))
		if watch != nil {
			watch(decision, history)
		}
		return decision.Replicas
	}
}
