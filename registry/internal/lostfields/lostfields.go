// Package lostfields takes out of a built-in object the fields that a release does not know, or keeps behind a closed
// feature gate. Package profile says which those are. Start reading at [For].
package lostfields

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

// Set is the lost fields of a struct type, and the fields that lead to more. A nil Set has none.
type Set struct {
	fields []field
	values []gatedValue
	// hasUnknown is set if this set or one below has a field that no gate can bring back.
	hasUnknown bool
}

type field struct {
	name string
	// index is nil for a field that the Go type lacks.
	index []int
	// Either lost is set, or below is. A gated field can have both, since an old object may keep it.
	lost  *profile.LostField
	below *Set
	isMap bool
}

func (f field) isUnknown() bool { return f.lost != nil && f.lost.Gate == "" }

type cacheKey struct {
	profile profile.Key
	goType  reflect.Type
}

// sets holds immutable values, by all that they depend on.
var sets sync.Map

// For returns the lost fields of a struct type.
func For(p profile.Profile, goType reflect.Type) *Set {
	key := cacheKey{p.Key(), goType}
	set, found := sets.Load(key)
	if !found {
		b := builder{profile: p, kind: key.goType.Name(), built: map[reflect.Type]*Set{}}
		set, _ = sets.LoadOrStore(key, b.build(key.goType))
	}
	return set.(*Set)
}

type builder struct {
	profile profile.Profile
	kind    string
	built   map[reflect.Type]*Set
}

func (b builder) build(t reflect.Type) *Set {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if set, seen := b.built[t]; seen || t.Kind() != reflect.Struct {
		return set
	}
	b.built[t] = nil // for a type that contains itself
	set, lost := &Set{values: lostValues(b.profile, b.kind, t)}, b.lostOf(t)
	for _, goField := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(goField.Tag.Get("json"), ",")
		if name == "" || name == "-" || !isInline(t, goField.Index) {
			continue
		}
		f := field{name: name, index: goField.Index, below: b.build(goField.Type), isMap: goField.Type.Kind() == reflect.Map}
		if how, isLost := lost[name]; isLost {
			f.lost = &how
			delete(lost, name)
		}
		set.add(f)
	}
	for _, name := range slices.Sorted(maps.Keys(lost)) {
		set.add(field{name: name, lost: new(lost[name])})
	}
	if len(set.fields)+len(set.values) > 0 {
		b.built[t] = set
	}
	return b.built[t]
}

func (s *Set) add(f field) {
	if f.lost != nil || f.below != nil {
		s.fields = append(s.fields, f)
		s.hasUnknown = s.hasUnknown || f.isUnknown() || f.below.leadsToUnknown()
	}
}

// lostOf returns the lost fields that are listed for a type, or for one that it embeds.
func (b builder) lostOf(t reflect.Type) map[string]profile.LostField {
	lost := map[string]profile.LostField{}
	for goField := range t.Fields() {
		if inlined(goField) {
			maps.Copy(lost, b.lostOf(goField.Type))
		}
	}
	typeName := path.Base(path.Dir(t.PkgPath())) + "." + path.Base(t.PkgPath()) + "." + t.Name()
	maps.Copy(lost, b.profile.LostFields(b.kind, typeName))
	return lost
}

func inlined(goField reflect.StructField) bool {
	tag := goField.Tag.Get("json")
	return goField.Anonymous && goField.Type.Kind() == reflect.Struct && (tag == "" || tag[0] == ',')
}

// isInline reports whether JSON has a field at t's own level. Go also promotes those of "metadata".
func isInline(t reflect.Type, index []int) bool {
	return len(index) == 1 || inlined(t.Field(index[0])) && isInline(t.Field(index[0]).Type, index[1:])
}
