// Package api answers the API's HTTP requests from a registry. It knows no one kind.
//
// Start reading at [API.Mount] for the routes, then resources.go.
package api

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-chi/chi/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// API is the handlers of one server.
type API struct {
	Registry *registry.Registry
	// Closing ends when the server begins to shut down, and with it every watch.
	Closing context.Context
	// Bodies is the room for the bodies of all requests together.
	Bodies guard.BodyBudget
	// Interceptor may be nil.
	Interceptor registry.Interceptor
	// NameCreates gives the interceptor the name in the body of a create, which costs reading that twice.
	NameCreates bool

	mu     sync.Mutex
	served *served

	openAPIV2 schemas.OpenAPIV2
}

// Mount adds the API's routes to a router whose requests have passed route.Attach and auth.Gate.
func (a *API) Mount(router chi.Router) {
	router.Get("/", handle(a.serveRoot))
	get := func(path string, handler func(http.ResponseWriter, *http.Request) error) {
		router.Get(path, handle(handler))
		router.Get(path+"/", handle(handler))
	}
	get("/version", a.serveVersion)
	for _, path := range []string{"/healthz", "/livez", "/readyz"} {
		get(path, a.serveHealth)
		router.Get(path+"/{check}", handle(a.serveHealth))
	}
	router.Get("/snapshot", handle(a.serveSnapshot))
	if a.hasIssuerURL() {
		get(issuerPath, a.serveIssuer)
		get(keysPath, a.serveKeys)
	}
	get("/api", a.serveCoreVersions)
	get("/apis", a.serveGroups)
	get("/apis/{group}", a.serveGroup)
	get("/api/{version}", a.serveGroupVersion)
	get("/apis/{group}/{version}", a.serveGroupVersion)
	get("/openapi/v2", a.serveOpenAPIV2)
	get("/openapi/v3", a.serveOpenAPIV3Index)
	get("/openapi/v3/api/{version}", a.serveOpenAPIV3)
	get("/openapi/v3/apis/{group}/{version}", a.serveOpenAPIV3)
	router.Handle("/api/{version}/*", handle(a.serveResource))
	router.Handle("/apis/{group}/{version}/*", handle(a.serveResource))
	router.MethodNotAllowed(handle(func(http.ResponseWriter, *http.Request) error { return errMethodNotAllowed() }))
}

// handle adapts a handler that returns an error only if it has sent nothing.
func handle(handler func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r); err != nil {
			wire.WriteError(w, r, err)
		}
	}
}

func (a *API) serveVersion(w http.ResponseWriter, r *http.Request) error {
	return serveJSON(w, r, "application/json", a.Registry.Profile().Version())
}

func errMethodNotAllowed() error {
	return wire.Failure(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed,
		"the server does not allow this method on the requested resource")
}
