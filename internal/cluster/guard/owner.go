package guard

import (
	"context"
	"fmt"
	"net"
	"net/http"
)

type peerKey struct{}

// peerUser is the operating system's user at the other end of a connection, or why that is not known.
type peerUser struct {
	uid int
	err error
}

// WithPeerUser is the [http.Server.ConnContext] that [OwnerOnly] needs.
func WithPeerUser(ctx context.Context, conn net.Conn) context.Context {
	uid, err := socketUID(conn.RemoteAddr(), conn.LocalAddr())
	return context.WithValue(ctx, peerKey{}, peerUser{uid, err})
}

// OwnerOnly keeps the machine's other accounts away from a server without authentication: it admits one user, and
// root. Health and metrics stay open, since probes and scrapers run under accounts of their own.
func OwnerOnly(owner int, next http.Handler) http.Handler {
	const refusal = "over plain HTTP this server admits only the user who started it, and root, but %s; " +
		"to let other users in, start it with --allow-other-users or --tls"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch peer := r.Context().Value(peerKey{}).(peerUser); {
		case isHealthCheck(r), r.URL.Path == "/metrics":
			next.ServeHTTP(w, r)
		case peer.err != nil:
			forbid(w, r, fmt.Sprintf(refusal, "the caller's user is not known: "+peer.err.Error()))
		case peer.uid != owner && peer.uid != 0:
			forbid(w, r, fmt.Sprintf(refusal, fmt.Sprint("the caller has the uid ", peer.uid)))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// CanIdentifyPeers reports whether the system names the user of a loopback connection. Linux does, unless its kernel
// lacks socket diagnostics, as some sandboxes' do.
func CanIdentifyPeers() bool {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return false
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return false
	}
	defer conn.Close()
	_, err = socketUID(conn.LocalAddr(), conn.RemoteAddr())
	return err == nil
}
