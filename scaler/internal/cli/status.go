package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/weirscale/weir/scaler/internal/tools/explain"
)

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "List every autoscaler with its state, trouble first",
		Long: `Lists the QueueAutoscalers and the autoscalers from the chart's values or the
environment, which are called env:NAME and which kubectl does not know. It finds
the scaler as explain does, and needs the same rights.`,
		Example: `  kubectl exec deploy/weir -- weir-scaler status
  weir-scaler status -n shop -o json`,
		Args: cobra.NoArgs,
	}
	source, format := addScalerFlags(command), addOutputFlag(command)
	command.Flags().Lookup("namespace").Usage = "list only this namespace (default: all)"
	command.RunE = func(command *cobra.Command, _ []string) error {
		scalers, _, err := source.locate(command.Context())
		if err != nil {
			return err
		}
		list, missing := explain.ListAll(command.Context(), scalers).Summaries(source.overrides.Context.Namespace)
		if len(list) == 0 && missing != nil {
			return missing
		}
		if err := format.print(command.OutOrStdout(), list, func(table io.Writer) { explain.WriteList(table, list) }); err != nil {
			return err
		}
		return missing
	}
	return command
}
