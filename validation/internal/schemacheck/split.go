package schemacheck

import (
	"hash/maphash"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// piece is the fast path of a valid object. The library spends most of its time on the way to a value: it tries
// each property that an object could have, and prepares the location of an error that seldom comes. A piece goes
// straight to the values that are there, and has the library validate each by its own part of the schema.
type piece struct {
	// rest is the schema without the three keywords below, or nil if that leaves nothing to validate.
	rest *jsonschema.Schema
	// counts says that the rest is about a value's type and number of items, and not about what it holds.
	counts bool
	// passed holds some of the numbers and words that the rest has accepted. Most fields have only a few.
	passed     [8]atomic.Pointer[any]
	required   []string
	properties map[string]func() *piece
	items      func() *piece
}

// pieces caches a *piece for each *jsonschema.Schema.
var pieces sync.Map

var seed = maphash.MakeSeed()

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
		p.rest, p.counts = &rest, !hasAssertions(&rest, "Types", "MinItems", "MaxItems")
	}
	return p
}

// hasAssertions counts every keyword that it does not know to be harmless.
func hasAssertions(s *jsonschema.Schema, harmless ...string) bool {
	harmless = append(harmless, "Location", "Draft", "Description", "Default", "MinContains") // the last needs Contains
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

// Accepts reports that an object is valid. What it has in common with old, which may be absent, is taken to be:
// it passed when it was written. If the response is no, [Validate] has to validate all of the object.
func Accepts(gvk schema.GroupVersionKind, object, old codec.Value) bool {
	validator, err := schemas.Validator(gvk)
	return err == nil && pieceOf(validator).accepts(object, old)
}

// accepts reports whether the whole schema would.
func (p *piece) accepts(value, old codec.Value) bool {
	switch value.Sort {
	case codec.Object:
		if slices.ContainsFunc(p.required, func(name string) bool { return value.Member(name).Sort == codec.Absent }) {
			return false
		}
		if len(p.properties) == 0 {
			break
		}
		for name, member := range codec.Changes(old, value) {
			if property := p.properties[name]; property != nil && member.Next.Sort != codec.Absent && !property().accepts(member.Next, member.Old) {
				return false
			}
		}
	case codec.List:
		for i := 0; p.items != nil && i < value.Len(); i++ {
			if !p.items().accepts(value.Item(i), old.Item(i)) {
				return false
			}
		}
		if p.counts {
			return p.rest.Validate(make([]any, value.Len())) == nil
		}
	}
	if p.rest == nil {
		return true
	}
	const longestWord = 64
	tree, ok := value.Tree()
	if value.Sort != codec.Number && value.Sort != codec.Text || len(value.Text()) > longestWord {
		return ok && p.rest.Validate(tree) == nil
	}
	slot := &p.passed[maphash.Comparable(seed, tree)%uint64(len(p.passed))]
	if known := slot.Load(); known != nil && *known == tree {
		return true
	}
	if ok = p.rest.Validate(tree) == nil; ok {
		slot.Store(new(tree))
	}
	return ok
}
