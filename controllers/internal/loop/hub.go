// Package loop is what all controllers share: caches of the registry's objects, a queue that runs steps,
// a typed client and a recorder of Events.
//
// It makes one promise: when a step begins, every cache holds all that was written before then, and its
// handlers have run. So a step never acts on a view that lacks the writes of the step before it.
//
// Start reading at [Hub], then at [Watch] and [NewQueue].
package loop

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// RootCAName is the name of the ConfigMap that has [Settings.RootCA] in each namespace.
const RootCAName = "kube-root-ca.crt"

// Settings are what controllers know of their server.
type Settings struct {
	Registry *registry.Registry
	Log      *zap.Logger
	// Nodes is the number of nodes to simulate.
	Nodes int
	// RootCA is the PEM of the authority behind the server's certificate, if it has one.
	RootCA []byte
}

// Hub is one run of the controllers. They set up their caches, handlers and queues on it, all from one
// goroutine, and then [Hub.Run] sets these going.
type Hub struct {
	Settings
	// Resources is what was served when the hub was made.
	Resources []registry.Resource

	feeds  Feeds
	shared map[any]any
	tasks  []func(context.Context)
}

// NewHub returns a hub with no controllers.
func NewHub(settings Settings) *Hub {
	return &Hub{Settings: settings, Resources: settings.Registry.Resources(), shared: map[any]any{}}
}

// Go adds a task, which must return once its context ends.
func (h *Hub) Go(task func(context.Context)) { h.tasks = append(h.tasks, task) }

// Run runs all that was set up, and returns when ctx has ended and all of it has stopped.
func (h *Hub) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, task := range h.tasks {
		running.Go(func() { task(ctx) })
	}
	running.Wait()
}

// Shared returns the hub's one value of a type, which the first caller's function makes. It is for set-up.
func Shared[T any](h *Hub, create func(*Hub) *T) *T {
	key := (*T)(nil)
	if h.shared[key] == nil {
		h.shared[key] = create(h)
	}
	return h.shared[key].(*T)
}
