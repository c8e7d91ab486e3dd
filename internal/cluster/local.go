package cluster

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
)

// ShutdownTimeout is how long requests under way get to finish when a server closes.
const ShutdownTimeout = 5 * time.Second

// Local is a cluster that clients in this process reach without a socket, so it works inside testing/synctest.
type Local struct {
	*Cluster
	listener *listener
	close    func() error
}

// StartLocal is [New] with an HTTP server on pipes.
func StartLocal(ctx context.Context, config Config) (*Local, error) {
	c, err := New(ctx, config)
	if err != nil {
		return nil, err
	}
	l := &Local{Cluster: c, listener: newListener()}
	server := guard.NewServer(c, config.Log)
	server.IdleTimeout = -1 // in virtual time, a write can come at the very instant of the hang-up, and be lost
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(l.listener) }) // ends only when the listener is closed
	l.close = sync.OnceValue(func() error {
		c.Drain()
		ctx, cancel := context.WithTimeout(context.Background(), ShutdownTimeout)
		defer cancel()
		err := l.listener.Close()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // the connections are closed already
		}
		serving.Wait()
		return errors.Join(err, c.Close())
	})
	return l, nil
}

// Config returns a new config for an admin, without client-side rate limits. It connects through its Dial function.
func (l *Local) Config() *rest.Config {
	return &rest.Config{Host: "http://" + l.listener.Addr().String(), Dial: l.listener.dial, QPS: -1}
}

// Client returns an HTTP client for the Host of [Local.Config].
func (l *Local) Client() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: l.listener.dial, DisableKeepAlives: true}}
}

// OpenPort returns a loopback URL for other processes. An open port stops the clock of testing/synctest.
func (l *Local) OpenPort() (url string, err error) {
	address, err := l.listener.openPort()
	return "http://" + address, err
}

// Close hangs up on every client and closes the cluster. It can be called more than once.
func (l *Local) Close() error { return l.close() }
