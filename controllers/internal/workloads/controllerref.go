package workloads

import (
	"context"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// ControllerRefManager is the cache of an owner kind's children. It adopts and releases them by the owner's selector.
type ControllerRefManager[O, C loop.Object] struct {
	*loop.Cache[C]
	Owners     Controller[O]
	SelectorOf func(O) *metav1.LabelSelector
	// Filter, if set, is a further test of whether a child can belong to an owner.
	Filter func(O, C) bool
	// Claimable, if set, limits the children that are adopted or released.
	Claimable func(C) bool
	// Finalizer, if set, is added on adoption and removed on release.
	Finalizer string

	orphans loop.LabelIndex[C]
}

// NewControllerRefManager also queues an owner when its child changes, or an orphan that it selects.
func NewControllerRefManager[O, C loop.Object](
	mgr *loop.Manager, owners Controller[O], selectorOf func(O) *metav1.LabelSelector,
) *ControllerRefManager[O, C] {
	isOrphan := func(child C) bool {
		var none C
		return child != none && metav1.GetControllerOfNoCopy(child) == nil
	}
	m := &ControllerRefManager[O, C]{Cache: loop.Watch[C](mgr), Owners: owners, SelectorOf: selectorOf}
	m.orphans = loop.IndexLabels(m.Cache, "orphans", isOrphan)
	m.OnEither(func(child C) { owners.EnqueueControllerOf(child) })
	m.OnChange(func(old, child C) {
		if !isOrphan(child) || isOrphan(old) && maps.Equal(old.GetLabels(), child.GetLabels()) {
			return
		}
		for _, owner := range owners.Objects.In(child.GetNamespace()) {
			if loop.Selects(selectorOf(owner))(child) {
				owners.Queue.Add(loop.KeyOf(owner))
			}
		}
	})
	return m
}

// isControlledBy reports whether a child's controller reference has the owner's uid. As on a cluster, that of a pod
// must have its kind and name too.
func (m *ControllerRefManager[O, C]) isControlledBy(child C, owner O) bool {
	ref := metav1.GetControllerOfNoCopy(child)
	if ref == nil || ref.UID != owner.GetUID() {
		return false
	}
	return m.Kind() != "Pod" || ref.Kind == m.Owners.Objects.Kind() && ref.Name == owner.GetName()
}

// matcher returns the test of whether a child should be the owner's.
func (m *ControllerRefManager[O, C]) matcher(owner O) func(C) bool {
	selects := loop.Selects(m.SelectorOf(owner))
	return func(child C) bool { return selects(child) && (m.Filter == nil || m.Filter(owner, child)) }
}

// Claim returns an owner's children. If it first has to adopt or release any, it does only that and ok is false;
// those writes queue the owner again.
func (m *ControllerRefManager[O, C]) Claim(ctx context.Context, owner O) (children []C, ok bool, err error) {
	matches := m.matcher(owner)
	var mismatched []C
	for _, child := range m.ControlledBy(owner) {
		switch {
		case !m.isControlledBy(child, owner):
		case matches(child):
			children = append(children, child)
		default:
			mismatched = append(mismatched, child)
		}
	}
	ok, err = m.adoptAndRelease(ctx, owner, mismatched)
	return children, ok, err
}

// adoptAndRelease adopts the orphans that match and releases the given children. It reports whether there were none.
func (m *ControllerRefManager[O, C]) adoptAndRelease(ctx context.Context, owner O, release []C) (bool, error) {
	if owner.GetDeletionTimestamp() != nil {
		return true, nil
	}
	matches := m.matcher(owner)
	adopt := apiutil.Filter(m.orphans.Find(owner.GetNamespace(), m.SelectorOf(owner)), func(orphan C) bool {
		return orphan.GetDeletionTimestamp() == nil && matches(orphan)
	})
	changing := slices.Concat(release, adopt)
	if m.Claimable != nil {
		changing = apiutil.Filter(changing, m.Claimable)
	}
	if len(changing) == 0 {
		return true, nil
	}
	// The caches may have moved on since the owner was read. Were it now being deleted, these could be its orphans.
	latest, err := m.Owners.Objects.Fetch(ctx, loop.KeyOf(owner))
	if err != nil || latest.GetResourceVersion() != owner.GetResourceVersion() {
		return false, err
	}
	return false, loop.Each(changing, func(child C) error {
		next := child.DeepCopyObject().(C)
		references := WithoutOwner(next.GetOwnerReferences(), owner)
		finalizers := apiutil.Without(next.GetFinalizers(), m.Finalizer)
		if matches(child) {
			references = append(references, loop.ControllerReference(owner))
			if m.Finalizer != "" {
				finalizers = append(finalizers, m.Finalizer)
			}
		}
		next.SetOwnerReferences(references)
		next.SetFinalizers(finalizers)
		return m.Update(ctx, next)
	})
}

// WithoutOwner removes an owner from a list of references, in place.
func WithoutOwner(references []metav1.OwnerReference, owner metav1.Object) []metav1.OwnerReference {
	return slices.DeleteFunc(references, func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

// ChildMeta returns the metadata of a new child, with copies of the labels and annotations.
func ChildMeta(owner loop.Subject, name string, labels, annotations map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name, Labels: maps.Clone(labels), Annotations: maps.Clone(annotations),
		OwnerReferences: []metav1.OwnerReference{loop.ControllerReference(owner)},
	}
}

// IntAnnotation returns zero if the annotation is absent or no number.
func IntAnnotation(object metav1.Object, key string) int64 {
	n, _ := strconv.ParseInt(object.GetAnnotations()[key], 10, 64)
	return n
}
