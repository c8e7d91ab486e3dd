package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The names under which this program stands in for another.
const (
	apiserverName = "kube-apiserver"
	etcdName      = "etcd"
)

// commandNamed returns what this program is when it is run from a path.
func commandNamed(path string) *cobra.Command {
	switch strings.TrimSuffix(strings.ToLower(filepath.Base(path)), ".exe") {
	case apiserverName:
		return apiserverStandIn()
	case etcdName:
		return etcdStandIn()
	default:
		return rootCommand()
	}
}

// standIn returns a command that takes any flags, and that ends with the process that started it.
func standIn(name string, run func(ctx context.Context, unknownFlags []string) error) *cobra.Command {
	return &cobra.Command{
		Use:                name,
		Short:              "mini-apiserver, standing in for " + name + " under envtest",
		Args:               cobra.ArbitraryArgs,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		SilenceUsage:       true,
		SilenceErrors:      true,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := context.WithCancel(command.Context())
			defer stop()
			parent := os.Getppid()
			go func() {
				awaitExit(ctx, parent)
				stop()
			}()
			return run(ctx, unknownFlags(command.Flags(), os.Args[1:]))
		},
	}
}

// unknownFlags leaves out their values, which may be secret.
func unknownFlags(known *pflag.FlagSet, args []string) (names []string) {
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") && known.Lookup(strings.TrimLeft(name, "-")) == nil {
			names = append(names, name)
		}
	}
	return names
}

// awaitExit returns when the parent process has ended. A test that crashes or times out stops nothing that it started.
// Linux's parent-death signal would not do: it follows the parent's thread, which Go may end at any time.
func awaitExit(ctx context.Context, parent int) {
	if runtime.GOOS == "windows" { // an orphan keeps its parent's ID there, but any process can be waited for
		if process, err := os.FindProcess(parent); err == nil {
			_, _ = process.Wait()
		}
		return
	}
	for ctx.Err() == nil && os.Getppid() == parent {
		time.Sleep(200 * time.Millisecond)
	}
}
