package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/weirscale/weir/exporter/internal/config"
	"github.com/weirscale/weir/exporter/internal/metrics"
	"github.com/weirscale/weir/exporter/internal/poll"
	"github.com/weirscale/weir/shared/buildinfo"
	"github.com/weirscale/weir/shared/serve"
	"github.com/weirscale/weir/shared/settings"
	"github.com/weirscale/weir/shared/stream"
)

const defaultMetricsAddress = ":9480"

// run polls and serves until ctx ends.
func run(ctx context.Context, environ []string, stderr io.Writer) error {
	env := settings.Load(settings.Exporter, environ)
	log := serve.NewLogger(env, stderr)
	metricsConfig := serve.MetricsConfig(env, defaultMetricsAddress)
	watchConfig := serve.Config{Address: env.Get(settings.WatchAddress).Address(settings.DefaultWatchAddress)}
	entries := config.Load(env)
	if err := env.Err(); err != nil {
		return err
	}

	metricsServer, err := serve.Listen(ctx, metricsConfig, log.With("listener", "metrics"))
	if err != nil {
		return fmt.Errorf("%s: %w", settings.MetricsAddress, err)
	}
	defer metricsServer.Close()
	watchServer, err := serve.Listen(ctx, watchConfig, log.With("listener", "stream"))
	if err != nil {
		return fmt.Errorf("%s: %w", settings.WatchAddress, err)
	}
	log.Info("starting weir-exporter", "version", buildinfo.Version,
		"queues", len(env.Groups(settings.Queue)), "brokers", len(env.Groups(settings.Broker)))
	if len(entries) == 0 {
		log.Warn("there is nothing to read; set WEIR_QUEUE_<NAME>_URL or WEIR_BROKER_<NAME>_URL")
	}

	var poller *poll.Poller
	hub := stream.NewHub(func(wants []stream.Want) { poller.Want(wants) })
	registry := serve.NewRegistry(settings.Exporter)
	poller = poll.Start(ctx, poll.Options{Sink: hub, CountRequest: metrics.RequestCounter(registry), Log: log})
	defer poller.Stop()
	poller.Configure(entries)

	metricsMux := serve.NewMux(metrics.Gatherer(registry, poller.States), nil, log)
	metricsMux.Handle("GET /{$}", http.RedirectHandler("metrics", http.StatusFound))
	watchMux := http.NewServeMux()
	watchMux.Handle(stream.Path, hub)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return metricsServer.Serve(ctx, metricsMux) })
	group.Go(func() error { return watchServer.Serve(ctx, watchMux) })
	defer log.Info("stopping")
	return group.Wait()
}
