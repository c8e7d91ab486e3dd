package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// layout is how a struct appears in JSON.
type layout struct {
	fields []field
	// opaque structs encode themselves, or use something that API types don't. They are left to encoding/json.
	opaque bool
}

type field struct {
	name                string
	index               []int
	omitEmpty, omitZero bool
}

type zeroer interface{ IsZero() bool }

// layouts caches a *layout for each reflect.Type.
var layouts sync.Map

func layoutOf(t reflect.Type) *layout {
	known, ok := layouts.Load(t)
	if !ok {
		l := &layout{opaque: encodesItself(t)}
		l.add(t, nil)
		known, _ = layouts.LoadOrStore(t, l)
	}
	return known.(*layout)
}

func (l *layout) add(t reflect.Type, within []int) {
	for member := range t.Fields() {
		tag := member.Tag.Get("json")
		words := strings.Split(tag, ",")
		name, options := words[0], words[1:]
		index := slices.Concat(within, member.Index)
		switch {
		case tag == "-":
		case name == "" && member.Anonymous && member.Type.Kind() == reflect.Struct:
			l.add(member.Type, index)
		case name == "" || !member.IsExported() || !isPlain(member.Type) || slices.Contains(options, "string"),
			slices.ContainsFunc(l.fields, func(f field) bool { return f.name == name }):
			l.opaque = true
		default:
			l.fields = append(l.fields, field{name, index, slices.Contains(options, "omitempty"), slices.Contains(options, "omitzero")})
		}
	}
}

func encodesItself(t reflect.Type) bool {
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// isPlain reports whether this package can follow a type as far as the next struct.
func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		return true
	case reflect.String, reflect.Bool, reflect.Int32, reflect.Int64:
		return !encodesItself(t)
	case reflect.Map:
		return !encodesItself(t) && t.Key().Kind() == reflect.String && isPlain(t.Elem())
	case reflect.Pointer, reflect.Slice:
		return !encodesItself(t) && (isBytes(t) || isPlain(t.Elem()))
	default:
		return false
	}
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// of returns the field's value in a struct, and whether JSON shows it.
func (f *field) of(parent reflect.Value) (value reflect.Value, shown bool) {
	value = parent.FieldByIndex(f.index)
	omitted := f.omitEmpty && isEmpty(value) || f.omitZero && isZero(value)
	return value, !omitted
}

func isEmpty(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Struct:
		return false
	case reflect.Pointer:
		return value.IsNil()
	case reflect.Map, reflect.Slice, reflect.String:
		return value.Len() == 0
	default:
		return value.IsZero()
	}
}

func isZero(value reflect.Value) bool {
	if value.IsZero() {
		return true
	}
	own, ok := pointerTo(reflect.Indirect(value)).(zeroer)
	return ok && own.IsZero()
}

// pointerTo returns a pointer to a value or, if it is in a map, to a copy of it.
func pointerTo(value reflect.Value) any {
	if value.CanAddr() {
		return value.Addr().Interface()
	}
	copied := reflect.New(value.Type())
	copied.Elem().Set(value)
	return copied.Interface()
}
