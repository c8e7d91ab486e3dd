package codec

import (
	"bytes"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
)

// Equal is apimachinery's equality.Semantic.DeepEqual: unlike [Same], it takes an empty list or map for an absent one,
// and compares quantities and times by their values.
// Both must be pointers that are not nil.
func Equal(a, b any) bool {
	return reflect.TypeOf(a) == reflect.TypeOf(b) && placeOf(a).isEqual(placeOf(b))
}

func (p place) isEqual(q place) bool {
	switch {
	case p.form == pointerForm && !p.isNil() && !q.isNil():
		return p.target().isEqual(q.target())
	case p.form == bytesForm:
		return bytes.Equal(*as[[]byte](p), *as[[]byte](q))
	case p.form == listForm:
		equal := p.length() == q.length()
		for i := 0; equal && i < p.length(); i++ {
			equal = p.item(i).isEqual(q.item(i))
		}
		return equal
	case p.form == structForm && !p.hidden:
		if p.hasSameBytes(q) {
			return true
		}
		for i := range p.fields {
			if f := &p.fields[i]; !p.member(f).isEqual(q.member(f)) {
				return false
			}
		}
		return true
	case p.form == structForm || p.form == mapForm || p.form == opaqueForm:
		return p.isSame(q) || equality.Semantic.DeepEqual(p.pointer(), q.pointer())
	default:
		return p.isSame(q)
	}
}
