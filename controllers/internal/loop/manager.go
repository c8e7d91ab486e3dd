// Package loop is what all controllers share: caches of the registry's objects, work queues, a typed client,
// an Event recorder and leader election.
//
// It makes one promise: when a sync begins, every cache holds all that was written before then, and its handlers have
// run. So a sync never acts on a view that lacks the writes of the one before it, and needs no expectations.
//
// Events pass through client-go's EventCorrelator. Its other parts do not fit: leaderelection would link 293 more
// packages, the clientset among them, and workqueue cannot say when it is idle, which [Manager.Settle] needs.
//
// Start reading at [Manager], then at [Watch] and [NewQueue].
package loop

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Settings are what controllers know of their server.
type Settings struct {
	Registry *registry.Registry
	Log      *zap.Logger
	// Nodes is the number of nodes to simulate. Nil keeps the stored ones, and gives new data DefaultNodes.
	Nodes        *int
	DefaultNodes int
	// These are as in the options of package controllers.
	Zones                                         []string
	AssumeSecrets, AnyPodFits, AnyClaimIsMet      bool
	AvailableAtOnce, NoDefaultClass, OnlyWarnings bool
	// RootCA is the PEM of the authority behind the server's certificate, if it has one.
	RootCA []byte
	// Authority returns the authority that signs certificate requests.
	Authority func() (*certs.Authority, error)
}

// Manager is one run of the controllers. They set up their caches, handlers and queues on it, all from one
// goroutine, and then [Manager.Run] sets these going.
type Manager struct {
	Settings
	// Resources is what was served when the manager was made.
	Resources []registry.Resource
	// User is that of the controller that is being set up, and so of the queues that it makes. It may be nil.
	User *User

	reflectors Reflectors
	shared     map[any]any
	tasks      []func(context.Context)

	// These are for Settle.
	pending counter
	waits   []func(context.Context)
	retries []func(revision int64) bool
}

// NewManager returns a manager with no controllers.
func NewManager(settings Settings) *Manager {
	return &Manager{Settings: settings, Resources: settings.Registry.Resources(), shared: map[any]any{}}
}

// Go adds a task, which must return once its context ends.
func (mgr *Manager) Go(task func(context.Context)) { mgr.tasks = append(mgr.tasks, task) }

// Run runs all that was set up, and returns when ctx has ended and all of it has stopped.
func (mgr *Manager) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, task := range mgr.tasks {
		running.Go(func() { task(ctx) })
	}
	running.Wait()
}

// Shared returns the manager's one value of a type, which the first caller's function makes. It is for set-up.
func Shared[T any](mgr *Manager, create func(*Manager) *T) *T {
	key := (*T)(nil)
	if mgr.shared[key] == nil {
		mgr.shared[key] = create(mgr)
	}
	return mgr.shared[key].(*T)
}
