// Package testcontrols makes a server misbehave on purpose and remembers what it was asked. It is the engine of
// package servertest and of `serve --test-controls`; a server without it runs none of this code.
//
// [Controls] stands on both sides of the API: as middleware it sees requests (intercept.go), and as the storage
// backend it sees changes, whoever made them (this file). Start reading here, then fault.go and record.go.
package testcontrols

import (
	"context"
	"sync"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Controls are the faults, the record and the in-memory backend of one server.
type Controls struct {
	faults
	record

	// commits makes the record's order that of the revisions. It guards the fields below.
	commits sync.RWMutex
	memory  storage.Backend
	feed    storage.Feed
	store   *storage.Store
}

// New returns the controls of a server that starts with the given contents.
func New(contents storage.Snapshot) *Controls {
	return &Controls{memory: storage.NewMemory(contents)}
}

// Begin starts the record, once the store that the controls feed holds the server's first objects.
func (c *Controls) Begin(store *storage.Store) {
	c.commits.Lock()
	defer c.commits.Unlock()
	c.store = store
	c.clear()
}

// Snapshot returns all that the server holds.
func (c *Controls) Snapshot() storage.Snapshot { return c.store.Snapshot() }

// Reset lifts the faults, empties the record and replaces the contents. The revision goes on rising and the
// history ends, so clients that watch list again.
func (c *Controls) Reset(ctx context.Context, contents storage.Snapshot) error {
	c.liftAll()
	c.commits.Lock()
	defer c.commits.Unlock()
	c.clear()
	contents.Revision = c.store.Revision() + 1
	c.memory = storage.NewMemory(contents)
	return c.memory.Start(ctx, c.feed)
}

// Start implements [storage.Backend].
func (c *Controls) Start(ctx context.Context, feed storage.Feed) error {
	c.feed = feed
	return c.memory.Start(ctx, feed)
}

// Commit implements [storage.Backend], and records what has changed.
func (c *Controls) Commit(ctx context.Context, txn storage.Txn) (int64, error) {
	c.commits.Lock()
	defer c.commits.Unlock()
	if c.store == nil {
		return c.memory.Commit(ctx, txn)
	}
	var changes []*entry
	for key, value := range txn.Write {
		if change := newChange(key, c.store.Get(key), value); change != nil {
			changes = append(changes, change)
		}
	}
	revision, err := c.memory.Commit(ctx, txn)
	if err == nil {
		for _, change := range changes {
			c.addChange(change, revision, exchangeOf(ctx))
		}
	}
	return revision, err
}

// Revision implements [storage.Backend].
func (c *Controls) Revision(ctx context.Context) (int64, error) { return c.current().Revision(ctx) }

// Health implements [storage.Backend].
func (c *Controls) Health(ctx context.Context) error { return c.current().Health(ctx) }

// Close implements [storage.Backend].
func (c *Controls) Close() error { return c.current().Close() }

func (c *Controls) current() storage.Backend {
	c.commits.RLock()
	defer c.commits.RUnlock()
	return c.memory
}
