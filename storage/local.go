package storage

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// firstRevision is that of an empty store. Zero is not used, since to clients it means "any".
const firstRevision = 1

var errClosed = fmt.Errorf("%w: it is closed", ErrUnavailable)

// persister is what a local backend keeps its records on.
type persister interface {
	// load is called once.
	load() Snapshot
	// save durably writes the records, deleting those without a value, together with the revision.
	save(revision int64, records map[Key]*Record) error
	// health says why saves are failing, or returns nil.
	health() error
	close() error
}

// local is the backend of a single process. Writers that arrive during a commit share the next one:
// the first of them does the work for all, so there is no timer and no goroutine.
type local struct {
	persister persister
	gathers   bool // set if a commit waits for the disk
	feed      Feed
	revision  atomic.Int64
	broken    atomic.Pointer[error] // set by a panic, and never cleared

	// These belong to whoever leads the commit.
	revisions map[Key]int64
	staged    map[Key]*Record
	issued    int64 // ahead of revision after a failed save, whose revisions are not given again

	mu      sync.Mutex
	waiting []*pendingCommit
	leading bool
	closed  bool
	active  sync.WaitGroup
}

type pendingCommit struct {
	txn      Txn
	turn     chan bool // true to lead the next commit; false once done
	records  []*Record
	revision int64
	err      error
}

func (l *local) Start(_ context.Context, feed Feed) error {
	contents := l.persister.load()
	l.feed, l.revisions, l.staged = feed, make(map[Key]int64, len(contents.Records)), map[Key]*Record{}
	for _, record := range contents.Records {
		l.revisions[record.Key] = record.Revision
	}
	l.issued = max(contents.Revision, firstRevision)
	l.revision.Store(l.issued)
	feed.Reset(l.issued, contents.Records)
	return nil
}

func (l *local) Commit(_ context.Context, txn Txn) (int64, error) {
	commit := &pendingCommit{txn: txn, turn: make(chan bool, 1)}
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return 0, errClosed
	}
	l.active.Add(1)
	defer l.active.Done()
	l.waiting = append(l.waiting, commit)
	first := !l.leading
	l.leading = true
	l.mu.Unlock()

	if first || <-commit.turn {
		l.lead()
	}
	return commit.revision, commit.err
}

func (l *local) lead() {
	if l.gathers {
		runtime.Gosched() // a disk commit costs the CPU of several writes, so those that can run get to join it
	}
	l.mu.Lock()
	batch := l.waiting
	l.waiting = nil
	l.mu.Unlock()

	err := l.commitBatch(batch)
	for _, commit := range batch {
		if err != nil { // Conflicts fail too: they may be with a write that has now not happened.
			commit.revision, commit.err = 0, err
		}
		commit.turn <- false
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.leading = len(l.waiting) > 0
	if l.leading {
		l.waiting[0].turn <- true
	}
}

func (l *local) commitBatch(batch []*pendingCommit) (err error) {
	if broken := l.broken.Load(); broken != nil {
		return *broken
	}
	// Left to the handler, a panic would strand every later writer. The persister and the feed may now disagree.
	defer func() {
		if cause := recover(); cause != nil {
			l.broken.Store(new(fmt.Errorf("%w: a commit panicked (%v): restart this server", ErrUnavailable, cause)))
			err = fmt.Errorf("%w: the commit panicked: %v", ErrUnknownOutcome, cause)
		}
	}()
	staged := l.staged
	defer clear(staged)
	var accepted []*pendingCommit
	for _, commit := range batch {
		if !l.holds(commit.txn.Expect, staged) {
			commit.err = ErrConflict
			continue
		}
		l.issued++
		commit.revision = l.issued
		for key, value := range commit.txn.Write {
			record := &Record{Key: key, Revision: l.issued, Value: value}
			staged[key] = record
			commit.records = append(commit.records, record)
		}
		accepted = append(accepted, commit)
	}
	if len(accepted) == 0 {
		return nil
	}

	if err := l.persister.save(l.issued, staged); err != nil {
		return err
	}
	for key, record := range staged {
		if record.Value == nil {
			delete(l.revisions, key)
		} else {
			l.revisions[key] = record.Revision
		}
	}
	for _, commit := range accepted {
		l.feed.Apply(commit.revision, commit.records)
	}
	l.revision.Store(l.issued)
	return nil
}

func (l *local) holds(expected map[Key]int64, staged map[Key]*Record) bool {
	for key, want := range expected {
		have := l.revisions[key]
		if record, ok := staged[key]; ok && record.Value == nil {
			have = 0
		} else if ok {
			have = record.Revision
		}
		if have != want {
			return false
		}
	}
	return true
}

func (l *local) Revision(context.Context) (int64, error) { return l.revision.Load(), nil }

func (l *local) Health(context.Context) error {
	if broken := l.broken.Load(); broken != nil {
		return *broken
	}
	return l.persister.health()
}

func (l *local) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.active.Wait()
	return l.persister.close()
}
