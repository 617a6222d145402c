package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
	"github.com/weirscale/weir/shared/stream"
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
	// scrapeSeconds is the CPU time of one scrape.
	cores, scrapeSeconds, mib float64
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
	began, watchAddress := time.Now(), lab.Address(ports[0])
	exporter, err := rig.StartProgram(b.binaries.Exporter(), append(broker.env, settings.WatchAddress+"="+watchAddress,
		brokerPrefix+"DISCOVER=*/*", fmt.Sprint(brokerPrefix, "DISCOVER_LIMIT=", count))...)
	if err != nil {
		return figures, err
	}
	defer exporter.Stop()

	if err := awaitReadings(ctx, watchAddress, count); err != nil {
		return figures, err
	}
	figures.firstRound = time.Since(began)

	if figures.cores, err = coresOf(ctx, exporter.Process, exporterWindow); err != nil {
		return figures, err
	}
	cpuBefore, err := cpuSeconds(exporter.Process)
	if err != nil {
		return figures, err
	}
	for range 20 {
		began := time.Now()
		if _, err := lab.Get(exporter.URL() + "/metrics"); err != nil {
			return figures, err
		}
		figures.scrapes = append(figures.scrapes, time.Since(began))
	}
	cpuAfter, cpuErr := cpuSeconds(exporter.Process)
	figures.scrapeSeconds = (cpuAfter - cpuBefore) / float64(len(figures.scrapes))
	figures.mib, err = residentMiB(exporter.Process)
	return figures, errors.Join(cpuErr, err)
}

// awaitReadings follows the stream, since polling /metrics would slow what it times.
func awaitReadings(ctx context.Context, address string, count int) error {
	ctx, cancel := context.WithTimeout(ctx, lab.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+stream.Path, nil)
	if err != nil {
		return err
	}
	response, err := lab.HTTPClient.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for lines, read := json.NewDecoder(response.Body), map[string]bool{}; len(read) < count; {
		var frame struct{ Readings []reading.Reading }
		if err := lines.Decode(&frame); err != nil {
			return fmt.Errorf("%d of %d queues have been read: %w", len(read), count, err)
		}
		for _, r := range frame.Readings {
			if r.Up() {
				read[r.Queue] = true
			}
		}
	}
	return nil
}
