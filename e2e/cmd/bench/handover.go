package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weirscale/weir/internal/lab"
)

const (
	handoverFleet  = 100
	handoverTrials = 3
	// A standby gets standbyWarmUp and a random part of leaseRenewal, so that
	// the leader ends at any point between two renewals.
	standbyWarmUp, leaseRenewal = 2 * time.Second, 1500 * time.Millisecond
)

func (f *fleet) measureHandover(ctx context.Context) error {
	for _, way := range []struct {
		title  string
		end    func(*lab.Process)
		target time.Duration
	}{
		{"Slowest standby, after a clean stop", (*lab.Process).Stop, 2 * time.Second},
		{"Slowest standby, after a crash", (*lab.Process).Kill, 20 * time.Second},
	} {
		took := make(samples, handoverTrials)
		for i := range took {
			var err error
			if took[i], err = f.handOver(ctx, way.end); err != nil {
				return err
			}
		}
		f.report.addFigure(f, way.title, took.percentile(100).Seconds(), way.target.Seconds(), "s", took.String())
	}
	return nil
}

// handOver is the time from the signal to the leader until a standby has woken a workload.
func (f *fleet) handOver(ctx context.Context, end func(*lab.Process)) (time.Duration, error) {
	leader := f.pair
	defer leader.Stop()
	if err := f.startPair(); err != nil {
		return 0, err
	}
	if err := pause(ctx, standbyWarmUp+rand.N(leaseRenewal)); err != nil {
		return 0, err
	}
	if leads, err := f.pair.Scaler.Metric("weir_autoscaler_leader"); err != nil || leads != 0 {
		return 0, errors.Join(errors.New("the new scaler is no standby"), err)
	}

	began := time.Now()
	end(leader.Scaler.Process)
	ending := time.Since(began)
	waking, err := f.timeUntil(ctx, f.takeSleeper(), 1, 1, func() error { return nil })
	if err != nil {
		return 0, fmt.Errorf("the standby did not act: %w", err)
	}
	return ending + waking, nil
}
