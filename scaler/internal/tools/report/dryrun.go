package report

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/tools/simulate"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/trace"
)

// Simulated is what Weir did in the simulator, with a dry run's arrivals and the worker that it learned.
type Simulated struct {
	// Hours is how much of the period was a dry run, and RealPodHours what the scaler in charge took in it.
	Hours        float64 `json:"hours"`
	RealPodHours float64 `json:"realPodHours"`
	OnTimeShare  float64 `json:"onTimeShare"`
	PodHours     float64 `json:"podHours"`
	// Problem is why there are no figures.
	Problem string `json:"problem,omitempty"`
}

// simulateWeir returns nil if no part of the timeline was a dry run.
func simulateWeir(t timeline) *Simulated {
	var s Simulated
	var arrivals trace.Trace
	podSeconds, seconds := t.growth("pod_seconds_total"), t.Step.Seconds()
	for i, messages := range t.growth("dry_run_messages_arrived_total") {
		if !math.IsNaN(messages + podSeconds[i]) {
			arrivals = append(arrivals, trace.Interval{Start: float64(len(arrivals)) * seconds, Length: seconds, Messages: messages})
			s.Hours, s.RealPodHours = s.Hours+t.Step.Hours(), s.RealPodHours+podSeconds[i]/time.Hour.Seconds()
		}
	}
	if len(arrivals) == 0 {
		return nil
	}
	if err := s.play(t, arrivals); err != nil {
		s.Problem = err.Error()
	}
	return &s
}

func (s *Simulated) play(t timeline, arrivals trace.Trace) error {
	const seed = 1
	told := func(parameter string) float64 { return t.latest("dry_run_model", "parameter", parameter) }
	duration := func(parameter string) time.Duration { return time.Duration(told(parameter) * float64(time.Second)) }
	scenario := simulate.Scenario{Target: duration("target_wait_seconds"), Seed: seed, Workload: simulate.Workload{
		Job: duration("job_seconds"), Sigma: 0.5, PodStart: duration("pod_start_seconds"),
		Concurrency: int(math.Round(cmp.Or(told("concurrency"), 1))), Prefetch: int(told("prefetch")), AcksEarly: told("acknowledges_early") > 0,
	}}
	spec := v1alpha1.QueueAutoscalerSpec{
		TargetWait: v1alpha1.NewDuration(scenario.Target), MinReplicas: int32(t.latest("min_replicas")), MaxReplicas: int32(t.latest("max_replicas")),
	}
	switch {
	case scenario.Workload.Job <= 0:
		return errors.New("no job time has been learned: that needs a broker that counts completions, or secondsToProcessOneJob")
	case scenario.Workload.PodStart <= 0:
		return errors.New("no pod has been seen to start")
	case spec.MaxReplicas > simulate.MaxReplicas:
		return fmt.Errorf("a run models at most %d replicas", simulate.MaxReplicas)
	}
	p, err := policy.New(spec)
	if err != nil {
		return err
	}
	if scenario.Arrivals, err = arrivals.Arrivals(1, seed); err != nil {
		return err
	}

	// The run ends at its own time, so the minimum is paid for the dry run's length and no longer.
	end, idleSeconds := int(s.Hours*time.Hour.Seconds()), 0.0
	weir := simulate.Weir(p, t.Start, nil)
	result := simulate.Run(scenario.UnderWeir(), func(second int, in policy.Observation) int32 {
		idleSeconds = float64(end - second)
		return weir(second, in)
	})
	s.OnTimeShare, s.PodHours = result.OnTimeShare, (result.PodSeconds+idleSeconds*float64(spec.MinReplicas))/time.Hour.Seconds()
	return nil
}
