package codec

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mini-apiserver/mini-apiserver/internal/jsonscan"
)

// Step leads from a list to the item at Index, or from an object to the member of that Name.
type Step struct {
	Name  string
	Index int
}

// HoldsRawJSON reports whether a typed value has a part whose JSON is its own affair, as that of a RawExtension is.
// [Set] cannot reach into one.
func (v Value) HoldsRawJSON() bool { return v.IsTyped() && v.place.holdsRawJSON() }

func (p place) holdsRawJSON() bool {
	switch p.form {
	case opaqueForm:
		return !slices.Contains([]reflect.Type{
			reflect.TypeFor[resource.Quantity](), reflect.TypeFor[intstr.IntOrString](), reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime](),
		}, p.typ)
	case pointerForm:
		return !p.isNil() && p.target().holdsRawJSON()
	case mapForm:
		return p.elem.form != textForm && slices.ContainsFunc(p.entries(), entry.holdsRawJSON)
	case listForm:
		for i := range p.length() {
			if p.item(i).holdsRawJSON() {
				return true
			}
		}
	case structForm:
		for i := range p.fields {
			if f := &p.fields[i]; !p.member(f).isEmpty(f.form) && p.member(f).holdsRawJSON() {
				return true
			}
		}
	}
	return false
}

// Set puts a tree at the end of a path, all of whose earlier steps lead to something that [Of] shows.
// It reports whether the tree fits there. If not, the object is spoiled.
func Set(object runtime.Object, path []Step, tree any) bool {
	if custom, ok := object.(runtime.Unstructured); ok {
		setInTree(custom.UnstructuredContent(), path, runtime.DeepCopyJSONValue(tree))
		return true
	}
	data, err := Marshal(&tree)
	return err == nil && placeOf(object).set(path, data)
}

func setInTree(within any, path []Step, tree any) any {
	if len(path) == 0 {
		return tree
	}
	if items, isList := within.([]any); isList {
		items[path[0].Index] = setInTree(items[path[0].Index], path[1:], tree)
	} else {
		members := within.(map[string]any)
		members[path[0].Name] = setInTree(members[path[0].Name], path[1:], tree)
	}
	return within
}

func (p place) set(path []Step, data []byte) bool {
	if len(path) == 0 {
		d := decoder{Scanner: jsonscan.New(data)}
		p.reflected().SetZero()
		d.value(p)
		return d.Finished()
	}
	switch step := path[0]; p.form {
	case pointerForm:
		return p.target().set(path, data)
	case listForm:
		return p.item(step.Index).set(path[1:], data)
	case structForm:
		i := p.find(step.Name, 0)
		return i >= 0 && p.member(&p.fields[i]).set(path[1:], data)
	case mapForm:
		held, _ := p.lookUp(step.Name)
		ok := held.set(path[1:], data)
		p.reflected().SetMapIndex(p.key(step.Name), held.reflected())
		return ok
	default:
		return false
	}
}
