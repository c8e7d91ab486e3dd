package main

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mini-apiserver/mini-apiserver/server"
)

// addReleaseFlags adds the flags that choose which Kubernetes to stand for.
func addReleaseFlags(command *cobra.Command, options *server.Options) {
	command.Flags().StringVar(&options.KubernetesVersion, "kubernetes-version", "",
		"Kubernetes `RELEASE` to stand for, from 1.30 to 1.37 (default: that of the data, or 1.37)")
	addAPIFlags(command.Flags(), options)
}

// addAPIFlags adds two flags that kube-apiserver has too.
func addAPIFlags(flags *pflag.FlagSet, options *server.Options) {
	flags.Var((*commaList)(&options.FeatureGates), "feature-gates", "feature gates to set, as `NAME=true|false,...`")
	flags.Var((*commaList)(&options.RuntimeConfig), "runtime-config", "APIs to turn off or on, as `GROUP/VERSION=true|false,...`")
}

// commaList is a flag whose repeats are joined by commas. An empty value is a lone comma, so that it counts as given.
type commaList string

func (l *commaList) String() string { return string(*l) }
func (l *commaList) Type() string   { return "list" }

func (l *commaList) Set(value string) error {
	if *l != "" {
		*l += ","
	}
	*l += commaList(cmp.Or(value, ","))
	return nil
}
