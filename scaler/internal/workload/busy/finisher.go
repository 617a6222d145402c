package busy

import (
	"cmp"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// usualGrace is about what drainers wait for a pod, and few jobs outlast it.
	usualGrace = 10 * time.Minute
	// graceFactor is the room above the longest job seen, and above a period that was too short.
	graceFactor = 3
	// killSlack allows for the API's times, which are in whole seconds.
	killSlack = time.Second
	// redeliveryWithin covers the usual ack wait of 30 s, and the lag of a broker's counters.
	redeliveryWithin = 45 * time.Second
	// blockedAfter is longer than a controller takes to make a pod that it is free to make.
	blockedAfter = 10 * time.Second
)

// Grace returns how long a removed pod should get, unless its own period is longer.
func Grace(known v1alpha1.Termination, templateHash string, most time.Duration) time.Duration {
	if known.OnSIGTERM == v1alpha1.SIGTERMIgnored && known.TemplateHash == templateHash {
		return 0
	}
	return min(max(usualGrace, seconds(known.GraceSeconds)), most)
}

func seconds(count int64) time.Duration { return time.Duration(count) * time.Second }

// Work is what the queues show of a workload's jobs.
type Work struct {
	// Unfinished is the messages and jobs that could keep a pod running.
	Unfinished reading.Value[int64]
	// Redelivered is a counter. It is left unknown where it would say nothing of running jobs.
	Redelivered reading.Value[int64]
	// LongestJob is zero where none has been seen.
	LongestJob time.Duration
}

// Finisher learns from a workload's removed pods how much time the next ones should get.
type Finisher struct {
	// Known is to be stored. What its pointers point to never changes.
	Known v1alpha1.Termination

	deletedAt    time.Time
	replacements replacements
	// victims were deleted, and have yet to show so in the watch.
	victims map[types.UID]bool
	leaving map[types.UID]*leaving
	// suspect is a pod that failed on its way out, while its message may yet come back.
	suspect      *leaving
	blockedSince time.Time
}

// leaving is a pod on its way out.
type leaving struct {
	Lifecycle
	// redelivered is the counter when it was removed.
	redelivered reading.Value[int64]
	// spare means that it ran on with no job to keep it.
	spare bool
	// settled means that there is nothing more to learn from it.
	settled bool
}

// Deleted notes that victims have got so long to finish.
func (f *Finisher) Deleted(target workload.Target, victims []Pod, grace time.Duration, now time.Time) {
	f.followTemplate(target, now)
	f.deletedAt, f.Known.TemplateHash, f.Known.DeleteRefused = now, target.TemplateHash, false
	f.replacements.expected += len(victims)
	f.Chosen(victims)
	if f.victims == nil {
		f.victims = map[types.UID]bool{}
	}
	for _, pod := range victims {
		if pod.State > Starting {
			f.victims[pod.UID] = true
		}
		f.finishingUntil(now.Add(max(grace, OwnGrace(pod.Pod))))
	}
}

func (f *Finisher) finishingUntil(deadline time.Time) {
	deadline = deadline.Truncate(time.Second)
	if until := f.Known.FinishingUntil; until == nil || until.Time.Before(deadline.Add(-killSlack)) {
		f.Known.FinishingUntil = new(metav1.NewTime(deadline))
	}
}

// Watching reports whether Observe needs the workload's pods.
func (f *Finisher) Watching() bool { return f.Known.FinishingUntil != nil }

// LongestFinish returns the seconds of the longest job that a removed pod finished past its own grace period.
func (f *Finisher) LongestFinish() (longest reading.Value[float64]) {
	if f.Known.LongestFinishSeconds > 0 {
		longest = reading.Known(float64(f.Known.LongestFinishSeconds))
	}
	return longest
}

// BlocksGrowth reports whether the workload lacks pods while removed ones are still running.
func (f *Finisher) BlocksGrowth(now time.Time) bool {
	return !f.blockedSince.IsZero() && now.Sub(f.blockedSince) >= blockedAfter
}

// ObserveWork takes in what needs no pods: the template, the longest job and redeliveries.
func (f *Finisher) ObserveWork(target workload.Target, work Work, now time.Time) {
	known := &f.Known
	f.followTemplate(target, now)
	f.allowFor(work.LongestJob)
	switch pod := f.suspect; {
	case pod == nil:
	case work.Redelivered.Or(0) > pod.redelivered.Or(0):
		known.OnSIGTERM, f.suspect = v1alpha1.SIGTERMAbandonsJob, nil
	case now.Sub(pod.Ended) > redeliveryWithin:
		f.suspect = nil
	}
}

// followTemplate starts afresh with a new release, which may treat SIGTERM differently. Its jobs are likely as long as before.
func (f *Finisher) followTemplate(target workload.Target, now time.Time) {
	known := f.Known
	if known.TemplateHash == "" || known.TemplateHash == target.TemplateHash {
		return
	}
	f.Known = v1alpha1.Termination{
		TemplateHash: target.TemplateHash, TemplateSince: new(metav1.NewTime(now.Truncate(time.Second))),
		GraceSeconds: known.GraceSeconds, FinishingUntil: known.FinishingUntil, DeleteRefused: known.DeleteRefused,
	}
	f.suspect, f.victims = nil, nil
	for _, pod := range f.leaving {
		pod.settled = true
	}
}

// allowFor makes room for a job of this length, in whole minutes so that status seldom changes.
func (f *Finisher) allowFor(job time.Duration) {
	if grace := (graceFactor * job).Round(time.Minute); grace > usualGrace {
		f.Known.GraceSeconds = max(f.Known.GraceSeconds, int64(grace.Seconds()))
	}
}

// Observe takes in the workload's pods, and returns when to look again.
func (f *Finisher) Observe(target workload.Target, pods []Lifecycle, work Work, now time.Time) time.Duration {
	f.followTemplate(target, now)
	f.follow(target, pods, work, now)
	var running, killed []*leaving
	// lookAt are the times at which something changes with no change in the pods.
	var lookAt []time.Time
	for _, pod := range f.leaving {
		due := pod.deadline().Add(-killSlack)
		if now.Before(due) {
			f.finishingUntil(pod.deadline())
			lookAt = append(lookAt, due)
		} else if !pod.settled {
			killed = append(killed, pod)
		}
		if !pod.settled {
			running = append(running, pod)
		}
	}
	for _, pod := range running {
		// Late in its time, a reading that lags cannot hide a job that began just before SIGTERM.
		unfinished, known := work.Unfinished.Get()
		if known && unfinished < int64(len(running)) && now.Sub(pod.Deleted) >= pod.Grace/2 {
			pod.spare = true
		}
	}
	f.usedUp(killed, work)
	f.observeBlock(target, pods, now)

	for _, at := range []time.Time{f.deletedAt.Add(replacementsFor), f.blockedSince.Add(blockedAfter)} {
		if now.Before(at) {
			lookAt = append(lookAt, at)
		}
	}
	if len(lookAt) == 0 {
		f.Known.FinishingUntil, f.victims = nil, nil
		return 0
	}
	return slices.MinFunc(lookAt, time.Time.Compare).Sub(now)
}

// Unwatched takes in why there are no pods to observe. Unless they are about to come, it ends the wait once their time is up.
func (f *Finisher) Unwatched(err error, now time.Time) {
	if until := f.Known.FinishingUntil; until != nil && now.After(until.Time) && !errors.Is(err, kube.ErrSyncing) {
		*f = Finisher{Known: f.Known}
		f.Known.FinishingUntil = nil
	}
}

// follow brings leaving up to date, and learns from the pods that have ended.
func (f *Finisher) follow(target workload.Target, pods []Lifecycle, work Work, now time.Time) {
	before := f.leaving
	f.leaving = map[types.UID]*leaving{}
	for _, pod := range pods {
		followed := cmp.Or(before[pod.UID], f.leaving[pod.UID])
		delete(f.leaving, pod.UID)
		delete(before, pod.UID)
		// A period above its own was given by an earlier leader, or by the eviction guard.
		if followed == nil && !pod.Deleted.IsZero() && (f.victims[pod.UID] || pod.Grace > pod.OwnGrace) {
			// A pod that was still starting, or is of an earlier release, says nothing of what these workers do.
			starting := pod.Started.IsZero() || pod.Deleted.Before(pod.Started)
			since := f.Known.TemplateSince
			earlier := !f.victims[pod.UID] && since != nil && !pod.Deleted.After(since.Time)
			followed = &leaving{Lifecycle: pod, redelivered: work.Redelivered, settled: starting || earlier}
			f.Known.TemplateHash = target.TemplateHash
			delete(f.victims, pod.UID)
		}
		switch {
		case followed == nil:
		case pod.Ended.IsZero():
			f.leaving[pod.UID] = followed
		default:
			followed.Ended, followed.Failed = pod.Ended, pod.Failed
			f.ended(followed, work)
		}
	}
	for victim := range f.victims {
		if !slices.ContainsFunc(pods, func(pod Lifecycle) bool { return pod.UID == victim }) {
			// It ended before the watch began.
			f.Known.OnSIGTERM = cmp.Or(f.Known.OnSIGTERM, v1alpha1.SIGTERMExits)
			delete(f.victims, victim)
		}
	}
	for _, gone := range before {
		// It may have been deleted by force, which must not outweigh what was seen before.
		if f.Known.OnSIGTERM != v1alpha1.SIGTERMIgnored {
			gone.Ended = now
			f.ended(gone, work)
		}
	}
}

func (f *Finisher) ended(pod *leaving, work Work) {
	took := pod.Ended.Sub(pod.Deleted)
	switch known := &f.Known; {
	case pod.settled:
	case took >= pod.Grace-killSlack:
		pod.spare = pod.spare || work.Unfinished == reading.Known[int64](0)
		f.usedUp([]*leaving{pod}, work)
	default:
		if known.OnSIGTERM != v1alpha1.SIGTERMAbandonsJob {
			known.OnSIGTERM = v1alpha1.SIGTERMExits
		}
		if took > pod.OwnGrace {
			known.LongestFinishSeconds = max(known.LongestFinishSeconds, int64(took.Seconds()))
			f.allowFor(took)
		}
		if pod.Failed && pod.redelivered.IsKnown() {
			f.suspect = pod
		}
	}
}

// usedUp learns from pods that ran until they were killed. Either their jobs need more time, or they ignore SIGTERM.
func (f *Finisher) usedUp(pods []*leaving, work Work) {
	known := &f.Known
	for _, pod := range pods {
		pod.settled = true
		if known.OnSIGTERM == v1alpha1.SIGTERMIgnored {
			continue
		}
		known.KilledAfterSeconds = max(known.KilledAfterSeconds, int64(pod.Grace.Seconds()))
		// One job may be far longer than any before it. Several at once are not.
		unlikely := len(pods) > 1 && work.LongestJob > 0 && pod.Grace >= graceFactor*work.LongestJob
		if known.OnSIGTERM == "" && (pod.spare || unlikely) {
			known.OnSIGTERM, known.GraceSeconds = v1alpha1.SIGTERMIgnored, 0
		} else {
			f.allowFor(pod.Grace)
		}
	}
}

// observeBlock notes a StatefulSet, a Recreate rollout or a quota that makes no pod until a removed one has gone.
func (f *Finisher) observeBlock(target workload.Target, pods []Lifecycle, now time.Time) {
	var live int32
	for _, pod := range pods {
		if pod.Live() {
			live++
		}
	}
	lingering := slices.ContainsFunc(pods, func(pod Lifecycle) bool {
		return pod.Finishing() && pod.Grace > pod.OwnGrace && now.Before(pod.deadline().Add(-killSlack))
	})
	if !lingering || !target.WaitsForOldPods || live >= target.Replicas {
		f.blockedSince = time.Time{}
	} else if f.blockedSince.IsZero() {
		f.blockedSince = now
	}
}
