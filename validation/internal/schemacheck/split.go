package schemacheck

import (
	"reflect"
	"slices"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// piece is the fast path of a valid object. The library spends most of its time on the way to a value: it tries
// each property that an object could have, and prepares the location of an error that seldom comes. A piece goes
// straight to the values that are there, and has the library judge each by its own part of the schema.
type piece struct {
	// rest is the schema without the three keywords below, or nil if that leaves nothing to judge.
	rest       *jsonschema.Schema
	required   []string
	properties map[string]func() *piece
	items      func() *piece
}

// pieces caches a *piece for each *jsonschema.Schema.
var pieces sync.Map

func pieceOf(s *jsonschema.Schema) *piece {
	known, ok := pieces.Load(s)
	if !ok {
		known, _ = pieces.LoadOrStore(s, split(s))
	}
	return known.(*piece)
}

func split(s *jsonschema.Schema) *piece {
	if s.AdditionalProperties != nil || s.AdditionalItems != nil || s.Draft != jsonschema.Draft7 {
		return &piece{rest: s} // what is left over would depend on what was taken away
	}
	later := func(child *jsonschema.Schema) func() *piece {
		return sync.OnceValue(func() *piece { return pieceOf(child) })
	}
	p, rest := &piece{required: s.Required, properties: map[string]func() *piece{}}, *s
	rest.Required, rest.Properties = nil, nil
	for name, property := range s.Properties {
		p.properties[name] = later(property)
	}
	if items, ok := s.Items.(*jsonschema.Schema); ok {
		p.items, rest.Items = later(items), nil
	}
	if hasAssertions(&rest) {
		p.rest = &rest
	}
	return p
}

// hasAssertions counts every keyword that it does not know to be harmless.
func hasAssertions(s *jsonschema.Schema) bool {
	harmless := []string{"Location", "Draft", "Description", "Default", "MinContains"} // the last needs Contains
	for keyword, value := range reflect.ValueOf(s).Elem().Fields() {
		isUnset := value.IsZero()
		if value.CanInt() {
			isUnset = value.Int() == -1
		}
		if !isUnset && keyword.IsExported() && !slices.Contains(harmless, keyword.Name) {
			return true
		}
	}
	return false
}

// AcceptsPart reports that an object is valid, given a tree that lacks the members which are known to be.
// If it says no, [Check] has to judge all of the object.
func AcceptsPart(gvk schema.GroupVersionKind, tree map[string]any, valid []string) bool {
	validator, err := schemas.Validator(gvk)
	if err != nil {
		return false
	}
	part := *pieceOf(validator)
	part.required = slices.DeleteFunc(slices.Clone(part.required), func(name string) bool { return slices.Contains(valid, name) })
	return part.rest == nil && part.accepts(tree) // the rest may be about several members at once
}

// accepts reports whether the whole schema would.
func (p *piece) accepts(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range p.required {
			if _, present := value[name]; !present {
				return false
			}
		}
		for name, member := range value {
			if property := p.properties[name]; property != nil && !property().accepts(member) {
				return false
			}
		}
	case []any:
		if p.items != nil && slices.ContainsFunc(value, func(item any) bool { return !p.items().accepts(item) }) {
			return false
		}
	}
	return p.rest == nil || p.rest.Validate(value) == nil
}
