package worlds

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

// Invariant is something that must hold in every world.
type Invariant string

// The invariants.
const (
	Grows         Invariant = "grows while messages are late"
	HasWork       Invariant = "orders no pod without work"
	HonestWait    Invariant = "WaitTargetMet is not true while over 10% are late"
	HonestHealth  Invariant = "WorkersHealthy is not true while nothing finishes"
	KnowsPlain    Invariant = "neither is unknown for a plain worker"
	KeepsLearning Invariant = "a restart loses nothing"
)

// Breach is where an invariant did not hold.
type Breach struct {
	Invariant Invariant
	Second    int
	Detail    string
}

func (b Breach) String() string {
	return fmt.Sprintf("second %d breaks %q: %s", b.Second, b.Invariant, b.Detail)
}

// The invariants' terms, in seconds unless they say otherwise.
const (
	// stayPut is how long a size may stand beside a late backlog that does not shrink.
	stayPut = 1200
	// Lateness is taken over lateWindow, if fewestJudged messages started in it.
	lateWindow, fewestJudged = 300, 50
	// noticeWithin is how long a condition may lag the truth, readings being old.
	noticeWithin = 30
	// Nothing finishes if no job has for silence, and for silentJobs mean job times.
	silence, silentJobs = 300, 5
	// A plain worker can be seen once it has finished seenJobs jobs in seenAfter.
	seenJobs, seenAfter = 200, 900
)

// judge compares each second's decision with the truth.
type judge struct {
	*World
	in       policy.Observation
	decision policy.Decision

	truths []simulate.Truth
	// from is the first second that is judged.
	from int
	// Messages that were late before restartedAt are history to the new process.
	restartedAt int
	// Each of these is the last second at which its trouble was absent.
	movedAt, honestAt, finishedAt, knownAt int
	broken                                 []Breach
}

func (j *judge) require(holds bool, invariant Invariant, detail func() string) {
	if !holds && !slices.ContainsFunc(j.broken, func(b Breach) bool { return b.Invariant == invariant }) {
		j.broken = append(j.broken, Breach{Invariant: invariant, Second: len(j.truths) - 1, Detail: detail()})
	}
}

// ago is the truth so many seconds back.
func (j *judge) ago(seconds int) simulate.Truth { return j.truths[max(len(j.truths)-1-seconds, 0)] }

// atFirstSight is the truth as Weir took over, or as the present worker was rolled out. That may differ from the last one in any way.
func (j *judge) atFirstSight() simulate.Truth {
	if at := int(j.Workload.RolloutAt.Seconds()); at < len(j.truths) {
		return j.truths[max(at, j.from)]
	}
	return j.truths[j.from]
}

// lasted is for how long a trouble has been there, given when it last was not.
func (j *judge) lasted(absentAt *int, present bool) int {
	if !present {
		*absentAt = len(j.truths)
	}
	return len(j.truths) - *absentAt
}

func (j *judge) finding(condition string) policy.Finding {
	for _, f := range j.decision.Findings {
		if f.Condition == condition {
			return f
		}
	}
	return policy.Finding{Unknown: true}
}

func (j *judge) check(now simulate.Truth) {
	if j.truths = append(j.truths, now); len(j.truths) <= j.from {
		j.restartedAt, j.movedAt, j.honestAt, j.finishedAt, j.knownAt = j.from, j.from, j.from, j.from, j.from
		return
	}
	j.checkSize(now)
	j.checkConditions(now)
}

func (j *judge) checkSize(now simulate.Truth) {
	d, message := &j.decision, func() string { return j.decision.Message }
	atLimit := d.Replicas >= min(j.MaxReplicas, int32(j.in.MaxConsumers.Or(int64(j.MaxReplicas))))
	before := j.ago(stayPut)
	put := j.lasted(&j.movedAt, now.OldestAge > j.Target.Seconds() && d.Replicas <= j.in.Replicas && !atLimit)
	j.require(put < stayPut || now.Arrived-now.Started < before.Arrived-before.Started, Grows, message)

	// Arrivals are foreseen if as many came in the time that a new pod is good for.
	horizon := noticeWithin + int((j.Target + 2*max(j.Workload.PodStart, j.Workload.NodeStart)).Seconds())
	work := now.Arrived - j.ago(noticeWithin).Finished + now.Arrived - j.ago(horizon).Arrived + j.Workload.Parked
	if d.Forecast != nil {
		work += int(d.Forecast.Messages)
	}
	// The replica that warms up a new template is no guess.
	j.require(d.Replicas <= max(j.in.Replicas, int32(work)) || d.Reason == step.WarmUp, HasWork, message)
}

func (j *judge) checkConditions(now simulate.Truth) {
	wait, health := j.finding(v1alpha1.ConditionWaitTargetMet), j.finding(v1alpha1.ConditionWorkersHealthy)
	before := j.ago(min(lateWindow, len(j.truths)-j.restartedAt))
	started, late := now.Started-before.Started, now.Late-before.Late
	j.require(j.lasted(&j.honestAt, wait.OK && started >= fewestJudged && 10*late > started) <= noticeWithin, HonestWait,
		func() string { return fmt.Sprintf("%d of the last %d were late", late, started) })

	// One long job is no fault, so messages must be waiting too.
	silent := j.lasted(&j.finishedAt, now.Finished == j.ago(1).Finished && now.Arrived > now.Started)
	j.require(!health.OK || silent <= max(silence, int(silentJobs*j.Workload.Job.Seconds())), HonestHealth,
		func() string { return fmt.Sprintf("no job has finished for %d s", silent) })

	seen := j.in.Whole() && j.Readings.Throughput == "" && j.ago(seenAfter).Finished-j.atFirstSight().Finished >= seenJobs
	unknown := j.lasted(&j.knownAt, isPlain(&j.Workload) && seen && (wait.Unknown || health.Unknown))
	j.require(unknown <= noticeWithin, KnowsPlain, func() string { return fmt.Sprintf("%+v, %+v", wait, health) })
}

// isPlain reports whether every worker runs a message as it takes it, takes one whenever it has a free slot, and keeps its pace.
func isPlain(w *simulate.Workload) bool {
	takes := w.Prefetch == 0 && w.Parked == 0 && w.Batch == 0 && w.RampUp == 0 && w.StopAt == 0 && w.MaxConsumers == 0
	return takes && w.HangFor == 0 && w.Bottleneck == 0 && w.ShiftAt == 0 && w.Drift == 0 && w.WarmUp == 0
}

func (j *judge) checkRestart(before, after *v1alpha1.Learned) {
	j.restartedAt = len(j.truths)
	was, _ := json.Marshal(before)
	is, _ := json.Marshal(after)
	j.require(string(was) == string(is), KeepsLearning, func() string { return fmt.Sprintf("%s became %s", was, is) })
}
