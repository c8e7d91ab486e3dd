package codec

import (
	"encoding/base64"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "sigs.k8s.io/json"
)

// Tree is the unstructured converter's ToUnstructured for a pointer to a struct, except that it leaves out
// the object's own managed fields: they are its costliest part, and no rule of a schema is about them.
//
// The members named in skip are left out too.
//
// lossy reports that the object has something that its JSON does not show: an empty list or map that is
// left out, or a quantity in another spelling.
func Tree(object any, skip ...string) (tree map[string]any, lossy bool, err error) {
	b := treeBuilder{skip: skip}
	if tree, ok := b.value(reflect.ValueOf(object)).(map[string]any); ok && !b.failed {
		return tree, b.lossy, nil
	}
	tree, err = runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	for _, name := range skip {
		delete(tree, name)
	}
	return tree, true, err
}

// Unchanged returns which of "spec" and "status" are the same in two objects. Most updates leave one of them alone,
// and comparing is far cheaper than making a tree.
func Unchanged(object, old any) (names []string) {
	a, b := reflect.ValueOf(object), reflect.ValueOf(old)
	if old == nil || a.Type() != b.Type() {
		return nil
	}
	for _, f := range layoutOf(a.Type().Elem()).fields {
		if (f.name == "spec" || f.name == "status") &&
			reflect.DeepEqual(pointerTo(a.Elem().FieldByIndex(f.index)), pointerTo(b.Elem().FieldByIndex(f.index))) {
			names = append(names, f.name)
		}
	}
	return names
}

type treeBuilder struct {
	skip          []string
	depth         int // in structs
	failed, lossy bool
}

func (b *treeBuilder) value(value reflect.Value) any {
	switch kind := value.Kind(); {
	case kind == reflect.String:
		return value.String()
	case kind == reflect.Struct:
		return b.structure(value)
	case kind == reflect.Bool:
		return value.Bool()
	case value.CanInt():
		return value.Int()
	case value.IsNil():
		return nil
	case kind == reflect.Pointer:
		return b.value(value.Elem())
	case kind == reflect.Map:
		entries := make(map[string]any, value.Len())
		for at := value.MapRange(); at.Next(); {
			entries[at.Key().String()] = b.value(at.Value())
		}
		return entries
	case isBytes(value.Type()):
		return base64.StdEncoding.EncodeToString(value.Bytes())
	default:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = b.value(value.Index(i))
		}
		return items
	}
}

func (b *treeBuilder) structure(value reflect.Value) any {
	l := layoutOf(value.Type())
	if l.opaque {
		return b.opaque(pointerTo(value))
	}
	members := map[string]any{}
	b.depth++
	for i := range l.fields {
		if member, shown := l.fields[i].of(value); !shown {
			b.lossy = b.lossy || (member.Kind() == reflect.Slice || member.Kind() == reflect.Map) && !member.IsNil()
		} else if !b.leavesOut(l.fields[i].name) {
			members[l.fields[i].name] = b.value(member)
		}
	}
	b.depth--
	return members
}

func (b *treeBuilder) leavesOut(name string) bool {
	const inObject, inMetadata = 1, 2
	return b.depth == inObject && slices.Contains(b.skip, name) || b.depth == inMetadata && name == "managedFields"
}

func (b *treeBuilder) opaque(pointer any) (tree any) {
	switch known := pointer.(type) {
	case *resource.Quantity:
		text := known.ToUnstructured().(string)
		read, _ := resource.ParseQuantity(text)
		b.lossy = b.lossy || read != *known
		return text
	case *metav1.Time:
		return known.ToUnstructured()
	case *intstr.IntOrString:
		if known.Type == intstr.Int {
			return int64(known.IntVal)
		}
	}
	data, err := marshalOpaque(pointer)
	if err != nil || kjson.UnmarshalCaseSensitivePreserveInts(data, &tree) != nil {
		b.failed = true
	}
	return tree
}
