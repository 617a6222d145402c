// Package cli is weir-scaler's command line, a file to each command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirscale/weir/scaler/internal/app"
	"github.com/weirscale/weir/scaler/internal/config"
	"github.com/weirscale/weir/shared/buildinfo"
	"github.com/weirscale/weir/shared/settings"
)

const rootHelp = `weir-scaler sizes Kubernetes workloads by the queues that they consume.

With no command it runs: it follows weir-exporter's readings, and scales the
targets of QueueAutoscaler objects and of autoscalers in its environment.

  WEIR_QUEUE_<NAME>_TARGET        [namespace/]kind/name to scale by that queue
  WEIR_QUEUE_<NAME>_MAX_REPLICAS  required; any other scalar spec field likewise
  KUBECONFIG                      the cluster (default: the pod's service account)
  WEIR_NAMESPACES                 namespaces to serve, or * (default: its own)
  WEIR_SELECTOR                   label selector of the objects to run
  WEIR_NAME                       name of its Lease and state ConfigMap (default weir)
  WEIR_WATCH_ADDRESS              the exporter's stream (default 127.0.0.1:9481)
  WEIR_METRICS_ADDRESS            /metrics, /healthz and /readyz (default :9482)
  WEIR_STATUS_PAGE                the page at /: true for port-forwards, open for all, or false
  WEIR_PROMETHEUS_URL             where PromQL queries go
  WEIR_PROMETHEUS_NAMESPACES      namespaces that may run them, or * (default: its own)
  WEIR_IDLER_FIELDS               Kind.group:/path pairs that Idlers may set
  WEIR_EVICTION_ADDRESS           the eviction guard, with WEIR_EVICTION_CERT_DIR
  WEIR_LOG_LEVEL, WEIR_LOG_FORMAT

Bad settings are listed at start-up, with exit status 2.`

// Main runs the command line and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "weir-scaler:", err)
		return settings.ExitStatus(err)
	}
	return 0
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "weir-scaler",
		Short:         "Size Kubernetes workloads by the queues that they consume",
		SilenceUsage:  true,
		SilenceErrors: true,
		Long:          rootHelp,
		Version:       buildinfo.Version,
		Args:          cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			cfg, err := config.Load(os.Environ(), command.ErrOrStderr())
			if err != nil {
				return err
			}
			app.RouteLibraryLogs(cfg)
			app.TightenHeap()
			return app.Run(command.Context(), cfg)
		},
	}

	root.AddCommand(newDecideCommand(), newSimulateCommand())
	root.AddCommand(newImportCommand())
	root.AddCommand(newIdlerCommands()...)
	root.AddCommand(newCertifyCommand())
	root.AddCommand(newTargetsCommand())
	root.AddCommand(newStatusCommand(), newExplainCommand(), newReportCommand())
	root.AddCommand(newUninstallCommand())
	return root
}
