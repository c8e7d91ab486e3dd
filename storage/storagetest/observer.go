package storagetest

import (
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

type record struct {
	Revision int64
	Value    string
}

type records = map[storage.Key]record

type state struct {
	Revision int64
	Records  records
}

// observer is a started backend. It fails the test when the feed breaks one of its rules.
type observer struct {
	storage.Backend
	t       *testing.T
	commits atomic.Int64
	feeding atomic.Bool
	stopped atomic.Bool

	mu      sync.Mutex
	current state
	changed chan struct{}
}

func start(t *testing.T, open Opener) *observer {
	t.Helper()
	backend, err := open()
	if err != nil {
		t.Fatal(err)
	}
	o := &observer{Backend: backend, t: t, changed: make(chan struct{})}
	t.Cleanup(o.stop)
	err = backend.Start(t.Context(), storage.Feed{
		Reset: func(revision int64, all []*storage.Record) { o.feed(revision, all, true) },
		Apply: func(revision int64, changed []*storage.Record) { o.feed(revision, changed, false) },
	})
	if err != nil {
		t.Fatal(err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current.Records == nil {
		t.Fatal("Start returned before it called Reset")
	}
	return o
}

func (o *observer) stop() {
	if err := o.Close(); err != nil {
		o.t.Error(err)
	}
	o.stopped.Store(true)
}

func (o *observer) feed(revision int64, changed []*storage.Record, reset bool) {
	if o.feeding.Swap(true) || o.stopped.Load() {
		o.t.Error("the feed was called concurrently, or after Close")
	}
	defer o.feeding.Store(false)
	o.mu.Lock()
	defer o.mu.Unlock()
	if revision <= o.current.Revision {
		o.t.Errorf("the feed went from revision %d to %d", o.current.Revision, revision)
	}
	o.current.Revision = revision
	if reset {
		o.current.Records = records{}
	} else {
		o.commits.Add(1)
	}
	for _, r := range changed {
		if r.Revision > revision || !reset && r.Revision != revision {
			o.t.Errorf("%v has revision %d in a feed at %d", r.Key, r.Revision, revision)
		}
		if r.Value == nil {
			delete(o.current.Records, r.Key)
		} else {
			o.current.Records[r.Key] = record{r.Revision, string(r.Value)}
		}
	}
	close(o.changed)
	o.changed = make(chan struct{})
}

// state returns what the feed has told, once it has reached the revision that the backend names.
func (o *observer) state() state {
	revision, err := o.Revision(o.t.Context())
	if err != nil {
		o.t.Error(err)
	}
	for timeout := time.After(time.Minute); ; {
		o.mu.Lock()
		current, changed := state{o.current.Revision, maps.Clone(o.current.Records)}, o.changed
		o.mu.Unlock()
		if current.Revision >= revision {
			return current
		}
		select {
		case <-changed:
		case <-timeout:
			o.t.Errorf("the feed stays at revision %d of %d", current.Revision, revision)
			return current
		}
	}
}

func (o *observer) want(want state) {
	o.t.Helper()
	if diff := cmp.Diff(want, o.state()); diff != "" {
		o.t.Errorf("the feed told of something else (-want +got):\n%s", diff)
	}
}

func (o *observer) mustCommit(txn storage.Txn) int64 {
	o.t.Helper()
	revision, err := o.Commit(o.t.Context(), txn)
	if err != nil {
		o.t.Fatal(err)
	}
	return revision
}
