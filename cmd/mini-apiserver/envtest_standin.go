package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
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

// commandFor chooses the command by the name under which the program was run.
func commandFor(path string) *cobra.Command {
	switch strings.TrimSuffix(strings.ToLower(filepath.Base(path)), ".exe") {
	case apiserverName:
		return apiserverStandIn()
	case etcdName:
		return etcdStandIn()
	default:
		return rootCommand()
	}
}

// standIn returns a command that ends with the process that started it. It leaves unknown flags to run.
func standIn(name, version string, run func(context.Context, *pflag.FlagSet) error) *cobra.Command {
	var printVersion bool
	command := &cobra.Command{
		Use:                name,
		Short:              "mini-apiserver, standing in for " + name + " under envtest",
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		SilenceUsage:       true,
		SilenceErrors:      true,
		RunE: func(command *cobra.Command, args []string) error {
			if printVersion {
				_, err := fmt.Fprintln(command.OutOrStdout(), version)
				return err
			}
			// envtest's templates leave empty arguments.
			if slices.ContainsFunc(args, func(arg string) bool { return arg != "" }) {
				return reportToSuite(name, errors.New("it takes no arguments; write each flag as --NAME=VALUE"))
			}
			ctx, stop := context.WithCancel(command.Context())
			defer stop()
			parent := os.Getppid()
			go func() {
				waitForExit(ctx, parent)
				stop()
			}()
			return reportToSuite(name, run(ctx, command.Flags()))
		},
	}
	// Cobra's own flag would need a template for this format: see TAGS in the Makefile.
	command.Flags().BoolVar(&printVersion, "version", false, "print the version and exit")
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return reportToSuite(name, err) })
	return command
}

// reportToSuite prints an error where the user will see it, and returns it. By default envtest discards our standard
// error and reports only a timeout, so the error goes to the suite's own standard error, or failing that the terminal.
func reportToSuite(name string, err error) error {
	if err == nil || !isDiscarded(os.Stderr) {
		return err
	}
	paths := []string{fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), "/dev/tty"}
	if runtime.GOOS == "windows" {
		paths = []string{"CONOUT$"}
	}
	for _, path := range paths {
		if out, openErr := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); openErr == nil {
			fmt.Fprintf(out, "mini-apiserver, standing in for %s: %v\n", name, err)
			_ = out.Close()
			break
		}
	}
	return err
}

func isDiscarded(file *os.File) bool {
	info, err := file.Stat()
	null, nullErr := os.Stat(os.DevNull)
	return err == nil && nullErr == nil && os.SameFile(info, null)
}

// waitForExit returns when the parent process has ended. A test that crashes or times out stops nothing that it started.
// Linux's parent-death signal would not do: it follows the parent's thread, which Go may end at any time.
func waitForExit(ctx context.Context, parent int) {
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
