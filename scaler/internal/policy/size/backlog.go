package size

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// rateRecheck is how often a fading arrival rate is looked at again.
	rateRecheck = 5 * time.Second
	// shortestLull keeps a tiny idleAfter from voiding the rate between two polls.
	shortestLull = 10 * time.Second
	// rateGrace is how long a missing rate counts as failed. After that it is
	// one that the source cannot give, and the rule works without it.
	rateGrace = 15 * time.Minute
)

// backlogRule asks for one replica for each targetMessagesPerWorker messages.
func backlogRule(d *Demand, p *spec.Policy, in *observe.Observation, known *learn.Estimates, clock *step.Clock) {
	d.ArrivalsPerSecond = arrivalRate(p, in, known, d.IdleAfter, clock)
	d.VelocityMinimum = step.RoundUp(d.ArrivalsPerSecond.Or(0) * p.JobSeconds / float64(p.Concurrency()))
	if in.Unfinished() == 0 {
		d.Set(0, step.Idle, nothingQueued)
		return
	}
	want, current := countWorkers(d, p, in), int64(in.Replicas)
	if want != current && 10*max(want-current, current-want) <= current {
		d.Set(in.Replicas, step.Tolerance, "the backlog asks for %d, which is within 10%% of %d", want, current)
	}
}

// countWorkers adds the rule's own step, and returns its size before any bound.
func countWorkers(d *Demand, p *spec.Policy, in *observe.Observation) int64 {
	ready, inFlight, running, perWorker := in.Ready.Or(0), in.InFlight.Or(0), in.AcknowledgedJobs(), int64(p.PerWorker)
	want := (ready + inFlight + running + perWorker - 1) / perWorker
	switch workers, working, driver := workersByQueue(p, in, !p.ExcludeInFlight); {
	case workers > 0:
		if running > 0 && !p.ExcludeInFlight {
			workers += float64(running) / float64(perWorker)
			working = fmt.Sprintf("%s + %d running / %d a worker", working, running, perWorker)
		}
		want, d.Queue = int64(step.RoundUp(workers)), driver
		d.Set(step.Size(want), step.Backlog, "ceil(%s)", working)
	case p.ExcludeInFlight:
		want = (ready + perWorker - 1) / perWorker
		d.Set(step.Size(want), step.Backlog, "ceil(%d ready / %d a worker), with %d in flight left out", ready, perWorker, inFlight)
	case running > 0:
		d.Set(step.Size(want), step.Backlog, "ceil((%d ready + %d in flight + %d running) / %d a worker)", ready, inFlight, running, perWorker)
	default:
		d.Set(step.Size(want), step.Backlog, "ceil((%d ready + %d in flight) / %d a worker)", ready, inFlight, perWorker)
	}
	return want
}

// workersByQueue sums backlog / targetMessagesPerWorker over the queues that have such a target,
// where targets differ. It returns the arithmetic, and the queue with the largest part.
func workersByQueue(p *spec.Policy, in *observe.Observation, withInFlight bool) (workers float64, working, driver string) {
	if !p.TargetsDiffer() {
		return 0, "", ""
	}
	var terms []string
	largest := 0.0
	for _, q := range in.Queues {
		perWorker, messages := p.TargetOf(q.Name).PerWorker, max(q.Ready, 0)
		if withInFlight {
			messages += max(q.InFlight, 0)
		}
		if perWorker == 0 || messages <= 0 {
			continue
		}
		part := float64(messages) / float64(perWorker)
		workers += part
		if part > largest {
			largest, driver = part, q.Name
		}
		terms = append(terms, fmt.Sprintf("%d in %s / %d a worker", messages, q.Name, perWorker))
	}
	return workers, strings.Join(terms, " + "), driver
}

// arrivalRate is the rate that the observation gives, or else the counter's.
func arrivalRate(p *spec.Policy, in *observe.Observation, known *learn.Estimates, idleAfter time.Duration, clock *step.Clock) reading.Value[float64] {
	perMinute, given := in.ArrivalsPerMinute.Get()
	switch rate := known.ArrivalsPerSecond; {
	case given && in.Approximate && dormant(in, known, idleAfter, clock):
		return reading.Known(0.0)
	case given:
		return reading.Known(perMinute / 60)
	case !in.Arrived.IsKnown():
		return reading.Value[float64]{}
	case rate.Or(0) == 0:
		return rate
	case dormant(in, known, max(idleAfter, shortestLull), clock):
		return reading.Known(0.0)
	default:
		if p.JobSeconds > 0 {
			clock.RecheckIn(rateRecheck)
		}
		return rate
	}
}

// velocityHold keeps the replicas that the velocity minimum held before the arrival rate went missing.
type velocityHold struct {
	replicas      int32
	rateLostSince time.Time
}

func (v *velocityHold) hold(d *Demand, in *observe.Observation, known *learn.Estimates, clock *step.Clock) {
	clock.Track(&v.rateLostSince, !d.ArrivalsPerSecond.IsKnown())
	switch {
	case d.ArrivalsPerSecond.IsKnown():
		v.replicas = d.VelocityMinimum
	case v.replicas == 0, dormant(in, known, max(d.IdleAfter, shortestLull), clock), clock.Elapsed(v.rateLostSince, rateGrace):
		v.replicas = 0
	default:
		d.Raise(min(v.replicas, in.Replicas), step.PartialReading, "the arrival rate is missing, and last kept %s busy", step.Count(v.replicas, "replica"))
	}
}
