package codec

import (
	"encoding/base64"
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "sigs.k8s.io/json"
)

// Sort is what a [Value] is in JSON.
type Sort uint8

// The sorts. Broken is for a Go value that cannot be encoded.
const (
	Absent Sort = iota
	Null
	Text
	Bool
	Number
	List
	Object
	Broken
)

// Value shows a part of an object as JSON would, without building a tree of it. The zero Value is [Absent].
type Value struct {
	Sort Sort
	// A value lies in a Go struct if it has a shape, and otherwise in a tree.
	place place
	tree  any
}

// Of returns an object, typed or unstructured, without its own managed fields: they are its costliest part,
// and no rule of a schema is about them.
func Of(object runtime.Object) Value {
	if custom, ok := object.(runtime.Unstructured); ok {
		return OfTree(withoutManagedFields(custom.UnstructuredContent()))
	}
	p := placeOf(object)
	p.shape = unmanagedShape(p.shape)
	return p.value()
}

func withoutManagedFields(tree map[string]any) map[string]any {
	if metadata, _ := tree["metadata"].(map[string]any); metadata["managedFields"] != nil {
		tree, metadata = maps.Clone(tree), maps.Clone(metadata)
		delete(metadata, "managedFields")
		tree["metadata"] = metadata
	}
	return tree
}

// unmanagedShape returns the shape of an object whose metadata lacks one field.
func unmanagedShape(whole *shape) *shape {
	known, ok := shapes.Load(whole)
	if ok {
		return known.(*shape)
	}
	object := *whole
	if i := whole.find("metadata", 0); i >= 0 {
		metadata := *whole.fields[i].shape
		metadata.fields = slices.DeleteFunc(slices.Clone(metadata.fields), func(f field) bool { return f.name == "managedFields" })
		object.fields = slices.Clone(whole.fields)
		object.fields[i].shape = &metadata
	}
	known, _ = shapes.LoadOrStore(whole, &object)
	return known.(*shape)
}

// OfTree returns a value that is made of maps, slices and scalars, as in an unstructured object.
func OfTree(tree any) Value {
	sort := Broken
	switch tree.(type) {
	case nil:
		sort = Null
	case string:
		sort = Text
	case bool:
		sort = Bool
	case int64, float64:
		sort = Number
	case []any:
		sort = List
	case map[string]any:
		sort = Object
	}
	return Value{Sort: sort, tree: tree}
}

func (p place) value() Value {
	switch p.form {
	case textForm:
		return Value{Sort: Text, place: p}
	case boolForm:
		return Value{Sort: Bool, place: p}
	case int32Form, int64Form:
		return Value{Sort: Number, place: p}
	case structForm:
		return Value{Sort: Object, place: p}
	case uint64Form, opaqueForm:
		return opaqueValue(p.pointer())
	}
	switch {
	case p.isNil():
		return Value{Sort: Null}
	case p.form == pointerForm:
		return p.target().value()
	case p.form == bytesForm:
		return OfTree(base64.StdEncoding.EncodeToString(*as[[]byte](p)))
	case p.form == listForm:
		return Value{Sort: List, place: p}
	default:
		return Value{Sort: Object, place: p}
	}
}

func opaqueValue(pointer any) Value {
	if schema := nestedSchema(pointer); schema != nil {
		return placeOf(schema).value()
	}
	switch known := pointer.(type) {
	case *resource.Quantity:
		return OfTree(known.ToUnstructured())
	case *metav1.Time:
		return OfTree(known.ToUnstructured())
	case *intstr.IntOrString:
		if known.Type == intstr.Int {
			return OfTree(int64(known.IntVal))
		}
	}
	var tree any
	if data, err := json.Marshal(pointer); err != nil || kjson.UnmarshalCaseSensitivePreserveInts(data, &tree) != nil {
		return Value{Sort: Broken}
	}
	return OfTree(tree)
}

// IsTyped reports whether the value lies in a Go struct. Two such can differ where their JSON does not:
// by an empty list that is left out, or by the spelling of a quantity.
func (v Value) IsTyped() bool { return v.place.shape != nil }

// IsSame reports whether two values are typed, and alike to the last detail.
func (v Value) IsSame(other Value) bool {
	return v.IsTyped() && other.IsTyped() && v.place.typ == other.place.typ && v.place.isSame(other.place)
}

// Text returns a string, or "" for a value of another sort.
func (v Value) Text() string {
	if v.IsTyped() && v.Sort == Text {
		return *as[string](v.place)
	}
	text, _ := v.tree.(string)
	return text
}

// Len returns the number of a list's items, or zero for a value of another sort.
func (v Value) Len() int {
	if v.IsTyped() && v.Sort == List {
		return v.place.length()
	}
	items, _ := v.tree.([]any)
	return len(items)
}

// Item returns one of a list's items.
func (v Value) Item(i int) Value {
	if i >= v.Len() {
		return Value{}
	} else if v.IsTyped() {
		return v.place.item(i).value()
	}
	return OfTree(v.tree.([]any)[i])
}

func (v Value) isStruct() bool { return v.IsTyped() && v.place.form == structForm }

// Member returns one of an object's members.
func (v Value) Member(name string) Value {
	if v.isStruct() {
		if i := v.place.find(name, 0); i >= 0 {
			return v.field(i)
		}
	} else if v.IsTyped() && v.Sort == Object {
		if held, found := v.place.lookUp(name); found {
			return held.value()
		}
	} else if members, _ := v.tree.(map[string]any); members != nil {
		if member, present := members[name]; present {
			return OfTree(member)
		}
	}
	return Value{}
}

func (v Value) field(i int) Value {
	if f := &v.place.fields[i]; v.place.shows(f) {
		return v.place.member(f).value()
	}
	return Value{}
}

// Members yields an object's members, always in the same order.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.Sort != Object {
			return
		} else if v.isStruct() {
			for i := range v.place.fields {
				if f := &v.place.fields[i]; v.place.shows(f) && !yield(f.name, v.place.member(f).value()) {
					return
				}
			}
			return
		}
		if v.IsTyped() {
			for _, entry := range v.place.entries() {
				if !yield(entry.key, entry.value()) {
					return
				}
			}
			return
		}
		members := v.tree.(map[string]any)
		names := slices.AppendSeq(make([]string, 0, len(members)), maps.Keys(members))
		slices.Sort(names)
		for _, name := range names {
			if !yield(name, OfTree(members[name])) {
				return
			}
		}
	}
}

// IsEmpty reports whether a value has neither members nor items.
func (v Value) IsEmpty() bool {
	if members, ok := v.tree.(map[string]any); ok {
		return len(members) == 0
	} else if v.IsTyped() && v.place.form == mapForm {
		return v.place.isEmpty(mapForm)
	}
	for range v.Members() {
		return false
	}
	return v.Len() == 0
}

// Pair is one member of two objects. Either may lack it.
type Pair struct{ Old, Next Value }

// Changes yields the members of two objects, but for some that are known to be the same in both.
func Changes(old, next Value) iter.Seq2[string, Pair] {
	return func(yield func(string, Pair) bool) {
		if old.isStruct() && old.place.shape == next.place.shape {
			for i := range old.place.fields {
				if f := &old.place.fields[i]; !old.place.member(f).isSame(next.place.member(f)) {
					if pair := (Pair{old.field(i), next.field(i)}); pair.Old.Sort|pair.Next.Sort != Absent && !yield(f.name, pair) {
						return
					}
				}
			}
			return
		}
		for name, member := range next.Members() {
			if !yield(name, Pair{old.Member(name), member}) {
				return
			}
		}
		for name, member := range old.Members() {
			if next.Member(name).Sort == Absent && !yield(name, Pair{Old: member}) {
				return
			}
		}
	}
}

// Tree returns a value as the unstructured converter would, and whether all of it could be encoded.
// The result may share with the object: do not change it.
func (v Value) Tree() (_ any, ok bool) {
	if !v.IsTyped() {
		return v.tree, v.Sort != Broken
	}
	switch v.place.form {
	case textForm:
		return *as[string](v.place), true
	case boolForm:
		return *as[bool](v.place), true
	case int32Form:
		return int64(*as[int32](v.place)), true
	case int64Form:
		return *as[int64](v.place), true
	case listForm:
		items := make([]any, v.Len())
		for i := range items {
			if items[i], ok = v.Item(i).Tree(); !ok {
				return nil, false
			}
		}
		return items, true
	default:
		members := map[string]any{}
		for name, member := range v.Members() {
			if members[name], ok = member.Tree(); !ok {
				return nil, false
			}
		}
		return members, true
	}
}
