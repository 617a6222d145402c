package limit

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// writeAllowance is longer than the time from announcing a change to making it.
// Such a change is stored as that much later, or a new leader's window would end
// early. Restore brings it back to the new leader's start.
const writeAllowance = 30 * time.Second

// Record returns what the limits need after a restart.
func (m *Memory) Record(p *spec.Policy, now time.Time) v1alpha1.Record {
	var record v1alpha1.Record
	recent := m.changes
	if pending := m.announced; !pending.at.IsZero() {
		pending.at = pending.at.Add(writeAllowance)
		recent = recent.with(pending)
	}
	if at := step.Later(m.lastScale, m.announced.at); !at.IsZero() {
		record.LastScaleTime = wholeSecond(at)
	}
	if p.MaxDisruption.Set || p.MaxScaleDown.Set || p.MaxScaleUp.Set {
		for _, c := range recent.after(now.Add(-max(p.DisruptionWindow, p.ScaleUpWindow))) {
			record.RecentChanges = append(record.RecentChanges, v1alpha1.ScaleChange{
				Time: metav1.NewMicroTime(c.at.Truncate(time.Microsecond)), From: c.from, To: c.to, Undone: c.undone,
			})
		}
	}
	// A short block is not worth a write: forgetting it only spares pods longer.
	if !m.blockedSince.IsZero() && now.Sub(m.blockedSince) >= time.Minute {
		record.BlockedSince = wholeSecond(m.blockedSince)
	}
	return record
}

// wholeSecond gives t as it will read once it has been stored.
func wholeSecond(t time.Time) *metav1.Time { return new(metav1.NewTime(t.Truncate(time.Second))) }

// Restore goes on from a record, with a hold on removals.
func Restore(record v1alpha1.Record, now time.Time) Memory {
	m := Memory{restarted: true}
	// The last leader's clock may have run ahead.
	past := func(t time.Time) time.Time { return now.Add(-max(now.Sub(t), 0)) }
	if !record.LastScaleTime.IsZero() {
		m.lastScale = past(record.LastScaleTime.Time)
	}
	if !record.BlockedSince.IsZero() {
		m.blockedSince = past(record.BlockedSince.Time)
	}
	for _, c := range record.RecentChanges {
		m.changes = m.changes.with(change{at: past(c.Time.Time), from: max(c.From, 0), to: max(c.To, 0), undone: max(c.Undone, 0)})
	}
	return m
}
