package policy

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/shared/reading"
)

func TestANewLeadersWindowDoesNotStartBeforeTheWrite(t *testing.T) {
	p, err := New(v1alpha1.QueueAutoscalerSpec{
		MaxReplicas: 5, TargetMessagesPerWorker: new(int32(1)), ScaleDownDelay: v1alpha1.NewDuration(0),
		MaxDisruption: new(intstr.FromInt32(1)), DisruptionWindow: v1alpha1.NewDuration(time.Minute),
	})
	if err != nil {
		t.Fatal(err)
	}
	recorded := time.Unix(1000, 0)
	written := recorded.Add(2 * time.Second)
	history := Restore(History{}.Scaled(5, 4, recorded).Record(p, recorded), written)
	in := Observation{Ready: reading.Known[int64](1), InFlight: reading.Known[int64](0), Replicas: 4}
	for _, step := range []struct {
		after time.Duration
		want  int32
	}{{0, 4}, {59 * time.Second, 4}, {time.Minute, 3}} {
		var decision Decision
		if decision, history = Decide(p, history, in, written.Add(step.after)); decision.Replicas != step.want {
			t.Errorf("%s after the write, want %d: %s", step.after, step.want, decision.Message)
		}
	}
}
