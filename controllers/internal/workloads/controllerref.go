package workloads

import (
	"context"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// ControllerRefManager is the cache of an owner kind's children. It adopts and releases them by the owner's selector.
type ControllerRefManager[O, C loop.Object] struct {
	*loop.Cache[C]
	SelectorOf func(O) *metav1.LabelSelector
	// Filter, if set, is a further test of whether a child can belong to an owner.
	Filter      func(O, C) bool
	orphans     loop.LabelIndex[C]
	latestOwner func(context.Context, loop.Key) (O, error)
}

// NewControllerRefManager also queues an owner when its child changes, or an orphan that it selects.
func NewControllerRefManager[O, C loop.Object](mgr *loop.Manager, Owners Controller[O], SelectorOf func(O) *metav1.LabelSelector) *ControllerRefManager[O, C] {
	m := &ControllerRefManager[O, C]{Cache: loop.Watch[C](mgr), SelectorOf: SelectorOf, latestOwner: Owners.Objects.Fetch}
	m.orphans = loop.IndexLabels(m.Cache, "orphans", func(child C) bool { return metav1.GetControllerOfNoCopy(child) == nil })
	m.OnEither(func(child C) { Owners.EnqueueControllerOf(child) })
	m.OnChange(func(old, child C) {
		var none C
		if child == none || metav1.GetControllerOfNoCopy(child) != nil ||
			old != none && metav1.GetControllerOfNoCopy(old) == nil && maps.Equal(old.GetLabels(), child.GetLabels()) {
			return
		}
		for _, owner := range Owners.Objects.In(child.GetNamespace()) {
			if loop.Selects(SelectorOf(owner))(child) {
				Owners.Queue.Add(loop.KeyOf(owner))
			}
		}
	})
	return m
}

// Claim returns an owner's children. If it first has to adopt or release any, it does only that and ok is false;
// those writes queue the owner again.
func (m *ControllerRefManager[O, C]) Claim(ctx context.Context, owner O) (children []C, ok bool, err error) {
	children = m.ControlledBy(owner)
	if owner.GetDeletionTimestamp() != nil {
		return children, true, nil
	}
	selector := m.SelectorOf(owner)
	matches := loop.Selects(selector)
	belongs := func(child C) bool { return matches(child) && (m.Filter == nil || m.Filter(owner, child)) }

	var moving []C
	for _, child := range children {
		if !belongs(child) {
			moving = append(moving, child)
		}
	}
	for _, orphan := range m.orphans.Find(owner.GetNamespace(), selector) {
		if orphan.GetDeletionTimestamp() == nil && belongs(orphan) {
			moving = append(moving, orphan)
		}
	}
	if len(moving) == 0 {
		return children, true, nil
	}
	// The caches may have moved on since the owner was read. Were it now being deleted, these could be its orphans.
	if latest, err := m.latestOwner(ctx, loop.KeyOf(owner)); err != nil || latest.GetResourceVersion() != owner.GetResourceVersion() {
		return nil, false, err
	}
	return nil, false, loop.Each(moving, func(child C) error {
		next := child.DeepCopyObject().(C)
		references := WithoutOwner(next.GetOwnerReferences(), owner)
		if belongs(child) {
			references = append(references, loop.ControllerReference(owner))
		}
		next.SetOwnerReferences(references)
		return m.Update(ctx, next)
	})
}

// WithoutOwner removes an owner from a list of references, in place.
func WithoutOwner(references []metav1.OwnerReference, owner metav1.Object) []metav1.OwnerReference {
	return slices.DeleteFunc(references, func(reference metav1.OwnerReference) bool { return reference.UID == owner.GetUID() })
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
