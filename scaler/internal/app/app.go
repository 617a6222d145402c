// Package app wires the scaler together and runs it.
package app

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/config"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/controller/budget"
	"github.com/weirscale/weir/scaler/internal/controller/idler"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/guard"
	"github.com/weirscale/weir/scaler/internal/input/feed"
	"github.com/weirscale/weir/scaler/internal/input/proxy"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/kube/leader"
	"github.com/weirscale/weir/scaler/internal/ui/history"
	"github.com/weirscale/weir/scaler/internal/ui/statuspage"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/shared/buildinfo"
	"github.com/weirscale/weir/shared/serve"
	"github.com/weirscale/weir/shared/settings"
)

// drainTimeout is how long the connections that go through the scaler outlast its Lease.
const drainTimeout = 10 * time.Second

// RouteLibraryLogs sends what the Kubernetes libraries log to the scaler's own
// logger. It changes the whole process, so it is not part of Run.
func RouteLibraryLogs(cfg config.Config) {
	logger := logr.FromSlogHandler(cfg.Log.Handler())
	klog.SetLogger(logger)
	controllerlog.SetLogger(logger)
}

// Run scales until ctx ends. It then stops writing, and releases the Lease.
func Run(ctx context.Context, cfg config.Config) error {
	log := cfg.Log
	cluster, err := kube.Connect(cfg.Kubernetes)
	if err != nil {
		return err
	}
	server, err := serve.Listen(ctx, cfg.Listener, log)
	if err != nil {
		return err
	}
	var webhook *serve.Server
	if cfg.EvictionAddress != "" {
		if webhook, err = serve.Listen(ctx, serve.Config{Address: cfg.EvictionAddress, TLS: guard.TLS(cfg.EvictionCertDir)}, log); err != nil {
			server.Close()
			return err
		}
	}
	working, ctx := errgroup.WithContext(ctx)
	self := types.NamespacedName{Namespace: cfg.Namespace, Name: cfg.Name}
	elector := leader.NewElector(cluster, self, cfg.Pod, log)
	readings := feed.New(cfg.WatchAddress, cfg.Prometheus, log)
	workloads := workload.NewClient(cluster, cfg.Namespaces, cfg.Clock)
	defer workloads.Close()
	common := runtime.Options{
		Cluster: cluster, Namespaces: cfg.Namespaces, Selector: cfg.Selector, Leader: elector,
		Owners: ownership.NewIndex(workloads.Kinds, self), Targets: workloads, Feed: readings, Prometheus: cfg.Prometheus,
		Clock: cfg.Clock, Events: runtime.NewRecorder(ctx, cluster), Log: log,
	}

	autoscalerMetrics := autoscaler.NewMetrics(cfg.Clock)
	observers, recent := []autoscaler.Observer{autoscalerMetrics}, history.New()
	var idlerObserver idler.Observer
	if cfg.StatusPage {
		observers, idlerObserver = append(observers, recent), recent
	}
	var requests *idler.Requests
	if len(cfg.WakeAddresses) > 0 {
		requests = &idler.Requests{Server: proxy.NewServer(cfg.Proxy), Addresses: cfg.WakeAddresses, Role: cfg.WakeRole}
		defer requests.Server.Drain(drainTimeout)
	}
	budgets := budget.NewController(common)
	idlers := idler.NewController(idler.Options{Options: common, Fields: cfg.IdlerFields, Requests: requests, Observer: idlerObserver})
	autoscalers := autoscaler.NewController(autoscaler.Options{
		Options: common, Declared: cfg.Declared, Observers: observers, GuardsEvictions: webhook != nil,
		State:    types.NamespacedName{Namespace: cfg.Namespace, Name: cfg.Name + v1alpha1.StateSuffix},
		OnDelete: types.NamespacedName{Namespace: cfg.Namespace, Name: cfg.Name + v1alpha1.OnDeleteSuffix},
	})

	registry := serve.NewRegistry(settings.Scaler)
	registry.MustRegister(autoscalerMetrics.Reaction,
		flag("weir_autoscaler_leader", "1 if this scaler holds the Lease, and so is the one that writes.", func() bool {
			_, leading := elector.Term()
			return leading
		}),
		flag("weir_autoscaler_stream_connected", "1 if the exporter's stream is open and alive.", readings.Connected))
	mux := serve.NewMux(registry, func() error {
		if !autoscalers.Started() || !idlers.Started() || !budgets.Started() {
			return errors.New("waiting for the API server")
		}
		return nil
	}, log, autoscalerMetrics.Families, idlers.Metrics.Families, budgets.Metrics.Families)
	if cfg.StatusPage {
		admits := func(request *http.Request) bool {
			return cfg.OpenStatusPage || cfg.Listener.Trusts(request) || elector.HasKey(request.Header.Get(statuspage.KeyHeader))
		}
		statuspage.Register(mux, statuspage.Options{History: recent, Idlers: idlers.List, Budgets: budgets.List, Admits: admits, Log: log, Scaler: func() statuspage.Scaler {
			_, leading := elector.Term()
			return statuspage.Scaler{Namespace: cfg.Namespace, Leading: leading, Leader: statuspage.PodOf(elector.Holder())}
		}})
	} else {
		statuspage.RegisterOff(mux)
	}

	log.Info("starting", "version", buildinfo.Version, "address", server.Addr().String(), "namespaces", cfg.Namespaces.String(), "declared", len(cfg.Declared))
	working.Go(func() error { return server.Serve(ctx, mux) })
	if webhook != nil {
		working.Go(func() error { return webhook.Serve(ctx, guard.New(common, autoscalers).Handler()) })
	}
	working.Go(func() error { return autoscalers.Run(ctx) })
	working.Go(func() error { return idlers.Run(ctx) })
	working.Go(func() error { return budgets.Run(ctx) })
	working.Go(func() error {
		readings.Run(ctx)
		return nil
	})

	// The Lease outlives the controllers, so that the next leader never overlaps.
	campaign, release := context.WithCancel(context.WithoutCancel(ctx))
	var campaigning errgroup.Group
	campaigning.Go(func() error { return elector.Run(campaign) })
	<-ctx.Done()
	_, led := elector.Term()
	elector.Retire()
	if err = working.Wait(); led {
		idlers.Withdraw()
	}
	release()
	err = errors.Join(err, campaigning.Wait())
	log.Info("stopped")
	return err
}

func flag(name, help string, holds func() bool) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return runtime.OneIf(holds()) })
}
