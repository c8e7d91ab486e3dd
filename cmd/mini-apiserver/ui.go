package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
	"github.com/mini-apiserver/mini-apiserver/internal/ui"
)

func uiCommand() *cobra.Command {
	var connection connectionFlags
	var port uint16
	command := &cobra.Command{
		Use:   "ui [NAME]",
		Short: "Serve a cluster's web page on loopback, with your credentials",
		Long: "Serve a cluster's read-only web page until interrupted. A browser needs this under TLS, since it has\n" +
			"no credentials. NAME is a cluster that up has started; without it, the server is found as by kubectl.",
		Example: `  mini-apiserver ui dev
  mini-apiserver ui --kubeconfig team.yaml --context viewer`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeClusters,
		RunE: func(command *cobra.Command, args []string) error {
			config, err := connection.configOrNamed(command, args)
			if err != nil {
				return err
			}
			return serveUI(command.Context(), config, port, command.OutOrStdout())
		},
	}
	connection.addTo(command)
	command.Flags().Uint16Var(&port, "port", 0, "loopback `PORT` to listen on (default: a free one)")
	return command
}

// configOrNamed prefers the named cluster, if the arguments have one.
func (f *connectionFlags) configOrNamed(command *cobra.Command, args []string) (*rest.Config, error) {
	if len(args) == 0 {
		return f.config()
	}
	if slices.ContainsFunc([]string{"server", "kubeconfig", "context"}, command.Flags().Changed) {
		return nil, errors.New("give either NAME or --server, --kubeconfig and --context")
	}
	cluster, err := clusterNamed(args)
	if err != nil {
		return nil, err
	}
	return cluster.Config()
}

func serveUI(ctx context.Context, config *rest.Config, port uint16, out io.Writer) error {
	target, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	if err := ui.Probe(&http.Client{Transport: transport, Timeout: 10 * time.Second}, target); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return err
	}
	handler, root := ui.NewProxy(target, transport)
	server := guard.NewServer(handler, nil)
	context.AfterFunc(ctx, func() { _ = server.Close() }) // nothing is lost: the page only reads
	fmt.Fprintf(out, "Open http://%s%s\nIt shows %s to whoever has this address, until Ctrl-C.\n",
		listener.Addr(), root, target)
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// pageHint says where a server's page is. kubectl is the start of a command that reaches the server.
func pageHint(url, kubectl string) string {
	if strings.HasPrefix(url, "http:") {
		return url + ui.Path
	}
	return url + ui.Path + ", through: mini-apiserver ui" + strings.TrimPrefix(kubectl, "kubectl")
}
