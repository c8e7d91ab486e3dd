package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	etcdversion "go.etcd.io/etcd/api/v3/version"
)

// dataDirPath is where the stand-in for etcd tells the stand-in for kube-apiserver its --data-dir.
const dataDirPath = "/mini-apiserver/data-dir"

// etcdStandIn does not speak etcd's protocol. It answers envtest's probe, and names the folder in which the API server
// keeps its data file. envtest removes that folder when it stops etcd, so the data lasts as long as a real etcd's.
func etcdStandIn() *cobra.Command {
	const defaultRequestBytes, defaultQuotaBytes = 1536 << 10, 2 << 30
	var clientURLs, dataDir string
	var requestBytes, quotaBytes int64
	version := "etcd Version: " + etcdversion.Version + "+mini-apiserver"
	command := standIn(etcdName, version, func(ctx context.Context, _ *pflag.FlagSet) error {
		// Of etcd's flags, only these two change what the API server's clients see.
		if requestBytes != defaultRequestBytes {
			return errUnsupported([]string{"--max-request-bytes"})
		}
		if quotaBytes > 0 && quotaBytes < defaultQuotaBytes {
			return errUnsupported([]string{"--quota-backend-bytes below 2 GiB"})
		}
		return serveAsEtcd(ctx, clientURLs, dataDir)
	})
	flags := command.Flags()
	flags.StringVar(&clientURLs, "listen-client-urls", "", "`URL` at which to answer GET /health")
	flags.StringVar(&dataDir, "data-dir", "default.etcd", "`FOLDER` in which the API server keeps its data")
	flags.Int64Var(&requestBytes, "max-request-bytes", defaultRequestBytes, defaultOnly)
	flags.Int64Var(&quotaBytes, "quota-backend-bytes", 0, "there is no quota, so one below etcd's default is refused")
	return command
}

func serveAsEtcd(ctx context.Context, clientURLs, dataDir string) error {
	firstURL, _, _ := strings.Cut(clientURLs, ",")
	address, err := url.Parse(firstURL)
	if err != nil || address.Scheme != "http" || address.Port() == "" {
		return fmt.Errorf("--listen-client-urls %q is not http://HOST:PORT", clientURLs)
	}
	dataDir, err = filepath.Abs(dataDir)
	if err != nil {
		return err
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/health":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"health":"true"}`)
		case dataDirPath:
			fmt.Fprint(w, dataDir)
		default:
			http.Error(w, "this is mini-apiserver's stand-in for etcd, which does not serve etcd's API", http.StatusNotImplemented)
		}
	})
	listener, err := net.Listen("tcp", address.Host)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// standInDataDir returns the data folder of the stand-in for etcd at a URL, or "" if a real etcd is there.
func standInDataDir(etcdURL string) (string, error) {
	// The stand-in speaks plain HTTP on this machine, and no other machine may choose a folder here.
	address, err := url.Parse(etcdURL)
	if err != nil || address.Scheme != "http" || address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback() {
		return "", nil
	}
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(address.JoinPath(dataDirPath).String())
	if err != nil {
		return "", fmt.Errorf("reach etcd: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", nil
	}
	dataDir, err := io.ReadAll(response.Body)
	return string(dataDir), err
}
