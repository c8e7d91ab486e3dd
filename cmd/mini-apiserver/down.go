package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mini-apiserver/mini-apiserver/cmd/mini-apiserver/internal/named"
	"github.com/mini-apiserver/mini-apiserver/internal/kubeconfig"
)

func downCommand() *cobra.Command {
	var remove bool
	command := &cobra.Command{
		Use:               "down [NAME]",
		Short:             "Stop a named cluster",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeClusters,
		RunE: func(command *cobra.Command, args []string) error {
			cluster, err := clusterNamed(args)
			if err != nil {
				return err
			}
			return down(command.Context(), cluster, remove, command.OutOrStdout())
		},
	}
	command.Flags().BoolVar(&remove, "delete", false,
		"also remove its context and the data that up made, but no folder or etcd that you named")
	return command
}

func down(ctx context.Context, cluster *named.Cluster, remove bool, out io.Writer) error {
	if err := cluster.MustExist(); err != nil {
		return err
	}
	unlock, err := cluster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := cluster.Stop(ctx); err != nil {
		return err
	}
	if !remove {
		_, err := fmt.Fprintf(out, "The cluster %q is stopped; 'mini-apiserver up %s' starts it again\n", cluster.Name, cluster.Name)
		return err
	}
	record, err := cluster.Load()
	if err != nil {
		return err
	}
	var errs []error // a kubeconfig that has been damaged must not make the cluster undeletable
	for _, path := range record.Kubeconfigs {
		errs = append(errs, kubeconfig.Context{Path: path, Name: cluster.Context(), FormerURL: record.URL}.Remove())
	}
	if err := cluster.Delete(userPaths(record)); err != nil {
		return err
	}
	fmt.Fprintf(out, "The cluster %q is deleted\n", cluster.Name)
	if place := cmp.Or(last(record.Flags["data-dir"]), last(record.Flags["etcd-servers"])); place != "" {
		fmt.Fprintf(out, "Its data in %s is left as it is\n", place)
	}
	return errors.Join(errs...)
}

// userPaths returns the files and folders that a cluster's flags name.
func userPaths(record named.Record) []string {
	values := slices.Concat(slices.Collect(maps.Values(record.Flags))...)
	return slices.DeleteFunc(values, func(value string) bool { return !filepath.IsAbs(value) })
}

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the named clusters",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			clusters, err := named.List()
			if err != nil {
				return err
			}
			if len(clusters) == 0 {
				command.PrintErrln("There are no clusters; 'mini-apiserver up' makes one")
				return nil
			}
			var errs []error
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "NAME\tSTATE\tRELEASE\tADDRESS\tLOG")
			for _, cluster := range clusters {
				record, loadErr := cluster.Load()
				state, stateErr := cluster.State()
				errs = append(errs, loadErr, stateErr)
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
					cluster.Name, cmp.Or(state, "unknown"), cmp.Or(record.Release, "-"), cmp.Or(record.URL, "-"), cluster.Log())
			}
			return errors.Join(append(errs, table.Flush())...)
		},
	}
}

// clusterNamed returns the cluster that a command's optional argument names.
func clusterNamed(args []string) (*named.Cluster, error) {
	if len(args) == 0 {
		return named.Open(named.DefaultName)
	}
	return named.Open(args[0])
}

func completeClusters(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	clusters, _ := named.List() // without them there is nothing to offer
	for _, cluster := range clusters {
		names = append(names, cluster.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
