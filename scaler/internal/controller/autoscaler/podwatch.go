package autoscaler

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
	"github.com/weirscale/weir/shared/reading"
)

// watchedPods are the target's pods as of one reconcile.
type watchedPods struct {
	// current is false where they are not watched, or cannot be.
	current bool
	err     error
	all     []busy.Lifecycle
	// unheard means that the broker carries heartbeats, and none is from one of these pods.
	unheard bool
}

// podWatch watches the target's pods while heartbeats must be matched to them, or a removed one is finishing.
type podWatch struct {
	watch busy.Watch
	// hears outlasts a failed reading.
	hears bool
	// silentSince has the pods that have been heard. The time is zero while they still are.
	silentSince map[types.UID]time.Time
}

func (w *podWatch) stop() {
	w.watch.Stop()
	w.silentSince = nil
}

// observe adds the pods to in, and the jobs that their heartbeats tell of.
func (w *podWatch) observe(ctx context.Context, instance *runtime.Instance, in *observation, finishing bool) {
	if in.def.Spec.ScaleTargetRef.IsCronJob() {
		return
	}
	beats := busy.HeartbeatsOf(in.readings)
	w.hears = beats != nil || w.hears && slices.ContainsFunc(in.readings, func(r reading.Reading) bool { return !r.Up() })
	var err error
	if finishing || w.hears && in.Replicas > 0 {
		in.pods.all, err = w.watch.Pods(ctx, instance.Cluster.Dynamic, in.handle, *in.target, instance.Wake)
		in.pods.current, in.pods.err = err == nil, err
		in.recheck = runtime.Soonest(in.recheck, retryAfter(err))
	} else {
		w.stop()
	}
	switch {
	case beats == nil:
	case in.Replicas == 0, errors.Is(err, kube.ErrSyncing):
		// A scale-down takes its own look at the pods, so this removes no busy one.
		in.Running = reading.Known[int64](0)
	case err == nil:
		w.addRunning(in, beats)
	}
}

// addRunning sums the jobs of the target's own pods. It leaves them unknown if every pod has had time to speak and none has.
func (w *podWatch) addRunning(in *observation, beats busy.Heartbeats) {
	var running int64
	var heard, fellSilent, mute bool
	before := w.silentSince
	w.silentSince = map[types.UID]time.Time{}
	for _, pod := range in.pods.all {
		jobs, speaks := beats.Of(pod.Host)
		since, spoke := before[pod.UID]
		switch {
		case !pod.Live():
		case speaks:
			running, heard = running+jobs, true
			in.MostRunning = max(in.MostRunning, jobs)
			w.silentSince[pod.UID] = time.Time{}
		case spoke:
			if since.IsZero() {
				since = in.now
			}
			w.silentSince[pod.UID] = since
			left := since.Add(in.def.maxBusyWait()).Sub(in.now)
			fellSilent, mute = fellSilent || left > 0, mute || left <= 0
			in.recheck = runtime.Soonest(in.recheck, max(left, 0))
		case !pod.Started.IsZero():
			left := pod.Started.Add(busy.StartingFor).Sub(in.now)
			mute = mute || left <= 0
			in.recheck = runtime.Soonest(in.recheck, max(left, 0))
		}
	}
	if fellSilent {
		// Celery's solo pool is silent during a task. That keeps the last pod, but silence asks for no more.
		running = max(running, 1)
	}
	in.pods.unheard = mute && !heard && !fellSilent
	if !in.pods.unheard {
		in.Running = reading.Known(running)
	}
}
