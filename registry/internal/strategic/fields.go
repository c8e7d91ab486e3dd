package strategic

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is how a struct's field is patched. The zero value stands for one that is not known.
type field struct {
	// own is the field's type, and item that of its items if it is a list.
	own, item        reflect.Type
	merges, replaces bool
	key              string
}

// knownFields caches a map[string]field for each reflect.Type.
var knownFields sync.Map

// fieldsOf returns the fields of a struct by their names in JSON. Other types have none.
func fieldsOf(t reflect.Type) map[string]field {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	if known, ok := knownFields.Load(t); ok {
		return known.(map[string]field)
	}
	fields := map[string]field{}
	for member := range t.Fields() {
		switch name, _, _ := strings.Cut(member.Tag.Get("json"), ","); {
		case name == "" && member.Anonymous:
			maps.Copy(fields, fieldsOf(member.Type))
		case name != "" && name != "-":
			fields[name] = describe(member)
		}
	}
	knownFields.Store(t, fields)
	return fields
}

func describe(member reflect.StructField) field {
	strategies := strings.Split(member.Tag.Get("patchStrategy"), ",")
	f := field{own: member.Type, replaces: slices.Contains(strategies, "replace"), key: member.Tag.Get("patchMergeKey")}
	if f.own.Kind() == reflect.Slice && f.own.Elem().Kind() != reflect.Slice {
		f.item, f.merges = f.own.Elem(), slices.Contains(strategies, "merge")
	}
	return f
}
