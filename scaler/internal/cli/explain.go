package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/weirscale/weir/scaler/internal/tools/explain"
	"github.com/weirscale/weir/shared/settings"
)

func newExplainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain [NAMESPACE/]NAME",
		Short: "Show the arithmetic behind an autoscaler's last decision",
		Long: `Asks the leading scaler for an autoscaler's last decision, from the readings
through each limit that applied. NAME is a QueueAutoscaler or, failing that, the
autoscaler from the environment that is listed as env:NAME.

Inside the scaler's container it asks that scaler. Elsewhere it finds the chart's
pods and asks through the API server, which needs the rights to list pods, and to
get pods/proxy and the scaler's Lease. --address asks one scaler directly.`,
		Example: `  weir-scaler explain orders
  kubectl exec deploy/weir -- weir-scaler explain orders
  weir-scaler explain orders --observations --set targetWait=10s | weir-scaler decide`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("expected the name of one autoscaler, as in `weir-scaler explain orders`")
			}
			return nil
		},
	}
	source, format, flags := addScalerFlags(command), addOutputFlag(command), command.Flags()
	observations := flags.Bool("observations", false, "print the recent observations, as lines for the decide command")
	edits := flags.StringArray("set", nil, "with --observations, change a field of the spec: FIELD=VALUE, or FIELD= to unset it")
	command.MarkFlagsMutuallyExclusive("observations", "output")
	command.ValidArgsFunction = source.completeName

	command.RunE = func(command *cobra.Command, args []string) error {
		ctx, out := command.Context(), command.OutOrStdout()
		if len(*edits) > 0 && !*observations {
			return errors.New("--set changes the spec of a replay, so it needs --observations")
		}
		found, err := source.find(ctx, args[0])
		if err != nil {
			return err
		}
		if *observations {
			return found.Export(ctx, out, *edits)
		}
		explanation, err := found.Explanation(ctx)
		if err != nil {
			return err
		}
		return format.print(out, explanation, func(table io.Writer) { explain.Write(table, explanation, time.Now()) })
	}
	return command
}

// scalerFlags say which running scalers to ask.
type scalerFlags struct {
	*clusterFlags
	address, where string
	trust          rest.TLSClientConfig
}

func addScalerFlags(command *cobra.Command) *scalerFlags {
	f, flags := &scalerFlags{clusterFlags: addClusterFlags(command)}, command.Flags()
	flags.Lookup("namespace").Usage = "the autoscaler's namespace (default: any, and the context's first)"
	flags.StringVar(&f.where, "scaler", "", "where the scaler runs: NAMESPACE or NAMESPACE/POD (default: look for it)")
	flags.StringVar(&f.address, "address", "", "ask the scaler at [http[s]://][USER:PASSWORD@]HOST:PORT, with no cluster")
	flags.StringVar(&f.trust.CAFile, "ca-file", "", "with --address, the authority to trust")
	flags.StringVar(&f.trust.ServerName, "server-name", "", "with --address, the name to expect in the certificate")
	flags.StringVar(&f.trust.CertFile, "cert-file", "", "with --address, a client certificate")
	flags.StringVar(&f.trust.KeyFile, "key-file", "", "with --address, the client certificate's key")
	command.MarkFlagsMutuallyExclusive("address", "scaler")
	command.MarkFlagsRequiredTogether("cert-file", "key-file")
	return f
}

func (f *scalerFlags) find(ctx context.Context, name string) (explain.Autoscaler, error) {
	key := types.NamespacedName{Namespace: f.overrides.Context.Namespace, Name: name}
	if namespace, bare, found := strings.Cut(name, "/"); found {
		key = types.NamespacedName{Namespace: namespace, Name: bare}
	}
	scalers, home, err := f.locate(ctx)
	if err != nil {
		return explain.Autoscaler{}, err
	}
	return explain.ListAll(ctx, scalers).Find(key, home)
}

// locate returns the scalers, and the namespace to prefer.
func (f *scalerFlags) locate(ctx context.Context) (scalers []*explain.Scaler, home string, err error) {
	if f.address != "" {
		trust, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: f.trust})
		if err != nil {
			return nil, "", err
		}
		scaler, err := explain.AtAddress(f.address, trust)
		return []*explain.Scaler{scaler}, "", err
	}
	if own := os.Getenv(settings.MetricsAddress); own != "" && cmp.Or(f.where, f.kubeconfig, f.overrides.CurrentContext) == "" {
		scaler, err := explain.InPod(own, func() (*rest.Config, error) {
			config, _, err := f.config()
			return config, err
		})
		return []*explain.Scaler{scaler}, os.Getenv(settings.PodNamespace), err
	}
	config, home, err := f.config()
	if err != nil {
		return nil, "", fmt.Errorf("%w; or ask a scaler directly, with --address localhost:9482", err)
	}
	scalers, err = explain.InCluster(ctx, config, f.where, home)
	return scalers, home, err
}

func (f *scalerFlags) completeName(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	scalers, _, err := f.locate(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return explain.ListAll(ctx, scalers).Complete(f.overrides.Context.Namespace, typed), cobra.ShellCompDirectiveNoFileComp
}
