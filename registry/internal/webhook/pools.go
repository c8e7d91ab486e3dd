package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const maxPools = 256

// trust is what a webhook's certificate is checked against. Connections are shared only within one.
type trust struct{ caBundle, serverName string }

// pools holds one server's connections to webhooks.
type pools struct {
	// mu keeps two callers from each making a client, of which only one would ever be closed.
	mu      sync.Mutex
	clients *lru.Cache
}

type poolsKey struct{}

func poolsOf(cluster kind.Cluster) *pools {
	return cluster.State(poolsKey{}, func() any {
		closeIdle := func(_ lru.Key, client any) { client.(*http.Client).CloseIdleConnections() }
		return &pools{clients: lru.NewWithEvictionFunc(maxPools, closeIdle)}
	}).(*pools)
}

// Close closes every connection. The engine calls it when the server stops.
func (p *pools) Close() error {
	p.clients.Clear()
	return nil
}

func (p *pools) client(t trust) (*http.Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if client, found := p.clients.Get(t); found {
		return client.(*http.Client), nil
	}
	config := &tls.Config{ServerName: t.serverName}
	if t.caBundle != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.caBundle)) {
			return nil, errors.New("unable to load root certificates: caBundle holds no PEM certificate")
		}
	}
	client := newClient(&http.Transport{
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 30 * time.Second,
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     time.Minute,
	})
	p.clients.Add(t, client)
	return client, nil
}
