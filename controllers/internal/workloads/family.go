package workloads

import (
	"context"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// family ties the owners of one kind to their children of another.
type family[O, C loop.Object] struct {
	*loop.Cache[C]
	selectorOf func(O) *metav1.LabelSelector
	// admits, if set, is a further test of whether a child can belong to an owner.
	admits      func(O, C) bool
	orphans     loop.LabelIndex[C]
	latestOwner func(context.Context, loop.Key) (O, error)
}

func newFamily[O, C loop.Object](mgr *loop.Manager, owners base[O], selectorOf func(O) *metav1.LabelSelector) *family[O, C] {
	f := &family[O, C]{Cache: loop.Watch[C](mgr), selectorOf: selectorOf, latestOwner: owners.objects.Fetch}
	f.orphans = loop.IndexLabels(f.Cache, "orphans", func(child C) bool { return metav1.GetControllerOfNoCopy(child) == nil })
	f.OnEither(func(child C) { owners.wakeController(child) })
	f.OnChange(func(old, child C) {
		var none C
		if child == none || metav1.GetControllerOfNoCopy(child) != nil ||
			old != none && metav1.GetControllerOfNoCopy(old) == nil && maps.Equal(old.GetLabels(), child.GetLabels()) {
			return
		}
		for _, owner := range owners.objects.In(child.GetNamespace()) {
			if loop.Selects(selectorOf(owner))(child) {
				owners.queue.Add(loop.KeyOf(owner))
			}
		}
	})
	return f
}

// claim returns an owner's children. If it first has to adopt or release any, it does only that and ok is false;
// those writes bring the next step.
func (f *family[O, C]) claim(ctx context.Context, owner O) (children []C, ok bool, err error) {
	children = f.ControlledBy(owner)
	if owner.GetDeletionTimestamp() != nil {
		return children, true, nil
	}
	selector := f.selectorOf(owner)
	matches := loop.Selects(selector)
	belongs := func(child C) bool { return matches(child) && (f.admits == nil || f.admits(owner, child)) }

	var moving []C
	for _, child := range children {
		if !belongs(child) {
			moving = append(moving, child)
		}
	}
	for _, orphan := range f.orphans.Find(owner.GetNamespace(), selector) {
		if orphan.GetDeletionTimestamp() == nil && belongs(orphan) {
			moving = append(moving, orphan)
		}
	}
	if len(moving) == 0 {
		return children, true, nil
	}
	// The caches may have moved on since the owner was read. Were it now being deleted, these could be its orphans.
	if latest, err := f.latestOwner(ctx, loop.KeyOf(owner)); err != nil || latest.GetResourceVersion() != owner.GetResourceVersion() {
		return nil, false, err
	}
	return nil, false, loop.Each(moving, func(child C) error {
		next := child.DeepCopyObject().(C)
		references := withoutOwner(next.GetOwnerReferences(), owner)
		if belongs(child) {
			references = append(references, loop.ControllerReference(owner))
		}
		next.SetOwnerReferences(references)
		return f.Update(ctx, next)
	})
}

func withoutOwner(references []metav1.OwnerReference, owner metav1.Object) []metav1.OwnerReference {
	return slices.DeleteFunc(references, func(reference metav1.OwnerReference) bool { return reference.UID == owner.GetUID() })
}

// childMeta returns the metadata of a new child, with labels and annotations that are its own.
func childMeta(owner loop.Subject, name string, labels, annotations map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name, Labels: maps.Clone(labels), Annotations: maps.Clone(annotations),
		OwnerReferences: []metav1.OwnerReference{loop.ControllerReference(owner)},
	}
}

// annotatedNumber returns zero if the annotation is absent or no number.
func annotatedNumber(object metav1.Object, key string) int64 {
	n, _ := strconv.ParseInt(object.GetAnnotations()[key], 10, 64)
	return n
}
