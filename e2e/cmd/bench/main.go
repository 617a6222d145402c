// Command bench measures the real binaries against a real API server and real
// brokers, and prints Markdown tables. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/internal/lab/kubelab"
)

// The rows that can be asked for.
const (
	rowReady    = "ready"
	rowIdle     = "idle"
	rowWake     = "wake"
	rowBurst    = "burst"
	rowBusy     = "busy"
	rowMixed    = "mixed"
	rowHandover = "handover"
	rowSoak     = "soak"
	rowExporter = "exporter"
	rowGroups   = "groups"
)

const (
	largeFleet    = 1000
	sleepingFleet = 5000
	largestFleet  = 10_000
)

var fleetSizes = []int{1, 100, largeFleet, sleepingFleet, largestFleet}

// choice is a flag that picks from a list. Left empty, it picks all.
type choice struct{ known, picked []string }

func newChoice(name string, known ...string) *choice {
	c := &choice{known: known}
	flag.Func(name, "run only these, joined by commas: "+strings.Join(known, ", "), func(text string) error {
		c.picked = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
		for _, item := range c.picked {
			if !slices.Contains(known, item) {
				return fmt.Errorf("expected some of %s", strings.Join(known, ", "))
			}
		}
		return nil
	})
	return c
}

func (c *choice) has(item string) bool { return len(c.picked) == 0 || slices.Contains(c.picked, item) }

type bench struct {
	rows, brokers, sizes *choice

	binaries *rig.Binaries
	cluster  *kubelab.Cluster
	report   *report
	// soak, if set, is how long autoscalers come and go in place of all other rows.
	soak time.Duration
	// smaller is what the mixed row cost with largeFleet.
	smaller *mixedFigures
}

func main() {
	log.SetFlags(log.Ltime)
	var brokers, sizes []string
	for _, kind := range brokerKinds {
		brokers = append(brokers, kind.id)
	}
	for _, size := range fleetSizes {
		sizes = append(sizes, strconv.Itoa(size))
	}
	b := &bench{
		rows:    newChoice("rows", rowReady, rowIdle, rowWake, rowBurst, rowBusy, rowMixed, rowHandover, rowExporter, rowGroups),
		brokers: newChoice("brokers", brokers...),
		sizes:   newChoice("sizes", sizes...),
	}
	natsPort := flag.Int(natsFlag, 0, "be a NATS server on this port; the benchmark starts itself so")
	flag.DurationVar(&b.soak, "soak", 0, "only have autoscalers come and go for this long")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *natsPort != 0 {
		err = serveNATS(ctx, *natsPort)
	} else {
		err = b.run(ctx)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// run goes on after a part that fails, and prints what it has even if it is interrupted.
func (b *bench) run(ctx context.Context) (err error) {
	rig.SilenceClients()
	b.report = newReport()
	if b.binaries, err = rig.Build(); err != nil {
		return err
	}
	defer b.binaries.Stop()
	attempt := func(name string, part func() error) {
		if ctx.Err() != nil {
			return
		}
		log.Print(name)
		if err := part(); err != nil {
			log.Printf("%s: %v", name, err)
			b.report.failed = append(b.report.failed, name)
		}
	}

	if b.soak > 0 {
		b.rows.picked = []string{rowSoak}
	}
	if b.rows.has(rowExporter) {
		attempt("the exporter alone", func() error { return b.exporterAlone(ctx) })
	}
	if b.rows.has(rowGroups) && b.brokers.has("kafka") {
		attempt("many Kafka groups", func() error { return b.kafkaGroups(ctx) })
	}
	for _, kind := range brokerKinds {
		for _, size := range fleetSizes {
			if rows := b.rowsFor(kind, size); len(rows) > 0 {
				attempt(fmt.Sprintf("%s with %d", kind.title, size), func() error { return b.measureFleet(ctx, kind, size, rows) })
			}
		}
	}
	if b.cluster != nil {
		b.cluster.Stop()
	}
	if b.report.write(os.Stdout); len(b.report.failed) > 0 {
		return fmt.Errorf("could not finish: %s", strings.Join(b.report.failed, "; "))
	}
	return ctx.Err()
}

func (b *bench) rowsFor(kind brokerKind, size int) []string {
	if !b.brokers.has(kind.id) || !b.sizes.has(strconv.Itoa(size)) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(kind.rows[size]), func(row string) bool { return !b.rows.has(row) || row == rowSoak && b.soak == 0 })
}

func (b *bench) measureFleet(ctx context.Context, kind brokerKind, size int, rows []string) (err error) {
	if b.cluster == nil {
		if b.cluster, err = kubelab.Start(kubelab.Options{CRDs: true}); err != nil {
			return err
		}
		if version, err := b.cluster.Client.Discovery().ServerVersion(); err == nil {
			b.report.uses("Kubernetes " + version.Major + "." + version.Minor)
		}
	}
	f := &fleet{bench: b, kind: kind, size: size}
	defer func() {
		if err != nil && ctx.Err() == nil {
			f.showLogs()
		}
		// What a large fleet leaves in the API server would slow the next.
		if f.stop(); size >= largeFleet {
			b.cluster.Stop()
			b.cluster = nil
		}
	}()
	if err := f.start(ctx); err != nil {
		return err
	}
	measures := map[string]func(context.Context) error{
		rowReady: f.measureReady, rowIdle: f.measureIdle, rowWake: f.measureWake, rowBurst: f.measureBurst, rowBusy: f.measureBusy,
		rowMixed: f.measureMixed, rowHandover: f.measureHandover, rowSoak: f.measureSoak,
	}
	for _, row := range rows {
		log.Printf("  %s", row)
		if err := measures[row](ctx); err != nil {
			return fmt.Errorf("%s: %w", row, err)
		}
	}
	return nil
}
