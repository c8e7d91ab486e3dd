// Package ownership is the fast path beside apimachinery's FieldManager. It works out metadata.managedFields for
// the usual write, with the library's result, and declines any other: managers of other API versions, a conflict,
// an apply that gives up a shared field or all of a container, and whatever is malformed.
//
// A walk through the objects says which fields the write touches. What follows from that for each manager is
// remembered, since the writes of one controller are alike. The library takes two and a half times as long to apply
// a Deployment (BenchmarkFastPath), and quadratic time to drop a list's item. Start reading at [Writer.Update].
package ownership

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Writer is who writes to which kind. Its methods change none of their arguments.
type Writer struct {
	Manager, Subresource string
	// Ownable filters the fields that the writer can come to manage. Nil lets all through. It must be comparable.
	Ownable fieldpath.Filter
	// Empty has only the apiVersion and kind of the objects.
	Empty *unstructured.Unstructured
	Types managedfields.TypeConverter
	Cache Cache
}

// Update returns the managed fields of an object that takes the place of live.
func (w Writer) Update(live, object kind.Object) (_ []metav1.ManagedFieldsEntry, ok bool) {
	encoded := codec.ManagedFields(object)
	if encoded == nil || w.Subresource != "" {
		encoded = codec.ManagedFields(live)
	} else if len(encoded) == 0 {
		return nil, false // a request to forget all managers
	}
	typ, entries, ok := w.begin(live, encoded, metav1.ManagedFieldsOperationUpdate)
	if !ok || !w.isOfKind(object) {
		return nil, false
	}
	c := comparers.Get().(*comparer)
	defer comparers.Put(c)
	*c = comparer{walker: walker{schema: typ.Schema()}, written: c.written[:0], removed: c.removed[:0]}
	if c.compare(typ.TypeRef(), codec.Of(live), codec.Of(object)); c.unusual {
		return nil, false
	}
	result := w.outcomeOf(write{typ: typ, entries: entries, written: c.written, removed: c.removed})
	if result.gained {
		entries[len(entries)-1].Time = now()
	}
	return result.encode(entries)
}

// Apply merges a configuration into a copy of live, and returns that, its new managed fields, and whether any value
// changed. The copy is nil if the apply is one for the library, and may be unstructured though live is not.
func (w Writer) Apply(live kind.Object, applied *unstructured.Unstructured, force bool) (merged kind.Object, _ []metav1.ManagedFieldsEntry, changed bool) {
	typ, entries, ok := w.begin(live, codec.ManagedFields(live), metav1.ManagedFieldsOperationApply)
	if !ok || !w.isOfKind(applied) || codec.ManagedFields(applied) != nil ||
		w.Manager == "kubectl" && (hasLastApplied(live) || hasLastApplied(applied)) {
		return nil, nil, false
	}
	before, editable := codec.Of(live), live
	if before.HoldsRawJSON() {
		tree, ok := before.Tree()
		if !ok {
			return nil, nil, false
		}
		before, editable = codec.OfTree(tree), &unstructured.Unstructured{Object: tree.(map[string]any)}
	}

	a, configuration := applier{comparer: newComparer(typ), asked: make(paths, 0, usualPaths)}, codec.OfTree(applied.Object)
	if a.ask(typ.TypeRef(), configuration); !before.IsTyped() { // its definition may have changed since it was stored
		a.withoutNotes(func() { a.compare(typ.TypeRef(), codec.Value{}, before) })
	}
	if a.merge(typ.TypeRef(), before, configuration); a.unusual {
		return nil, nil, false
	}
	change := write{typ: typ, entries: entries, written: a.written, removed: a.removed, asked: a.asked, force: force}
	result := w.outcomeOf(change)
	if !result.ok && result.removals == nil {
		return nil, nil, false
	}
	if changed = len(a.edits) > 0; !changed {
		editable = live
	}
	merged = editable.DeepCopyObject().(kind.Object)
	if slices.ContainsFunc(a.edits, func(e edit) bool { return !codec.Set(merged, e.path, e.tree) }) {
		return nil, nil, false
	}
	if result.removals != nil {
		if merged = prune(&change, before, merged, result.removals); merged == nil {
			return nil, nil, false
		}
		result = w.outcomeOf(change)
		changed = changed || len(change.removed) > 0
	}
	if changed {
		entries[len(entries)-1].Time = now()
	}
	if entries, ok = result.encode(entries); !ok {
		return nil, nil, false
	}
	return merged, entries, changed
}

// begin returns the objects' type, and the entries as [Writer.withOwnLast] does.
func (w Writer) begin(live kind.Object, encoded []metav1.ManagedFieldsEntry, operation metav1.ManagedFieldsOperationType) (*typed.TypedValue, []metav1.ManagedFieldsEntry, bool) {
	typ, err := w.Cache.typeOf(w.Types, w.Empty)
	isUntracked := len(encoded) == 0 && (live.GetUID() != "" || live.GetName() != "")
	if err != nil || typ.TypeRef().NamedType == nil || isUntracked || w.Manager == "" || !w.isOfKind(live) {
		return nil, nil, false
	}
	entries, ok := w.withOwnLast(encoded, operation)
	return typ, entries, ok
}

func (w Writer) isOfKind(object kind.Object) bool {
	return object.GetObjectKind().GroupVersionKind() == w.Empty.GroupVersionKind()
}

// usualPaths is room for the fields of a Pod.
const usualPaths = 1536

func newComparer(typ *typed.TypedValue) comparer {
	return comparer{walker: walker{schema: typ.Schema()}, written: make(paths, 0, usualPaths), removed: make(paths, 0, usualPaths/8)}
}

// comparers keeps the room that earlier updates have needed.
var comparers = sync.Pool{New: func() any { return new(comparer) }}

// hasLastApplied spots an object that kubectl also manages from the client's side.
func hasLastApplied(object metav1.Object) bool {
	return object.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != ""
}

func now() *metav1.Time { return &metav1.Time{Time: time.Now().UTC()} }
