package metrics

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// mostResources bounds the series of a server on which definitions come and go under ever new names.
const mostResources = 1000

func requestLabels(more ...string) []string {
	return append([]string{"verb", "group", "version", "resource", "scope", "component", "subresource"}, more...)
}

// Observe is the middleware that counts requests which have passed route.Attach.
func (m *Metrics) Observe(r *registry.Registry) func(http.Handler) http.Handler {
	served := &servedResources{registry: r, known: map[resourcePath]bool{}}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			rt, start := route.Of(r), time.Now()
			isServed, verb := served.has(rt), verbOf(r, rt)
			labels := []string{verb, "", "", "", "", "", ""}
			if isServed {
				labels = []string{verb, rt.Resource.Group, rt.Resource.Version, rt.Resource.Resource, scopeOf(rt), "apiserver", rt.Subresource}
			}
			open := m.underWay.WithLabelValues(kindOf(r))
			if rt.IsLongRunning() {
				open = m.streams.WithLabelValues(labels...)
			}

			open.Inc()
			answer, code := &recorder{ResponseWriter: w}, http.StatusInternalServerError // stands if the handler panics
			defer func() {
				open.Dec()
				if !isServed {
					labels[len(labels)-1] = chi.RouteContext(r.Context()).RoutePattern()
				}
				labels = append(labels, dryRunOf(rt))
				m.latency.WithLabelValues(labels...).Observe(time.Since(start).Seconds())
				m.requests.WithLabelValues(append(labels, strconv.Itoa(code))...).Inc()
			}()
			next.ServeHTTP(answer, r)
			code = cmp.Or(answer.code, http.StatusOK)
		})
	}
}

func verbOf(r *http.Request, rt *route.Route) string {
	switch {
	case rt.IsResource() && rt.Verb == "list":
		return "LIST"
	case rt.IsResource() && rt.Verb == "watch":
		return "WATCH"
	case r.Method == http.MethodPatch && strings.HasPrefix(r.Header.Get("Content-Type"), "application/apply-patch"):
		return "APPLY"
	case slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, r.Method):
		return r.Method
	default:
		return "other"
	}
}

func scopeOf(rt *route.Route) string {
	switch {
	case rt.Verb == "create" || rt.SelectedName() != "":
		return "resource"
	case rt.Namespace != "":
		return "namespace"
	default:
		return "cluster"
	}
}

func kindOf(r *http.Request) string {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return "readOnly"
	}
	return "mutating"
}

func dryRunOf(rt *route.Route) string {
	if slices.Contains(rt.Query["dryRun"], metav1.DryRunAll) {
		return metav1.DryRunAll
	}
	return ""
}

type resourcePath struct {
	resource    schema.GroupVersionResource
	subresource string
}

// servedResources remembers the resources that may be label values.
type servedResources struct {
	registry *registry.Registry
	mu       sync.RWMutex
	known    map[resourcePath]bool
}

func (s *servedResources) has(rt *route.Route) bool {
	if rt.Subresource == "" && s.registry.IsBuiltIn(rt.Resource) {
		return true // spares a short-lived server the listing of all resources
	}
	asked := resourcePath{rt.Resource, rt.Subresource}
	s.mu.RLock()
	known, full := s.known[asked], len(s.known) >= mostResources
	s.mu.RUnlock()
	if known || full || !rt.IsResource() {
		return known
	}
	name := strings.TrimSuffix(rt.Resource.Resource+"/"+rt.Subresource, "/")
	if !slices.ContainsFunc(s.registry.Resources(), func(r registry.Resource) bool {
		return r.GroupVersion == rt.Resource.GroupVersion() && r.Name == name
	}) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known[asked] = true
	return true
}

// recorder notes an answer's status. Flushes, with their errors, and hijacks reach the connection through Unwrap.
type recorder struct {
	http.ResponseWriter
	code int
}

func (r *recorder) WriteHeader(code int) {
	r.code = cmp.Or(r.code, code)
	r.ResponseWriter.WriteHeader(code)
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
