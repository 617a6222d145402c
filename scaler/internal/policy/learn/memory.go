// Package learn turns observations into estimates. It is the only step that remembers the workload.
// Times in a float are seconds, and a slot is room for one job.
package learn

import (
	"cmp"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

// rateMemory is the time constant of the backlog rule's arrival rate.
const rateMemory = 30 * time.Second

// Estimates is what is known of the workload beyond the latest observation.
type Estimates struct {
	Worker Worker
	// Flow is nil under the backlog rule, which learns nothing of it.
	Flow *Flow
	// Trusted means that the observation is complete enough to remove replicas on.
	Trusted bool
	// Each of these is the start of an unbroken state, and zero outside it.
	FreshSince, BlindSince, StillSince time.Time

	// ArrivalsPerSecond is the counter's recent rate.
	ArrivalsPerSecond reading.Value[float64]
	// WaitSeconds is how long the oldest waiting message has waited.
	WaitSeconds reading.Value[float64]
	// JobsUnseen means that jobs run with no message in flight, and that nothing else shows them.
	JobsUnseen bool
	// Parked is how many of the messages in flight are no work.
	Parked int64
	// ParkedMayWait means that they were not told apart for sure from messages that wait behind long jobs.
	ParkedMayWait bool

	Health Health
	// Starved caps the size while pods get no work beside a backlog.
	Starved Starved
	Jobs    Jobs
	Group   Group
}

// Memory is all that is remembered of a workload. Its copies share nothing that they change.
type Memory struct {
	// at and last are the time and the observation of the previous decision.
	at   time.Time
	last observe.Observation
	// resizedAt is when the replicas or the ready pods last changed.
	resizedAt time.Time

	freshSince, blindSince, stillSince time.Time
	// inFlightTold means that the broker has told that count, and acksEarly that it has told of early acknowledgement.
	inFlightTold, acksEarly bool

	arrivals   Rate
	polls      polls
	gaps       gaps
	sleep      sleep
	consuming  consuming
	processes  processes
	intake     intake
	starvation starvation
	health     health
	// These are large, and most workloads do without some. A decision changes only its own copy.
	flow  *flow
	group *group
	jobs  *jobs
}

// Observe takes in an observation, given that the last one held until now.
// It returns in with only the pods that consume counted as ready, and with what is told of a consumer made that of a pod.
func (m *Memory) Observe(p *spec.Policy, in observe.Observation, clock *step.Clock) (observe.Observation, Estimates) {
	now := clock.Now
	// A wait rule that takes over has not seen the jobs begin or the messages come, just as after a restart.
	if m.at.IsZero() || p.UsesWaitRule() && m.flow == nil {
		m.at, m.resizedAt, m.last = now, now, observe.Observation{Replicas: in.Replicas, ReadyReplicas: in.ReadyReplicas, Epoch: m.last.Epoch}
	}
	in = m.consuming.observe(&m.last, in, now)
	if in.Replicas != m.last.Replicas || in.ReadyPods() != m.last.ReadyPods() {
		m.resizedAt = now
	}
	s := newSpan(&m.last, &in, now.Sub(m.at).Seconds(), now.Sub(m.resizedAt).Seconds())
	in.Prefetch, in.Concurrency = m.processes.observe(&s)
	m.polls.observe(&s)
	m.gaps.observe(&s)
	if m.sleep.observe(&s) && m.intake.backlogFor+s.seconds >= s.settle() || s.redeployed {
		m.intake.measureAnew()
	}
	known := m.trust(&s, clock)

	// A broker can tell only while there are consumers.
	m.acksEarly = in.AcksEarly || m.acksEarly && (in.Consumers.Or(1) == 0 || !in.Whole())
	known.Worker = toldWorker(p, m.acksEarly)
	if p.UsesWaitRule() {
		m.flow = new(*cmp.Or(m.flow, &flow{}))
		m.intake.observe(&s, &m.flow.worker.Worker)
		known.Flow = m.flow.observe(p, s, &m.intake, known.Worker, clock)
		known.Worker = m.flow.worker.Worker
		known.Parked, known.ParkedMayWait = min(int64(m.intake.parked), in.InFlight.Or(0)), m.intake.mayWait
		known.WaitSeconds = known.Flow.waitSeconds(p, &in)
	} else {
		m.flow = nil
		m.intake.observe(&s, &known.Worker)
		known.ArrivalsPerSecond = m.arrivalRate(&s, now)
		known.WaitSeconds = in.OldestAgeSeconds
	}
	known.Worker.LongestJobSeconds = max(known.Worker.LongestJobSeconds, in.LongestJobSeconds.Or(0))
	known.JobsUnseen = known.Worker.Acks == AcksEarly && !p.Probed && !in.Running.IsKnown()
	if m.group != nil || in.Partitions.Count > 0 || in.Partitions.Rebalancing {
		m.group = new(*cmp.Or(m.group, &group{}))
		known.Group = m.group.observe(p, &s, clock)
	}
	known.Health = m.health.observe(&s, &known, m.intake.holds, clock)
	known.Health.Booting = m.consuming.booting
	if p.StartsJobs {
		m.jobs = new(*cmp.Or(m.jobs, &jobs{}))
		known.Jobs = m.jobs.observe(p, &s, clock)
	} else {
		known.Starved = m.starvation.observe(&s, &m.intake, p.UsesWaitRule(), clock)
	}

	m.at, m.last = now, in
	m.last.Signals, m.last.Queues, m.last.Jobs.Recent = nil, nil, nil // The caller may reuse the slices.
	return in, known
}

// trust follows since when the readings have been whole, missing, or empty and still.
func (m *Memory) trust(s *span, clock *step.Clock) Estimates {
	in := s.in
	// An in-flight count that the broker used to tell has failed. One that it never told is done without.
	m.inFlightTold = in.InFlight.IsKnown() || m.inFlightTold && in.Epoch == s.last.Epoch
	trusted := in.Whole() && (in.InFlight.IsKnown() || !m.inFlightTold)
	clock.Track(&m.blindSince, !in.Whole())
	clock.Track(&m.freshSince, trusted)
	if moved(s.last.Arrived, in.Arrived) || moved(s.last.Completed, in.Completed) {
		m.stillSince = time.Time{}
	}
	// Late rates are the only sign of messages that come and go between polls.
	flowing := in.Approximate && in.ArrivalsPerMinute.Or(0) > 0
	clock.Track(&m.stillSince, trusted && in.Unfinished() == 0 && in.Delayed.Or(0) == 0 && !flowing)
	return Estimates{Trusted: trusted, FreshSince: m.freshSince, BlindSince: m.blindSince, StillSince: m.stillSince}
}

func (m *Memory) arrivalRate(s *span, now time.Time) reading.Value[float64] {
	m.arrivals.Observe(s.arrived, rateMemory, now)
	if s.rise != 0 || s.completed.Or(0) > 0 {
		m.arrivals.Read(0, now)
	}
	return m.arrivals.PerSecond(now)
}

// Note takes in how the decision ended. Lateness at a limit or in a dry run is no reason for caution,
// since no reserve could have been larger. A dormant workload has no arrival rate.
func (m *Memory) Note(atLimit, dormant bool) {
	if f := m.flow; f != nil {
		f.lateness.excused = !f.waiting.all.Empty() && (f.lateness.excused || atLimit)
		f.dormant = dormant
	}
}
