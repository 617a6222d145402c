package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weirscale/weir/internal/lab"
)

const (
	stateAsleep = "asleep"
	stateBusy   = "busy"

	idleWindow = 4 * time.Second
	busyWindow = 30 * time.Second

	// A busy queue holds busyBacklog messages, and one comes and one goes each jobTime.
	busyBacklog  = 35
	busyReplicas = 4
	jobTime      = 2 * time.Second

	// handful is the target for connections to a broker.
	handful = 5
)

// memoryTargets are for both programs together, in MiB, by the fleet's size.
var memoryTargets = map[int]float64{1: 70, largestFleet: 125}

// cost is what a fleet uses. CPU time is in cores.
type cost struct {
	exporterCPU, scalerCPU, brokerCPU  float64
	requestsPerSecond, writesPerSecond float64
	exporterMiB, scalerMiB             float64
	connections                        int
}

// measureCost scrapes both programs before and after, as Prometheus would.
func (f *fleet) measureCost(ctx context.Context, window time.Duration) (cost, error) {
	var mistakes []error
	read := func(value float64, err error) float64 {
		mistakes = append(mistakes, err)
		return value
	}
	requests := func() float64 { return read(f.pair.Exporter.Metric("weir_broker_requests_total")) }
	exporter, scaler := f.pair.Exporter.Process, f.pair.Scaler.Process
	totals := func() cost {
		writes, _, err := f.seen.activity()
		return cost{
			exporterCPU: read(cpuSeconds(exporter)), scalerCPU: read(cpuSeconds(scaler)), brokerCPU: read(cpuSeconds(f.server.process)),
			writesPerSecond: read(float64(writes), err),
		}
	}

	requestsSince, firstRequests := time.Now(), requests()
	_, err := lab.Get(f.pair.Scaler.URL() + "/metrics")
	began, first := time.Now(), totals()
	mistakes = append(mistakes, err, pause(ctx, window))
	seconds, last := time.Since(began).Seconds(), totals()
	requestSeconds := time.Since(requestsSince).Seconds()

	c := cost{
		exporterCPU:       (last.exporterCPU - first.exporterCPU) / seconds,
		scalerCPU:         (last.scalerCPU - first.scalerCPU) / seconds,
		brokerCPU:         (last.brokerCPU - first.brokerCPU) / seconds,
		writesPerSecond:   (last.writesPerSecond - first.writesPerSecond) / seconds,
		requestsPerSecond: (requests() - firstRequests) / requestSeconds,
		exporterMiB:       read(residentMiB(exporter)),
		scalerMiB:         read(residentMiB(scaler)),
	}
	c.connections, err = connections(exporter, f.server.addresses)
	return c, errors.Join(append(mistakes, err)...)
}

func (f *fleet) reportMemory(title string, c cost) {
	if target, has := memoryTargets[f.size]; has {
		f.report.addFigure(f, title, c.exporterMiB+c.scalerMiB, target, "MiB", fmt.Sprintf("exporter %.0f, scaler %.0f", c.exporterMiB, c.scalerMiB))
	}
}

func (f *fleet) measureIdle(ctx context.Context) error {
	if err := f.seen.settle(ctx, time.Second, 10*time.Second); err != nil {
		return err
	}
	c, err := f.measureCost(ctx, idleWindow)
	if err != nil {
		return err
	}
	f.report.addCost(f, stateAsleep, c)
	f.reportMemory("Memory, asleep", c)
	return nil
}

func (f *fleet) measureBusy(ctx context.Context) error {
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if err := f.makeBusy(working, stop); err != nil {
		return errors.Join(err, context.Cause(working))
	}
	c, err := f.measureCost(working, busyWindow)
	if err != nil {
		return errors.Join(err, context.Cause(working))
	}
	f.report.addCost(f, stateBusy, c)
	f.reportMemory("Memory, busy", c)
	f.report.addFigure(f, "CPU each minute, busy", 60*(c.exporterCPU+c.scalerCPU), 4, "s", fmt.Sprintf("exporter %.1f, scaler %.1f", 60*c.exporterCPU, 60*c.scalerCPU))
	f.report.addFigure(f, "Writes each minute, busy", 60*c.writesPerSecond, 0, "", "")
	f.report.addFigure(f, "Broker connections, busy", float64(c.connections), handful, "", "")

	noticed := make(samples, 40)
	if err := atOnce(working, len(noticed), len(noticed), func(ctx context.Context, i int) (err error) {
		if err = pause(ctx, rand.N(5*time.Second)); err == nil {
			noticed[i], err = f.timeUntil(ctx, f.asleep[i], 2*messagesPerWorker, busyReplicas+1, func() error { return nil })
		}
		return err
	}); err != nil {
		return errors.Join(err, context.Cause(working))
	}
	f.report.addFigure(f, "Slowest answer to a change, busy", noticed.percentile(100).Seconds(), 5, "s", noticed.String())
	return nil
}

// makeBusy returns once every autoscaler has settled under a steady flow of
// jobs, which lasts until ctx ends. A failure of that flow goes to fail.
func (f *fleet) makeBusy(ctx context.Context, fail func(error)) error {
	finish := make([]func() error, f.size)
	if err := inParallel(ctx, f.size, func(_ context.Context, i int) (err error) {
		if err = f.broker.publish(ctx, f.asleep[i], busyBacklog); err == nil {
			finish[i], err = f.broker.(workable).worker(ctx, f.asleep[i])
		}
		return err
	}); err != nil {
		return err
	}
	ready := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"replicas":%d,"readyReplicas":%[1]d}}`, busyReplicas))
	if err := inParallel(ctx, f.size, func(ctx context.Context, i int) error {
		if _, err := f.seen.reached(ctx, f.asleep[i], busyReplicas); err != nil {
			return err
		}
		return f.client.Status().Patch(ctx, f.deployment(f.asleep[i]), ready)
	}); err != nil {
		return err
	}
	for i, name := range f.asleep {
		go func() {
			err := pause(ctx, rand.N(jobTime))
			for err == nil {
				err = errors.Join(f.broker.publish(ctx, name, 1), finish[i](), pause(ctx, jobTime))
			}
			fail(err)
		}()
	}
	return f.seen.settle(ctx, 5*time.Second, 40*time.Second)
}
