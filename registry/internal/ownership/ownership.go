// Package ownership is the fast path beside apimachinery's FieldManager. It works out metadata.managedFields for
// the usual write, with the library's result, and declines any other: managers of other API versions, a conflict,
// an apply that gives fields up, and whatever is malformed. Start reading at [Writer.Update].
package ownership

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Writer is who writes to which kind. Its methods change none of their arguments.
type Writer struct {
	Manager, Subresource string
	// Ownable filters the fields that the writer can come to manage. Nil lets all through.
	Ownable fieldpath.Filter
	// Empty has only the apiVersion and kind of the objects.
	Empty *unstructured.Unstructured
	Types managedfields.TypeConverter
	Cache Cache
}

// unowned are the fields that never have a manager.
var unowned = sync.OnceValue(func() *fieldpath.Set {
	set := fieldpath.NewSet(fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"), fieldpath.MakePathOrDie("metadata"))
	for _, name := range []string{
		"clusterName", "creationTimestamp", "generation", "managedFields", "name", "namespace", "resourceVersion", "selfLink", "uid",
	} {
		set.Insert(fieldpath.MakePathOrDie("metadata", name))
	}
	return set
})

// Update returns the managed fields of an object that takes the place of live.
func (w Writer) Update(live, object kind.Object) (_ []metav1.ManagedFieldsEntry, ok bool) {
	encoded := object.GetManagedFields()
	if encoded == nil || w.Subresource != "" {
		encoded = live.GetManagedFields()
	} else if len(encoded) == 0 {
		return nil, false // a request to forget all managers
	}
	unchanged := codec.Unchanged(object, live)
	before, entries, ok := w.begin(live, encoded, metav1.ManagedFieldsOperationUpdate, unchanged...)
	if !ok {
		return nil, false
	}
	after, lossy, ok := w.treeOf(object, unchanged)
	if !ok {
		return nil, false
	}
	written, removed, ok := w.compare(before, after, lossy)
	if !ok {
		return nil, false
	}
	own, gained := &entries[len(entries)-1], written.Difference(unowned())
	kept := own.set.Difference(written).Difference(removed)
	takeFrom(entries[:len(entries)-1], written, removed)
	if own.become(kept.Union(gained)); !gained.Empty() {
		own.Time = now()
	}
	return encode(entries)
}

// Apply merges a configuration into live. merged is nil if that changes no value.
func (w Writer) Apply(live kind.Object, applied *unstructured.Unstructured, force bool) (merged map[string]any, _ []metav1.ManagedFieldsEntry, ok bool) {
	before, entries, ok := w.begin(live, live.GetManagedFields(), metav1.ManagedFieldsOperationApply)
	if !ok || applied.GroupVersionKind() != w.Empty.GroupVersionKind() || applied.GetManagedFields() != nil ||
		w.Manager == "kubectl" && (hasLastApplied(live) || hasLastApplied(applied)) {
		return nil, nil, false
	}
	configuration, err := w.Types.ObjectToTyped(applied)
	if err != nil {
		return nil, nil, false
	}
	asked, err := configuration.ToFieldSet()
	own, others := &entries[len(entries)-1], entries[:len(entries)-1]
	if err != nil {
		return nil, nil, false
	}
	if asked = w.filter(asked).Difference(unowned()); !own.set.Difference(asked).Empty() {
		return nil, nil, false
	}
	after, err := before.Merge(configuration)
	if err != nil {
		return nil, nil, false
	}
	merged, _ = after.AsValue().Unstructured().(map[string]any)
	written, removed, ok := w.compare(before, merged, false)
	if !ok || !force && slices.ContainsFunc(others, func(e entry) bool { return !e.set.Intersection(written).Empty() }) {
		return nil, nil, false
	}
	takeFrom(others, written, removed)
	if own.become(asked); written.Empty() && value.Equals(before.AsValue(), after.AsValue()) {
		merged = nil
	} else {
		own.Time = now()
	}
	encoded, ok := encode(entries)
	return merged, encoded, ok
}

// begin returns live as a tree with its type, and the entries as [Writer.decode] does.
func (w Writer) begin(live kind.Object, encoded []metav1.ManagedFieldsEntry, operation metav1.ManagedFieldsOperationType, skip ...string) (*typed.TypedValue, []entry, bool) {
	empty, err := w.Types.ObjectToTyped(w.Empty)
	isUntracked := len(encoded) == 0 && (live.GetUID() != "" || live.GetName() != "")
	if err != nil || empty.TypeRef().NamedType == nil || isUntracked || w.Manager == "" {
		return nil, nil, false
	}
	tree, _, ok := w.treeOf(live, skip) // as it was decoded from its JSON, that shows all of it
	if !ok {
		return nil, nil, false
	}
	entries, ok := w.decode(encoded, operation, empty)
	return typed.AsTypedUnvalidated(value.NewValueInterface(tree), empty.Schema(), empty.TypeRef()), entries, ok //nolint:staticcheck // it was validated when it was stored
}

// treeOf returns an object without its managed fields, and without the members to skip.
func (w Writer) treeOf(object kind.Object, skip []string) (tree map[string]any, lossy, ok bool) {
	var err error
	if custom, isCustom := object.(*unstructured.Unstructured); isCustom {
		tree = maps.Clone(custom.Object)
		if metadata, ok := tree["metadata"].(map[string]any); ok {
			metadata = maps.Clone(metadata)
			delete(metadata, "managedFields")
			tree["metadata"] = metadata
		}
	} else {
		tree, lossy, err = codec.Tree(object, skip...)
	}
	return tree, lossy, err == nil && object.GetObjectKind().GroupVersionKind() == w.Empty.GroupVersionKind()
}

func (w Writer) compare(before *typed.TypedValue, after map[string]any, lossy bool) (written, removed *fieldpath.Set, ok bool) {
	c, found := comparer{schema: before.Schema(), lossy: lossy}, &difference{}
	c.compare(found, before.TypeRef(), before.AsValue().Unstructured(), after)
	return w.filter(&found.written), w.filter(&found.removed), !c.unusual
}

func (w Writer) filter(set *fieldpath.Set) *fieldpath.Set {
	if w.Ownable == nil {
		return set
	}
	return w.Ownable.Filter(set)
}

func takeFrom(entries []entry, written, removed *fieldpath.Set) {
	for i := range entries {
		entries[i].become(entries[i].set.Difference(written).Difference(removed))
	}
}

// hasLastApplied spots an object that kubectl also manages from the client's side.
func hasLastApplied(object metav1.Object) bool {
	return object.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != ""
}

func now() *metav1.Time { return &metav1.Time{Time: time.Now().UTC()} }
