// Command weir-exporter reads queues and serves their state to Prometheus and to weir-scaler.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/weirscale/weir/exporter/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := cli.Main(ctx, os.Args[1:], os.Environ(), os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}
