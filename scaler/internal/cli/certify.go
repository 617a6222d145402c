package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/internal/guard"
)

func newCertifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "certify SERVICE CONFIGURATION",
		Short: "Make the eviction guard's certificate",
		Long: `Puts a certificate for SERVICE into the Secret of the same name, unless that holds a
good one, and sets the caBundle of the MutatingWebhookConfiguration CONFIGURATION.
The chart runs it after each install and upgrade.`,
		Args: cobra.ExactArgs(2),
	}
	flags := addClusterFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		cluster, namespace, err := flags.connect()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(command.Context(), time.Minute)
		defer cancel()
		if err := guard.Certify(ctx, cluster, types.NamespacedName{Namespace: namespace, Name: args[0]}, args[1], time.Now()); err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "%s trusts the certificate in Secret %s.\n", args[1], args[0])
		return nil
	}
	return command
}
