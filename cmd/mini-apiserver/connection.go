package main

import (
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// connectionFlags find a server as kubectl's do.
type connectionFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (f *connectionFlags) addTo(command *cobra.Command) {
	flags := command.PersistentFlags()
	flags.StringVar(&f.overrides.ClusterInfo.Server, "server", "",
		"`URL` of the server (default: the kubeconfig's, or http://"+defaultAddress+")")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default: as for kubectl)")
	flags.StringVar(&f.overrides.CurrentContext, "context", "",
		"`NAME` of the kubeconfig's context (default: the current one)")
}

func (f *connectionFlags) config() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	kubeconfig, err := rules.Load()
	if err != nil {
		return nil, err
	}
	f.overrides.ClusterDefaults.Server = "http://" + defaultAddress
	return clientcmd.NewDefaultClientConfig(*kubeconfig, &f.overrides).ClientConfig()
}
