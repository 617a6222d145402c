package autoscaler

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// surveyEvery spares the API server and the pods while a scale-down is held up.
	surveyEvery, longestSurveyGap = 2 * time.Second, 30 * time.Second
	// These bound the memory of lists and the sockets of probes, over all autoscalers.
	mostLists, mostProbes = 16, 64
	// A dry run that wants fewer replicas wants them for ever.
	dryRunSurveysPerSecond = 2
)

// surveyor looks at pods for every autoscaler.
type surveyor struct {
	*runtime.Options
	lists, probes *semaphore.Weighted
	dryRuns       *rate.Limiter
}

func newSurveyor(options *runtime.Options) *surveyor {
	return &surveyor{
		Options: options, lists: semaphore.NewWeighted(mostLists), probes: semaphore.NewWeighted(mostProbes),
		dryRuns: rate.NewLimiter(dryRunSurveysPerSecond, 1),
	}
}

// survey is one look at a workload's pods.
type survey struct {
	busy.Survey
	selector string
	// source is what told their states.
	source v1alpha1.BusySource
	// err is why there are no pods in it.
	err  error
	took time.Duration
}

// survey lists the pods, and probes them if there is a probe.
func (s *surveyor) survey(ctx context.Context, target workload.Target, selector string, probe *v1alpha1.BusyProbe) survey {
	began := s.Clock.Now()
	found := survey{selector: selector}
	found.Survey, found.err = s.list(ctx, target, selector)
	if found.err == nil && probe != nil && s.probes.Acquire(ctx, 1) == nil {
		busy.Probe(ctx, *probe, found.Pods)
		s.probes.Release(1)
	}
	found.took = s.Clock.Since(began)
	return found
}

func (s *surveyor) list(ctx context.Context, target workload.Target, selector string) (busy.Survey, error) {
	found := busy.Survey{Target: target}
	if err := s.lists.Acquire(ctx, 1); err != nil {
		return found, err
	}
	defer s.lists.Release(1)
	pods, err := busy.List(ctx, s.Cluster.Core, target, selector, s.Clock.Now())
	if err != nil {
		return found, err
	}
	if target.Kind == "Deployment" && slices.ContainsFunc(pods, busy.Pod.Deletable) {
		// A rollout's new ReplicaSet may have no pod yet. Without the right to look, the pods' owners must do.
		found.ReplicaSets, err = s.Targets.ActiveReplicaSets(ctx, target, selector)
		if err != nil && !busy.Refused(err) {
			return found, err
		}
	}
	found.Pods = pods
	return found, nil
}

// sourceOf returns the best way to tell idle pods that the spec and the readings offer.
func sourceOf(in observation) v1alpha1.BusySource {
	switch {
	case in.def.Spec.BusyProbe != nil:
		return v1alpha1.SourceProbe
	case in.Running.IsKnown():
		return v1alpha1.SourceHeartbeats
	case slices.ContainsFunc(in.readings, lacksWorkers):
		return v1alpha1.SourceCount
	case busy.ListJobs(in.readings):
		return v1alpha1.SourceRunningJobs
	}
	return v1alpha1.SourceChannels
}

func lacksWorkers(r reading.Reading) bool {
	return cannotTellWorkers(r) || r.Consumers.Or(0) > 0 && len(r.Workers) == 0
}

func cannotTellWorkers(r reading.Reading) bool {
	return !r.ListsWorkers || !r.IdleWorkers.IsKnown() && !r.ListsJobs
}

// fromWorkers reports whether a source is a broker's list of its consumers.
func fromWorkers(source v1alpha1.BusySource) bool {
	return source == v1alpha1.SourceChannels || source == v1alpha1.SourceRunningJobs
}

// listIsLate reports whether the list of workers is missing only for now: it has not come yet, or it was there before.
func listIsLate(readings []reading.Reading, before v1alpha1.BusySource) bool {
	if slices.ContainsFunc(readings, func(r reading.Reading) bool { return !r.ListsWorkers }) {
		return false
	}
	return fromWorkers(before) || !slices.ContainsFunc(readings, cannotTellWorkers)
}

// match sets the states of pods from the readings. It returns false if none of the broker's workers is one of them.
func match(source v1alpha1.BusySource, readings []reading.Reading, pods []busy.Pod) bool {
	switch {
	case source == v1alpha1.SourceHeartbeats:
		busy.MatchHeartbeats(readings, pods)
	case fromWorkers(source):
		return busy.MatchWorkers(readings, pods)
	}
	return true
}

// removableByCount keeps as many replicas as the messages in flight could occupy.
func removableByCount(in observation, wanted policy.Decision) reading.Value[int32] {
	inFlight, known := in.InFlight.Get()
	if !known {
		return reading.Value[int32]{}
	}
	concurrency, replicas := int64(wanted.Concurrency), int64(in.Replicas)
	occupied := min((inFlight-wanted.Parked+concurrency-1)/concurrency, replicas)
	return reading.Known(int32(replicas - occupied))
}

// stall puts the pods that have stopped consuming first.
func (s *survey) stall(in observation, wanted policy.Decision) {
	most := int32(len(s.Pods))
	if s.source == v1alpha1.SourceCount {
		// The old pods may be the ones that hold the messages, unless the fresh ones can account for all.
		most = removableByCount(in, wanted).Or(0)
	}
	s.Stall(wanted.StalledBefore, most, fromWorkers(s.source))
}

// removable is how many replicas the survey lets go. ByCount is what the messages in flight allow.
func (s *survey) removable(wanted policy.Decision, byCount reading.Value[int32]) reading.Value[int32] {
	none := reading.Known[int32](0)
	switch {
	case s.err != nil && busy.Refused(s.err) && (s.source == v1alpha1.SourceCount || fromWorkers(s.source)):
		return byCount
	case s.err != nil:
		return none
	case s.source == v1alpha1.SourceCount && !s.Deletes:
		return byCount
	}
	removable := s.Removable(wanted.Replicas)
	switch {
	case s.source == v1alpha1.SourceCount:
		return reading.Known(min(removable, byCount.Or(removable)))
	case fromWorkers(s.source) && wanted.Parked > 0 && (!s.Deletes || !s.RollingOut()):
		// A channel that holds parked messages looks busy.
		return reading.Known(max(removable, byCount.Or(0)))
	}
	return reading.Known(removable)
}
