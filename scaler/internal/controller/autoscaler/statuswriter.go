package autoscaler

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
)

const (
	// The statuses that wait at one time share a write of the state ConfigMap.
	statusWorkers                            = 32
	statusWritesPerSecond, statusBurst       = 100, 4
	leisurelyWritesPerSecond, leisurelyBurst = 4, 20
	// statusGap is the least time between two routine writes of one status.
	statusGap   = time.Second
	statusRetry = 3 * time.Second
)

// statusWriters are by urgency.
type statusWriters map[urgency]*runtime.Loop[*statusBuffer]

func newStatusWriters(options runtime.Options) statusWriters {
	return statusWriters{
		prompt:    newStatusWriter(options, statusWorkers, rate.NewLimiter(statusWritesPerSecond, statusBurst)),
		leisurely: newStatusWriter(options, 1, rate.NewLimiter(leisurelyWritesPerSecond, leisurelyBurst)),
	}
}

// newStatusWriter stores routine status in the background and at a limited
// rate, so that no scale write ever waits in line behind it.
func newStatusWriter(options runtime.Options, workers int, limiter *rate.Limiter) *runtime.Loop[*statusBuffer] {
	return runtime.NewLoop("status", workers, func(ctx context.Context, buffer *statusBuffer, now time.Time) time.Duration {
		pending, lastWrite := buffer.pending()
		if !pending {
			return 0
		}
		if wait := lastWrite.Add(statusGap).Sub(now); wait > 0 {
			return wait
		}
		if limiter.Wait(ctx) == nil && buffer.flush(kube.CallTimeout) != nil {
			return statusRetry
		}
		return 0
	}, options.Clock, options.Log)
}
