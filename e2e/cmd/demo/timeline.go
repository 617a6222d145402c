package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	rowEvery  = 2 * time.Second
	rowFormat = "%5v  %7v  %7v  %8v  %-*s  %s\n"
	timeLimit = 5 * time.Minute
)

// phase is a stretch of steady traffic.
type phase struct {
	title     string
	seconds   int
	perSecond int
}

var traffic = []phase{
	{"no messages, no workers", 3, 0},
	{"a trickle", 15, 1},
	{"a burst", 25, 10},
	{"a lull", 25, 1},
}

// play sends the traffic and prints rows until the last worker has gone.
func (d *demo) play(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	var sent atomic.Bool
	fmt.Printf(rowFormat, "TIME", "WAITING", "RUNNING", "REPLICAS", maxReplicas, "", "REASON")

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer sent.Store(true)
		return d.produce(ctx)
	})
	group.Go(func() error {
		rows := time.NewTicker(rowEvery)
		defer rows.Stop()
		for began := time.Now(); ; {
			over := sent.Load() && d.workers.Replicas() == 0 && d.workers.Finished(d.queue.Published()) == nil
			if err := d.printRow(ctx, time.Since(began)); err != nil || over {
				return err
			}
			select {
			case <-rows.C:
			case <-ctx.Done():
				return errors.New("the workers did not finish and go in time")
			}
		}
	})
	if err := group.Wait(); err != nil {
		return err
	}
	d.summarize()
	return nil
}

func (d *demo) produce(ctx context.Context) error {
	for _, p := range traffic {
		fmt.Printf("-- %s: %d a second\n", p.title, p.perSecond)
		steps := max(p.perSecond, 1)
		pace := time.NewTicker(time.Second / time.Duration(steps))
		for range p.seconds * steps {
			<-pace.C
			if err := errors.Join(ctx.Err(), d.queue.Publish(ctx, min(p.perSecond, 1), jobTime)); err != nil {
				return err
			}
		}
		pace.Stop()
	}
	fmt.Println("-- silence")
	return nil
}

func (d *demo) printRow(ctx context.Context, elapsed time.Duration) error {
	metrics, err := d.pair.Exporter.Scrape()
	if err != nil {
		return err
	}
	count := func(state string) any {
		if n, err := metrics.Sum("weir_queue_messages", "state="+state); err == nil {
			return n
		}
		return "?"
	}
	status, err := d.autoscaler.Status(ctx)
	if err != nil {
		return err
	}
	replicas := d.workers.Replicas()
	fmt.Printf(rowFormat, fmt.Sprintf("%.0fs", elapsed.Seconds()), count("ready"), count("in_flight"),
		replicas, maxReplicas, strings.Repeat("#", int(replicas)), status.Reason)
	return nil
}

func (d *demo) summarize() {
	waits := d.workers.Waits()
	onTime, _ := slices.BinarySearch(waits, targetWait+1)
	fmt.Printf("\n0 → %d → 0 replicas. %d of %d messages started within %s; the longest wait was %.1fs.\n",
		slices.Max(d.workers.Sizes()), onTime, len(waits), targetWait, waits[len(waits)-1].Seconds())
}
