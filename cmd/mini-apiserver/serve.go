package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
	"github.com/mini-apiserver/mini-apiserver/internal/ui"
	"github.com/mini-apiserver/mini-apiserver/server"
)

const defaultAddress, anyPort = "127.0.0.1:8080", "127.0.0.1:0"

const settleTimeout = 10 * time.Second

// serveFlags are the flags of serve. Most are parsed straight into options.
type serveFlags struct {
	options         server.Options
	data            dataFlags
	tls             tlsFlags
	log             logFlags
	strictWebhooks  bool
	kubeconfig      string
	allowOtherUsers bool
	// settles is for up and run, whose next command must not race the start of the nodes and of what was loaded.
	settles bool
}

func serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the API server",
		Long:  "Run the API server until it is interrupted. The first line of output, printed once it is ready, ends with its URL.",
		Example: `  mini-apiserver serve
  mini-apiserver serve --kubeconfig ~/.kube/config
  mini-apiserver serve --in-memory --listen 127.0.0.1:0 --controllers none`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return f.serve(command.Context(), command.OutOrStdout())
		},
	}
	f.addTo(command)
	return command
}

// addTo adds the flags that serve shares with up and run. For up, a flag that takes a path calls it FILE, FOLDER or PATH.
func (f *serveFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.options.Listen, "listen", defaultAddress, "`HOST:PORT` to listen on; port 0 picks a free one")
	f.data.addTo(command)
	addReleaseFlags(command, &f.options)
	flags.StringVar(&f.kubeconfig, "kubeconfig", "",
		"add a context for this server to `FILE`, and make it current if none is")
	flags.StringArrayVar(&f.options.Load, "load", nil,
		"apply the manifests in the file or folder at `PATH`, or - for standard input, before serving; can be repeated")
	flags.StringSliceVar(&f.options.Controllers, "controllers", []string{"all"},
		"built-in controllers to run: all, none, a `LIST` of names, or all,-NAME")
	_ = command.RegisterFlagCompletionFunc("controllers", completeControllers) // fails only for an unknown flag
	f.options.DefaultNodes = 1
	flags.Func("nodes", "`NUMBER` of simulated nodes; a lower one removes the rest (default: as many as the data has, or 1)",
		func(text string) error {
			number, err := strconv.ParseInt(text, 10, 32)
			f.options.Nodes = cmp.Or(int(number), server.NoNodes)
			return errors.Unwrap(err)
		})
	flags.StringSliceVar(&f.options.Zones, "zones", nil, "`LIST` of zones to spread those nodes over")
	flags.BoolVar(&f.options.AssumeSecrets, "assume-secrets", false, "start simulated pods whose Secrets are missing")
	flags.BoolVar(&f.strictWebhooks, "strict-webhooks", false,
		"fail a webhook whose pods are simulated, instead of passing over it")
	flags.StringVar(&f.options.ServiceClusterIPRange, "service-cluster-ip-range", "10.0.0.0/16",
		"`CIDR` from which Services get addresses")
	addSharedFlags(flags, &f.options)
	flags.Func("eviction-hard", "`THRESHOLDS` at which pushed stats put a node under pressure, such as 'memory.available<1Gi,pid.available<10%' (default: the kubelet's)",
		func(list string) error {
			// An empty flag means none, as to a kubelet, while an empty option means the defaults.
			f.options.EvictionHard = cmp.Or(list, "memory.available<0%")
			return nil
		})
	flags.StringToStringVar(&f.options.WebhookServices, "webhook-service", nil,
		"call the webhooks of a Service at an HTTPS URL, given as `NAMESPACE/NAME[:PORT]=URL`; can be repeated")
	flags.BoolVar(&f.options.Legacy, "legacy", false, "fill in selfLink and a Node's externalID, as the API of 2015 did")
	flags.BoolVar(&f.allowOtherUsers, "allow-other-users", false,
		"over plain HTTP, let every account of this machine in as an admin")
	f.tls.addTo(flags)
	flags.BoolVar(&f.options.TestControls, "test-controls", false,
		"offer admins resets, snapshots, faults and a record of requests below /test; implies --in-memory")
	command.MarkFlagsMutuallyExclusive("test-controls", "data-dir")
	command.MarkFlagsMutuallyExclusive("test-controls", "etcd-servers")
	f.log.addTo(command)
}

// changeDefaults gives flags other values, which do not count as given.
func changeDefaults(flags *pflag.FlagSet, defaults map[string]string) {
	for name, value := range defaults {
		flag := flags.Lookup(name)
		_ = flag.Value.Set(value) // the values are constants
		flag.DefValue = value
	}
}

// addSharedFlags adds the flags that mean the same to serve and to the stand-in for kube-apiserver.
func addSharedFlags(flags *pflag.FlagSet, options *server.Options) {
	flags.StringVar(&options.ServiceNodePortRange, "service-node-port-range", "30000-32767",
		"`RANGE` from which Services get node ports")
	flags.DurationVar(&options.EventTTL, "event-ttl", time.Hour, "how long an Event is kept after its last write")
}

// completeControllers completes the last word of a list.
func completeControllers(_ *cobra.Command, _ []string, typed string) (lists []string, _ cobra.ShellCompDirective) {
	head := typed[:strings.LastIndex(typed, ",")+1]
	if head == "" {
		lists = []string{"all", "none"}
	} else if strings.HasPrefix(head, "all,") {
		head += "-"
	}
	for _, name := range controllers.Names() {
		lists = append(lists, head+name)
	}
	return lists, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// serverOptions opens nothing. It also returns the folder in which the credentials are kept, if they are.
func (f *serveFlags) serverOptions() (options server.Options, tlsFolder string, err error) {
	options = f.options
	f.data.inMemory = f.data.inMemory || options.TestControls
	options.SkipSimulatedWebhooks = !f.strictWebhooks
	options.Elect = len(f.data.etcd.Servers) > 0
	if options.Log, err = f.log.logger(); err != nil {
		return options, "", err
	}
	tlsFolder, err = f.tls.applyTo(&options, &f.data)
	if err != nil {
		return options, "", err
	}
	if options.TLS == nil {
		options.RBAC, options.IgnoreUnknownTokens = !options.TestControls, true
		options.OwnerOnly = !f.allowOtherUsers && guard.CanIdentifyPeers()
	}
	return options, tlsFolder, nil
}

// start also returns words for where the data is.
func (f *serveFlags) start(ctx context.Context, options server.Options) (s *server.Server, where string, err error) {
	if options.Backend, where, err = f.data.open(options.Log); err != nil {
		return nil, "", err
	}
	s, err = server.Start(ctx, options)
	if errors.Is(err, syscall.EADDRINUSE) {
		err = fmt.Errorf("%w; choose another port with --listen", err)
	}
	if err == nil && f.settles {
		ctx, cancel := context.WithTimeout(ctx, settleTimeout)
		defer cancel()
		_ = s.Settle(ctx) // a cluster that stays busy is usable all the same
	}
	return s, where, err
}

func (f *serveFlags) serve(ctx context.Context, out io.Writer) (err error) {
	options, folder, err := f.serverOptions()
	if err != nil {
		return err
	}
	kubeconfig, err := checkKubeconfig(f.kubeconfig, folder)
	if err != nil {
		return err
	}
	s, where, err := f.start(cluster.WithPage(ctx, ui.New), options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	kubectl, cleanUp, err := writeKubeconfig(s, kubeconfig)
	defer cleanUp()
	if err != nil {
		return err
	}
	var access string
	if options.TLS == nil && !options.OwnerOnly {
		access = "Open: every account of this machine can connect, as an admin; --tls asks for credentials\n"
	}
	fmt.Fprintf(out, "Listening on %s\nPage: %s\nData: %s\n%sTry:  %s get namespaces\n",
		s.URL(), pageHint(s.URL(), kubectl), where, access, kubectl)
	<-ctx.Done()
	return nil
}
