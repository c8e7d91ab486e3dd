package storage

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
)

// firstRevision is that of an empty store. Zero is not used, since to clients it means "any".
const firstRevision = 1

var errClosed = fmt.Errorf("%w: it is closed", ErrUnavailable)

// medium is what a local backend keeps its records on.
type medium interface {
	load() (Snapshot, error)
	// save durably writes the records, deleting those without a value, together with the revision.
	save(revision int64, records map[Key]*Record) error
	close() error
}

// local is the backend of a single process. Writers that arrive during a commit share the next one:
// the first of them does the work for all, so there is no timer and no goroutine.
type local struct {
	medium   medium
	feed     Feed
	revision atomic.Int64
	failure  atomic.Pointer[error] // of the latest save

	revisions map[Key]int64 // belongs to whoever leads the commit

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
	contents, err := l.medium.load()
	if err != nil {
		return err
	}
	l.feed, l.revisions = feed, make(map[Key]int64, len(contents.Records))
	for _, record := range contents.Records {
		l.revisions[record.Key] = record.Revision
	}
	l.revision.Store(max(contents.Revision, firstRevision))
	feed.Reset(l.revision.Load(), contents.Records)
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
	l.mu.Lock()
	batch := l.waiting
	l.waiting = nil
	l.mu.Unlock()

	l.commitBatch(batch)
	for _, commit := range batch {
		commit.turn <- false
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.leading = len(l.waiting) > 0; l.leading {
		l.waiting[0].turn <- true
	}
}

func (l *local) commitBatch(batch []*pendingCommit) {
	revision := l.revision.Load()
	staged := map[Key]*Record{}
	var accepted []*pendingCommit
	for _, commit := range batch {
		if !l.holds(commit.txn.Expect, staged) {
			commit.err = ErrConflict
			continue
		}
		revision++
		commit.revision = revision
		for key, value := range commit.txn.Write {
			record := &Record{Key: key, Revision: revision, Value: value}
			staged[key], commit.records = record, append(commit.records, record)
		}
		accepted = append(accepted, commit)
	}
	if len(accepted) == 0 {
		return
	}

	if err := l.medium.save(revision, staged); err != nil {
		l.failure.Store(&err)
		for _, commit := range accepted {
			commit.revision, commit.err = 0, err
		}
		return
	}
	l.failure.Store(nil)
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
	l.revision.Store(revision)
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
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (l *local) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.active.Wait()
	return l.medium.close()
}
