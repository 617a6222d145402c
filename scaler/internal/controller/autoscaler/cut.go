package autoscaler

import (
	"context"
	"slices"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

// cut is a scale-down whose victims are chosen.
type cut struct {
	plan
	victims []busy.Pod
	// deletes means that Weir deletes the victims before it writes the size.
	deletes bool
	// spared is how many idle victims have taken a job since. They stay, and no other pod takes their place.
	spared int32
	// refused is the error of the write's dry run, and unmarked that of the marks.
	refused, unmarked error
	// idle says which victims were so when they were chosen.
	idle []bool
}

// rechecked returns the cut after a last look at its victims. The probe's was taken with the hold.
func (c cut) rechecked(source v1alpha1.BusySource, readings []reading.Reading) cut {
	match(source, readings, c.victims)
	for i, victim := range c.victims {
		if c.idle[i] && victim.State != busy.Idle {
			c.spared++
		}
	}
	return c
}

// prepare chooses the victims, and stores all that the next leader must know before anything is done to them.
func (d *scaleDown) prepare(term context.Context, in observation, plan plan, store recorder) error {
	s, to := *d.survey, plan.Decision.Replicas
	if s.err != nil && !busy.Refused(s.err) {
		return s.err
	}
	c := cut{plan: plan, victims: s.Victims(to)}
	// In a rollout the Deployment spreads a cut over its ReplicaSets, and would remove more pods.
	c.deletes = s.Deletes && (to == 0 || !s.RollingOut()) && slices.ContainsFunc(c.victims, busy.Pod.Deletable)
	for _, victim := range c.victims {
		c.idle = append(c.idle, victim.State == busy.Idle)
	}
	// Marks also steer a ReplicaSet that sees the new size before it sees the deletions.
	marking := to > 0 && s.Order() == busy.ByCost && len(c.victims) > 0 && (c.deletes || s.source != v1alpha1.SourceCount)
	if marking {
		d.marks.expect(s, in.now)
	}
	if err := store.save(in, plan.announced(in.now), d.memoryWith(d.deleter.intend(c, in)), recordBeforeDown); err != nil {
		return err
	}

	target, handle, probe, core := *in.target, in.handle, in.def.Spec.BusyProbe, d.Cluster.Core
	d.phase = preparing
	d.preparing = startTask(term, d.Wake, func(ctx context.Context) cut {
		if c.deletes {
			if c.refused = handle.DryRunScale(ctx, target, to); c.refused != nil {
				return c
			}
		}
		if marking {
			c.unmarked = busy.Mark(ctx, core, s.Pods, c.victims)
		}
		if probe != nil {
			busy.Hold(ctx, *probe, c.victims)
		}
		return c
	})
	return nil
}

// commit deletes the victims and writes the size. The plan in out is newer than the
// cut's, and the smaller step of the two is made. The record then only overstates it.
func (d *scaleDown) commit(term context.Context, in observation, out *outcome) error {
	c := *d.cut
	if c.refused != nil {
		return c.refused
	}
	if c.unmarked == nil || c.deletes {
		d.marks.failure = nil
	} else if d.marks.fail(c.unmarked, in.now) && d.survey.Removable(0) < in.Replicas {
		return errReplan
	}
	if out.Decision.Replicas < c.Decision.Replicas {
		out.Observation, out.Decision = c.Observation, c.Decision
	}
	to := out.Decision.Replicas
	victims := c.victims
	if to > c.Decision.Replicas {
		if !c.deletes && len(victims) > 0 && d.survey.source != v1alpha1.SourceCount {
			return errReplan // The marks are on too many pods.
		}
		var ok bool
		if victims, ok = c.fewerVictims(*d.survey, to); !ok {
			return errReplan
		}
	}
	if _, leading := d.Term(); !leading {
		return errOutdated
	}
	if c.deletes {
		if err := d.deleter.delete(term, d.Cluster.Core, in, victims, to); err != nil {
			return err
		}
	}
	if err := write(term, in, out); err != nil {
		return err
	}
	d.deleter.written(in, d.wanted, c.deletes, victims, d.survey.RollingOut())
	out.removed = victims
	return nil
}

// fewerVictims returns those for a smaller cut, and false if one that has taken a job would be among them.
func (c cut) fewerVictims(s survey, to int32) ([]busy.Pod, bool) {
	count := max(len(c.victims)-int(to-c.Decision.Replicas), 0)
	var victims []busy.Pod
	for i, victim := range c.victims {
		spared := c.idle[i] && victim.State != busy.Idle
		if len(victims) == count {
			break
		}
		if spared && s.Order() == busy.ByOrdinal {
			return nil, false
		}
		if !spared {
			victims = append(victims, victim)
		}
	}
	return victims, len(victims) == count
}
