package kubeconfig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	v1 "k8s.io/client-go/tools/clientcmd/api/v1"
)

// ErrInUse means that a context belongs to another server, which is still running.
var ErrInUse = errors.New("another server is using it")

const probeTimeout = time.Second

// checkUnused returns [ErrInUse] if the named context or cluster leads to a running server that is at none of ownURLs.
func checkUnused(config *v1.Config, path, name string, ownURLs ...string) error {
	clusters := []string{name}
	for _, named := range config.Contexts {
		if named.Name == name {
			clusters = append(clusters, named.Context.Cluster)
		}
	}
	for _, named := range config.Clusters {
		// Ports are compared, since one server goes by several host names.
		isOwn := slices.ContainsFunc(ownURLs, func(own string) bool { return own != "" && portOf(own) == portOf(named.Cluster.Server) })
		if slices.Contains(clusters, named.Name) && !isOwn && isRunning(named.Cluster) {
			return fmt.Errorf("cannot take the context %q in %s: %w, at %s; stop that one, or use another kubeconfig",
				name, path, ErrInUse, named.Cluster.Server)
		}
	}
	return nil
}

func portOf(server string) string {
	parsed, err := url.Parse(server)
	if err != nil {
		return ""
	}
	return parsed.Port()
}

// isRunning asks for the version, because another program may have the port by now. It sends no credentials.
func isRunning(cluster v1.Cluster) bool {
	tlsConfig, err := rest.TLSConfigFor(&rest.Config{
		TLSClientConfig: rest.TLSClientConfig{CAData: cluster.CertificateAuthorityData, ServerName: cluster.TLSServerName},
	})
	if err != nil {
		return false
	}
	var connected atomic.Bool
	transport := &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}
	transport.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := net.DialTimeout(network, address, probeTimeout)
		connected.Store(err == nil)
		return conn, err
	}
	client := &http.Client{Transport: transport, Timeout: probeTimeout}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Get(cluster.Server + "/version")
	if err != nil {
		// A server that is suspended, or still loading, takes the connection and does not answer.
		return connected.Load() && os.IsTimeout(err)
	}
	defer response.Body.Close()
	version, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	return bytes.Contains(version, []byte("+mini-apiserver"))
}
