// Package openapi writes the OpenAPI documents. Start reading at [V3] and [V2]; paths.go
// describes operations, builtin.go and custom.go the kinds that they take.
package openapi

import (
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

// Endpoint is schemas.Endpoint, which documents it.
type Endpoint struct {
	Resource    schema.GroupVersionResource
	Subresource string
	Kind        schema.GroupVersionKind
	ListKind    string
	Namespaced  bool
	Verbs       []string
	Custom      []byte
}

type object = map[string]any

const gvkExtension = "x-kubernetes-group-version-kind"

// document gathers the parts of one document.
type document struct {
	catalog *catalog.Catalog
	profile profile.Profile
	v2      bool
	// onlyCustom leaves the built-in definitions to another part of the document.
	onlyCustom    bool
	groupVersions map[schema.GroupVersion]bool
	paths         map[string]object
	definitions   object
	// custom holds the definition names of custom kinds.
	custom map[schema.GroupVersionKind]string
	errs   []error
}

// V3 returns an OpenAPI 3.0 document.
func V3(shapes *catalog.Catalog, p profile.Profile, endpoints []Endpoint) ([]byte, error) {
	d := &document{catalog: shapes, profile: p}
	d.add(endpoints)
	if err := errors.Join(d.errs...); err != nil {
		return nil, err
	}
	return json.Marshal(object{"openapi": "3.0.0", "info": info(), "paths": d.paths, "components": object{"schemas": d.definitions}})
}

func info() object { return object{"title": "Kubernetes", "version": "unversioned"} }

func (d *document) add(endpoints []Endpoint) {
	d.paths, d.definitions, d.custom = map[string]object{}, object{}, map[schema.GroupVersionKind]string{}
	d.groupVersions = map[schema.GroupVersion]bool{}
	customResources := map[schema.GroupVersionResource]bool{}
	for _, endpoint := range endpoints {
		if endpoint.Custom != nil && endpoint.Subresource == "" {
			customResources[endpoint.Resource] = true
			d.defineCustom(endpoint)
		}
	}
	for _, endpoint := range endpoints {
		d.addPaths(endpoint, customResources[endpoint.Resource])
		d.groupVersions[endpoint.Resource.GroupVersion()] = true
	}
}

func (d *document) pointerTo(definition string) string {
	if d.v2 {
		return "#/definitions/" + definition
	}
	return "#/components/schemas/" + definition
}

// kindRef refers to a kind, and sees that the document defines it.
func (d *document) kindRef(gvk schema.GroupVersionKind) (object, error) {
	if definition, ok := d.custom[gvk]; ok {
		return object{"$ref": d.pointerTo(definition)}, nil
	}
	name, err := d.catalog.NameOf(gvk)
	if err != nil {
		return nil, err
	}
	return d.builtInRef(name), nil
}

func (e Endpoint) listKind() schema.GroupVersionKind {
	if e.ListKind == "" {
		return e.Kind.GroupVersion().WithKind(e.Kind.Kind + "List")
	}
	return e.Kind.GroupVersion().WithKind(e.ListKind)
}
