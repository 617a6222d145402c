package policy

import (
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/shared/reading"
)

// Starts counts started messages by their wait. Parts of one occur, since a wait is known only to within a reading.
type Starts struct {
	OnTime float64 `json:"onTime"`
	Late   float64 `json:"late"`
	// Unknown ones may have waited inside a worker.
	Unknown float64 `json:"unknown"`
}

// Plus returns the sum of two counts.
func (s Starts) Plus(more Starts) Starts {
	return Starts{s.OnTime + more.OnTime, s.Late + more.Late, s.Unknown + more.Unknown}
}

// All is the messages that started.
func (s Starts) All() float64 { return s.OnTime + s.Late + s.Unknown }

// Results is what the workload achieved, whoever set its size.
type Results struct {
	// Started and Arrived are the messages since the previous decision. Only the wait rule counts them.
	// Without a counter Arrived is inferred, and a value below zero takes back an earlier guess.
	Started Starts
	Arrived float64
	// BusyPods is how many pods' worth of jobs run now.
	BusyPods reading.Value[float64]
}

func resultsOf(p *Policy, in *Observation, known *learn.Estimates) (r Results) {
	w, f := &known.Worker, known.Flow
	running := in.Running
	if !running.IsKnown() && !known.JobsUnseen {
		running = in.InFlight
	}
	switch {
	case !in.Whole() || p.Queueless:
	case f != nil && (running.IsKnown() || w.Timed):
		r.BusyPods = reading.Known(f.Busy / w.Slots)
	case running.IsKnown():
		r.BusyPods = reading.Known(float64(running.Or(0)) / w.Slots)
	}
	if f == nil {
		return r
	}
	t := f.Lateness.Latest
	r.Arrived, r.Started.Late = f.Arrived, min(t.AtBest, t.Started)
	// Without counters the dates rest on a guessed job time, which can prove no message on time.
	if in.Completed.IsKnown() && !diagnose.HidesWaits(p, in, known) {
		r.Started.OnTime = max(t.Started-max(t.AtWorst, t.Late), 0)
		// A message that comes back may never have started: a removed pod can hold it until its last job ends.
		if w.Prefetched() > 0 || w.Slots > 1 && !w.Told.Slots {
			t.Started += f.Redelivered
		}
	}
	r.Started.Unknown = max(t.Started-r.Started.Late-r.Started.OnTime, 0)
	return r
}
