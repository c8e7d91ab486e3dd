// Package engine is the one path that every read and write takes, whatever its kind.
//
// What differs between kinds reaches it only as a [kind.Kind] or a [kind.Plugin]. Start reading at create.go,
// then update.go, admission.go and commit.go for writes, and at list.go and watch.go for reads.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/ownership"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Config is all that an engine is made from.
type Config struct {
	Backend  storage.Backend
	Replicas storage.Replicas // nil unless servers share the backend
	Profile  profile.Options  // settled with the data, it becomes Settings.Profile
	Catalog  *Catalog
	Plugins  []kind.Plugin
	Settings kind.Settings
	Legacy   bool
	Seed     uint64
}

// Engine serves the kinds of a catalog from a store.
type Engine struct {
	config    Config
	store     *storage.Store
	state     sync.Map
	fieldSets ownership.Cache
	// releaseRevision is that of the record by which the profile was last checked.
	releaseRevision atomic.Int64
	// newRelease is what the start records. It is nil if the data has that already.
	newRelease *storedRelease

	start      func() error
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open opens the store and settles the profile. It writes nothing. ctx also bounds [Engine.Start].
func Open(ctx context.Context, config Config) (*Engine, error) {
	store, err := storage.Open(ctx, config.Backend, storage.Options{Layout: config.Catalog.layout})
	if err != nil {
		return nil, err
	}
	config.Settings.Rand = kind.NewRand(config.Seed, store.Revision())
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	e := &Engine{config: config, store: store, stop: stop, fieldSets: ownership.NewCache()}
	if err := e.settleRelease(ctx); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.start = sync.OnceValue(func() error {
		if err := e.recordRelease(ctx); err != nil {
			return err
		}
		if err := e.seed(ctx); err != nil {
			return fmt.Errorf("create the system objects: %w", err)
		}
		e.finishDeletions(ctx)
		for _, group := range config.Catalog.groups {
			if group.Run != nil {
				e.background.Go(func() { group.Run(running, e.cluster()) })
			}
		}
		return nil
	})
	return e, nil
}

// Start records the release, creates what must exist, and starts the groups' background work.
// Later calls return the first one's result.
func (e *Engine) Start() error { return e.start() }

// seed runs the groups' seeds together, so that they share disk commits.
func (e *Engine) seed(ctx context.Context) error {
	var seeds errgroup.Group
	for _, group := range e.config.Catalog.groups {
		if group.Seed != nil {
			seeds.Go(func() error { return group.Seed(ctx, e.cluster()) })
		}
	}
	return seeds.Wait()
}

// Settle does at once the background work that is due. What fails is left to the background's own retries.
func (e *Engine) Settle(ctx context.Context) error {
	for revision := int64(-1); revision != e.store.Revision(); {
		if err := e.sync(ctx); err != nil {
			return err
		}
		revision = e.store.Revision()
		for _, group := range e.config.Catalog.groups {
			if group.Sync != nil {
				_ = group.Sync(ctx, e.cluster())
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Close stops the background work and closes the store.
func (e *Engine) Close() error {
	e.stop()
	e.background.Wait()
	var failures error
	for _, value := range e.state.Range {
		if closer, ok := value.(io.Closer); ok {
			failures = errors.Join(failures, closer.Close())
		}
	}
	return errors.Join(failures, e.store.Close())
}

// Health says why requests are failing, or returns nil.
func (e *Engine) Health(ctx context.Context) error {
	if err := e.store.Health(ctx); err != nil {
		return err
	}
	return e.checkRelease()
}

// Store returns the store that the engine serves from.
func (e *Engine) Store() *storage.Store { return e.store }

// Cluster returns the engine as the hooks of kinds see it.
func (e *Engine) Cluster() kind.Cluster { return e.cluster() }

func (e *Engine) sync(ctx context.Context) error {
	if err := e.store.Sync(ctx); err != nil {
		return storageError(err)
	}
	return e.checkRelease()
}

func (e *Engine) kind(resource schema.GroupVersionResource) *kind.Kind {
	if k := e.config.Catalog.builtIn[resource]; k != nil {
		return k
	}
	return e.config.Catalog.custom.Served(e.cluster(), resource)
}
