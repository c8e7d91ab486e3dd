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
	catalog     *catalog.Catalog
	profile     profile.Profile
	v2          bool
	paths       map[string]object
	definitions object
	// custom holds the definition names of custom kinds.
	custom map[schema.GroupVersionKind]string
	errs   []error
}

// V3 returns an OpenAPI 3.0 document.
func V3(shapes *catalog.Catalog, p profile.Profile, endpoints []Endpoint) ([]byte, error) {
	d, err := build(shapes, p, endpoints, false)
	if err != nil {
		return nil, err
	}
	return json.Marshal(object{"openapi": "3.0.0", "info": info(), "paths": d.paths, "components": object{"schemas": d.definitions}})
}

// V2 returns a Swagger 2.0 document as JSON and as protobuf.
func V2(shapes *catalog.Catalog, p profile.Profile, endpoints []Endpoint) (text, protobuf []byte, err error) {
	d, err := build(shapes, p, endpoints, true)
	if err != nil {
		return nil, nil, err
	}
	text, err = json.Marshal(object{"swagger": "2.0", "info": info(), "paths": d.paths, "definitions": d.definitions})
	if err != nil {
		return nil, nil, err
	}
	protobuf, err = toProtobuf(text)
	return text, protobuf, err
}

func info() object { return object{"title": "Kubernetes", "version": "unversioned"} }

func build(shapes *catalog.Catalog, p profile.Profile, endpoints []Endpoint, v2 bool) (*document, error) {
	d := &document{catalog: shapes, profile: p, v2: v2, paths: map[string]object{}, definitions: object{}, custom: map[schema.GroupVersionKind]string{}}
	customResources := map[schema.GroupVersionResource]bool{}
	for _, endpoint := range endpoints {
		if endpoint.Custom != nil && endpoint.Subresource == "" {
			customResources[endpoint.Resource] = true
			d.defineCustom(endpoint)
		}
	}
	for _, endpoint := range endpoints {
		d.addPaths(endpoint, customResources[endpoint.Resource])
	}
	return d, errors.Join(d.errs...)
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
