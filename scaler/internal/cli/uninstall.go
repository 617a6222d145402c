package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirscale/weir/scaler/internal/app"
	"github.com/weirscale/weir/scaler/internal/config"
	"github.com/weirscale/weir/scaler/internal/panics"
)

func newUninstallCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop the scaler, and wake what it had put to sleep",
		Long: `Scales the scaler's own Deployment to zero, restores the targets of its Idlers and
carries out every replicasOnDelete. It deletes nothing. The chart runs it before
` + "`helm uninstall`" + `.

It finds the release as the scaler does: by KUBECONFIG, WEIR_POD_NAMESPACE,
WEIR_NAME, WEIR_NAMESPACES, WEIR_SELECTOR and WEIR_IDLER_FIELDS.`,
		Args: cobra.NoArgs,
	}
	timeout := command.Flags().Duration("timeout", 2*time.Minute, "give up after this long")
	helmHook := command.Flags().Bool("helm-hook", false, "do nothing unless Helm installed the scaler, and exit with status 0 whatever happens")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(command.Context(), *timeout)
		defer cancel()
		cfg, err := config.Load(os.Environ(), command.ErrOrStderr())
		if err == nil {
			if caught := panics.Catch(func() { err = app.Uninstall(ctx, cfg, *helmHook) }); caught != nil {
				err = caught
			}
		}
		if err != nil && *helmHook {
			fmt.Fprintln(command.ErrOrStderr(), "weir-scaler: the uninstall goes on, but some workloads may stay asleep:", err)
			return nil
		}
		return err
	}
	return command
}
