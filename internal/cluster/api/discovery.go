package api

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/munnerz/goautoneg"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
)

const aggregatedType = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

func (a *API) serveRoot(w http.ResponseWriter, r *http.Request) error {
	current, err := a.current(r.Context())
	if err != nil {
		return err
	}
	paths := []string{"/api", "/apis", "/healthz", "/livez", "/metrics", "/openapi/v2", "/openapi/v3", "/readyz", "/version"}
	if a.hasIssuerURL() {
		paths = append(paths, issuerPath, keysPath)
	}
	for _, group := range current.groups {
		for _, version := range group.versions {
			paths = append(paths, "/"+version.path())
		}
	}
	slices.Sort(paths)
	return serveJSON(w, r, "application/json", metav1.RootPaths{Paths: paths})
}

func (v *servedVersion) path() string {
	if v.Group == "" {
		return "api/" + v.Version
	}
	return "apis/" + v.String()
}

func (a *API) serveCoreVersions(w http.ResponseWriter, r *http.Request) error {
	current, err := a.current(r.Context())
	if err != nil {
		return err
	}
	if wantsAggregated(r) {
		return serveAggregated(w, r, current.groups[:1])
	}
	return wire.Plain(r).WriteValue(w, http.StatusOK, &metav1.APIVersions{
		TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"},
		ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{{ClientCIDR: "0.0.0.0/0", ServerAddress: r.Host}},
	})
}

func (a *API) serveGroups(w http.ResponseWriter, r *http.Request) error {
	current, err := a.current(r.Context())
	if err != nil {
		return err
	}
	if wantsAggregated(r) {
		return serveAggregated(w, r, current.groups[1:])
	}
	list := &metav1.APIGroupList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupList", APIVersion: "v1"}}
	for _, group := range current.groups[1:] {
		list.Groups = append(list.Groups, group.describe())
	}
	return wire.Plain(r).WriteValue(w, http.StatusOK, list)
}

func (a *API) serveGroup(w http.ResponseWriter, r *http.Request) error {
	current, err := a.current(r.Context())
	if err != nil {
		return err
	}
	group := current.group(chi.URLParam(r, "group"))
	if group == nil {
		return a.notFound(w, r, chi.URLParam(r, "group"))
	}
	described := group.describe()
	described.Kind, described.APIVersion = "APIGroup", "v1"
	return wire.Plain(r).WriteValue(w, http.StatusOK, &described)
}

func (g *servedGroup) describe() metav1.APIGroup {
	described := metav1.APIGroup{Name: g.name}
	for _, version := range g.versions {
		described.Versions = append(described.Versions,
			metav1.GroupVersionForDiscovery{GroupVersion: version.String(), Version: version.Version})
	}
	described.PreferredVersion = described.Versions[0]
	return described
}

// withGroupVersion finds the group version that a request's path names.
func (a *API) withGroupVersion(w http.ResponseWriter, r *http.Request, serve func(*servedVersion) error) error {
	current, err := a.current(r.Context())
	if err != nil {
		return err
	}
	group := chi.URLParam(r, "group")
	if version := current.group(group).version(chi.URLParam(r, "version")); version != nil {
		return serve(version)
	}
	return a.notFound(w, r, group)
}

func (a *API) serveGroupVersion(w http.ResponseWriter, r *http.Request) error {
	return a.withGroupVersion(w, r, func(version *servedVersion) error {
		list := &metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList"}, GroupVersion: version.String()}
		if version.Group != "" {
			list.APIVersion = "v1"
		}
		for _, resource := range version.resources {
			list.APIResources = append(list.APIResources, resource.APIResource)
		}
		if version.resources[0].Schema == nil {
			slices.SortFunc(list.APIResources, func(a, b metav1.APIResource) int { return strings.Compare(a.Name, b.Name) })
		}
		return wire.Plain(r).WriteValue(w, http.StatusOK, list)
	})
}

func wantsAggregated(r *http.Request) bool {
	for _, clause := range goautoneg.ParseAccept(r.Header.Get("Accept")) {
		if params := clause.Params; params["as"] == "" {
			return false
		} else if clause.SubType == "json" && params["g"] == apidiscoveryv2.GroupName && params["v"] == "v2" {
			return params["as"] == "APIGroupDiscoveryList"
		}
	}
	return false
}

func serveAggregated(w http.ResponseWriter, r *http.Request, groups []*servedGroup) error {
	list := apidiscoveryv2.APIGroupDiscoveryList{
		TypeMeta: metav1.TypeMeta{Kind: "APIGroupDiscoveryList", APIVersion: apidiscoveryv2.SchemeGroupVersion.String()},
	}
	for _, group := range groups {
		item := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: group.name}}
		for _, version := range group.versions {
			item.Versions = append(item.Versions, version.aggregate())
		}
		list.Items = append(list.Items, item)
	}
	return serveJSON(w, r, aggregatedType, list)
}

func (v *servedVersion) aggregate() apidiscoveryv2.APIVersionDiscovery {
	var resources []apidiscoveryv2.APIResourceDiscovery
	for _, resource := range v.resources {
		response := metav1.GroupVersionKind(kindOf(resource))
		if _, name, isSubresource := strings.Cut(resource.Name, "/"); isSubresource {
			parent := &resources[len(resources)-1]
			parent.Subresources = append(parent.Subresources,
				apidiscoveryv2.APISubresourceDiscovery{Subresource: name, ResponseKind: &response, Verbs: resource.Verbs})
			continue
		}
		scope := apidiscoveryv2.ScopeCluster
		if resource.Namespaced {
			scope = apidiscoveryv2.ScopeNamespace
		}
		resources = append(resources, apidiscoveryv2.APIResourceDiscovery{
			Resource: resource.Name, ResponseKind: &response, Scope: scope, SingularResource: resource.SingularName,
			Verbs: resource.Verbs, ShortNames: resource.ShortNames, Categories: resource.Categories,
		})
	}
	slices.SortFunc(resources, func(a, b apidiscoveryv2.APIResourceDiscovery) int { return strings.Compare(a.Resource, b.Resource) })
	return apidiscoveryv2.APIVersionDiscovery{Version: v.Version, Resources: resources, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent}
}

func serveJSON(w http.ResponseWriter, r *http.Request, contentType string, value any) error {
	document, err := json.Marshal(value)
	if err == nil {
		serveDocument(w, r, contentType, document)
	}
	return err
}

// serveDocument answers with an ETag, or with 304 if the client has the document already.
func serveDocument(w http.ResponseWriter, r *http.Request, contentType string, document []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Vary", "Accept")
	w.Header().Set("ETag", fmt.Sprintf(`"%X"`, sha256.Sum256(document)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(document))
}
