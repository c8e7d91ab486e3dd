package route_test

import (
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
)

func library() *request.RequestInfoFactory {
	return &request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
}

// Authorization goes by the route, so it must be the one that kube-apiserver would find.
func TestRoutesAreThoseOfRequestInfoFactory(t *testing.T) {
	for _, path := range []string{
		"/api/v1/pods", "/api/v1/namespaces", "/api/v1/namespaces/a", "/api/v1/namespaces/a/status", "/api/v1/namespaces/a/finalize",
		"/api/v1/namespaces/a/pods/", "/api/v1/namespaces/a/pods/b/log", "/api/v1/nodes/a/proxy/stats/summary",
		"/apis/apps/v1/namespaces/a/deployments/b/scale", "/apis/apps/v1", "/apis/apps", "/api/v1", "/healthz",
	} {
		for _, query := range []string{"", "?watch=1", "?watch=false", "?watch", "?fieldSelector=metadata.name%3Db"} {
			for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
				r := httptest.NewRequest(method, path+query, nil)
				info, err := library().NewRequestInfo(r)
				if err != nil {
					t.Fatal(err)
				}
				if info.Resource == "namespaces" {
					info.Namespace = ""
				}
				if !info.IsResourceRequest {
					info.APIGroup, info.APIVersion = "", ""
				}
				rt := route.Parse(r)
				got := [...]string{rt.Verb, rt.Resource.Group, rt.Resource.Version, rt.Resource.Resource, rt.Subresource, rt.Namespace, rt.SelectedName()}
				want := [...]string{info.Verb, info.APIGroup, info.APIVersion, info.Resource, info.Subresource, info.Namespace, info.Name}
				if got != want {
					t.Errorf("%s %s%s: got %q, want %q", method, path, query, got, want)
				}
			}
		}
	}
}

func BenchmarkParse(b *testing.B) {
	r := httptest.NewRequest("GET", "/api/v1/namespaces/a/pods?labelSelector=app%3Dweb&limit=500", nil)
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			route.Parse(r).SelectedName()
		}
	})
	b.Run("library", func(b *testing.B) {
		factory := library()
		for b.Loop() {
			_, _ = factory.NewRequestInfo(r)
		}
	})
}
