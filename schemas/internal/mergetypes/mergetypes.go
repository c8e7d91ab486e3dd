// Package mergetypes turns shapes into structured-merge-diff's types. Each kind
// gets a schema of just the definitions that it needs. Start reading at [Set.Type].
package mergetypes

import (
	"maps"
	"slices"
	"strings"

	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

// Set makes merge types on first use. It is safe for concurrent use.
type Set struct {
	catalog     *catalog.Catalog
	kinds       catalog.Memo[string, typed.ParseableType]
	definitions catalog.Memo[string, smd.TypeDef]
}

// New returns the merge types of a catalog's shapes.
func New(shapes *catalog.Catalog) *Set { return &Set{catalog: shapes} }

// Type returns the named definition's merge type. It is the same each time, as
// values can only be compared within one schema.
func (s *Set) Type(name string) (typed.ParseableType, error) {
	return s.kinds.Get(name, func() (typed.ParseableType, error) {
		closure, err := s.catalog.Closure(name)
		if err != nil {
			return typed.ParseableType{}, err
		}
		// The library's own types for values that have no schema come first.
		schema := &smd.Schema{Types: slices.Clone(typed.DeducedParseableType.Schema.Types)}
		for _, shape := range closure {
			definition, err := s.definitions.Get(shape.ID, func() (smd.TypeDef, error) {
				return smd.TypeDef{Name: shape.ID, Atom: atomOf(shape)}, nil
			})
			if err != nil {
				return typed.ParseableType{}, err
			}
			schema.Types = append(schema.Types, definition)
		}
		return typed.ParseableType{Schema: schema, TypeRef: smd.TypeRef{NamedType: &name}}, nil
	})
}

func refOf(shape *catalog.Shape) smd.TypeRef {
	if shape.Ref == "" {
		return smd.TypeRef{Inlined: atomOf(shape)}
	}
	if shape.Ref == catalog.RawExtension {
		// Whatever it holds has one owner.
		return smd.TypeRef{NamedType: new("__untyped_atomic_")}
	}
	ref := smd.TypeRef{NamedType: &shape.Ref}
	if shape.MapType != "" {
		ref.ElementRelationship = new(mapRelationship(shape))
	}
	return ref
}

func atomOf(shape *catalog.Shape) smd.Atom {
	switch {
	case shape.Type == "object":
		return smd.Atom{Map: mapOf(shape)}
	case shape.Type == "array":
		return smd.Atom{List: listOf(shape)}
	case shape.Type == "boolean":
		return smd.Atom{Scalar: new(smd.Boolean)}
	case shape.Type == "integer" || shape.Type == "number":
		return smd.Atom{Scalar: new(smd.Numeric)}
	case shape.Type == "string" && shape.Format != "date-time":
		return smd.Atom{Scalar: new(smd.String)}
	case shape.Type == "string" || shape.OneOf != nil:
		return smd.Atom{Scalar: new(smd.Untyped)}
	}
	anything, _ := typed.DeducedParseableType.Schema.Resolve(typed.DeducedParseableType.TypeRef)
	return anything
}

func mapOf(shape *catalog.Shape) *smd.Map {
	m := &smd.Map{ElementRelationship: mapRelationship(shape)}
	for _, name := range slices.Sorted(maps.Keys(shape.Properties)) {
		property := shape.Properties[name]
		m.Fields = append(m.Fields, smd.StructField{Name: name, Type: refOf(property), Default: property.Default})
	}
	if shape.AdditionalProperties != nil {
		m.ElementType = refOf(shape.AdditionalProperties)
	} else if m.Fields == nil {
		m.ElementType = refOf(&catalog.Shape{})
	}
	return m
}

func mapRelationship(shape *catalog.Shape) smd.ElementRelationship {
	if shape.MapType == "atomic" {
		return smd.Atomic
	}
	return smd.Separable
}

func listOf(shape *catalog.Shape) *smd.List {
	list := &smd.List{ElementType: refOf(shape.Items), ElementRelationship: smd.Atomic}
	switch {
	case shape.ListType == "map" || shape.ListType == "set":
		list.ElementRelationship, list.Keys = smd.Associative, shape.ListMapKeys
	case shape.ListType == "" && strings.Contains(shape.PatchStrategy, "merge"):
		// A list without a type of its own merges as strategic merge patch would.
		list.ElementRelationship, list.Keys = smd.Associative, strings.Fields(shape.PatchMergeKey)
	}
	return list
}
