package profile

import (
	_ "embed"
	"math"
	"slices"
	"strings"
	"sync"
)

//go:embed fields.txt
var fieldsTable string

// fields holds the rows of fields.txt by type, then by field.
var fields = sync.OnceValue(func() map[string]map[string]span {
	all := map[string]map[string]span{}
	for row := range rows(fieldsTable) {
		dot := strings.LastIndexByte(row[0], '.')
		typeName, name := row[0][:dot], row[0][dot+1:]
		if all[typeName] == nil {
			all[typeName] = map[string]span{}
		}
		all[typeName][name] = parseSpan(row[1:])
	}
	return all
})

// Knows reports whether the release has a field of a type such as "core.v1.PodSpec".
// A name such as "operator=Gt" asks about an enum value.
func (p Profile) Knows(typeName, name string) bool {
	s, listed := fields()[typeName][name]
	return !listed || s.covers(p.Minor())
}

// LostField is a field that a write does not store.
type LostField struct {
	// Unknown is set if the release does not have the field.
	Unknown bool
	// Gate is the closed gate behind which the field lies. It is empty for a field that is never stored: an unknown
	// one, or one that k8s.io/api no longer has, all of which were behind closed gates.
	Gate string
	// Collapse asks that the objects around the field go too, if that leaves them empty.
	Collapse bool
	// OnCreate is set if only a create drops the field.
	OnCreate bool
}

// LostFields returns, by name, the fields of a type that a write of a kind does not store.
func (p Profile) LostFields(kind, typeName string) map[string]LostField {
	var lost map[string]LostField
	for name, s := range fields()[typeName] {
		forOtherKind := slices.ContainsFunc(s.notes, func(note string) bool {
			return strings.HasPrefix(note, "only:") && note != "only:"+kind
		})
		var field LostField
		switch {
		case strings.Contains(name, "="):
			continue
		case !s.covers(p.Minor()):
			field.Unknown = true
		case s.until != math.MaxInt:
		case s.isOpen(p) || forOtherKind:
			continue
		default:
			field.Gate, field.Collapse = s.gates[0], slices.Contains(s.notes, "collapse")
			field.OnCreate = slices.Contains(s.notes, "on-create")
		}
		if lost == nil {
			lost = map[string]LostField{}
		}
		lost[name] = field
	}
	return lost
}
