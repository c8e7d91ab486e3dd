package server

import (
	"context"
	"errors"
	"sync"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// builtIn is a server's controllers, which a reset of its data stops and starts again.
type builtIn struct {
	registry *registry.Registry
	options  controllers.Options

	mu      sync.Mutex
	manager *controllers.Manager // nil unless they run
}

func (b *builtIn) start(ctx context.Context) (err error) {
	b.manager, err = controllers.Start(ctx, b.registry, b.options)
	return err
}

func (b *builtIn) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.manager != nil {
		b.manager.Stop()
		b.manager = nil
	}
}

// without runs a function while the controllers are stopped, so that none acts afterwards on what it knew before.
func (b *builtIn) without(ctx context.Context, run func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.manager == nil {
		return errors.New("the server is shutting down")
	}
	b.manager.Stop()
	return errors.Join(run(), b.start(ctx))
}
