// Package ui is the read-only web page of `serve`: its files, which are in static, and the JSON routes that they poll.
//
// Each route answers for one view, with a bounded amount of data. It reads through a [viewer], who gets only what
// RBAC allows, and shows objects through package manifest, which hides secrets. Start reading at [Page.routes].
package ui

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Path is where the page is served.
const Path = "/ui/"

//go:embed static
var files embed.FS

// Page is the page of one cluster.
type Page struct {
	*history.Recorder
	registry *registry.Registry
}

// New returns a page whose history is empty.
func New(r *registry.Registry) cluster.Page { return &Page{history.New(r), r} }

// views are the routes below api/.
func views() map[string]func(*viewer) (any, error) {
	return map[string]func(*viewer) (any, error){
		"cluster":  (*viewer).cluster,
		"overview": (*viewer).overview,
		"objects":  (*viewer).objects,
		"object":   (*viewer).object,
		"timeline": (*viewer).timeline,
		"nodes":    (*viewer).nodes,
		"node":     (*viewer).node,
	}
}

func (p *Page) routes() http.Handler {
	mux := http.NewServeMux()
	for name, view := range views() {
		mux.HandleFunc("GET "+Path+"api/"+name, func(w http.ResponseWriter, r *http.Request) {
			p.serveView(w, r, view)
		})
	}
	static, _ := fs.Sub(files, "static") // fails only for a malformed name
	fileServer := http.StripPrefix(Path, http.FileServerFS(static))
	mux.HandleFunc("GET "+Path, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".js") { // Windows' registry can give another type, which browsers do not run
			w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
		}
		fileServer.ServeHTTP(w, r)
	})
	return mux
}

// Serve implements [cluster.Page].
func (p *Page) Serve(next http.Handler) http.Handler {
	routes := sync.OnceValue(p.routes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, Path):
			setSecurityHeaders(w.Header())
			routes().ServeHTTP(w, r)
		case r.URL.Path+"/" == Path, r.URL.Path == "/" && isFromBrowser(r):
			http.Redirect(w, r, Path, http.StatusFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isFromBrowser makes an exception for Java, whose HTTP client asks for HTML unless it is told otherwise.
func isFromBrowser(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasPrefix(r.Header.Get("Accept"), "text/html") &&
		!strings.HasPrefix(r.UserAgent(), "Java")
}

func setSecurityHeaders(header http.Header) {
	header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "+
		"require-trusted-types-for 'script'; trusted-types 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

func (p *Page) serveView(w http.ResponseWriter, r *http.Request, view func(*viewer) (any, error)) {
	data, err := p.render(r, view)
	if err != nil {
		status := wire.StatusOf(err)
		wire.WriteError(w, r, wire.Failure(status.Code, status.Reason, manifest.Redact(status.Message)))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(data) // a client that has gone needs no response
}

func (p *Page) render(r *http.Request, view func(*viewer) (any, error)) ([]byte, error) {
	if route.Of(r).User.Username == user.Anonymous {
		return nil, apierrors.NewUnauthorized("Unauthorized")
	}
	if err := p.registry.Store().Sync(r.Context()); err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	result, err := view(p.newViewer(r))
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}
