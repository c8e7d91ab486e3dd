package server

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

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
		} else if idle.Store(conn, nil); closing.Err() != nil {
			hangUp(conn)
		}
	}
}
