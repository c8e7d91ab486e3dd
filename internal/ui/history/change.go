package history

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Leases is the resource whose changes are kept apart.
const Leases = "leases.coordination.k8s.io"

// Change is one write to one object. It is immutable.
type Change struct {
	storage.Key
	// ID rises with each change.
	ID       int64
	Revision int64
	Time     time.Time
	Writer   Writer
	// Subresource is the one that was written to.
	Subresource string
	// Before and After are the stored values, secrets and all. Before is nil for a creation, and After for a deletion.
	Before, After []byte

	summary atomic.Pointer[manifest.Summary]
}

// newChange takes nil for a record or a call that does not exist.
func newChange(key storage.Key, old *storage.Record, value []byte, call *registry.Call) *Change {
	// What the server writes beside the object that was asked for, such as a quota's usage, is its own doing.
	change := &Change{Key: key, After: value}
	change.Writer = Writer{User: "system:apiserver", Manager: "kube-apiserver", BuiltIn: true}
	if plural, _, _ := strings.Cut(key.Resource, "."); call != nil && call.Resource.Resource == plural {
		change.Writer, change.Subresource = writerOf(call), strings.Clone(call.Subresource)
	}
	if old != nil {
		change.Before = old.Value // not the record, which holds on to all that was derived from it
	}
	return change
}

// size counts one value, since the other is an adjacent change's too, or else the store's.
func (c *Change) size() int {
	const overhead = 900 // the struct, and a summary
	return overhead + max(cap(c.Before), cap(c.After)) + len(c.Name) + len(c.Writer.User)
}

// Object returns the object as the change left it, or as it was when it was deleted.
func (c *Change) Object() []byte {
	if c.After == nil {
		return c.Before
	}
	return c.After
}

// IsUpdate reports a change that neither created nor removed its object.
func (c *Change) IsUpdate() bool { return c.Before != nil && c.After != nil }

// Summary returns the fields that an update changed.
func (c *Change) Summary() manifest.Summary {
	if !c.IsUpdate() {
		return manifest.Summary{Fields: []manifest.Field{}}
	}
	if c.summary.Load() == nil {
		c.summary.Store(new(manifest.Summarize(manifest.ParseChange(c.Before, c.After))))
	}
	return *c.summary.Load()
}

// Diff returns the lines that changed.
func (c *Change) Diff() manifest.Diff {
	return manifest.Compare(manifest.ParseChange(c.Before, c.After))
}

func (r *Recorder) addChange(change *Change, revision int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	change.ID, change.Revision, change.Time = r.lastID, revision, time.Now()
	if change.Resource == Leases {
		r.leases.add(change)
	} else {
		r.changes.add(change)
	}
	r.forgetRefusal(change)
}

// Log is the changes that are kept.
type Log struct {
	// Changes has the newest first.
	Changes []*Change
	// Since is when the log begins: with the server's start, unless older changes were Dropped.
	Since   time.Time
	Dropped bool
	// LeasesSince is when the changes of Leases begin, if older ones were dropped.
	LeasesSince time.Time
	// LastID is that of the latest change.
	LastID int64
}

// Log returns the changes so far.
func (r *Recorder) Log() Log {
	r.mu.Lock()
	log := Log{Since: r.started, Dropped: r.changes.hasDropped, LastID: r.lastID}
	log.Changes = slices.Concat(r.changes.items, r.leases.items)
	if log.Dropped {
		log.Since = r.changes.items[0].Time
	}
	if r.leases.hasDropped {
		log.LeasesSince = r.leases.items[0].Time
	}
	r.mu.Unlock()
	// Writers can overtake each other between their commit and its record.
	slices.SortFunc(log.Changes, func(a, b *Change) int {
		return cmp.Or(cmp.Compare(b.Revision, a.Revision), cmp.Compare(b.ID, a.ID))
	})
	return log
}
