package housekeeping

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	storedDefinitions = "customresourcedefinitions.apiextensions.k8s.io"
	storedEvents      = "events"
)

// census follows every resource that stores objects, custom ones included. It keeps no objects.
// Its reflectors are apart from the manager's, so that a slow conversion webhook holds up only those who need them.
type census struct {
	settings  loop.Settings
	listeners []func(registry.Resource) loop.Handler
	// started is closed once ctx is set.
	started chan struct{}

	mu       sync.Mutex
	ctx      context.Context // of all reflectors
	running  sync.WaitGroup
	version  int64 // of the definitions that followed reflects
	followed map[string]*followed
}

type followed struct {
	resource  registry.Resource
	reflector *loop.Reflector
	// retire stops the reflector, and tells the handlers that it has no objects if the resource is gone.
	retire func(gone bool)
}

func censusOf(mgr *loop.Manager) *census {
	return loop.Shared(mgr, func(mgr *loop.Manager) *census {
		c := &census{settings: mgr.Settings, started: make(chan struct{}), version: -1, followed: map[string]*followed{}}
		redefined := loop.NewQueue(mgr, "census", func(ctx context.Context, _ struct{}) error {
			_, err := c.current(ctx)
			return err
		})
		c.onChange(func(resource registry.Resource, _ string) {
			if resource.Stored == storedDefinitions {
				redefined.Add(struct{}{})
			}
		})
		redefined.Add(struct{}{})
		mgr.Go(func(ctx context.Context) {
			c.ctx = ctx
			close(c.started)
			<-ctx.Done()
			c.mu.Lock() // after this, current starts no reflector
			defer c.mu.Unlock()
			c.running.Wait()
		})
		return c
	})
}

// listen has a handler made for each resource. It is for set-up.
func (c *census) listen(sinkFor func(registry.Resource) loop.Handler) {
	c.listeners = append(c.listeners, sinkFor)
}

// onChange has the resource and the namespace of each change reported, or "" if it could be any. It is for set-up.
func (c *census) onChange(changed func(resource registry.Resource, namespace string)) {
	c.listen(func(resource registry.Resource) loop.Handler {
		return loop.Handler{
			Replace: func([]registry.Object) { changed(resource, "") },
			Change:  func(object registry.Object, _ bool) { changed(resource, object.Namespace()) },
		}
	})
}

// current returns what is followed, by storage resource, after bringing that into line with what is served.
func (c *census) current(ctx context.Context) (map[string]*followed, error) {
	select {
	case <-c.started:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	version := c.settings.Registry.Store().Changed(storedDefinitions)
	if version == c.version || c.ctx.Err() != nil {
		return c.followed, c.ctx.Err()
	}

	served := map[string]*followed{}
	for _, resource := range c.settings.Registry.Resources() {
		if served[resource.Stored] != nil || resource.Stored == "" || !slices.Contains(resource.Verbs, "watch") {
			continue
		}
		known := c.followed[resource.Stored]
		if known != nil && known.resource.GroupVersion == resource.GroupVersion && known.resource.Kind == resource.Kind &&
			known.resource.Namespaced == resource.Namespaced {
			served[resource.Stored] = known
			continue
		}
		if known != nil {
			known.retire(false)
		}
		served[resource.Stored] = c.follow(resource)
	}
	for stored, known := range c.followed {
		if served[stored] == nil {
			known.retire(true)
		}
	}
	c.followed, c.version = served, version
	return served, nil
}

func (c *census) follow(resource registry.Resource) *followed {
	var handlers []loop.Handler
	for _, listener := range c.listeners {
		handlers = append(handlers, listener(resource))
	}
	all := loop.Handler{
		Replace: func(objects []registry.Object) {
			for _, handler := range handlers {
				handler.Replace(objects)
			}
		},
		Change: func(object registry.Object, gone bool) {
			for _, handler := range handlers {
				handler.Change(object, gone)
			}
		},
	}
	reflector, stopped := loop.NewReflector(c.settings, resource, all), make(chan struct{})
	ctx, cancel := context.WithCancel(c.ctx)
	c.running.Go(func() {
		defer close(stopped)
		reflector.Run(ctx)
	})
	return &followed{resource, reflector, func(gone bool) {
		cancel()
		<-stopped
		if gone {
			all.Replace(nil)
		}
	}}
}

// catchUp waits until the listeners have heard of all that has been written.
func (c *census) catchUp(ctx context.Context) error {
	all, err := c.current(ctx)
	if err != nil {
		return err
	}
	reflectors := make(loop.Reflectors, 0, len(all))
	for _, f := range all {
		reflectors = append(reflectors, f.reflector)
	}
	return reflectors.WaitForSync(ctx)
}

// resourceOf returns the resource of a kind, in whichever version is followed.
func resourceOf(all map[string]*followed, kind schema.GroupKind) (registry.Resource, bool) {
	for _, f := range all {
		if f.resource.Kind == kind.Kind && f.resource.GroupVersion.Group == kind.Group {
			return f.resource, true
		}
	}
	return registry.Resource{}, false
}
