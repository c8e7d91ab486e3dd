package cluster

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
)

// ShutdownTimeout is how long requests under way get to finish when a server closes.
const ShutdownTimeout = 5 * time.Second

// Local is a cluster that clients in this process reach without a socket, so it works inside testing/synctest.
type Local struct {
	*Cluster
	*Endpoint
	close func() error
}

// StartLocal is [New] with an [Endpoint].
func StartLocal(ctx context.Context, config Config) (*Local, error) {
	c, err := New(ctx, config)
	if err != nil {
		return nil, err
	}
	l := &Local{Cluster: c, Endpoint: Serve(c, config.Log)}
	l.close = sync.OnceValue(func() error {
		c.Drain()
		return errors.Join(l.Endpoint.Close(), c.Close())
	})
	return l, nil
}

// Close closes every connection and the cluster. It can be called more than once.
func (l *Local) Close() error { return l.close() }

// Endpoint is an HTTP server on pipes.
type Endpoint struct {
	listener *listener
	server   *http.Server
	serving  sync.WaitGroup
}

// Serve starts an endpoint for a cluster, or for a handler in front of one. log may be nil.
func Serve(handler http.Handler, log *zap.Logger) *Endpoint {
	e := &Endpoint{listener: newListener(), server: guard.NewServer(handler, log)}
	e.server.IdleTimeout = -1                               // in virtual time, a write can come at the very instant of the hang-up, and be lost
	e.serving.Go(func() { _ = e.server.Serve(e.listener) }) // ends only when the listener is closed
	return e
}

// Config returns a new config for an admin, without client-side rate limits. It connects through its Dial function.
func (e *Endpoint) Config() *rest.Config {
	return &rest.Config{Host: "http://" + e.listener.Addr().String(), Dial: e.listener.dial, QPS: -1}
}

// Client returns an HTTP client for the Host of [Endpoint.Config].
func (e *Endpoint) Client() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: e.listener.dial, DisableKeepAlives: true}}
}

// OpenPort returns a loopback URL for other processes. An open port stops the clock of testing/synctest.
func (e *Endpoint) OpenPort() (url string, err error) {
	address, err := e.listener.openPort()
	return "http://" + address, err
}

// Close closes every connection, and waits for the requests under way.
func (e *Endpoint) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), ShutdownTimeout)
	defer cancel()
	err := e.listener.Close()
	if e.server.Shutdown(ctx) != nil {
		_ = e.server.Close() // the connections are closed already
	}
	e.serving.Wait()
	return err
}
