package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
)

const (
	// probeInterval spaces the trial writes of a failing file, since bbolt walks all of it after each failure.
	probeInterval = 500 * time.Millisecond
	// paddingKey, in the meta bucket, holds the bytes of a trial write.
	paddingKey = "padding"
)

// OpenBolt returns a backend on the bbolt file at path, creating the file and its folder if need be.
// A file that is not whole, or not of this release's format, is refused and left as it is.
func OpenBolt(path string) (Backend, error) {
	medium, err := openBoltMedium(path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &local{medium: medium}, nil
}

func openBoltMedium(path string) (*boltMedium, error) {
	if !exists(path) {
		// If the file is there after a failure, another server made it, and the lock decides between us.
		if err := createBoltFile(path, Snapshot{Revision: firstRevision}); err != nil && !exists(path) {
			return nil, err
		}
	}
	inspected, err := inspectBoltFile(path)
	if err != nil {
		return nil, err
	}
	contents, err := inspected.read()
	identity, statErr := inspected.file.Stat()
	transaction := inspected.lastTransaction()
	if err := errors.Join(err, statErr, inspected.Close()); err != nil {
		return nil, err
	}

	file, err := openBoltFile(path, bbolt.Options{})
	if err != nil {
		return nil, err
	}
	// The lock was let go for a moment, in which another process may have written or replaced the file.
	if now, err := os.Stat(path); err != nil || !os.SameFile(now, identity) || file.lastTransaction() != transaction {
		return nil, errors.Join(errLocked, file.Close())
	}
	removeDrafts(path)
	return &boltMedium{file: file, contents: contents, commit: (*bbolt.Tx).Commit}, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// boltMedium saves to a data file, and finds out when a failing one works again.
type boltMedium struct {
	file     boltFile
	contents Snapshot              // until it is loaded
	commit   func(*bbolt.Tx) error // tests make it fail as only a broken disk can
	failure  atomic.Pointer[failedWrite]

	mu sync.Mutex
	// undo takes back a commit that reached the file and failed all the same, as when its last sync fails.
	undo []encodedRecord
}

type failedWrite struct {
	err      error
	at       time.Time
	revision int64
	bytes    int
}

func (m *boltMedium) load() Snapshot {
	contents := m.contents
	m.contents = Snapshot{}
	return contents
}

func (m *boltMedium) save(revision int64, records map[Key]*Record) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.write(revision, encodeRecords(maps.Values(records)), 0)
}

// health tries a write as large as the one that failed: a smaller one could fit on a disk that is still full.
func (m *boltMedium) health() error {
	if m.failure.Load() == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch failure := m.failure.Load(); {
	case failure == nil:
		return nil
	case time.Since(failure.at) < probeInterval:
		return failure.err
	default:
		return m.write(failure.revision, nil, failure.bytes)
	}
}

func (m *boltMedium) close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var err error
	if m.undo != nil {
		err = m.write(m.failure.Load().revision, nil, 0)
	}
	return errors.Join(err, m.file.Close())
}

// write commits records, or padding that the next write frees, and keeps the outcome for health.
func (m *boltMedium) write(revision int64, records []encodedRecord, padding int) error {
	reached, err := m.transact(revision, records, padding)
	if err == nil {
		m.failure.Store(nil)
		return nil
	}
	if _, namesTheFile := errors.AsType[*fs.PathError](err); !namesTheFile {
		err = fmt.Errorf("write to %s: %w", m.file.file.Name(), err)
	}
	full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
	if full {
		err = fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	if reached {
		err = fmt.Errorf("%w: %w", ErrUnknownOutcome, err) // A crash before the undo would keep it.
	} else if !full {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	failure := &failedWrite{err: err, at: time.Now(), revision: revision, bytes: padding}
	for _, record := range records {
		failure.bytes += len(record.key) + len(record.value)
	}
	m.failure.Store(failure)
	return err
}

// transact also reports whether the transaction has reached the file, which a failed one may have.
func (m *boltMedium) transact(revision int64, records []encodedRecord, padding int) (reached bool, err error) {
	tx, err := m.file.Begin(true)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	id := tx.ID()
	if _, err := putRecords(tx, revision, m.undo); err != nil {
		return false, err
	}
	undo, err := putRecords(tx, revision, records)
	if err := errors.Join(err, tx.Bucket([]byte(metaBucket)).Put([]byte(paddingKey), make([]byte, padding))); err != nil {
		return false, err
	}
	if err = m.commit(tx); err == nil {
		m.undo = nil
		return true, nil
	}
	if reached = m.file.lastTransaction() == id; reached {
		m.undo = undo
	}
	return reached, err
}
