// Package cli is weir-scaler's command line, a file to each command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command line and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "weir-scaler:", err)
		return 1
	}
	return 0
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "weir-scaler",
		Short:         "Size Kubernetes workloads by the queues that they consume",
		SilenceUsage:  true,
		SilenceErrors: true,
	}

	root.AddCommand(newDecideCommand())
	return root
}
