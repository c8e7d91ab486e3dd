package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// etcdStandIn stores nothing. All that envtest asks of etcd is that it answers a probe.
func etcdStandIn() *cobra.Command {
	var clientURL string
	command := standIn(etcdName, func(ctx context.Context, _ []string) error {
		first, _, _ := strings.Cut(clientURL, ",")
		address, err := url.Parse(first)
		if err != nil || address.Scheme != "http" || address.Port() == "" {
			return fmt.Errorf("--listen-client-urls %q is not http://HOST:PORT", clientURL)
		}
		listener, err := net.Listen("tcp", address.Host)
		if err != nil {
			return err
		}
		probed := &http.Server{Handler: http.HandlerFunc(answerAsEtcd), ReadHeaderTimeout: 10 * time.Second}
		context.AfterFunc(ctx, func() { _ = probed.Close() })
		if err := probed.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	command.Flags().StringVar(&clientURL, "listen-client-urls", "", "`URL` at which to answer GET /health")
	return command
}

func answerAsEtcd(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/health" {
		http.Error(w, "this is mini-apiserver's stand-in for etcd, which holds no data and serves only /health", http.StatusNotImplemented)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write([]byte(`{"health":"true"}`))
}
