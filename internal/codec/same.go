package codec

import (
	"bytes"
	"maps"
	"reflect"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Same is reflect.DeepEqual for two pointers that are not nil, to values without cycles.
func Same(a, b any) bool {
	return reflect.TypeOf(a) == reflect.TypeOf(b) && placeOf(a).isSame(placeOf(b))
}

func (p place) isSame(q place) bool {
	switch p.form {
	case textForm:
		return *as[string](p) == *as[string](q)
	case boolForm:
		return *as[bool](p) == *as[bool](q)
	case int32Form:
		return *as[int32](p) == *as[int32](q)
	case int64Form, uint64Form:
		return *as[int64](p) == *as[int64](q)
	case structForm, opaqueForm:
		return p.isSameStruct(q)
	}
	switch {
	case p.isNil() || q.isNil():
		return p.isNil() == q.isNil()
	case p.form == pointerForm:
		return p.target().isSame(q.target())
	case p.form == bytesForm:
		return bytes.Equal(*as[[]byte](p), *as[[]byte](q))
	case p.form == listForm:
		same := p.length() == q.length()
		for i := 0; same && i < p.length(); i++ {
			same = p.item(i).isSame(q.item(i))
		}
		return same
	case p.typ == reflect.TypeFor[map[string]string]():
		return maps.Equal(*as[map[string]string](p), *as[map[string]string](q))
	case p.typ == reflect.TypeFor[corev1.ResourceList]():
		return maps.EqualFunc(*as[corev1.ResourceList](p), *as[corev1.ResourceList](q), func(a, b resource.Quantity) bool {
			return a == b || reflect.DeepEqual(a, b)
		})
	default:
		return reflect.DeepEqual(p.pointer(), q.pointer())
	}
}

// hasSameBytes holds, for one, if both are empty.
func (p place) hasSameBytes(q place) bool {
	return bytes.Equal(unsafe.Slice(as[byte](p), p.size), unsafe.Slice(as[byte](q), p.size))
}

func (p place) isSameStruct(q place) bool {
	if p.hasSameBytes(q) {
		return true
	}
	if p.form == opaqueForm || p.hidden {
		return reflect.DeepEqual(p.pointer(), q.pointer())
	}
	for i := range p.fields {
		if f := &p.fields[i]; !p.member(f).isSame(q.member(f)) {
			return false
		}
	}
	return true
}
