package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mini-apiserver/mini-apiserver/watch"
)

const (
	// feedTimeout is how long a store waits for the feed to bring a commit that is known to exist.
	feedTimeout = 10 * time.Second
	// maxKeyBytes is within what every backend takes.
	maxKeyBytes = 16 << 10
)

// Layout says how a store keeps one resource.
type Layout struct {
	// Index, if set, gives the value by which a [Range] can pick records without visiting the others.
	Index func(value []byte) string
	// Marks, if set, gives bits by which a [Range] can pass over records without reading them.
	Marks func(value []byte) uint64
	// Unwatched resources have no history: they cannot be watched, nor read at an earlier revision.
	Unwatched bool
	// NamesResources means that each record is named after another resource, as a CRD is.
	// Deleting the record frees that resource's history.
	NamesResources bool
}

// Options configure a [Store]. The zero value works.
type Options struct {
	// Layout must always give the same answer for a resource.
	Layout func(resource string) Layout
	// history bounds the changes kept of each resource. The default is 10,000 changes and 16 MiB.
	history watch.Limits
	// maxHistoryBytes bounds the histories of all resources together. The default is 64 MiB.
	maxHistoryBytes int
}

// Store holds in memory all that a backend has. Its reads never wait: call [Store.Sync] first to be sure
// of seeing every write acknowledged so far, by any store on that backend.
type Store struct {
	backend  Backend
	options  Options
	revision atomic.Int64 // set only once its changes are readable and published

	mu           sync.RWMutex
	collections  map[string]*collection
	historyFrom  int64
	historyBytes int           // of all collections
	advanced     chan struct{} // closed when revision rises; nil if nobody waits
}

// Open loads a backend and takes it over: it is closed with the store, or at once if Open fails.
func Open(ctx context.Context, backend Backend, options Options) (*Store, error) {
	if options.Layout == nil {
		options.Layout = func(string) Layout { return Layout{} }
	}
	if options.history == (watch.Limits{}) {
		options.history = watch.Limits{Changes: 10_000, Bytes: 16 << 20}
	}
	options.maxHistoryBytes = cmp.Or(options.maxHistoryBytes, 64<<20)
	s := &Store{backend: backend, options: options, collections: map[string]*collection{}}
	if err := backend.Start(ctx, Feed{Reset: s.reset, Apply: s.apply}); err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return s, nil
}

// Close closes the backend.
func (s *Store) Close() error { return s.backend.Close() }

// Health says why commits or reads are failing, or returns nil.
func (s *Store) Health(ctx context.Context) error {
	if err := s.backend.Health(ctx); err != nil {
		return err
	}
	return s.Sync(ctx)
}

// Revision returns the latest revision that reads see and that subscribers have been told of.
func (s *Store) Revision() int64 { return s.revision.Load() }

// Sync waits until reads see every write that has been acknowledged.
func (s *Store) Sync(ctx context.Context) error {
	revision, err := s.backend.Revision(ctx)
	if err != nil {
		return err
	}
	return s.catchUp(ctx, revision)
}

// catchUp waits for a revision that the backend has given out.
func (s *Store) catchUp(ctx context.Context, revision int64) error {
	if s.Revision() >= revision {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, feedTimeout)
	defer cancel()
	if s.WaitFor(bounded, revision) == nil {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return fmt.Errorf("%w: its changes have arrived up to revision %d of %d", ErrUnavailable, s.Revision(), revision)
}

// WaitFor waits until reads see a revision.
func (s *Store) WaitFor(ctx context.Context, revision int64) error {
	for s.Revision() < revision {
		s.mu.Lock()
		if s.advanced == nil {
			s.advanced = make(chan struct{})
		}
		advanced := s.advanced
		s.mu.Unlock()
		if s.Revision() >= revision {
			break
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Commit writes a transaction and returns its revision. See [Backend] for the errors.
// It waits until reads see the write or, after [ErrConflict], the write that got in its way.
func (s *Store) Commit(ctx context.Context, txn Txn) (int64, error) {
	if err := s.check(txn); err != nil {
		return 0, err
	}
	revision, err := s.backend.Commit(ctx, txn)
	if err == nil {
		_ = s.catchUp(ctx, revision) // The write is durable even if the feed is late.
	} else if errors.Is(err, ErrConflict) {
		if err := s.Sync(ctx); err != nil {
			return 0, err
		}
	}
	return revision, err
}

// check keeps a malformed transaction from the backend, where it would fail all that share its commit.
func (s *Store) check(txn Txn) error {
	changed := map[string]bool{}
	for key := range txn.Write {
		switch {
		case strings.Contains(key.Resource, "/") || strings.Contains(key.Namespace, "/"):
			return fmt.Errorf("the resource %q or the namespace %q holds a slash", key.Resource, key.Namespace)
		case len(key.Resource)+len(key.Namespace)+len(key.Name) > maxKeyBytes:
			return fmt.Errorf("%w: a name is longer than %d bytes", ErrTooLarge, maxKeyBytes)
		case changed[key.Resource] && !s.options.Layout(key.Resource).Unwatched:
			return fmt.Errorf("one transaction changes two %s", key.Resource)
		}
		changed[key.Resource] = true
	}
	return nil
}

// Get returns the record of a key, or nil.
func (s *Store) Get(key Key) *Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.collections[key.Resource]; c != nil {
		return c.get(key)
	}
	return nil
}

// Changed returns a revision that rises whenever the resource changes, for caches of what it holds.
func (s *Store) Changed(resource string) int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.collections[resource]; c != nil {
		return c.changed
	}
	return s.historyFrom
}

// Count returns the number of records of a resource in a namespace, or in all if that is empty.
func (s *Store) Count(resource, namespace string) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.collections[resource]; c != nil {
		return c.count(namespace)
	}
	return 0
}

// Snapshot returns all records. It copies none of their values.
func (s *Store) Snapshot() Snapshot {
	s.mu.RLock()
	defer s.mu.RUnlock()
	snapshot := Snapshot{Revision: s.Revision()}
	for _, c := range s.collections {
		c.byKey.Ascend(func(e entry) bool {
			snapshot.Records = append(snapshot.Records, e.record)
			return true
		})
	}
	return snapshot
}

// collection needs the write lock.
func (s *Store) collection(resource string) *collection {
	c := s.collections[resource]
	if c == nil {
		c = newCollection(s.options.Layout(resource), s.historyFrom, s.options.history)
		s.collections[resource] = c
	}
	return c
}

func (s *Store) reset(revision int64, records []*Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.collections {
		c.history.Expire(revision)
	}
	s.collections, s.historyFrom, s.historyBytes = map[string]*collection{}, revision, 0
	for _, record := range records {
		s.collection(record.Resource).put(record)
	}
	s.advance(revision)
}

func (s *Store) apply(revision int64, records []*Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range records {
		c := s.collection(record.Resource)
		s.historyBytes -= c.history.Bytes()
		c.apply(record)
		s.historyBytes += c.history.Bytes()
		if c.layout.NamesResources && record.Value == nil {
			s.trimHistory(s.collection(record.Name), 0)
		}
	}
	for s.historyBytes > s.options.maxHistoryBytes {
		// The largest history pays, so that busy resources cannot expire the watches of quiet ones.
		// It loses a quarter at once, which keeps this search rare.
		largest := slices.MaxFunc(slices.Collect(maps.Values(s.collections)), func(a, b *collection) int {
			return a.history.Bytes() - b.history.Bytes()
		})
		s.trimHistory(largest, largest.history.Bytes()*3/4)
	}
	s.advance(revision)
}

func (s *Store) trimHistory(c *collection, bytes int) {
	s.historyBytes -= c.history.Bytes()
	c.history.Trim(bytes)
	s.historyBytes += c.history.Bytes()
}

func (s *Store) advance(revision int64) {
	s.revision.Store(revision)
	if s.advanced != nil {
		close(s.advanced)
		s.advanced = nil
	}
}
