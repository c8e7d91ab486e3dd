// Package harness makes a cluster misbehave on purpose and records what it was asked. It is the engine of
// packages servertest and explore, and of `serve --test-controls`; a cluster without it runs none of this code.
//
// [Harness] is a registry.Interceptor. Start reading at intercept.go, then fault.go and record.go.
package harness

import (
	"context"
	"sync"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Harness is the faults and the record of one cluster in memory. The zero value is ready for use.
type Harness struct {
	// Resources, if set, returns what the cluster serves, so that a misspelled resource is refused.
	Resources func() []registry.Resource

	faults
	record

	// commits makes the record's order that of the revisions. It guards store.
	commits sync.Mutex
	store   *storage.Store
}

// Begin implements registry.Interceptor. It empties the record, so that a harness can go on to another cluster.
func (h *Harness) Begin(store *storage.Store) {
	h.commits.Lock()
	defer h.commits.Unlock()
	h.store = store
	h.clear()
}

func (h *Harness) currentStore() *storage.Store {
	h.commits.Lock()
	defer h.commits.Unlock()
	return h.store
}

// Commit implements registry.Interceptor. It records what changes, and applies the crash.
func (h *Harness) Commit(ctx context.Context, txn storage.Txn, next func() (int64, error)) (int64, error) {
	h.commits.Lock()
	defer h.commits.Unlock()
	var changes []*entry
	for key, value := range txn.Write {
		if change := newChange(key, h.store.Get(key), value); change != nil {
			changes = append(changes, change)
		}
	}
	x := requestOf(ctx)
	if x != nil && len(changes) > 0 && h.wouldCommit(txn) {
		switch effect := h.crashAt(x); {
		case effect == Fail:
			return 0, errInjected()
		case effect == Conflict && !x.competed:
			x.competed = true
			h.commits.Unlock() // the competing write comes through here too
			h.compete(x)
			h.commits.Lock()
		}
	}
	revision, err := next()
	if err == nil {
		for _, change := range changes {
			h.addChange(change, revision, x)
		}
	}
	return revision, err
}

// wouldCommit reports whether a transaction's conditions hold. It needs the lock of commits.
func (h *Harness) wouldCommit(txn storage.Txn) bool {
	for key, want := range txn.Expect {
		if record := h.store.Get(key); record == nil && want != 0 || record != nil && record.Revision != want {
			return false
		}
	}
	return true
}
