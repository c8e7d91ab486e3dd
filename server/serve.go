package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/server/internal/auth"
	"github.com/mini-apiserver/mini-apiserver/server/internal/gather"
	"github.com/mini-apiserver/mini-apiserver/server/internal/guard"
)

// patienceOnClose is how long requests under way get to finish.
const patienceOnClose = 5 * time.Second

// serve answers requests in the background. Watches end with closing, and all else, the listener too, with stop.
func (s *Server) serve(closing context.Context, options Options) (stop func() error) {
	errorLog, _ := zap.NewStdLogAt(options.Log, zap.DebugLevel) // fails only for an unknown level
	s.http = &http.Server{Handler: s.routes(closing, options), ErrorLog: errorLog}
	guard.LimitConnections(s.http)
	if s.tests.Controls != nil {
		s.http.IdleTimeout = -1 // in virtual time, a write can come at the very instant of the hang-up, and be lost
	}

	served, gathering := make(chan error, 1), &gather.Listener{Listener: s.listener}
	if options.TLS == nil {
		go func() { served <- s.http.Serve(s.listener) }()
	} else {
		go func() { served <- s.serveTLS(closing, gathering) }()
	}

	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), patienceOnClose)
		defer cancel()
		if s.http.Shutdown(ctx) != nil {
			gathering.Abandon()
			_ = s.http.Close()
		}
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
}

func (s *Server) serveTLS(closing context.Context, listener *gather.Listener) error {
	s.http.TLSConfig, s.http.ConnContext = s.identity.serving, auth.ConnContext
	s.http.TLSConfig.DynamicRecordSizingDisabled = true // small records are for browsers, which show a page as it comes
	noteIdleness := hangUpWhenIdle(closing)
	s.http.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateActive {
			gather.Begin(conn.(*tls.Conn))
		}
		noteIdleness(conn, state)
	}
	return s.http.ServeTLS(listener, "", "")
}

// hangUpWhenIdle returns an [http.Server.ConnState] hook that, once closing has ended, ends each connection that has
// no request under way. Left alone, net/http waits a second for an idle HTTP/2 client to go, and five for a silent one.
func hangUpWhenIdle(closing context.Context) func(net.Conn, http.ConnState) {
	const timeToFlush = 10 * time.Millisecond
	var idle sync.Map
	hangUp := func(conn net.Conn) { _ = conn.SetReadDeadline(time.Now().Add(timeToFlush)) } // fails only if it has ended
	context.AfterFunc(closing, func() {
		for conn := range idle.Range {
			hangUp(conn.(net.Conn))
		}
	})
	return func(conn net.Conn, state http.ConnState) {
		if state != http.StateNew && state != http.StateIdle {
			idle.Delete(conn)
			return
		}
		idle.Store(conn, nil)
		if closing.Err() != nil {
			hangUp(conn)
		}
	}
}
