package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// form is how values of a Go type are laid out in memory, and what they are in JSON.
type form uint8

const (
	// opaqueForm is for types that encode themselves, or use something that API types don't. Libraries get those.
	opaqueForm form = iota
	textForm
	boolForm
	int32Form
	int64Form
	uint64Form
	bytesForm
	pointerForm
	listForm
	mapForm
	structForm
)

// shape is what is known of a Go type.
type shape struct {
	form form
	typ  reflect.Type
	size uintptr
	// elem is the shape of what a pointer, a list or a map holds.
	elem   *shape
	fields []field
	// hidden says that a struct has fields which JSON does not show.
	hidden bool
}

// field is a member of a struct, or of one that is embedded in it. It repeats its shape's form, to be near at hand.
type field struct {
	name                string
	shape               *shape
	offset              uintptr
	form                form
	omitEmpty, omitZero bool
}

// mostFields is how many a decoder can tell apart, with a bit for each.
const mostFields = 64

// shapes caches a *shape for each reflect.Type, and for the *shape of each object that of [Of].
var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	studied := study{}
	s := studied.shape(t)
	for t, s := range studied {
		shapes.LoadOrStore(t, s)
	}
	return s
}

// study holds shapes that are being worked out. They are shared only once all are whole, since types can be cyclic.
type study map[reflect.Type]*shape

func (studied study) shape(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	} else if begun := studied[t]; begun != nil {
		return begun
	}
	s := &shape{form: formOf(t), typ: t, size: t.Size()}
	studied[t] = s
	switch s.form {
	case pointerForm, listForm, mapForm:
		s.elem = studied.shape(t.Elem())
	case structForm:
		var types []reflect.Type
		if !s.addFields(t, 0, &types) || len(s.fields) > mostFields {
			s.form, s.fields = opaqueForm, nil
		}
		for i := range s.fields {
			member := studied.shape(types[i])
			s.fields[i].shape, s.fields[i].form = member, member.form
		}
	}
	return s
}

func formOf(t reflect.Type) form {
	switch kind := t.Kind(); {
	case encodesItself(t):
		return opaqueForm
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return bytesForm
	case kind == reflect.Map && formOf(t.Key()) != textForm:
		return opaqueForm
	default:
		return map[reflect.Kind]form{
			reflect.String: textForm, reflect.Bool: boolForm, reflect.Int32: int32Form, reflect.Int64: int64Form, reflect.Uint64: uint64Form,
			reflect.Pointer: pointerForm, reflect.Slice: listForm, reflect.Map: mapForm, reflect.Struct: structForm,
		}[kind]
	}
}

func encodesItself(t reflect.Type) bool {
	return slices.ContainsFunc([]reflect.Type{
		reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.Unmarshaler](),
		reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](),
	}, reflect.PointerTo(t).Implements)
}

// addFields adds those of a struct that lies at an offset, and their types. It reports whether all are usual.
func (s *shape) addFields(t reflect.Type, offset uintptr, types *[]reflect.Type) bool {
	for member := range t.Fields() {
		tag := member.Tag.Get("json")
		words := strings.Split(tag, ",")
		name, options := words[0], words[1:]
		switch {
		case tag == "-":
			s.hidden = true
		case name == "" && member.Anonymous && member.Type.Kind() == reflect.Struct:
			if !s.addFields(member.Type, offset+member.Offset, types) {
				return false
			}
		case name == "" || !isVerbatim(name) || !member.IsExported() || slices.Contains(options, "string") || s.find(name, 0) >= 0,
			member.Type.Kind() != reflect.Struct && formOf(member.Type) == opaqueForm:
			return false
		default:
			*types = append(*types, member.Type)
			s.fields = append(s.fields, field{
				name: name, offset: offset + member.Offset,
				omitEmpty: slices.Contains(options, "omitempty"), omitZero: slices.Contains(options, "omitzero"),
			})
		}
	}
	return true
}

// find returns the index of a field, or -1. It looks first at and after a guess, since JSON mostly keeps their order.
func (s *shape) find(name string, guess int) int {
	for i := guess; i < len(s.fields); i++ {
		if s.fields[i].name == name {
			return i
		}
	}
	return slices.IndexFunc(s.fields[:guess], func(f field) bool { return f.name == name })
}

// place is a Go value: where it lies, and its shape. All of this package's use of pointers goes through it.
type place struct {
	*shape
	at unsafe.Pointer
}

// placeOf returns what a pointer points to.
func placeOf(pointer any) place {
	value := reflect.ValueOf(pointer)
	return place{shapeOf(value.Type().Elem()), value.UnsafePointer()}
}

// as returns the value as T, which must be the type that its form stands for.
func as[T any](p place) *T { return (*T)(p.at) }

func (p place) reflected() reflect.Value { return reflect.NewAt(p.typ, p.at).Elem() }
func (p place) pointer() any             { return reflect.NewAt(p.typ, p.at).Interface() }
func (p place) member(f *field) place    { return place{f.shape, unsafe.Add(p.at, f.offset)} }

// target is for a pointer that is not nil.
func (p place) target() place { return place{p.elem, *as[unsafe.Pointer](p)} }

// isNil is for pointers, lists and maps, each of which begins with a pointer.
func (p place) isNil() bool { return *as[unsafe.Pointer](p) == nil }

// length and item are for lists. The header of a slice is the same whatever it holds.
func (p place) length() int { return len(*as[[]byte](p)) }
func (p place) item(i int) place {
	return place{p.elem, unsafe.Add(*as[unsafe.Pointer](p), uintptr(i)*p.elem.size)}
}

// entry is a key of a map, and a copy of its value.
type entry struct {
	key string
	place
}

// entries returns those of a map, by their keys.
func (p place) entries() (all []entry) {
	switch p.typ {
	case reflect.TypeFor[map[string]string]():
		all = entriesOf[string, string](p)
	case reflect.TypeFor[map[string]any]():
		all = entriesOf[string, any](p)
	case reflect.TypeFor[corev1.ResourceList]():
		all = entriesOf[corev1.ResourceName, resource.Quantity](p)
	default:
		key := reflect.New(p.typ.Key()).Elem()
		for at := p.reflected().MapRange(); at.Next(); {
			copied := reflect.New(p.elem.typ)
			key.SetIterKey(at)
			copied.Elem().SetIterValue(at)
			all = append(all, entry{key.String(), place{p.elem, copied.UnsafePointer()}})
		}
	}
	slices.SortFunc(all, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	return all
}

func entriesOf[K ~string, T any](p place) []entry {
	held := *as[map[K]T](p)
	all, copies := make([]entry, 0, len(held)), make([]T, 0, len(held))
	for key, value := range held {
		copies = append(copies, value)
		all = append(all, entry{string(key), place{p.elem, unsafe.Pointer(&copies[len(copies)-1])}})
	}
	return all
}

func (p place) key(name string) reflect.Value { return reflect.ValueOf(name).Convert(p.typ.Key()) }

// lookUp returns a copy of one of a map's values, or a zero value.
func (p place) lookUp(name string) (_ place, found bool) {
	copied, held := reflect.New(p.elem.typ), p.reflected().MapIndex(p.key(name))
	if held.IsValid() {
		copied.Elem().Set(held)
	}
	return place{p.elem, copied.UnsafePointer()}, held.IsValid()
}

// shows reports whether a struct's JSON has one of its fields.
func (p place) shows(f *field) bool {
	member := p.member(f)
	return (!f.omitEmpty || !member.isEmpty(f.form)) && (!f.omitZero || !member.isZero())
}

func (p place) isEmpty(f form) bool {
	switch f {
	case textForm:
		return *as[string](p) == ""
	case boolForm:
		return !*as[bool](p)
	case int32Form:
		return *as[int32](p) == 0
	case int64Form, uint64Form:
		return *as[int64](p) == 0
	case pointerForm:
		return p.isNil()
	case listForm, bytesForm:
		return p.length() == 0
	case mapForm:
		return p.isNil() || p.reflected().Len() == 0
	default:
		return false
	}
}

func (p place) isZero() bool {
	if p.form == pointerForm && p.isNil() || p.reflected().IsZero() {
		return true
	}
	if p.form == pointerForm {
		p = p.target()
	}
	own, ok := p.pointer().(interface{ IsZero() bool })
	return ok && own.IsZero()
}
