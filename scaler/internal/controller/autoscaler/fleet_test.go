package autoscaler_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/shared/reading"
)

// It is not parallel, so that its load does not stretch the other tests.
func TestThousandObjectsAtRestWriteNothingAndStatusDelaysNoScaling(t *testing.T) {
	const fleet = 1000
	r := rig.On(t, rig.Cluster.Get(t))
	name := func(i int) string { return fmt.Sprint("worker-", i) }
	asleep := func(i int) bool { return i < fleet/2 }
	backlog := func(round int64) int64 { return 10 + round%5 }
	steady := func(round int64) {
		for i := range fleet {
			measures := rig.Counts(backlog(round)-2, 2)
			measures.Arrivals, measures.Completions = reading.Known(100*round), reading.Known(100*round)
			if asleep(i) {
				measures = rig.Counts(0, 0)
			}
			r.Publish(name(i), measures)
		}
	}
	steady(0)
	for i := range fleet {
		if asleep(i) {
			r.Deployment(name(i), 0)
			r.Autoscaler(name(i), func(s *spec) { s.TargetMessagesPerWorker = nil })
			continue
		}
		r.Deployment(name(i), 2)
		r.Autoscaler(name(i), func(s *spec) { s.TargetMessagesPerWorker = new(int32(9)) })
	}
	scaler := r.StartScaler()
	lab.EventuallyWithin(t, 5*time.Minute, "every status", func() error {
		if written := len(scaler.Requests("PATCH", "/status")); written < fleet {
			return fmt.Errorf("%d are written", written)
		}
		var all v1alpha1.QueueAutoscalerList
		if err := r.Client.List(t.Context(), &all); err != nil {
			return err
		}
		for _, object := range all.Items {
			if object.Status.Backlog == nil || object.Status.DesiredReplicas == nil {
				return fmt.Errorf("%s has status %+v", object.Name, object.Status)
			}
		}
		return nil
	})

	// The rounds last longer than a changed backlog or reason waits for its write. Each must reach
	// every autoscaler before the clock moves on, since a backlog that seems to stand still is written.
	written := len(scaler.Requests("PATCH", "/status"))
	r.Clock.Freeze()
	for round := int64(1); round <= 8; round++ {
		r.Clock.Step(2 * time.Second)
		steady(round)
		series := regexp.MustCompile(fmt.Sprintf(`(?m)^weir_autoscaler_backlog_messages\{.*\} %d$`, backlog(round)))
		lab.Eventually(t, "the round's readings", func() error {
			page, err := lab.Get(scaler.URL + "/metrics")
			if seen := len(series.FindAllString(page, -1)); err == nil && seen < fleet/2 {
				return fmt.Errorf("%d autoscalers have them", seen)
			}
			return err
		})
		if now := len(scaler.Requests("PATCH", "/status")); now != written {
			t.Fatalf("%d statuses were written at rest, by round %d", now-written, round)
		}
	}

	// Every status changes and none can be written, yet the last autoscaler scales.
	scaler.Intercept(func(request *http.Request) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/status") {
			<-request.Context().Done()
		}
		return nil, nil
	})
	for i := range fleet - 1 {
		r.Fail(name(i), reading.ReasonUnreachable, "no answer")
	}
	r.Backlog(name(fleet-1), 90)
	r.AwaitReplicas(name(fleet-1), 10)
	scaler.Stop()
}
