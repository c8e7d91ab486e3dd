package housekeeping

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	storedCRDs   = "customresourcedefinitions.apiextensions.k8s.io"
	storedEvents = "events"
	storedPods   = "pods"
)

// metadataInformers cache the metadata of every stored object, custom resources included. Their reflectors are apart
// from the manager's, so that a slow conversion webhook holds up only the controllers that need its objects.
type metadataInformers struct {
	settings loop.Settings
	// Handlers are added during set-up. In onChange, old is nil for a new object and current for one that is gone.
	// onList is called when a resource has been listed, or is no longer served.
	onChange []func(old, current *metadata)
	onList   []func(registry.Resource)
	// started is closed once ctx is set.
	started chan struct{}

	mu      sync.Mutex
	ctx     context.Context // of all reflectors
	running sync.WaitGroup
	served  *served

	objectsMu sync.RWMutex
	objects   map[collection]map[string]*metadata
}

// collection is the objects of one storage resource in one namespace.
type collection struct{ resource, namespace string }

// served is the informers as of one revision of the CRDs. It is immutable.
type served struct {
	revision int64
	// informers are by storage resource, and types says which has the objects of a kind.
	informers map[string]*informer
	types     map[schema.GroupVersionKind]string
}

type informer struct {
	resource registry.Resource
	// types are all that the resource is served as.
	types     []schema.GroupVersionKind
	reflector *loop.Reflector
	stop      func()
}

func informersOf(mgr *loop.Manager) *metadataInformers {
	return loop.Shared(mgr, func(mgr *loop.Manager) *metadataInformers {
		m := &metadataInformers{
			settings: mgr.Settings, started: make(chan struct{}), served: &served{revision: -1},
			objects: map[collection]map[string]*metadata{},
		}
		m.onCRDChange(loop.NewQueue(mgr, "metadata-informers", func(ctx context.Context, _ struct{}) error {
			_, err := m.current(ctx)
			return err
		}))
		mgr.OnSettle(func(ctx context.Context) {
			_ = m.waitForSync(ctx) // a resource that cannot be listed is retried by a timer
		})
		mgr.Go(func(ctx context.Context) {
			m.ctx = ctx
			close(m.started)
			<-ctx.Done()
			m.mu.Lock() // after this, current starts no reflector
			defer m.mu.Unlock()
			m.running.Wait()
		})
		return m
	})
}

// onCRDChange has a queue run at the start, and whenever a CRD changes. It is for set-up.
func (m *metadataInformers) onCRDChange(queue *loop.Queue[struct{}]) {
	queue.Add(struct{}{})
	m.onChange = append(m.onChange, func(old, current *metadata) {
		if cmp.Or(old, current).ref.Resource == storedCRDs {
			queue.Add(struct{}{})
		}
	})
	m.onList = append(m.onList, func(resource registry.Resource) {
		if resource.Stored == storedCRDs {
			queue.Add(struct{}{})
		}
	})
}

// current starts and stops informers to match what is served, and returns them.
func (m *metadataInformers) current(ctx context.Context) (*served, error) {
	select {
	case <-m.started:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	revision := m.settings.Registry.Store().Changed(storedCRDs)
	if revision == m.served.revision || m.ctx.Err() != nil {
		return m.served, m.ctx.Err()
	}

	next := &served{revision, map[string]*informer{}, map[schema.GroupVersionKind]string{}}
	for _, resource := range m.settings.Registry.Resources() {
		if resource.Stored == "" || !slices.Contains(resource.Verbs, "watch") {
			continue
		}
		if next.informers[resource.Stored] == nil {
			next.informers[resource.Stored] = &informer{resource: resource}
		}
		i, gvk := next.informers[resource.Stored], resource.GroupVersion.WithKind(resource.Kind)
		i.types = append(i.types, gvk)
		// Kubernetes' REST mapper knows each kind in lower case too.
		next.types[gvk], next.types[resource.GroupVersion.WithKind(strings.ToLower(gvk.Kind))] = resource.Stored, resource.Stored
	}
	for stored, old := range m.served.informers {
		switch i := next.informers[stored]; {
		case i == nil:
			old.stop()
			m.replace(old.resource, nil)
		case slices.Equal(i.types, old.types) && i.resource.Namespaced == old.resource.Namespaced:
			next.informers[stored] = old
		default:
			old.stop()
		}
	}
	for _, i := range next.informers {
		if i.reflector == nil {
			m.start(i)
		}
	}
	m.served = next
	return next, nil
}

func (m *metadataInformers) start(i *informer) {
	i.reflector = loop.NewReflector(m.settings, i.resource, loop.Handler{
		Replace: func(objects []registry.Object) { m.replace(i.resource, objects) },
		Change: func(object registry.Object, gone bool) {
			if gone {
				m.set(objectRef{i.resource.Stored, loop.KeyOfStored(object)}, nil)
			} else {
				current := metadataOf(i.resource.Stored, object)
				m.set(current.ref, current)
			}
		},
	})
	ctx, cancel := context.WithCancel(m.ctx)
	stopped := make(chan struct{})
	m.running.Go(func() {
		defer close(stopped)
		i.reflector.Run(ctx)
	})
	i.stop = func() {
		cancel()
		<-stopped
	}
}

func (m *metadataInformers) replace(resource registry.Resource, objects []registry.Object) {
	gone := sets.New[objectRef]()
	m.objectsMu.RLock()
	for c, cached := range m.objects {
		if c.resource == resource.Stored {
			for _, object := range cached {
				gone.Insert(object.ref)
			}
		}
	}
	m.objectsMu.RUnlock()
	for _, object := range objects {
		current := metadataOf(resource.Stored, object)
		gone.Delete(current.ref)
		m.set(current.ref, current)
	}
	for ref := range gone {
		m.set(ref, nil)
	}
	for _, handler := range m.onList {
		handler(resource)
	}
}

// set caches an object, or with nil removes it. One whose name has passed to another is reported as gone first.
func (m *metadataInformers) set(ref objectRef, current *metadata) {
	old := m.get(ref)
	if old != nil && current != nil && old.uid != current.uid {
		m.set(ref, nil)
		old = nil
	}
	if old == nil && current == nil {
		return
	}
	c := collection{ref.Resource, ref.Key.Namespace}
	m.objectsMu.Lock()
	switch {
	case current == nil && len(m.objects[c]) == 1:
		delete(m.objects, c)
	case current == nil:
		delete(m.objects[c], ref.Key.Name)
	case m.objects[c] == nil:
		m.objects[c] = map[string]*metadata{ref.Key.Name: current}
	default:
		m.objects[c][ref.Key.Name] = current
	}
	m.objectsMu.Unlock()
	for _, handler := range m.onChange {
		handler(old, current)
	}
}

// get returns an object's cached metadata, or nil.
func (m *metadataInformers) get(ref objectRef) *metadata {
	m.objectsMu.RLock()
	defer m.objectsMu.RUnlock()
	return m.objects[collection{ref.Resource, ref.Key.Namespace}][ref.Key.Name]
}

func (m *metadataInformers) list(resource, namespace string) []*metadata {
	m.objectsMu.RLock()
	defer m.objectsMu.RUnlock()
	return slices.Collect(maps.Values(m.objects[collection{resource, namespace}]))
}

// waitForSync waits until the handlers have seen all that has been written.
func (m *metadataInformers) waitForSync(ctx context.Context) error {
	served, err := m.current(ctx)
	if err != nil {
		return err
	}
	reflectors := make(loop.Reflectors, 0, len(served.informers))
	for _, i := range served.informers {
		reflectors = append(reflectors, i.reflector)
	}
	return reflectors.WaitForSync(ctx)
}
