package loop

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Index finds a cache's objects by something other than their key.
type Index[T Object] struct {
	mu       *sync.RWMutex
	valuesOf func(T) []string
	objects  map[string]map[T]struct{}
}

// Index returns the index of a name, and makes it if this is the first call. It is for set-up.
func (c *Cache[T]) Index(name string, valuesOf func(T) []string) *Index[T] {
	if c.indexes[name] == nil {
		c.indexes[name] = &Index[T]{mu: &c.mu, valuesOf: valuesOf, objects: map[string]map[T]struct{}{}}
	}
	return c.indexes[name]
}

// List returns the objects that have a value.
func (i *Index[T]) List(value string) []T {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return slices.AppendSeq(make([]T, 0, len(i.objects[value])), maps.Keys(i.objects[value]))
}

// Count returns the number of objects that have a value.
func (i *Index[T]) Count(value string) int {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return len(i.objects[value])
}

func (i *Index[T]) move(old, current T) {
	var none T
	if current != none {
		for _, value := range i.valuesOf(current) {
			if i.objects[value] == nil {
				i.objects[value] = map[T]struct{}{}
			}
			i.objects[value][current] = struct{}{}
		}
	}
	if old != none {
		for _, value := range i.valuesOf(old) {
			delete(i.objects[value], old)
			if len(i.objects[value]) == 0 {
				delete(i.objects, value)
			}
		}
	}
}

// Subset is the objects of a cache that pass a test.
type Subset[T Object] struct{ index *Index[T] }

// Subset returns the subset of a name, and makes it if this is the first call. It is for set-up.
func (c *Cache[T]) Subset(name string, include func(T) bool) Subset[T] {
	return Subset[T]{c.Index(name, func(object T) []string {
		if include(object) {
			return []string{""}
		}
		return nil
	})}
}

// All returns the subset's objects.
func (s Subset[T]) All() []T { return s.index.List("") }

// IsEmpty reports whether there are none.
func (s Subset[T]) IsEmpty() bool { return s.index.Count("") == 0 }

// PodsByNode returns the index of pods by their node's name. It is for set-up.
func PodsByNode(mgr *Manager) *Index[*corev1.Pod] {
	return Watch[*corev1.Pod](mgr).Index("nodeName", func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} })
}
