package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/cmd/mini-apiserver/internal/child"
	"github.com/mini-apiserver/mini-apiserver/cmd/mini-apiserver/internal/named"
	"github.com/mini-apiserver/mini-apiserver/cmd/mini-apiserver/internal/workload"
	"github.com/mini-apiserver/mini-apiserver/internal/kubeconfig"
)

// runFlags are the flags of run.
type runFlags struct {
	serve                  serveFlags
	cluster, as, container string
	webhookPort            uint16
}

func runCommand() *cobra.Command {
	f := runFlags{serve: serveFlags{settles: true}}
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command with a throw-away cluster, or in place of a Deployment's pod",
		Long: "Run a command with KUBECONFIG set to a throw-away cluster, which takes serve's flags, or to one that up has started.\n" +
			"Signals are passed on, and the exit code is the command's.",
		Example: `  mini-apiserver run --load deploy/ -- pytest
  mini-apiserver run --cluster dev --as project-system/project-controller-manager -- go run ./cmd`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("no command is given; usage: %s", command.UseLine())
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.validate(command.Flags()); err != nil {
				return err
			}
			return f.run(command.Context(), args, command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.cluster, "cluster", "", "use the cluster of this `NAME`, which up has started")
	flags.StringVar(&f.as, "as", "",
		"stand in for the pod of `NAMESPACE/DEPLOYMENT`, with its identity, environment and webhooks")
	flags.StringVar(&f.container, "container", "", "with --as, the `NAME` of the container whose environment to take")
	flags.Uint16Var(&f.webhookPort, "webhook-port", 0,
		"with --as, the `PORT` on which the command serves webhooks (default: the container's)")
	_ = command.RegisterFlagCompletionFunc("cluster", completeClusters) // fails only for an unknown flag
	f.serve.addTo(command)
	changeDefaults(flags, map[string]string{"listen": anyPort, "tls": "true", "log-level": "warn"})
	flags.Lookup("data-dir").Usage = "`FOLDER` in which to keep the data (default: in memory)"
	flags.Lookup("kubeconfig").Usage = "while the command runs, also have a context for the cluster in `FILE`"
	return command
}

func (f *runFlags) validate(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "cluster", "as":
			if flag.Value.String() == "" { // as from a variable that is not set
				err = fmt.Errorf("--%s is empty", flag.Name)
			}
		case "container", "webhook-port":
			if f.as == "" {
				err = fmt.Errorf("--%s needs --as", flag.Name)
			}
		default:
			if f.cluster != "" {
				err = fmt.Errorf("--%s is for a throw-away cluster; for the cluster %q, give it to up", flag.Name, f.cluster)
			}
		}
	})
	return err
}

// cleanups are run in reverse order.
type cleanups []func()

func (c *cleanups) add(cleanUp func()) { *c = append(*c, cleanUp) }

func (c *cleanups) run() {
	for _, cleanUp := range slices.Backward(*c) {
		cleanUp()
	}
}

func (f *runFlags) run(ctx context.Context, args []string, stderr io.Writer) error {
	var after cleanups
	defer after.run()
	warn := func(err error) {
		if err != nil {
			fmt.Fprintln(stderr, "mini-apiserver:", err)
		}
	}
	dir, err := os.MkdirTemp("", "mini-apiserver-")
	if err != nil {
		return err
	}
	after.add(func() { warn(os.RemoveAll(dir)) })
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	config, name, err := f.connect(ctx, dir, &after, warn)
	if err != nil {
		return err
	}

	env := environWithoutClusters()
	var namespace string
	if f.as != "" {
		w, err := workload.Load(ctx, config, f.as, f.container)
		if err != nil {
			return err
		}
		var podEnv []string
		if config, podEnv, err = f.standIn(ctx, w, dir, &after, stderr); err != nil {
			return err
		}
		env, namespace = append(env, podEnv...), w.Namespace
	}
	path := filepath.Join(dir, "kubeconfig")
	if err := errors.Join(kubeconfig.Context{Path: path, Name: name, Namespace: namespace}.Use(config), ctx.Err()); err != nil {
		return err
	}
	code, err := child.Run(args, append(env, "KUBECONFIG="+path, "KUBECACHEDIR="+filepath.Join(dir, "cache")))
	warn(err)
	return exitCode(code)
}

// connect returns an admin's configuration, and a name for its context.
func (f *runFlags) connect(ctx context.Context, dir string, after *cleanups, warn func(error)) (*rest.Config, string, error) {
	if f.cluster != "" {
		cluster, err := named.Open(f.cluster)
		if err != nil {
			return nil, "", err
		}
		config, err := cluster.Config()
		return config, cluster.Context(), err
	}

	data := &f.serve.data
	data.inMemory = data.dir == "" && len(data.etcd.Servers) == 0
	data.defaultDir = dir // for the certificates of a server on etcd
	options, _, err := f.serve.serverOptions()
	if err != nil {
		return nil, "", err
	}
	options.RBAC = options.RBAC || f.as != ""
	s, _, err := f.serve.start(ctx, options)
	if err != nil {
		return nil, "", err
	}
	if path := f.serve.kubeconfig; path != "" {
		if err := s.WriteKubeconfig(path); err != nil {
			return nil, "", errors.Join(err, s.Close())
		}
		after.add(func() { warn(kubeconfig.Context{Path: path, Name: kubeconfig.DefaultName}.Remove()) })
	}
	after.add(func() { warn(s.Close()) })
	return s.Config(), kubeconfig.DefaultName, nil
}

// standIn returns the configuration and the further variables of a command that takes the place of a workload's pod.
func (f *runFlags) standIn(
	ctx context.Context, w *workload.Workload, dir string, after *cleanups, stderr io.Writer,
) (*rest.Config, []string, error) {
	env, err := w.Env(ctx)
	if err != nil {
		return nil, nil, err
	}
	config, stopProxy, err := w.Proxy(ctx, func(refusal string) { fmt.Fprintln(stderr, "mini-apiserver:", refusal) })
	if err != nil {
		return nil, nil, err
	}
	after.add(stopProxy)
	caBundle, err := w.WriteCertificate(dir)
	if err != nil {
		return nil, nil, err
	}
	giveBack, err := w.TakeWebhooks(ctx, caBundle, int32(f.webhookPort))
	if err != nil {
		return nil, nil, err
	}
	after.add(giveBack)
	return config, append(env, "TMPDIR="+dir, "TMP="+dir, "TEMP="+dir), nil
}

// environWithoutClusters leaves out what would lead a client to another cluster, inside a pod or as a leftover setting.
func environWithoutClusters() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "KUBERNETES_SERVICE_") || strings.HasPrefix(variable, "KUBERNETES_MASTER=") ||
			strings.HasPrefix(variable, "HELM_KUBE")
	})
}
