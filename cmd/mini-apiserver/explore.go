package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/internal/explore"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/server"
)

// The exit codes of explore.
const (
	exitFindings    = 1
	exitNotExplored = 2
)

// exploreFlags are the flags of explore: those that are its config as they stand, and the rest.
type exploreFlags struct {
	config           explore.Config
	options          server.Options
	scenario, output string
	keep, showOutput bool
	as, container    string
	webhookPort      uint16
}

func exploreCommand() *cobra.Command {
	var f exploreFlags
	command := &cobra.Command{
		Use:   "explore --scenario SCRIPT [flags] -- CONTROLLER [ARG...]",
		Short: "Find a controller's bugs, by disturbing a scenario in every way and comparing the outcomes",
		Long: "Run a controller through a script of kubectl commands, then again with one fault at a time:\n" +
			"crashes, failed and lost writes, conflicts, stale caches and deleted children.\n" +
			"Report each fault after which the cluster ends in another state.\n" +
			"The exit code is 0 if there are no findings, 1 if there are, and 2 if it could not explore or could not tell.",
		Example: "  mini-apiserver explore --load config/crd/bases --scenario lifecycle.sh -- ./operator",
		RunE: func(command *cobra.Command, args []string) error {
			found, err := f.explore(command, args)
			switch {
			case err != nil:
				return notExplored(command, err)
			case found:
				return exitCode(exitFindings)
			default:
				return nil
			}
		},
	}
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return notExplored(command, fmt.Errorf("%w; see '%s --help'", err, command.CommandPath()))
	})
	flags := command.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.StringVar(&f.scenario, "scenario", "",
		"`SCRIPT` of what a user does; it runs once, and each of its writes is a step")
	flags.StringArrayVar(&f.config.Cluster.Load, "load", nil,
		"apply the manifests in the file or folder at `PATH` first; can be repeated")
	flags.StringVar(&f.as, "as", "", "stand in for the pod of `NAMESPACE/DEPLOYMENT`, which --load gives, as in run")
	flags.StringVar(&f.container, "container", "", "with --as, the `NAME` of the container whose environment to take")
	flags.Uint16Var(&f.webhookPort, "webhook-port", 0,
		"with --as, the `PORT` on which the controller serves webhooks (default: the container's)")
	flags.StringArrayVar(&f.config.Only, "only", nil,
		"try only the plans that `PATTERN` names, such as step2 or '*/crash'; can be repeated")
	flags.StringArrayVar(&f.config.Ignore, "ignore", nil,
		"accept differences in `[PLAN:]RESOURCE/NAME[:FIELD]`; can be repeated")
	flags.DurationVar(&f.config.Budget, "budget", 0, "stop after this `DURATION`, and list the plans that are left")
	flags.DurationVar(&f.config.Patience, "patience", explore.DefaultPatience,
		"`DURATION` for which a wrong state must last to be a finding")
	flags.IntVar(&f.config.Parallel, "parallel", 0,
		"`NUMBER` of plans at a time (default: several if two copies of the controller can run, or else 1)")
	flags.BoolVar(&f.keep, "keep", false, "leave the cluster of the first finding up, until interrupted")
	flags.BoolVar(&f.showOutput, "show-output", false, "show all that the controller and the scenario print")
	flags.StringVarP(&f.output, "output", "o", "text", "`FORMAT` of the report: text, json or junit")
	flags.StringSliceVar(&f.options.Controllers, "controllers", []string{"all"},
		"built-in controllers to run: all, none, a `LIST` of names, or all,-NAME")
	_ = command.RegisterFlagCompletionFunc("controllers", completeControllers) // fails only for an unknown flag
	flags.IntVar(&f.options.Nodes, "nodes", 1, "`NUMBER` of simulated nodes")
	flags.BoolVar(&f.options.AssumeSecrets, "assume-secrets", false, "start simulated pods whose Secrets are missing")
	addReleaseFlags(command, &f.options)
	return command
}

func notExplored(command *cobra.Command, err error) error {
	fmt.Fprintln(command.ErrOrStderr(), "mini-apiserver: cannot explore:", err)
	return exitCode(exitNotExplored)
}

// explore reports whether there are findings.
func (f *exploreFlags) explore(command *cobra.Command, args []string) (found bool, err error) {
	switch {
	case f.scenario == "" || len(args) == 0:
		return false, fmt.Errorf("a scenario and a controller are needed; usage: %s", command.UseLine())
	case f.as == "" && slices.ContainsFunc([]string{"as", "container", "webhook-port"}, command.Flags().Changed):
		return false, errors.New("--as needs NAMESPACE/DEPLOYMENT, and --container and --webhook-port need --as")
	case !slices.Contains([]string{"text", "json", "junit"}, f.output):
		return false, fmt.Errorf("there is no format %q; choose text, json or junit", f.output)
	}
	ctx, stderr := command.Context(), command.ErrOrStderr()
	config := f.config
	config.Cluster.Profile = profile.Options{
		KubernetesVersion: f.options.KubernetesVersion, FeatureGates: f.options.FeatureGates,
		RuntimeConfig: f.options.RuntimeConfig,
	}
	config.Cluster.Controllers = controllers.Options{
		Names: f.options.Controllers, Nodes: cmp.Or(f.options.Nodes, controllers.NoNodes),
		AssumeSecrets: f.options.AssumeSecrets,
	}
	config.Progress = func(line string) { fmt.Fprintln(stderr, line) }
	config.Replay = func(plan string) string { return replayCommand(command.Flags(), plan, args) }
	config.KeepHint = "add --keep after the word explore"
	config.Silence = func(patterns []string) string {
		var words []string
		for _, pattern := range patterns {
			words = append(words, "--ignore", pattern)
		}
		return explore.ShellWords(words...)
	}
	dir, err := os.MkdirTemp("", "mini-apiserver-")
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := f.addPrograms(&config, args, dir, stderr); err != nil {
		return false, err
	}

	report, err := explore.Run(ctx, config)
	if report != nil {
		err = errors.Join(err, f.print(command.OutOrStdout(), report))
	}
	if err != nil || len(report.Findings) == 0 {
		return false, err
	}
	if f.keep && ctx.Err() == nil {
		return true, config.Keep(ctx, report.Findings[0], stderr)
	}
	return true, nil
}

func (f *exploreFlags) print(out io.Writer, report *explore.Report) error {
	switch f.output {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	case "junit":
		return report.WriteJUnit(out)
	default:
		_, err := io.WriteString(out, report.String())
		return err
	}
}

// replayCommand returns this command again, for one plan.
func replayCommand(flags *pflag.FlagSet, plan string, controller []string) string {
	var words []string
	if value, isSet := os.LookupEnv(explore.WatchListVariable); isSet {
		words = append(words, explore.WatchListVariable+"="+value)
	}
	words = append(words, os.Args[0], "explore", "--only", plan)
	flags.Visit(func(flag *pflag.Flag) {
		if slices.Contains([]string{"only", "keep", "output", "budget", "parallel", "show-output"}, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	return explore.ShellWords(slices.Concat(words, []string{"--"}, controller)...)
}
