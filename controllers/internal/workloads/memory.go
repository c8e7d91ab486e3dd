package workloads

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// Memory holds what a controller remembers of each object between syncs, until the object is gone.
type Memory[O loop.Object, T any] struct {
	objects *loop.Cache[O]
	values  sync.Map // UID → *T
}

// NewMemory is for set-up.
func NewMemory[T any, O loop.Object](objects *loop.Cache[O]) *Memory[O, T] {
	m := &Memory[O, T]{objects: objects}
	objects.OnChange(func(old, current O) {
		var none O
		if current == none {
			m.Forget(old)
		}
	})
	return m
}

// Of returns an object's value, which is the zero value if isNew. It is for the object's sync.
func (m *Memory[O, T]) Of(object O) (value *T, isNew bool) {
	if value := m.Peek(object.GetUID()); value != nil {
		return value, false
	}
	value = new(T)
	m.values.Store(object.GetUID(), value)
	var none O
	if latest := m.objects.Get(loop.KeyOf(object)); latest == none || latest.GetUID() != object.GetUID() {
		m.Forget(object) // it went during the sync
	}
	return value, true
}

// Peek returns nil if nothing is remembered of an object.
func (m *Memory[O, T]) Peek(uid types.UID) *T {
	stored, _ := m.values.Load(uid)
	value, _ := stored.(*T)
	return value
}

// Forget drops an object's value.
func (m *Memory[O, T]) Forget(object O) { m.values.Delete(object.GetUID()) }
