package loop

import (
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Cache holds every object of one kind, less its managedFields, and is a client for that kind too.
// All controllers share the objects: copy one before changing it. Lists are in no order.
type Cache[T Object] struct {
	Client[T]
	handlers []func(old, current T)

	mu                    sync.RWMutex
	objects               map[Key]T
	indexes               map[string]*Index[T]
	namespace, controller *Index[T]
}

// Watch returns the manager's cache of a type of k8s.io/api, as in Watch[*corev1.Pod](manager). It is for set-up.
func Watch[T Object](mgr *Manager) *Cache[T] {
	return Shared(mgr, func(mgr *Manager) *Cache[T] {
		c := &Cache[T]{Client: For[T](mgr), objects: map[Key]T{}, indexes: map[string]*Index[T]{}}
		c.namespace = c.Index("namespace", func(object T) []string { return []string{object.GetNamespace()} })
		c.controller = c.Index("controller", func(object T) []string {
			if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
				return []string{object.GetNamespace() + "/" + string(owner.UID)}
			}
			return nil
		})
		reflector := NewReflector(mgr.Settings, c.resource, Handler{Replace: c.replace, Change: c.change})
		mgr.reflectors = append(mgr.reflectors, reflector)
		mgr.Go(reflector.Run)
		return c
	})
}

// OnChange adds a handler, during set-up. old is nil for a new object and current for one that is gone; an object
// whose name has passed to another is reported as gone first. The cache already holds the change, though other
// caches may be behind. A handler must be quick and must not write: it adds keys to queues.
func (c *Cache[T]) OnChange(handler func(old, current T)) { c.handlers = append(c.handlers, handler) }

// OnEither adds a handler that gets the object before and after a change, in turn, leaving out nil.
func (c *Cache[T]) OnEither(handler func(T)) {
	c.OnChange(func(old, current T) {
		var none T
		for _, object := range [2]T{old, current} {
			if object != none {
				handler(object)
			}
		}
	})
}

// Notify has the key of each object that changes added to a queue.
func (c *Cache[T]) Notify(queue *Queue[Key]) {
	c.OnChange(func(old, current T) {
		var none T
		if current == none {
			current = old
		}
		queue.Add(KeyOf(current))
	})
}

// Get returns an object, or nil.
func (c *Cache[T]) Get(key Key) T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.objects[key]
}

// All returns every object.
func (c *Cache[T]) All() []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.objects))
}

// In returns the objects of a namespace.
func (c *Cache[T]) In(namespace string) []T { return c.namespace.List(namespace) }

// ControlledBy returns the objects in an owner's namespace whose controller it is.
func (c *Cache[T]) ControlledBy(owner metav1.Object) []T {
	return c.controller.List(owner.GetNamespace() + "/" + string(owner.GetUID()))
}

func (c *Cache[T]) replace(objects []registry.Object) {
	listed := make(map[Key]bool, len(objects))
	for _, object := range objects {
		listed[KeyOfStored(object)] = true
	}
	var none T
	for _, old := range c.All() {
		if !listed[KeyOf(old)] {
			c.set(KeyOf(old), old, none)
		}
	}
	for _, object := range objects {
		c.change(object, false)
	}
}

func (c *Cache[T]) change(object registry.Object, gone bool) {
	key := KeyOfStored(object)
	var none, current T
	old := c.Get(key)
	if !gone {
		if old != none && old.GetResourceVersion() == object.ResourceVersion() {
			return
		}
		var err error
		if current, err = Decode[T](object); err != nil {
			c.settings.Log.Error("controllers cannot read an object", zap.Error(err))
			return
		}
	}
	if old != none && (gone || old.GetUID() != current.GetUID()) {
		c.set(key, old, none)
		old = none
	}
	if !gone {
		c.set(key, old, current)
	}
}

func (c *Cache[T]) set(key Key, old, current T) {
	var none T
	c.mu.Lock()
	if current == none {
		delete(c.objects, key)
	} else {
		c.objects[key] = current
	}
	for _, index := range c.indexes {
		index.move(old, current)
	}
	c.mu.Unlock()
	for _, handler := range c.handlers {
		handler(old, current)
	}
}
