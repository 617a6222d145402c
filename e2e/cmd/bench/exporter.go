package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/shared/settings"
)

const (
	consumersPerStream = 100
	fewQueues          = 1000
	manyQueues         = 10 * fewQueues
	// exporterWindow is about as long as a round of reading manyQueues.
	exporterWindow = 12 * time.Second
)

type exporterFigures struct {
	firstRound time.Duration
	scrapes    samples
	cores, mib float64
}

// exporterAlone has one exporter find all consumers of a NATS server, at two sizes.
func (b *bench) exporterAlone(ctx context.Context) error {
	broker, err := newNATS()
	if err != nil {
		return err
	}
	defer broker.Stop()
	b.report.uses(broker.server().version)
	consumers := make([]string, consumersPerStream)
	for i := range consumers {
		consumers[i] = fmt.Sprint("workers-", i)
	}

	var figures []exporterFigures
	streams := 0
	for _, count := range []int{fewQueues, manyQueues} {
		if err := inParallel(ctx, count/consumersPerStream-streams, func(ctx context.Context, i int) error {
			name := fmt.Sprint("JOBS-", streams+i)
			return errors.Join(
				broker.createStream(ctx, jetstream.StreamConfig{Name: name, Storage: jetstream.MemoryStorage}, consumers...),
				broker.publish(ctx, name, 1))
		}); err != nil {
			return err
		}
		streams = count / consumersPerStream
		measured, err := b.measureExporter(ctx, broker.server(), count)
		if err != nil {
			return err
		}
		figures = append(figures, measured)
	}
	b.report.addExporter(figures[0], figures[1])
	return nil
}

func (b *bench) measureExporter(ctx context.Context, broker server, count int) (figures exporterFigures, err error) {
	ports, err := lab.FreePorts(1)
	if err != nil {
		return figures, err
	}
	began := time.Now()
	exporter, err := rig.StartProgram(b.binaries.Exporter(), append(broker.env, settings.WatchAddress+"="+lab.Address(ports[0]),
		brokerPrefix+"DISCOVER=*/*", fmt.Sprint(brokerPrefix, "DISCOVER_LIMIT=", count))...)
	if err != nil {
		return figures, err
	}
	defer exporter.Stop()

	patience, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if err := lab.Wait(patience, func() error {
		body, err := lab.Get(exporter.URL() + "/metrics")
		if read := strings.Count(body, "\nweir_queue_last_success_timestamp_seconds{"); err == nil && read != count {
			err = fmt.Errorf("%d of %d queues have been read", read, count)
		}
		return err
	}); err != nil {
		return figures, err
	}
	figures.firstRound = time.Since(began)

	if figures.cores, err = coresOf(ctx, exporter.Process, exporterWindow); err != nil {
		return figures, err
	}
	for range 20 {
		began := time.Now()
		if _, err := lab.Get(exporter.URL() + "/metrics"); err != nil {
			return figures, err
		}
		figures.scrapes = append(figures.scrapes, time.Since(began))
	}
	figures.mib, err = residentMiB(exporter.Process)
	return figures, err
}
