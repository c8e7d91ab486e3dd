package ownership

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// reader finds the fields that an applied configuration asks for, and which of its parts need no merging.
type reader struct {
	comparer
	asked paths
}

// changes returns the top-level members that a configuration may change: as they are, and as they are applied.
func (r *reader) changes(typ *typed.TypedValue, applied *unstructured.Unstructured, live kind.Object) (before, changes map[string]any) {
	before, changes = map[string]any{}, map[string]any{}
	object := codec.Of(live)
	if !object.IsTyped() { // its definition may have changed since it was stored
		r.withoutNotes(func() { r.compare(typ.TypeRef(), codec.Value{}, object) })
	}
	atom, _ := r.schema.Resolve(typ.TypeRef())
	for name, member := range codec.OfTree(applied.Object).Members() {
		if !r.member(atom.Map, name, member, object.Member(name)) {
			changes[name] = applied.Object[name]
		}
	}
	for name, member := range object.Members() {
		// The library writes raw JSON afresh, be it changed or not.
		if _, isChanged := changes[name]; isChanged || object.IsTyped() && member.HoldsRawJSON() {
			tree, ok := member.Tree()
			before[name], r.unusual = tree, r.unusual || !ok
		}
	}
	return before, changes
}

// read notes the fields within a value. It reports whether that is owned as a whole, and whether it is sure that
// merging the value into live would change nothing.
func (r *reader) read(ref schema.TypeRef, applied, live codec.Value) (isWhole, isThere bool) {
	switch atom, _ := r.schema.Resolve(ref); {
	case applied.Sort == codec.Object && atom.Map != nil && atom.Map.ElementRelationship != schema.Atomic:
		isThere = live.Sort == codec.Object
		for name, member := range applied.Members() {
			isThere = r.member(atom.Map, name, member, live.Member(name)) && isThere
		}
		return false, isThere
	case applied.Sort == codec.List && atom.List != nil && atom.List.ElementRelationship == schema.Associative:
		return false, r.items(atom.List, applied, live)
	default:
		r.withoutNotes(func() { r.compare(ref, codec.Value{}, applied) })
		r.unusual = r.unusual || applied.Sort == codec.List && atom.List != nil && atom.List.ElementRelationship != schema.Atomic
		return true, applied.Sort != codec.Null && areEqual(applied, live)
	}
}

func (r *reader) member(t *schema.Map, name string, applied, live codec.Value) (isThere bool) {
	ref, isDeclared := fieldType(t, name)
	at := r.asked.enter("f:", name)
	isWhole, isThere := r.read(ref, applied, live)
	r.asked.leave(at, isWhole || !isDeclared || applied.Sort == codec.Object && applied.IsEmpty())
	return isThere
}

func (r *reader) items(t *schema.List, applied, live codec.Value) (isThere bool) {
	wanted, present := r.keyed(t, applied), r.keyed(t, live)
	isThere = live.Sort == codec.List
	last := -1
	for i, key := range wanted.keys {
		var before codec.Value
		found := present.find(key)
		if found >= 0 {
			before = live.Item(found)
		}
		at := r.asked.enter(wanted.prefix, key)
		_, isItemThere := r.read(t.ElementType, applied.Item(i), before)
		r.asked.leave(at, true)
		isThere, last = isThere && isItemThere && found > last, found // another order is a change too
	}
	return isThere
}
