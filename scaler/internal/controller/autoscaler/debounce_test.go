package autoscaler

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

func TestWhenBacklogAndReasonAreWorthAWrite(t *testing.T) {
	type moment struct {
		backlog int64
		reason  string
	}
	const never = -1
	for name, c := range map[string]struct {
		at          func(second int) moment
		wantAt      int
		stillReader bool
	}{
		"a busy queue that flickers":  {at: func(s int) moment { return moment{int64(s % 9), []string{"Backlog", "WithinTolerance"}[s%2]} }, wantAt: never},
		"a burst":                     {at: func(int) moment { return moment{500, "Backlog"} }, wantAt: 0},
		"a level that stays far":      {at: func(s int) moment { return moment{int64(20 + s%5), "Backlog"} }, wantAt: 12},
		"a reason that stays":         {at: func(s int) moment { return moment{int64(s % 5), "MaxReplicas"} }, wantAt: 12},
		"a small change, then stills": {at: func(int) moment { return moment{5, "Backlog"} }, wantAt: 12, stillReader: true},
	} {
		start, got := time.Unix(1000, 0), never
		stored := v1alpha1.QueueAutoscalerStatus{Backlog: new(int64(4)), Reason: "Backlog", CurrentReplicas: new(int32(2))}
		var d statusDebounce
		for second := 0; second < 600 && got == never; second++ {
			now, next := start.Add(time.Duration(second)*time.Second), stored
			next.Backlog, next.Reason = new(c.at(second).backlog), c.at(second).reason
			changed := now
			if c.stillReader {
				changed = start
			}
			if write, _ := d.due(&stored, &next, changed, now); write != unneeded {
				got = second
				if (write == prompt) != (second == 0) {
					t.Errorf("%s: only a burst is urgent, but got urgency %d", name, write)
				}
			}
		}
		if got != c.wantAt {
			t.Errorf("%s: written at second %d, want %d", name, got, c.wantAt)
		}
	}
}

func TestWhatLeavesTheStoredStatusTrueCanWait(t *testing.T) {
	with := func(states ...metav1.ConditionStatus) (status v1alpha1.QueueAutoscalerStatus) {
		for i, state := range states {
			status.Conditions = append(status.Conditions, metav1.Condition{Type: []string{v1alpha1.ConditionReady, v1alpha1.ConditionWaitTargetMet}[i], Status: state})
		}
		return status
	}
	const yes, no, unknown = metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown
	learned := with(yes)
	learned.Learned = &v1alpha1.Learned{JobSeconds: new(2.0)}
	because := func(i int, status v1alpha1.QueueAutoscalerStatus) v1alpha1.QueueAutoscalerStatus {
		status.Conditions[i].Reason = "Other"
		return status
	}
	for name, c := range map[string]struct {
		stored, next v1alpha1.QueueAutoscalerStatus
		want         urgency
	}{
		"nothing new":         {with(yes, no), with(yes, no), unneeded},
		"a job time":          {with(yes), learned, leisurely},
		"a new good one":      {with(yes), with(yes, yes), leisurely},
		"unknown to good":     {with(yes, unknown), with(yes, yes), leisurely},
		"another trouble":     {with(yes, no), because(1, with(yes, no)), leisurely},
		"another failure":     {with(no), because(0, with(no)), prompt},
		"ready at last":       {with(unknown), with(yes), prompt},
		"good to unknown":     {with(yes, yes), with(yes, unknown), prompt},
		"a new trouble":       {with(yes), with(yes, no), prompt},
		"a trouble has ended": {with(yes, no), with(yes, yes), prompt},
		"one has gone":        {with(yes, yes), with(yes), prompt},
	} {
		if got, _ := new(statusDebounce).due(&c.stored, &c.next, time.Time{}, time.Time{}); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
