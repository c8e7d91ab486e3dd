package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

const openAPIV2Protobuf = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"

func (a *API) serveOpenAPIV2(w http.ResponseWriter, r *http.Request) error {
	current, err := a.current(r.Context())
	if err != nil {
		return err
	}
	contentType := "application/json"
	if strings.Contains(r.Header.Get("Accept"), "proto-openapi.spec.v2") {
		contentType = openAPIV2Protobuf
	}
	document, err := a.openAPIV2.Document(a.Registry.Profile(), endpointsOf(current.resources), contentType == openAPIV2Protobuf)
	if err == nil {
		serveDocument(w, r, contentType, document)
	}
	return err
}

// serveOpenAPIV3Index hashes what each document is made from, so that it need not make any.
func (a *API) serveOpenAPIV3Index(w http.ResponseWriter, r *http.Request) error {
	current, err := a.current(r.Context())
	if err != nil {
		return err
	}
	paths := map[string]map[string]string{}
	for _, group := range current.groups {
		for _, version := range group.versions {
			hash := sha256.New()
			if err := json.NewEncoder(hash).Encode([]any{a.Registry.Profile().Version(), a.Registry.Profile().FeatureGates(), endpointsOf(version.resources)}); err != nil {
				return err
			}
			paths[version.path()] = map[string]string{
				"serverRelativeURL": fmt.Sprintf("/openapi/v3/%s?hash=%X", version.path(), hash.Sum(nil)),
			}
		}
	}
	return serveJSON(w, r, "application/json", map[string]any{"paths": paths})
}

func (a *API) serveOpenAPIV3(w http.ResponseWriter, r *http.Request) error {
	return a.withGroupVersion(w, r, func(version *servedVersion) error {
		document, err := version.openAPIV3()
		if err == nil {
			serveDocument(w, r, "application/json", document)
		}
		return err
	})
}

func endpointsOf(resources []registry.Resource) []schemas.Endpoint {
	endpoints := make([]schemas.Endpoint, len(resources))
	for i, resource := range resources {
		name, subresource, _ := strings.Cut(resource.Name, "/")
		endpoints[i] = schemas.Endpoint{
			Resource: resource.GroupVersion.WithResource(name), Subresource: subresource, Kind: kindOf(resource),
			ListKind: resource.ListKind, Namespaced: resource.Namespaced, Verbs: resource.Verbs,
		}
		if resource.Schema != nil {
			endpoints[i].Custom = resource.Schema()
		}
	}
	return endpoints
}

func kindOf(resource registry.Resource) schema.GroupVersionKind {
	own := schema.GroupVersion{Group: resource.Group, Version: resource.Version}
	return cmp.Or(own, resource.GroupVersion).WithKind(resource.Kind)
}
