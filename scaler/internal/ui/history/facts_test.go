package history

import (
	"testing"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

func TestLearningNamesOnlyWhatIsWorthKnowing(t *testing.T) {
	for want, learned := range map[string]v1alpha1.Learned{
		"a job takes 2s": {JobSeconds: new(2.0), SleepSeconds: 1},
		"a job takes 2s, sleeps for up to 5s when idle": {JobSeconds: new(2.0), SleepSeconds: 5},
		"no number of pods completes over 40 a second":  {MaxCompletionsPerSecond: new(40.0), EnoughPods: new(8.0)},
		"the pods that get work are at most 1":          {FedPods: 1},
	} {
		if got := (Explanation{Learned: &learned}).Learning(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
