package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/weirscale/weir/exporter/internal/brokers"
	"github.com/weirscale/weir/exporter/internal/config"
	"github.com/weirscale/weir/exporter/internal/metrics"
	"github.com/weirscale/weir/exporter/internal/poll"
	"github.com/weirscale/weir/shared/buildinfo"
	"github.com/weirscale/weir/shared/serve"
	"github.com/weirscale/weir/shared/settings"
	"github.com/weirscale/weir/shared/stream"
)

const defaultMetricsAddress = ":9480"

// setup is all that the environment says.
type setup struct {
	log            *slog.Logger
	metrics, watch serve.Config
	files          config.Files
	entries        []config.Entry
}

func load(environ []string, stderr io.Writer) (setup, error) {
	env := settings.Load(settings.Exporter, environ)
	loaded := setup{
		log:     serve.NewLogger(env, stderr),
		metrics: serve.MetricsConfig(env, defaultMetricsAddress),
		watch:   serve.Config{Address: env.Get(settings.WatchAddress).LocalAddress(settings.DefaultWatchAddress)},
		files:   config.NoteFiles(env),
		entries: config.Load(env, brokers.Drivers),
	}
	return loaded, env.Err()
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// run polls and serves until ctx ends.
func run(ctx context.Context, environ []string, stderr io.Writer) error {
	setup, err := load(environ, stderr)
	if err != nil {
		return err
	}
	log, entries := setup.log, setup.entries

	metricsServer, err := serve.Listen(ctx, setup.metrics, log.With("listener", "metrics"))
	if err != nil {
		return fmt.Errorf("%s: %w", settings.MetricsAddress, err)
	}
	defer metricsServer.Close()
	watchServer, err := serve.Listen(ctx, setup.watch, log.With("listener", "stream"))
	if err != nil {
		return fmt.Errorf("%s: %w", settings.WatchAddress, err)
	}
	log.Info("starting weir-exporter", "version", buildinfo.Version, "configured", len(entries))
	if !isLoopback(setup.watch.Address) {
		log.Warn("the stream has no TLS or login, and other hosts may reach it; keep "+settings.WatchAddress+" on loopback",
			"address", setup.watch.Address)
	}
	if len(entries) == 0 {
		log.Warn("there is nothing to read; set WEIR_QUEUE_<NAME>_URL or WEIR_BROKER_<NAME>_URL")
	}

	var poller *poll.Poller
	hub := stream.NewHub(func(wants []stream.Want) { poller.Want(wants) })
	registry := serve.NewRegistry(settings.Exporter)
	poller = poll.Start(ctx, poll.Options{Sink: hub, CountRequest: metrics.RequestCounter(registry), Log: log})
	defer poller.Stop()
	poller.Configure(entries)

	metricsMux := serve.NewMux(registry, nil, log, metrics.Export(registry, poller))
	metricsMux.Handle("GET /{$}", http.RedirectHandler("metrics", http.StatusFound))
	watchMux := http.NewServeMux()
	watchMux.Handle(stream.Path, hub)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return metricsServer.Serve(ctx, metricsMux) })
	group.Go(func() error { return watchServer.Serve(ctx, watchMux) })
	group.Go(func() error {
		setup.files.Follow(ctx, environ, brokers.Drivers, entries, log, poller.Configure)
		return nil
	})
	defer log.Info("stopping")
	return group.Wait()
}
