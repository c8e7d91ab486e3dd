package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/auth"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
	"github.com/mini-apiserver/mini-apiserver/server/internal/gather"
)

// serve handles requests in the background. Watches end with closing, and all else, the listener too, with stop.
func (s *Server) serve(closing context.Context, options Options, log *zap.Logger) (stop func() error) {
	server := guard.NewServer(http.HandlerFunc(s.serveHTTP), log)
	served, gathering := make(chan error, 1), &gather.Listener{Listener: s.listener}
	if options.TLS == nil {
		if options.OwnerOnly {
			server.ConnContext, server.Handler = guard.WithPeerUser, guard.OwnerOnly(os.Geteuid(), server.Handler)
		}
		go func() { served <- server.Serve(s.listener) }()
	} else {
		go func() { served <- s.serveTLS(closing, server, gathering) }()
	}

	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), cluster.ShutdownTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			gathering.Abandon()
			_ = server.Close()
		}
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
}

func (s *Server) serveTLS(closing context.Context, server *http.Server, listener *gather.Listener) error {
	server.TLSConfig, server.ConnContext = s.identity.serving, auth.ConnContext
	server.TLSConfig.DynamicRecordSizingDisabled = true // small records are for browsers, which show a page as it comes
	trackIdle := closeWhenIdle(closing)
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateActive {
			gather.Begin(conn.(*tls.Conn))
		}
		trackIdle(conn, state)
	}
	return server.ServeTLS(listener, "", "")
}

// closeWhenIdle returns an [http.Server.ConnState] hook that, once closing has ended, ends each connection that has
// no request under way. Left alone, net/http waits a second for an idle HTTP/2 client to go, and five for a silent one.
func closeWhenIdle(closing context.Context) func(net.Conn, http.ConnState) {
	const timeToFlush = 10 * time.Millisecond
	var idle sync.Map
	closeConn := func(conn net.Conn) { _ = conn.SetReadDeadline(time.Now().Add(timeToFlush)) } // fails only if it has ended
	context.AfterFunc(closing, func() {
		for conn := range idle.Range {
			closeConn(conn.(net.Conn))
		}
	})
	return func(conn net.Conn, state http.ConnState) {
		if state != http.StateNew && state != http.StateIdle {
			idle.Delete(conn)
			return
		}
		idle.Store(conn, nil)
		if closing.Err() != nil {
			closeConn(conn)
		}
	}
}
