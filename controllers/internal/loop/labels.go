package loop

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Selects returns a selector's test. One that is nil, or cannot be read, selects nothing.
func Selects(selector *metav1.LabelSelector) func(metav1.Object) bool {
	if selector != nil && len(selector.MatchExpressions) == 0 { // parsing would validate each label again
		return func(object metav1.Object) bool { return HasLabels(object, selector.MatchLabels) }
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return func(object metav1.Object) bool { return err == nil && parsed.Matches(labels.Set(object.GetLabels())) }
}

// HasLabels reports whether an object has all of these labels.
func HasLabels(object metav1.Object, wanted map[string]string) bool {
	return labels.ValidatedSetSelector(wanted).Matches(labels.Set(object.GetLabels()))
}

// LabelEntry is what an [Index] files a label under.
func LabelEntry(namespace, key, value string) string { return namespace + "/" + key + "=" + value }

// LabelIndex finds objects by a selector without visiting their whole namespace.
type LabelIndex[T Object] struct{ index *Index[T] }

// IndexLabels returns the cache's index of a name, which holds the objects that pass a test. It is for set-up.
func IndexLabels[T Object](cache *Cache[T], name string, include func(T) bool) LabelIndex[T] {
	return LabelIndex[T]{cache.Index(name, func(object T) []string {
		if !include(object) {
			return nil
		}
		values := []string{object.GetNamespace()}
		for key, value := range object.GetLabels() {
			values = append(values, LabelEntry(object.GetNamespace(), key, value))
		}
		return values
	})}
}

// Find returns the objects of a namespace that a selector selects.
func (l LabelIndex[T]) Find(namespace string, selector *metav1.LabelSelector) []T {
	if selector == nil {
		return nil
	}
	rarest := namespace
	for key, value := range selector.MatchLabels {
		if label := LabelEntry(namespace, key, value); l.index.Count(label) < l.index.Count(rarest) {
			rarest = label
		}
	}
	matches := Selects(selector)
	return slices.DeleteFunc(l.index.List(rarest), func(object T) bool { return !matches(object) })
}
