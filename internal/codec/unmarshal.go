package codec

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strconv"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/internal/jsonscan"
)

// Unmarshal is sigs.k8s.io/json's UnmarshalStrict for a pointer to a zero struct or map.
// Beside an error, it returns the unknown and the duplicate fields.
func Unmarshal(data []byte, into any) (strict []error, err error) {
	if decode(data, placeOf(into), false) {
		return nil, nil
	}
	return kjson.UnmarshalStrict(data, into)
}

// Pick is [Unmarshal] for a struct that has only some of the fields, and for a caller who does not mind the others.
func Pick(data []byte, into any) error {
	if decode(data, placeOf(into), true) {
		return nil
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}

// PickUnmanaged is [Pick] for a typed object, less its managed fields.
func PickUnmanaged(data []byte, into metav1.Object) error {
	p := placeOf(into)
	p.shape = unmanagedShape(p.shape)
	if decode(data, p, true) {
		return nil
	}
	defer into.SetManagedFields(nil)
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}

// View returns JSON that never changes, such as a stored object, for queries that copy none of it.
// A string that is kept from a result keeps all of the JSON in memory.
func View(data []byte) gjson.Result {
	return gjson.Parse(unsafe.String(unsafe.SliceData(data), len(data)))
}

// decode reads JSON that has no error. Given any other, it leaves the struct zero.
func decode(data []byte, p place, skipUnknown bool) bool {
	d := decoder{jsonscan.New(data), skipUnknown}
	if d.value(p); d.Finished() {
		return true
	}
	p.reflected().SetZero()
	return false
}

type decoder struct {
	jsonscan.Scanner
	skipUnknown bool
}

func (d *decoder) check(err error) {
	if err != nil {
		d.Fail()
	}
}

// value reads into a zero value.
func (d *decoder) value(p place) {
	if p.form != opaqueForm && d.Peek() == 'n' && d.Word("null") {
		return
	}
	var err error
	switch p.form {
	case textForm:
		*as[string](p) = string(d.Text())
	case structForm:
		d.structure(p)
	case boolForm:
		if *as[bool](p) = d.Word("true"); !*as[bool](p) && !d.Word("false") {
			d.Fail()
		}
	case int32Form:
		var number int64
		number, err = strconv.ParseInt(string(d.Number()), 10, 32)
		*as[int32](p) = int32(number)
	case int64Form:
		*as[int64](p), err = strconv.ParseInt(string(d.Number()), 10, 64)
	case uint64Form:
		*as[uint64](p), err = strconv.ParseUint(string(d.Number()), 10, 64)
	case bytesForm:
		*as[[]byte](p), err = base64.StdEncoding.AppendDecode([]byte{}, d.Text())
	case pointerForm:
		*as[unsafe.Pointer](p) = reflect.New(p.elem.typ).UnsafePointer()
		d.value(p.target())
	case listForm:
		d.list(p)
	case mapForm:
		d.entries(p)
	default:
		d.opaque(p.pointer())
	}
	d.check(err)
}

func (d *decoder) structure(p place) {
	var seen uint64
	next := 0
	for name := range d.Members() {
		switch i := p.find(string(name), next); {
		case i < 0 && d.skipUnknown:
			d.Skip()
		case i < 0 || seen&(1<<i) != 0:
			d.Fail()
		default:
			seen, next = seen|1<<i, i+1
			d.value(p.member(&p.fields[i]))
		}
	}
}

func (d *decoder) list(p place) {
	list := p.reflected()
	for i := range d.Items() {
		list.Grow(1)
		list.SetLen(i + 1)
		d.value(p.item(i))
	}
	if list.IsNil() {
		list.Set(reflect.MakeSlice(p.typ, 0, 0))
	}
}

func (d *decoder) entries(p place) {
	switch p.typ { // reflection would cost several times as much as the map
	case reflect.TypeFor[map[string]string]():
		*as[map[string]string](p) = decodeEntries[string, string](d, p.elem)
		return
	case reflect.TypeFor[corev1.ResourceList]():
		*as[corev1.ResourceList](p) = decodeEntries[corev1.ResourceName, resource.Quantity](d, p.elem)
		return
	}
	entries, key, held := reflect.MakeMap(p.typ), reflect.New(p.typ.Key()).Elem(), reflect.New(p.elem.typ)
	p.reflected().Set(entries)
	for name := range d.Members() {
		key.SetString(string(name))
		held.Elem().SetZero()
		d.value(place{p.elem, held.UnsafePointer()})
		before := entries.Len()
		if entries.SetMapIndex(key, held.Elem()); entries.Len() == before {
			d.Fail()
		}
	}
}

func decodeEntries[K ~string, V any](d *decoder, elem *shape) map[K]V {
	entries, held := map[K]V{}, new(V)
	for name := range d.Members() {
		var zero V
		*held = zero
		d.value(place{elem, unsafe.Pointer(held)})
		before := len(entries)
		if entries[K(name)] = *held; len(entries) == before {
			d.Fail()
		}
	}
	return entries
}

func (d *decoder) opaque(pointer any) {
	if d.Peek() == '{' {
		if schema := newNestedSchema(pointer); schema != nil {
			d.value(placeOf(schema))
			return
		}
	}
	if when, ok := pointer.(*metav1.Time); ok && d.Peek() == '"' { // its own method starts a decoder of its own
		parsed, err := time.Parse(time.RFC3339, string(d.Text()))
		when.Time = parsed.Local()
		d.check(err)
	} else if anything, ok := pointer.(*any); ok {
		*anything = d.tree()
	} else if own, ok := pointer.(json.Unmarshaler); ok {
		if text := d.Skip(); len(text) == 0 { // on which some of those methods panic
			d.Fail()
		} else {
			d.check(own.UnmarshalJSON(text))
		}
	} else if strict, err := kjson.UnmarshalStrict(d.Skip(), pointer); err != nil || len(strict) > 0 {
		d.Fail()
	}
}

// tree reads any value, as an unstructured object holds it.
func (d *decoder) tree() any {
	switch d.Peek() {
	case '"':
		return string(d.Text())
	case '{':
		members := map[string]any{}
		for name := range d.Members() {
			before := len(members)
			if members[string(name)] = d.tree(); len(members) == before {
				d.Fail()
			}
		}
		return members
	case '[':
		items := []any{}
		for range d.Items() {
			items = append(items, d.tree())
		}
		return items
	case 't', 'f':
		return string(d.Skip()) == "true"
	case 'n':
		d.Skip()
		return nil
	}
	written := string(d.Number())
	if whole, err := strconv.ParseInt(written, 10, 64); err == nil {
		return whole
	}
	number, err := strconv.ParseFloat(written, 64)
	d.check(err)
	return number
}
