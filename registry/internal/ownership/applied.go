package ownership

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

// applier walks a configuration beside the live object, for as long as the two have the same structure.
// It finds the fields that are asked for, and the few places where something changes.
type applier struct {
	comparer
	asked paths
	path  []codec.Step
	edits []edit
}

// edit is a value that takes the place of what is at a path.
type edit struct {
	path []codec.Step
	tree any
}

// ask notes the fields within a value, and reports whether the value itself is one.
func (a *applier) ask(ref schema.TypeRef, applied codec.Value) (isMember bool) {
	switch atom, _ := a.schema.Resolve(ref); {
	case isGranular(atom, applied):
		for name, member := range applied.Members() {
			ref, isDeclared := fieldType(atom.Map, name)
			at := a.asked.enter("f:", name)
			a.asked.leave(at, a.ask(ref, member) || !isDeclared)
		}
		return applied.IsEmpty()
	case isAssociative(atom, applied):
		wanted := a.keyed(atom.List, applied)
		for i, key := range wanted.inOrder() {
			at := a.asked.enter(wanted.prefix, key)
			a.ask(atom.List.ElementType, applied.Item(i))
			a.asked.leave(at, true)
		}
		return false
	default:
		a.withoutNotes(func() { a.compare(ref, codec.Value{}, applied) })
		a.unusual = a.unusual || applied.Sort == codec.List && atom.List != nil && atom.List.ElementRelationship != schema.Atomic
		return true
	}
}

func isGranular(atom schema.Atom, v codec.Value) bool {
	return v.Sort == codec.Object && atom.Map != nil && atom.Map.ElementRelationship != schema.Atomic
}

func isAssociative(atom schema.Atom, v codec.Value) bool {
	return v.Sort == codec.List && atom.List != nil && atom.List.ElementRelationship == schema.Associative
}

// merge notes what a value, which [applier.ask] has seen to fit, changes within live.
// It reports a change of a value that is owned as a whole.
func (a *applier) merge(ref schema.TypeRef, live, applied codec.Value) (modified bool) {
	atom, _ := a.schema.Resolve(ref)
	switch {
	case a.unusual:
		return false
	case isGranular(atom, applied) && live.Sort == codec.Object:
		for name, member := range applied.Members() {
			ref, _ := fieldType(atom.Map, name)
			a.descend("f:", name, codec.Step{Name: name}, ref, live.Member(name), member)
		}
		return false
	case isAssociative(atom, applied) && a.mergeInPlace(atom.List, live, applied), a.unusual, areEqual(live, applied):
		return false
	}
	before, ok := live.Tree()
	after, _ := applied.Tree()
	if live.Sort == codec.Object || live.Sort == codec.List {
		merged, err := a.typed(ref, before).Merge(a.typed(ref, after))
		if ok = ok && err == nil && merged.AsValue() != nil; ok {
			after = merged.AsValue().Unstructured()
		}
		live = codec.OfTree(before)
	}
	if a.unusual = a.unusual || !ok; !areEqual(live, codec.OfTree(after)) {
		a.edits = append(a.edits, edit{slices.Clone(a.path), after})
	}
	return a.compare(ref, live, codec.OfTree(after))
}

// mergeInPlace merges the items of two lists, if that neither adds nor moves one.
func (a *applier) mergeInPlace(t *schema.List, live, applied codec.Value) bool {
	wanted, present := a.keyed(t, applied), a.keyed(t, live)
	places := make([]int, len(wanted.keys))
	for i, key := range wanted.keys {
		places[i] = present.find(key)
	}
	if live.Sort != codec.List || slices.Contains(places, -1) || !slices.IsSorted(places) {
		return false
	}
	for i, key := range wanted.inOrder() {
		a.descend(wanted.prefix, key, codec.Step{Index: places[i]}, t.ElementType, live.Item(places[i]), applied.Item(i))
	}
	return true
}

func (a *applier) descend(prefix, element string, step codec.Step, ref schema.TypeRef, live, applied codec.Value) {
	if applied.Sort == codec.Text && areEqual(live, applied) {
		return // as most are
	}
	written, removed := a.written.enter(prefix, element), a.removed.enter(prefix, element)
	a.path = append(a.path, step)
	modified := a.merge(ref, live, applied)
	a.path = a.path[:len(a.path)-1]
	a.written.leave(written, modified || live.Sort == codec.Absent)
	a.removed.leave(removed, false)
}

func (w *walker) typed(ref schema.TypeRef, tree any) *typed.TypedValue {
	return typed.AsTypedUnvalidated(value.NewValueInterface(tree), w.schema, ref) //nolint:staticcheck // the walks have seen that it fits
}
