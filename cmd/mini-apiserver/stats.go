package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/mini-apiserver/mini-apiserver/cmd/mini-apiserver/internal/stats"
)

func (f *connectionFlags) client(node string) (*stats.Client, error) {
	config, err := f.config()
	if err != nil {
		return nil, err
	}
	return stats.NewClient(config, node)
}

func statsCommand() *cobra.Command {
	var connection connectionFlags
	command := &cobra.Command{
		Use:   "stats",
		Short: "Push and show a node's stats",
		// Without these two, a mistyped subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	connection.addTo(command)
	command.AddCommand(statsPushCommand(&connection), statsShowCommand(&connection))
	return command
}

func statsPushCommand(connection *connectionFlags) *cobra.Command {
	var node, from string
	var once bool
	var cores uint
	var interval time.Duration
	command := &cobra.Command{
		Use:   "push --node NAME",
		Short: "Push this host's stats, or a kubelet's, to a node",
		Long:  "Push stats to a node until interrupted. The node is registered if it is missing. While the server is away, pushes are retried.",
		Example: `  mini-apiserver stats push --server http://127.0.0.1:8080 --node laptop
  mini-apiserver stats push --node replay --from summary.json --cores 4 --once`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if interval <= 0 {
				return fmt.Errorf("--interval must be positive, not %v", interval)
			}
			pusher := stats.Pusher{Source: &stats.Host{}, Cores: cores, Log: command.ErrOrStderr()}
			if pusher.Client, err = connection.client(node); err != nil {
				return err
			}
			if command.Flags().Changed("from") {
				if pusher.Source, err = stats.Relay(from, command.InOrStdin()); err != nil {
					return err
				}
			}
			if !once {
				return pusher.Run(command.Context(), interval)
			}
			if err = pusher.Once(command.Context()); err == nil {
				fmt.Fprintf(pusher.Log, "Pushed stats to node %s.\n", node)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&node, "node", "", "`NAME` of the node")
	flags.StringVar(&from, "from", "", "relay the Summary at this `FILE or URL` instead; - is standard input")
	flags.UintVar(&cores, "cores", 0, "CPU capacity to register a missing node with (default: this host's, or none with --from)")
	flags.DurationVar(&interval, "interval", 10*time.Second, "time between pushes")
	flags.BoolVar(&once, "once", false, "push once and exit")
	command.MarkFlagsMutuallyExclusive("once", "interval")
	_ = command.MarkFlagRequired("node") // fails only for an unknown flag
	return command
}

func statsShowCommand(connection *connectionFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "show NODE",
		Short: "Print a node's filesystems, pressure, swap, volumes, accelerators and user-defined metrics",
		Args:  oneArgument,
		RunE: func(command *cobra.Command, args []string) error {
			client, err := connection.client(args[0])
			if err != nil {
				return err
			}
			summary, err := client.Summary(command.Context())
			if err != nil {
				return err
			}
			return stats.Print(command.OutOrStdout(), summary)
		},
	}
}
