package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mini-apiserver/mini-apiserver/cmd/mini-apiserver/internal/heap"
	"github.com/mini-apiserver/mini-apiserver/internal/check"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
)

// The exit codes of check.
const (
	foundProblems exitCode = 1
	couldNotCheck exitCode = 2
)

type checkFlags struct {
	options check.Options
	with    []string
	format  string
}

func checkCommand() *cobra.Command {
	var f checkFlags
	fail := func(command *cobra.Command, err error) error {
		fmt.Fprintln(command.ErrOrStderr(), "mini-apiserver:", err)
		return couldNotCheck
	}
	command := &cobra.Command{
		Use:   "check PATH...",
		Short: "Tell whether a cluster would run these manifests",
		Long: "Apply files, folders or standard input (-) to a throw-away cluster, and report all that is refused or never starts.\n" +
			"It uses no network. The exit code is 0 if all is fine, 1 for problems, and 2 if it could not check.",
		Example: `  mini-apiserver check deploy/
  helm template . | mini-apiserver check - --kubernetes-version 1.31,1.34 --with platform/`,
		RunE: func(command *cobra.Command, paths []string) error {
			heap.FavorSpeed()
			report, err := f.run(command, paths)
			switch {
			case err != nil:
				return fail(command, err)
			case report.Incomplete:
				return couldNotCheck
			case report.Problems > 0:
				return foundProblems
			}
			return nil
		},
	}
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fail(command, fmt.Errorf("%w; see '%s --help'", err, command.CommandPath()))
	})
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.options.Releases, "kubernetes-version", nil, "Kubernetes `RELEASES` to check on, from 1.30 to 1.37 (default 1.37)")
	flags.Var((*commaList)(&f.options.FeatureGates), "feature-gates", "feature gates to set, as `NAME=true|false,...`")
	flags.StringArrayVar(&f.with, "with", nil, "what the cluster has already, as manifests or a dump at `PATH`; can be repeated")
	flags.StringVarP(&f.options.Namespace, "namespace", "n", "default", "`NAMESPACE` of objects that name none")
	flags.BoolVar(&f.options.AssumeSecrets, "assume-secrets", false, "make a missing Secret a warning")
	flags.BoolVar(&f.options.Strict, "strict", false, "count warnings as problems")
	flags.StringVarP(&f.format, "output", "o", "text", "`FORMAT`: text, json, junit or github")
	return command
}

func (f *checkFlags) run(command *cobra.Command, paths []string) (report *check.Report, err error) {
	write := check.Formats()[f.format]
	switch {
	case write == nil:
		return nil, fmt.Errorf("there is no output format %q; choose text, json, junit or github", f.format)
	case len(paths) == 0:
		return nil, errors.New("name the files or folders to check, or - for standard input")
	case slices.Contains(paths, manifests.Stdin) && slices.Contains(f.with, manifests.Stdin):
		return nil, errors.New("standard input cannot be both checked and given to --with")
	}
	reader := manifests.Reader{Stdin: command.InOrStdin(), Command: "mini-apiserver check -"}
	if f.options.Checked, err = reader.Read(paths...); err != nil {
		return nil, err
	}
	reader.Command = "mini-apiserver check PATH --with -"
	if f.options.With, err = reader.Read(f.with...); err != nil {
		return nil, fmt.Errorf("--with: %w", err)
	}
	if report, err = check.Run(command.Context(), f.options); err != nil {
		return nil, err
	}
	return report, write(report, command.OutOrStdout())
}
