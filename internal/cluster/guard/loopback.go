// Package guard holds the middleware that stands between the network and the API: who may reach a server
// that has no authentication, what a request may cost, and what is logged of it.
package guard

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
)

// IsLoopback reports whether a host, without its port, can only be this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}

// LoopbackOnly keeps web pages away from a server without authentication. A page can reach loopback by a name
// that its owner points there, which shows in Host, or by asking the browser, which says where the page is from.
func LoopbackOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
		switch {
		case !IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			forbid(w, r, fmt.Sprintf("the Host %q is not a loopback name; plain HTTP is for loopback only", r.Host))
		case origin != "" && origin != "http://"+r.Host, site == "cross-site", site == "same-site":
			forbid(w, r, "cross-site requests from a browser are refused")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func forbid(w http.ResponseWriter, r *http.Request, message string) {
	wire.WriteError(w, r, wire.Failure(http.StatusForbidden, metav1.StatusReasonForbidden, message))
}
