package autoscaler

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

// phase is how far a scale-down has come.
//
//	resting → surveying → surveyed → preparing → prepared → resting
//	              ↑          ↓
//	              └────── waiting
//
// Each arrow is one reconcile, which decides afresh. So a reading, an edit or another
// owner that no longer calls for the scale-down ends it in any phase.
type phase int

const (
	resting phase = iota
	// surveying: the pods are being listed and probed.
	surveying
	// surveyed: the survey is new, and may pick victims.
	surveyed
	// waiting: busy pods hold the scale-down up. The survey is too old to pick victims.
	waiting
	// preparing: the change is recorded, and the victims are being marked and asked to hold.
	preparing
	// prepared: the victims are to be deleted and the size written.
	prepared
)

// scaleDown takes a target from a decision to shrink to the write.
type scaleDown struct {
	*runtime.Instance
	surveyor *surveyor

	phase phase
	// from is the size that the survey and the cut are for.
	from int32
	// wanted is the size if no pod were busy.
	wanted int32
	// heldByCount means that the messages in flight keep every replica, and nothing tells which pods have them.
	heldByCount bool
	survey      *survey
	nextSurvey  time.Time
	// cut is large, and only a prepared scale-down has one.
	cut *cut

	surveying *task[survey]
	preparing *task[cut]
	holding   *task[struct{}]

	protection protection
	marks      marks
	deleter    deleter
}

// rest drops the scale-down that is under way, if any.
func (d *scaleDown) rest() {
	d.surveying.stop()
	d.preparing.stop()
	d.phase, d.survey, d.cut, d.surveying = resting, nil, nil, nil
}

// close is for an autoscaler that is leaving its target.
func (d *scaleDown) close() {
	d.rest()
	d.preparing.wait()
	d.marks.restoreNow(d.Instance, d.surveyor)
}

// removable returns how many replicas can go without cutting a job short, given a
// decision that knows nothing of pods. It is unknown until they have been looked at.
func (d *scaleDown) removable(in observation, wanted policy.Decision) reading.Value[int32] {
	if d.from != in.Replicas {
		d.rest()
	}
	d.from, d.wanted = in.Replicas, wanted.Replicas
	d.collect(in, wanted)

	source, byCount := sourceOf(in), removableByCount(in, wanted)
	none := reading.Known[int32](0)
	d.heldByCount = source == v1alpha1.SourceCount && byCount == none
	if source == v1alpha1.SourceCount {
		if !listIsLate(in.readings, d.protection.source) {
			d.protection.counted()
		} else if in.InFlight != reading.Known[int64](0) {
			return none
		}
	}
	switch {
	case d.heldByCount:
		return none
	case d.survey == nil:
		return reading.Value[int32]{}
	case d.phase == prepared && d.cut.spared > 0:
		return reading.Known(max(d.from-d.cut.Decision.Replicas-d.cut.spared, 0))
	case d.marks.failed(in.now) && !d.survey.Deletes && d.survey.Removable(0) < in.Replicas:
		return none
	}
	removable := d.survey.removable(wanted, byCount)
	if unwritten := d.deleter.unwritten; unwritten != nil {
		// The rest of a larger cut can have time to finish once this much is written.
		owed := unwritten.From - unwritten.To
		return reading.Known(min(removable.Or(owed), owed))
	}
	return removable
}

// collect moves on from a phase whose task has ended.
func (d *scaleDown) collect(in observation, wanted policy.Decision) {
	switch d.phase {
	case surveying:
		if found, done := d.surveying.result(); done {
			d.takeSurvey(in, found)
			d.survey.stall(in, wanted)
		}
	case preparing:
		if ready, done := d.preparing.result(); done {
			d.phase, d.cut = prepared, new(ready.rechecked(d.survey.source, in.readings))
		}
	case resting, surveyed, waiting, prepared:
	}
}

func (d *scaleDown) startSurvey(term context.Context, in observation) {
	d.phase = surveying
	target, probe := *in.target, in.def.Spec.BusyProbe
	if sourceOf(in) == v1alpha1.SourceCount && !target.CountsDeletedPods() {
		// Weir could do nothing with its pods.
		d.surveying = startTask(term, d.Wake, func(context.Context) survey { return survey{Survey: busy.Survey{Target: target}} })
		return
	}
	selector, err := in.handle.PodSelector(term)
	d.surveying = startTask(term, d.Wake, func(ctx context.Context) survey {
		if err != nil {
			return survey{Survey: busy.Survey{Target: target}, err: err}
		}
		return d.surveyor.survey(ctx, target, selector, probe)
	})
}

func (d *scaleDown) takeSurvey(in observation, found survey) {
	found.source = sourceOf(in)
	matched := found.err != nil || match(found.source, in.readings, found.Pods)
	if !matched {
		found.source = v1alpha1.SourceCount
	}
	found.Deletes = d.deleter.mayDelete(&found, in, d.from-d.wanted)
	for i := range found.Pods {
		// These are the replacements of deleted pods, and the write is to take them before they start.
		if pod := &found.Pods[i]; d.deleter.unwritten != nil && pod.Status.Phase == corev1.PodPending {
			pod.State = busy.NotStarted
		}
	}
	if found.source != v1alpha1.SourceCount || !listIsLate(in.readings, d.protection.source) || !matched {
		d.protection.surveyed(&found, matched)
	}
	// A slow survey is repeated less often, but one that met a pause or a step of the clock holds nothing up for minutes.
	wait := min(max(surveyEvery, 4*found.took), longestSurveyGap)
	if in.def.Spec.DryRun {
		wait = max(wait, d.surveyor.dryRuns.ReserveN(in.now, 1).DelayFrom(in.now))
	}
	d.phase, d.survey, d.nextSurvey = surveyed, &found, in.now.Add(wait)
}

// wait is for a scale-down that is wanted and cannot be made now. It returns when to look again.
func (d *scaleDown) wait(term context.Context, in observation, held bool) time.Duration {
	switch d.phase {
	case resting:
		if in.def.Spec.DryRun && !held {
			d.startSurvey(term, in)
		}
		return 0
	case surveying:
		return 0
	case surveyed:
		if held {
			d.drain(term, in)
		}
	case preparing, prepared:
		d.preparing.stop()
		d.nextSurvey = in.now
	case waiting:
	}
	d.phase = waiting
	if in.now.Before(d.nextSurvey) {
		return d.nextSurvey.Sub(in.now)
	}
	if d.heldByCount {
		d.rest() // Another look at the pods could change nothing.
		return 0
	}
	d.startSurvey(term, in)
	return 0
}

// drain asks the pods that would go to take nothing new, so that they fall idle.
// The request lapses by itself, so it is repeated at each survey.
func (d *scaleDown) drain(term context.Context, in observation) {
	probe, s := in.def.Spec.BusyProbe, d.survey
	if probe == nil || probe.Metric != "" || in.def.Spec.DryRun || s.Order() == busy.Unchosen || s.RollingOut() || d.marks.failed(in.now) && !s.Deletes {
		return
	}
	// The last pod must go on taking messages for as long as it is there.
	victims := s.Victims(max(d.wanted, 1))
	d.holding.result()
	d.holding = startTask(term, func() {}, func(ctx context.Context) struct{} {
		busy.Hold(ctx, *probe, victims)
		return struct{}{}
	})
}

// advance takes the next step of a plan that shrinks. It returns errPending until the size is written.
func (d *scaleDown) advance(term context.Context, in observation, out *outcome, store recorder) error {
	switch d.phase {
	case resting, waiting:
		d.startSurvey(term, in)
	case surveyed:
		if err := d.prepare(term, in, out.plan, store); err != nil {
			d.phase = waiting
			return err
		}
	case prepared:
		defer d.rest()
		return d.commit(term, in, out)
	case surveying, preparing:
	}
	return errPending
}

// memory returns what is to be stored of scale-downs.
func (d *scaleDown) memory() memory { return d.memoryWith(d.deleter.unwritten) }

func (d *scaleDown) memoryWith(unwritten *v1alpha1.UnwrittenScaleDown) memory {
	removal := v1alpha1.Removal{BusySource: d.protection.proven(), Unwritten: unwritten, Termination: d.deleter.Known}
	m := memory{marked: d.marks.pending()}
	if removal != (v1alpha1.Removal{}) {
		m.removal = new(removal)
	}
	return m
}

// memory is the part of status that a scale-down needs after a restart.
type memory struct {
	marked  bool
	removal *v1alpha1.Removal
}

// resume starts from what the last leader stored.
func (d *scaleDown) resume(stored *v1alpha1.QueueAutoscalerStatus, def *definition, now time.Time) {
	if removal := stored.Removal; removal != nil {
		d.deleter.Known, d.deleter.unwritten = removal.Termination, removal.Unwritten
		d.protection = protection{source: removal.BusySource}
		if stored.ObservedGeneration != def.Generation {
			d.protection.specChanged(def)
		}
	}
	if last := stored.LastScaleTime; stored.PodsMarked || last != nil && now.Sub(last.Time) < markLifetime {
		d.marks.restoreAt = now.Add(restoreAfter) // The last leader may have left marks.
	}
}
