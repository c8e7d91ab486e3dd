package openapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

// V2 makes one server's Swagger 2.0 document. That has all resources in it, so it is kept in parts: one for each custom
// resource and one for the rest. A changed CRD then costs only its own part.
type V2 struct {
	mu    sync.Mutex
	parts map[[sha256.Size]byte]v2Part
}

// v2Part has members of two JSON objects, without the braces, and the same as a message. Messages merge when joined.
type v2Part struct{ paths, definitions, protobuf []byte }

// Document returns the document as JSON or as protobuf.
func (v *V2) Document(shapes *catalog.Catalog, p profile.Profile, endpoints []Endpoint, protobuf bool) ([]byte, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	current := map[[sha256.Size]byte]v2Part{}
	var paths, definitions, messages [][]byte
	for i, group := range splitByCustomResource(endpoints) {
		key := hashOf(group)
		part, known := v.parts[key]
		if !known {
			var err error
			if part, err = newV2Part(shapes, p, group, i > 0); err != nil {
				return nil, err
			}
		}
		current[key] = part
		paths, definitions = append(paths, part.paths), append(definitions, part.definitions)
		messages = append(messages, part.protobuf)
	}
	v.parts = current
	if protobuf {
		return bytes.Join(messages, nil), nil
	}
	return v2Text(bytes.Join(paths, []byte(",")), bytes.Join(definitions, []byte(","))), nil
}

func v2Text(paths, definitions []byte) []byte {
	about, _ := json.Marshal(info()) // it has only strings
	return fmt.Appendf(nil, `{"swagger":"2.0","info":%s,"paths":{%s},"definitions":{%s}}`, about, paths, definitions)
}

// splitByCustomResource returns the built-in endpoints, and then those of each custom resource.
func splitByCustomResource(endpoints []Endpoint) [][]Endpoint {
	places := map[schema.GroupVersionResource]int{}
	for _, endpoint := range endpoints {
		if endpoint.Custom != nil && places[endpoint.Resource] == 0 {
			places[endpoint.Resource] = len(places) + 1
		}
	}
	groups := make([][]Endpoint, len(places)+1)
	for _, endpoint := range endpoints {
		place := places[endpoint.Resource]
		groups[place] = append(groups[place], endpoint)
	}
	return groups
}

func hashOf(endpoints []Endpoint) [sha256.Size]byte {
	hash := sha256.New()
	for _, endpoint := range endpoints {
		hash.Write(endpoint.Custom)
		endpoint.Custom = nil
		fmt.Fprintln(hash, endpoint)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

func newV2Part(shapes *catalog.Catalog, p profile.Profile, endpoints []Endpoint, custom bool) (part v2Part, err error) {
	d := &document{catalog: shapes, profile: p, v2: true, onlyCustom: custom}
	d.add(endpoints)
	if !custom {
		d.addDiscovery()
		// The other parts refer to these.
		for _, name := range []string{"meta.v1.Status", "meta.v1.Patch", "meta.v1.DeleteOptions", "autoscaling.v1.Scale"} {
			d.define(name)
		}
	}
	members := func(value any) []byte {
		text, err := json.Marshal(value)
		d.errs = append(d.errs, err)
		return bytes.TrimSuffix(bytes.TrimPrefix(text, []byte("{")), []byte("}"))
	}
	part.paths, part.definitions = members(d.paths), members(d.definitions)
	if err := errors.Join(d.errs...); err != nil {
		return part, err
	}
	part.protobuf, err = toProtobuf(v2Text(part.paths, part.definitions))
	return part, err
}

// addDiscovery adds the paths that hold no resource. It follows those of the resources, from which it takes the groups.
func (d *document) addDiscovery() {
	responses := map[string]string{"/api/": "meta.v1.APIVersions", "/apis/": "meta.v1.APIGroupList", "/version/": "pkg.version.Info"}
	for groupVersion := range d.groupVersions {
		responses[rootOf(groupVersion)+"/"] = "meta.v1.APIResourceList"
		if groupVersion.Group != "" {
			responses["/apis/"+groupVersion.Group+"/"] = "meta.v1.APIGroup"
		}
	}
	for _, at := range slices.Sorted(maps.Keys(responses)) {
		operation := object{"operationId": "get" + camelCase(at)}
		d.setResponses(operation, verb{method: "get"}, []string{"application/json"}, d.builtInRef(responses[at]))
		d.paths[at] = object{"get": operation}
	}
	d.define("meta.v1.WatchEvent")
}
