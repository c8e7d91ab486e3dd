package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/mini-apiserver/mini-apiserver/cmd/mini-apiserver/internal/named"
	"github.com/mini-apiserver/mini-apiserver/internal/kubeconfig"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

const daemonName = "serve-named"

// flagValues holds what was given for each flag, in order.
type flagValues = map[string][]string

func upCommand() *cobra.Command {
	var forget []string
	command := &cobra.Command{
		Use:   "up [NAME]",
		Short: "Start a named cluster in the background, and make its context the current one",
		Long: "Start a cluster in the background, with TLS and RBAC, and make its context mini-NAME the current one.\n" +
			"It takes serve's flags, and remembers each until it is given again or named in --forget.",
		Example:           "  mini-apiserver up\n  mini-apiserver up staging --nodes 3 --load deploy/",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeClusters,
		RunE: func(command *cobra.Command, args []string) error {
			cluster, err := clusterNamed(args)
			if err != nil {
				return err
			}
			given, err := givenFlags(command.Flags(), os.Args[1:])
			if err != nil {
				return err
			}
			delete(given, "forget")
			return up(command.Context(), cluster, given, forget, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	addNamedFlags(command)
	flags.Lookup("data-dir").Usage = "`FOLDER` of the data file (default: in the cluster's own folder)"
	flags.Lookup("kubeconfig").Usage = "put the context in this `FILE` (default: kubectl's)"
	flags.StringSliceVar(&forget, "forget", nil, "`NAMES` of remembered flags to drop")
	return command
}

func addNamedFlags(command *cobra.Command) *serveFlags {
	f := &serveFlags{settles: true}
	f.addTo(command)
	changeDefaults(command.Flags(), map[string]string{"listen": anyPort, "tls": "true"})
	return f
}

// daemonCommand is the server that up starts.
func daemonCommand() *cobra.Command {
	command := &cobra.Command{Use: daemonName + " NAME", Hidden: true, Args: oneArgument}
	f := addNamedFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		cluster, err := clusterNamed(args)
		if err != nil {
			return err
		}
		lock, err := cluster.Claim(command.Context())
		if err != nil {
			return err
		}
		f.data.defaultDir, f.kubeconfig = cluster.DataDir(), cluster.Kubeconfig()
		defer runtime.KeepAlive(lock)
		return f.serve(command.Context(), io.Discard)
	}
	return command
}

// givenFlags reads the command line again, since a flag's value cannot always print itself.
// Paths become absolute, so that they hold from any folder.
func givenFlags(flags *pflag.FlagSet, args []string) (flagValues, error) {
	given := flagValues{}
	return given, flags.ParseAll(args, func(flag *pflag.Flag, value string) (err error) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		if value != "" && value != "-" && slices.Contains([]string{"FILE", "FOLDER", "PATH"}, placeholder) {
			value, err = filepath.Abs(value)
		}
		given[flag.Name] = append(given[flag.Name], value)
		return err
	})
}

func mergeFlags(remembered, given flagValues, forget []string) (flagValues, error) {
	merged := flagValues{}
	maps.Copy(merged, remembered)
	for _, name := range forget {
		if merged[name] == nil {
			return nil, fmt.Errorf("no flag %q is remembered, only %q", name, slices.Sorted(maps.Keys(remembered)))
		}
		delete(merged, name)
	}
	maps.Copy(merged, given)
	return merged, nil
}

func up(ctx context.Context, cluster *named.Cluster, given flagValues, forget []string, stdout, stderr io.Writer) error {
	unlock, err := cluster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := cluster.Load()
	if err != nil {
		return err
	}
	flags, err := mergeFlags(record.Flags, given, forget)
	if err != nil {
		return err
	}
	path, err := kubeconfigPath(flags)
	if err != nil {
		return err
	}
	state, err := cluster.State()
	if err != nil {
		return err
	}

	target := kubeconfig.Context{Path: path, Name: cluster.Context(), FormerURL: record.URL}
	headline := "is running"
	if state == named.Running {
		headline = "is already running"
		if !maps.EqualFunc(flags, record.Flags, slices.Equal) {
			return fmt.Errorf("the cluster %q is already running, with other flags; first run 'mini-apiserver down %[1]s'", cluster.Name)
		}
		if given["load"] != nil {
			fmt.Fprintln(stderr, "Nothing was loaded: --load is applied only when a cluster starts")
		}
	} else {
		// One that is still starting was left by an up that was killed, and its flags are not known.
		if err := errors.Join(cluster.Stop(ctx), target.Check()); err != nil {
			return err
		}
		if given["feature-gates"] == nil {
			forgetOutdatedGates(flags, record.Release)
		}
		record.Flags = flags
		args := daemonArgs(cluster.Name, record, given["load"] != nil)
		if slices.Contains(forget, "feature-gates") {
			args = append(args, "--feature-gates=") // the data remembers them too
		}
		if err := startNamed(ctx, cluster, record, args); err != nil {
			return fmt.Errorf("the cluster %q did not start: %w%s", cluster.Name, err, rememberedHint(flags, given))
		}
		warnings, _ := os.ReadFile(cluster.Log())
		_, _ = stderr.Write(warnings)
	}

	if record, err = register(ctx, cluster, record, target); err != nil {
		return err
	}
	kubectl := "kubectl"
	if flags["kubeconfig"] != nil {
		kubectl += " --kubeconfig " + sysutil.ShellQuote(path)
	}
	_, err = fmt.Fprintf(stdout, "The cluster %q %s at %s\nContext: %s, now the current one in %s\n"+
		"Page:    mini-apiserver ui %[1]s\nTry:     %[6]s get nodes\n",
		cluster.Name, headline, record.URL, cluster.Context(), path, kubectl)
	return err
}

// forgetOutdatedGates does to the remembered flag what an upgrade does to the data's gates.
func forgetOutdatedGates(flags flagValues, lastRelease string) {
	release := last(flags["kubernetes-version"])
	if release == "" && dataLasts(flags) {
		release = lastRelease
	}
	for i, gates := range flags["feature-gates"] {
		flags["feature-gates"][i] = profile.StillSettable(gates, release)
	}
}

// rememberedHint names the flags that the user did not type this time, as one of them may be why a start failed.
func rememberedHint(flags, given flagValues) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(flags)), func(name string) bool { return given[name] != nil })
	if len(names) == 0 {
		return ""
	}
	return "\nIt remembers --" + strings.Join(names, ", --") + "; --forget NAME drops a flag"
}

func kubeconfigPath(flags flagValues) (string, error) {
	if path := last(flags["kubeconfig"]); path != "" {
		return path, nil
	}
	return filepath.Abs(clientcmd.NewDefaultPathOptions().GetDefaultFilename())
}

// startNamed saves a new cluster first, so that no server runs unlisted, and deletes it again if it does not start.
func startNamed(ctx context.Context, cluster *named.Cluster, record named.Record, args []string) error {
	var stdin io.Reader
	if slices.Contains(args, "--load=-") {
		stdin = os.Stdin
	}
	if cluster.Exists() {
		return cluster.Start(ctx, args, stdin)
	}
	if err := cluster.Save(record); err != nil {
		return err
	}
	if err := cluster.Start(ctx, args, stdin); err != nil {
		return errors.Join(err, cluster.Delete(userPaths(record)))
	}
	return nil
}

func daemonArgs(name string, record named.Record, isLoadGiven bool) []string {
	flags := maps.Clone(record.Flags)
	// Loading again would undo what has been done to the objects since.
	if !isLoadGiven && record.URL != "" && dataLasts(flags) {
		delete(flags, "load")
	} else if !isLoadGiven {
		flags["load"] = slices.DeleteFunc(slices.Clone(flags["load"]), func(path string) bool { return path == "-" })
	}
	flags["listen"] = []string{withLastPort(last(append([]string{anyPort}, flags["listen"]...)), record.URL)}
	args := []string{daemonName, name}
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		for _, value := range flags[flag] {
			args = append(args, "--"+flag+"="+value)
		}
	}
	return args
}

// withLastPort replaces port 0 by that of the last start, if it is free, so that clients find the cluster again.
func withLastPort(listen, lastURL string) string {
	host, port, _ := net.SplitHostPort(listen) // the server reports a bad address
	address, err := url.Parse(lastURL)
	if err != nil || port != "0" || address.Port() == "" {
		return listen
	}
	wanted := net.JoinHostPort(host, address.Port())
	if listener, err := net.Listen("tcp", wanted); err != nil || listener.Close() != nil {
		return listen
	}
	return wanted
}

// register saves what a running cluster is, and makes its context the current one in a kubeconfig.
func register(ctx context.Context, cluster *named.Cluster, record named.Record, target kubeconfig.Context) (named.Record, error) {
	config, err := cluster.Config()
	if err != nil {
		return record, err
	}
	record.URL = config.Host
	release, err := releaseOf(ctx, config)
	if err == nil {
		record.Release = release
	}
	if !slices.Contains(record.Kubeconfigs, target.Path) {
		record.Kubeconfigs = append(record.Kubeconfigs, target.Path)
	}
	return record, errors.Join(err, cluster.Save(record), target.Use(config))
}

func releaseOf(ctx context.Context, config *rest.Config) (string, error) {
	transport, err := rest.TransportFor(config)
	if err != nil {
		return "", err
	}
	client := &http.Client{Transport: transport, Timeout: 10 * time.Second}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+"/version", nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", fmt.Errorf("the cluster does not answer: %w", err)
	}
	defer response.Body.Close()
	var info version.Info
	err = json.NewDecoder(response.Body).Decode(&info)
	release, _, _ := strings.Cut(info.GitVersion, "+")
	return release, err
}

func dataLasts(flags flagValues) bool {
	return !isOn(flags["in-memory"]) && !isOn(flags["test-controls"])
}

func isOn(values []string) bool {
	on, _ := strconv.ParseBool(last(values)) // a flag that was not given is off
	return on
}

func last(values []string) string { return first(values[max(len(values)-1, 0):]) }
