package source

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// hung is a broker that takes requests and never answers.
type hung struct{ Services }

func (hung) Address() string                   { return "hung" }
func (hung) Locate(name string) (Queue, error) { return Queue{ID: name}, nil }
func (hung) Open(services Services) Source     { return hung{services} }

func (h hung) Read(ctx context.Context, _ Request) (Sample, error) {
	if err := h.Meter.Spend(ctx, "read"); err != nil {
		return Sample{}, err
	}
	<-ctx.Done()
	return Sample{}, ctx.Err()
}

func TestEveryReadHasADeadlineThatLeavesTimeForTheBudget(t *testing.T) {
	const queues = 20
	for perSecond, limit := range map[float64]time.Duration{1000: readTimeout, 0.1: readTimeout + requestsPerRead*queues*10*time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var sent, timedOut atomic.Int32
			client := Open(t.Context(), hung{}, NewMeter(perSecond, func(string) { sent.Add(1) }), nil, nil)
			defer client.Close()
			began := time.Now()
			client.Read(t.Context(), make([]Request, queues), func(_ string, _ Sample, err error) {
				if errors.Is(err, context.DeadlineExceeded) {
					timedOut.Add(1)
				}
			})
			if took := time.Since(began); sent.Load() != queues || timedOut.Load() != queues || took > limit {
				t.Errorf("at %v a second, %d were sent and %d timed out, in %s", perSecond, sent.Load(), timedOut.Load(), took)
			}
		})
	}
}

// buggy is a broker one of whose queues sets off a panic.
type buggy struct{ hung }

func (buggy) Open(services Services) Source {
	services.Go(func(context.Context) { panic("in the background") })
	return buggy{}
}

func (buggy) Read(_ context.Context, queue Request) (Sample, error) {
	if queue.ID == "7" {
		panic("in a read")
	}
	return Sample{}, nil
}

func (buggy) Discover(context.Context, Pattern, func(string, Queue)) error { panic("in a search") }

func TestAPanicFailsOnlyItsQueue(t *testing.T) {
	var log bytes.Buffer
	client := Open(t.Context(), buggy{}, NewMeter(1000, func(string) {}), slog.New(slog.NewTextHandler(&log, nil)), nil)
	requests := make([]Request, 20)
	for i := range requests {
		requests[i].ID = strconv.Itoa(i)
	}
	var reports atomic.Int32
	client.Read(t.Context(), requests, func(id string, _ Sample, err error) {
		if reports.Add(1); errors.Is(err, errBug) != (id == "7") {
			t.Errorf("queue %s: %v", id, err)
		}
	})
	err := client.Discover(t.Context(), Pattern{}, nil)
	client.Close()
	if reports.Load() != 20 || !errors.Is(err, errBug) || strings.Count(log.String(), "panic=") != 3 || !strings.Contains(log.String(), "buggy.Read") {
		t.Errorf("%d reports, a search that gave %v, and the log:\n%s", reports.Load(), err, &log)
	}
}
