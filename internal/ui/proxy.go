package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
)

// NewProxy returns a handler that passes requests for a server's page, and no others, through a transport that has
// the user's credentials. It is for loopback, and answers only below root, which holds a random token.
//
// The token is in the path because a cookie would also go to every other port of the machine.
func NewProxy(server *url.URL, transport http.RoundTripper) (handler http.Handler, root string) {
	token := rand.Text()
	root = "/" + token + Path
	proxy := &httputil.ReverseProxy{
		Transport: transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Path, r.Out.URL.RawPath = strings.TrimPrefix(r.In.URL.Path, "/"+token), ""
			r.SetURL(server)
			// No header of the caller's may choose a user, and no body is needed.
			r.Out.Header, r.Out.Body, r.Out.ContentLength = http.Header{}, nil, 0
		},
		ModifyResponse: func(response *http.Response) error {
			setSecurityHeaders(response.Header)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "the server does not answer: "+err.Error(), http.StatusBadGateway)
		},
	}
	return guard.LoopbackOnly(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := r.URL.Path[:min(len(root), len(r.URL.Path))]
		switch {
		case subtle.ConstantTimeCompare([]byte(given), []byte(root)) != 1:
			http.Error(w, "open the address that `mini-apiserver ui` printed: it holds a token", http.StatusForbidden)
		case r.URL.Path != root && r.URL.Path != path.Clean(r.URL.Path):
			http.NotFound(w, r)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			http.Error(w, "the page is read-only", http.StatusMethodNotAllowed)
		default:
			proxy.ServeHTTP(w, r)
		}
	})), root
}

// Probe returns an error unless a server has the page, and takes the client's credentials.
func Probe(client *http.Client, server *url.URL) error {
	response, err := client.Get(server.JoinPath(Path, "api/cluster").String())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized:
		return errors.New(server.String() + " does not accept your credentials")
	default:
		return fmt.Errorf("%s answers %s for the page, which only mini-apiserver's serve and up have",
			server, response.Status)
	}
}
