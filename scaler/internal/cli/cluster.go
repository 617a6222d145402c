package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/weirscale/weir/scaler/internal/kube"
)

// clusterFlags pick a cluster and a namespace as kubectl does.
type clusterFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func addClusterFlags(command *cobra.Command) *clusterFlags {
	var f clusterFlags
	flags := command.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default: as kubectl, else the pod's service account)")
	flags.StringVar(&f.overrides.CurrentContext, "context", "", "kubeconfig context")
	flags.StringVarP(&f.overrides.Context.Namespace, "namespace", "n", "", "namespace (default: the context's)")
	f.completeClusterFlags(command)
	return &f
}

// config returns the connection and the namespace. It calls nothing.
func (f *clusterFlags) config() (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", fmt.Errorf("no cluster is configured: pass --kubeconfig or set %s", clientcmd.RecommendedConfigPathEnvVar)
	}
	if err != nil {
		return nil, "", err
	}
	namespace, _, err := loader.Namespace()
	return config, namespace, err
}

func (f *clusterFlags) connect() (*kube.Cluster, string, error) {
	config, namespace, err := f.config()
	if err != nil {
		return nil, "", err
	}
	cluster, err := kube.Connect(config)
	return cluster, namespace, err
}
