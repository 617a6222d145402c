package worlds

import (
	"encoding/json"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

// Outcome is what the wait rule did in a world.
type Outcome struct {
	simulate.Result
	// Broken has the first breach of each invariant.
	Broken []Breach
	// Counted and BusySeconds are what Weir's metrics would say of the run.
	Counted     policy.Starts
	BusySeconds float64
}

// Play runs the wait rule, which is told only the target and the maximum, and checks the invariants.
func Play(w World) (Outcome, error) {
	_, out, err := play(&w, interlude{spec: w.spec()})
	return out, err
}

func (w *World) spec() v1alpha1.QueueAutoscalerSpec {
	return v1alpha1.QueueAutoscalerSpec{MaxReplicas: w.MaxReplicas, TargetWait: v1alpha1.NewDuration(w.Target), Concurrency: w.Concurrency}
}

// play judges from the end of the interlude on.
func play(w *World, during interlude) (*judge, Outcome, error) {
	usual, usualErr := policy.New(w.spec())
	unusual, unusualErr := policy.New(during.spec)
	if err := errors.Join(usualErr, unusualErr); err != nil {
		return nil, Outcome{}, err
	}
	var history policy.History
	var out Outcome
	j := &judge{World: w, from: during.until}
	scaler := func(second int, in policy.Observation) int32 {
		now, p := time.Unix(int64(second), 0), usual
		if second >= during.from && second < during.until {
			if p = unusual; during.replicas > 0 {
				if p.DryRun {
					_, history = policy.Decide(p, history, in, now)
				}
				return during.replicas
			}
		}
		if every := int(w.RestartEvery.Seconds()); every > 0 && second%every == every-1 {
			before := stored(history.Record(p, now))
			history = policy.Restore(before, now)
			j.checkRestart(before.Learned, history.Record(p, now).Learned)
		}
		j.in = in
		j.decision, history = policy.Decide(p, history, in, now)
		out.Counted = out.Counted.Plus(j.decision.Results.Started)
		out.BusySeconds += j.decision.Results.BusyPods.Or(0)
		return j.decision.Replicas
	}
	out.Result = simulate.Watch(w.UnderWeir(), scaler, j.check)
	out.Broken = j.broken
	return j, out, nil
}

// InParallel returns what play gives for each index up to count, using every core.
func InParallel[T any](count int, play func(i int) (T, error)) ([]T, error) {
	results := make([]T, count)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range results {
		group.Go(func() (err error) {
			results[i], err = play(i)
			return err
		})
	}
	return results, group.Wait()
}

// stored is a record as it reads back from status.
func stored(record v1alpha1.Record) (read v1alpha1.Record) {
	text, _ := json.Marshal(record) // Were it to fail, the restart would lose everything, and show.
	_ = json.Unmarshal(text, &read)
	return read
}
