// Package route reads from a request's method and URL what it asks of the API. Start reading at [Parse].
//
// k8s.io/apiserver's RequestInfoFactory, to which a test holds it, is not used: it logs each bad selector through
// klog, into the output of the program that embeds the server, and takes four times as long on a list (BenchmarkParse).
package route

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Route is what a request asks for. Of a request that is not about a resource, only Verb and Query are set.
type Route struct {
	// Verb is the API's verb, such as "list". Where there is no resource it is the method in lower case.
	Verb                         string
	Resource                     schema.GroupVersionResource
	Subresource, Namespace, Name string
	// Path is what follows the subresource.
	Path  string
	Query url.Values
	// User is who asks. Package auth sets it, for any request.
	User authenticationv1.UserInfo
}

// Parse returns the route of a request.
func Parse(r *http.Request) *Route {
	route := &Route{Verb: strings.ToLower(r.Method)}
	if r.URL.RawQuery != "" {
		route.Query = r.URL.Query()
	}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		route.Resource.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3 && parts[1] != "":
		route.Resource.Group, route.Resource.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return route
	}

	watchPath := parts[0] == "watch" && len(parts) > 1
	if watchPath {
		parts = parts[1:]
	}
	if parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
		route.Namespace, parts = parts[1], parts[2:]
	}
	route.Resource.Resource = parts[0]
	if len(parts) > 1 {
		route.Name = parts[1]
	}
	if len(parts) > 2 {
		route.Subresource, route.Path = parts[2], strings.Join(parts[3:], "/")
	}
	route.Verb = route.verb(r.Method, watchPath)
	return route
}

func (r *Route) verb(method string, watchPath bool) string {
	isRead := method == http.MethodGet
	switch {
	case isRead && (watchPath || r.Name == "" && r.Flag("watch")):
		return "watch"
	case watchPath:
		return "" // only a read can use that path
	case isRead && r.Name == "":
		return "list"
	case isRead:
		return "get"
	case method == http.MethodDelete && r.Name == "":
		return "deletecollection"
	case method == http.MethodPost:
		return "create"
	case method == http.MethodPut:
		return "update"
	case method == http.MethodPatch || method == http.MethodDelete:
		return strings.ToLower(method)
	default:
		return ""
	}
}

// IsResource reports whether the request is about a resource, rather than discovery, health and the like.
func (r *Route) IsResource() bool { return r.Resource.Resource != "" }

// IsLongRunning reports whether the answer is a stream that lasts as long as the client wants.
func (r *Route) IsLongRunning() bool { return r.Verb == "watch" || r.Subresource == "log" }

// Flag reads a boolean parameter as Kubernetes does: whatever is not "0" or "false" is true.
func (r *Route) Flag(name string) bool {
	values := r.Query[name]
	return len(values) > 0 && values[0] != "0" && !strings.EqualFold(values[0], "false")
}

// SelectedName returns the name of the one object that the request is about, be it by a field selector.
func (r *Route) SelectedName() string {
	if r.Name != "" || r.Verb != "list" && r.Verb != "watch" {
		return r.Name
	}
	selector, err := fields.ParseSelector(r.Query.Get("fieldSelector"))
	if err != nil {
		return ""
	}
	name, _ := selector.RequiresExactMatch("metadata.name")
	return name
}

type contextKey struct{}

// Attach is the middleware that parses each request's route, for [Of].
func Attach(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), contextKey{}, Parse(r))))
	})
}

// Of returns the route of a request that has passed [Attach].
func Of(r *http.Request) *Route { return r.Context().Value(contextKey{}).(*Route) }
