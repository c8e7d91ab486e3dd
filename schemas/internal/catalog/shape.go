package catalog

import (
	"maps"
	"slices"
)

// RawExtension names the type that holds any JSON.
const RawExtension = "pkg.runtime.RawExtension"

// Shape is the JSON Schema of a Go type or field, as its declaration and its
// comment markers give it. It is what OpenAPI publishes and what objects are
// merged by; nothing in it is enforced.
type Shape struct {
	ID    string `json:"$id,omitempty"`
	Model string `json:"title,omitempty"` // the definition's name in OpenAPI
	Ref   string `json:"$ref,omitempty"`

	Type    string   `json:"type,omitempty"`
	OneOf   []*Shape `json:"oneOf,omitempty"`
	Format  string   `json:"format,omitempty"`
	Enum    []string `json:"enum,omitempty"`
	Default any      `json:"default,omitempty"`

	Required             []string          `json:"required,omitempty"`
	Properties           map[string]*Shape `json:"properties,omitempty"`
	AdditionalProperties *Shape            `json:"additionalProperties,omitempty"`
	Items                *Shape            `json:"items,omitempty"`

	ListType      string   `json:"x-kubernetes-list-type,omitempty"`
	ListMapKeys   []string `json:"x-kubernetes-list-map-keys,omitempty"`
	MapType       string   `json:"x-kubernetes-map-type,omitempty"`
	PatchStrategy string   `json:"x-kubernetes-patch-strategy,omitempty"`
	PatchMergeKey string   `json:"x-kubernetes-patch-merge-key,omitempty"`

	Kinds []Kind `json:"x-kubernetes-group-version-kind,omitempty"`
}

// Kind is a group, version and kind, spelled as OpenAPI's extensions spell it.
type Kind struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

// Refs names the definitions that s refers to directly.
func (s *Shape) Refs() []string {
	if s == nil {
		return nil
	}
	if s.Ref != "" {
		return []string{s.Ref}
	}
	refs := append(s.Items.Refs(), s.AdditionalProperties.Refs()...)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		refs = append(refs, s.Properties[name].Refs()...)
	}
	return refs
}
