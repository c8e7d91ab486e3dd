package lostfields

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/mini-apiserver/mini-apiserver/internal/jsonscan"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

// Drop clears an object's lost fields. It keeps all those of a gate that old uses, so that closing a gate harms no
// stored object. old is of the same type, or nil.
func (s *Set) Drop(object, old any) {
	var used []string
	isUpdate := old != nil
	s.clear(reflect.ValueOf(object), func(lost *profile.LostField) bool {
		if old != nil {
			used, old = s.gatesUsedBy(old), nil
		}
		isKept := slices.Contains(used, lost.Gate) || isUpdate && lost.OnCreate
		return lost.Gate == "" || !isKept
	})
}

// DropUnknown clears the fields that the release does not know.
func (s *Set) DropUnknown(object any) {
	if s.leadsToUnknown() {
		s.clear(reflect.ValueOf(object), func(lost *profile.LostField) bool { return lost.Gate == "" })
	}
}

func (s *Set) leadsToUnknown() bool { return s != nil && s.hasUnknown }

func (s *Set) gatesUsedBy(object any) (gates []string) {
	s.clear(reflect.ValueOf(object), func(lost *profile.LostField) bool {
		gates = append(gates, lost.Gate)
		return false
	})
	return gates
}

// clear zeroes each lost field that is set and for which goes returns true. It writes nothing else, so it can
// read a shared object. It reports whether one that went asks for its surroundings to collapse.
func (s *Set) clear(value reflect.Value, goes func(*profile.LostField) bool) (collapse bool) {
	if s == nil {
		return false
	}
	switch value.Kind() {
	case reflect.Pointer:
		collapse = !value.IsNil() && s.clear(value.Elem(), goes) && value.Elem().IsZero() && value.CanSet()
		if collapse {
			value.SetZero()
		}
	case reflect.Slice:
		for i := range value.Len() {
			s.clear(value.Index(i), goes)
		}
	case reflect.Map:
		for key, entry := range value.Seq2() {
			edited := reflect.New(entry.Type()).Elem() // a map's values cannot be changed in place
			edited.Set(entry)
			s.clear(edited, goes)
			if !reflect.DeepEqual(edited.Interface(), entry.Interface()) {
				value.SetMapIndex(key, edited)
			}
		}
	default:
		for _, v := range s.values {
			if object := value.Addr().Interface(); v.isUsed(object) && goes(&profile.LostField{Gate: v.gate}) {
				v.drop(object)
			}
		}
		for _, f := range s.fields {
			if f.index == nil {
				continue
			}
			member := value.FieldByIndex(f.index)
			if f.lost != nil && !member.IsZero() && goes(f.lost) {
				member.SetZero()
				collapse = collapse || f.lost.Collapse
			} else if f.below.clear(member, goes) {
				collapse = true
			}
		}
	}
	return collapse
}

// MayPrune returns false if [Set.Prune] would leave some JSON as it is, which spares decoding it a second time.
func (s *Set) MayPrune(data []byte) bool {
	if !s.leadsToUnknown() {
		return false
	}
	scanner := jsonscan.New(data)
	s.scan(&scanner)
	return !scanner.Finished()
}

// scan reads one value, and fails the scanner at an unknown field.
func (s *Set) scan(scanner *jsonscan.Scanner) {
	switch first := scanner.Peek(); {
	case !s.leadsToUnknown() || first != '[' && first != '{':
		scanner.Skip()
	case first == '[':
		for range scanner.Items() {
			s.scan(scanner)
		}
	default:
		for name := range scanner.Members() {
			switch i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == string(name) }); {
			case i < 0:
				scanner.Skip()
			case s.fields[i].isUnknown() || s.fields[i].isMap && s.fields[i].below.leadsToUnknown():
				scanner.Fail()
			default:
				s.fields[i].below.scan(scanner)
			}
		}
	}
}

// Prune is [Set.DropUnknown] for decoded JSON. It returns the paths of the unknown fields, and whether it changed
// the tree: a field that only k8s.io/api lacks goes in silence.
func (s *Set) Prune(tree map[string]any) (unknown []string, changed bool) {
	s.prune(tree, "", func(path string, lost *profile.LostField) {
		changed = true
		if lost.Unknown {
			unknown = append(unknown, path[1:])
		}
	})
	return unknown, changed
}

func (s *Set) prune(node any, path string, removed func(path string, lost *profile.LostField)) {
	if !s.leadsToUnknown() {
		return
	}
	items, _ := node.([]any)
	for i, item := range items {
		s.prune(item, fmt.Sprintf("%s[%d]", path, i), removed)
	}
	object, _ := node.(map[string]any)
	for _, f := range s.fields {
		member, present := object[f.name]
		switch {
		case !present:
		case f.isUnknown():
			delete(object, f.name)
			removed(path+"."+f.name, f.lost)
		case f.isMap:
			entries, _ := member.(map[string]any)
			for key, entry := range entries {
				f.below.prune(entry, path+"."+f.name+"."+key, removed)
			}
		default:
			f.below.prune(member, path+"."+f.name, removed)
		}
	}
}
