package worlds

import (
	"encoding/json"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

// Outcome is what the wait rule did in a world.
type Outcome struct {
	simulate.Result
	// Broken has the first breach of each invariant.
	Broken []Breach
}

// Play runs the wait rule, which is told only the target and the maximum, and checks the invariants.
func Play(w World) (Outcome, error) {
	p, err := policy.New(v1alpha1.QueueAutoscalerSpec{MaxReplicas: w.MaxReplicas, TargetWait: v1alpha1.NewDuration(w.Target), Concurrency: w.Concurrency})
	if err != nil {
		return Outcome{}, err
	}
	var history policy.History
	j := judge{World: &w}
	scaler := func(second int, in policy.Observation) int32 {
		now := time.Unix(int64(second), 0)
		if every := int(w.RestartEvery.Seconds()); every > 0 && second%every == every-1 {
			before := stored(history.Record(p, now))
			history = policy.Restore(before, now)
			j.checkRestart(before.Learned, history.Record(p, now).Learned)
		}
		j.in = in
		j.decision, history = policy.Decide(p, history, in, now)
		return j.decision.Replicas
	}
	result := simulate.Watch(w.UnderWeir(), scaler, j.check)
	return Outcome{Result: result, Broken: j.broken}, nil
}

// stored is a record as it reads back from status.
func stored(record v1alpha1.Record) (read v1alpha1.Record) {
	text, _ := json.Marshal(record) // Were it to fail, the restart would lose everything, and show.
	_ = json.Unmarshal(text, &read)
	return read
}
