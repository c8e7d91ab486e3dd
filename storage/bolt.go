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

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

const (
	// probeInterval spaces the trial writes of a failing file, since bbolt walks all of it after each failure.
	probeInterval = 500 * time.Millisecond
	// paddingKey, in the meta bucket, holds the bytes of a trial write.
	paddingKey = "padding"
)

// OpenBolt returns a backend on the bbolt file at path, creating the file and its folder if need be.
// A file that is damaged, or not of this release's format, is refused and left as it is.
func OpenBolt(path string) (Backend, error) { return openBolt(path, bbolt.Options{}) }

// OpenBoltNoSync is [OpenBolt] without waiting for the disk: commits survive the process, but not the machine.
func OpenBoltNoSync(path string) (Backend, error) {
	return openBolt(path, bbolt.Options{NoSync: true, NoGrowSync: true})
}

func openBolt(path string, options bbolt.Options) (Backend, error) {
	p, err := openBoltPersister(path, options)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &local{persister: p, gathers: !options.NoSync}, nil
}

// boltPersister saves to a data file, and finds out when a failing one works again.
type boltPersister struct {
	path     string
	options  bbolt.Options
	contents Snapshot              // until it is loaded
	commit   func(*bbolt.Tx) error // replaced by tests, to fail like a broken disk
	failure  atomic.Pointer[failedWrite]

	mu      sync.Mutex
	db      boltFile
	version fileVersion
	// unmapped is set once bbolt has failed to grow its memory map. Only opening the file again mends that.
	unmapped bool
	// lock keeps other processes out while db is closed.
	lock *os.File
	// undo reverts a commit that reached the file and still failed, as when its last sync fails.
	undo []encodedRecord
}

type failedWrite struct {
	err      error
	at       time.Time
	revision int64
	bytes    int
}

func openBoltPersister(path string, options bbolt.Options) (*boltPersister, error) {
	// Lstat, because a dangling link may lead to a disk that is not mounted, and must not give an empty cluster.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		// If the file is there after a failure, another server made it, and the lock decides between us.
		if err := createBoltFile(path, Snapshot{Revision: firstRevision}); err != nil && !sysutil.Exists(path) {
			return nil, err
		}
	}
	contents, version, err := readBoltFile(path)
	if err != nil {
		return nil, err
	}
	db, err := openBoltVersion(path, options, version)
	if err != nil {
		return nil, err
	}
	sysutil.RemoveTempFiles(path)
	return &boltPersister{
		path: path, options: options, contents: contents, commit: (*bbolt.Tx).Commit, db: db, version: version,
	}, nil
}

func (p *boltPersister) load() Snapshot {
	contents := p.contents
	p.contents = Snapshot{}
	return contents
}

func (p *boltPersister) save(revision int64, records map[Key]*Record) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.write(revision, encodeRecords(maps.Values(records)), 0)
}

// health tries a write as large as the one that failed: a smaller one could fit on a disk that is still full.
func (p *boltPersister) health() error {
	if p.failure.Load() == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch failure := p.failure.Load(); {
	case failure == nil:
		return nil
	case time.Since(failure.at) < probeInterval:
		return failure.err
	default:
		return p.write(failure.revision, nil, failure.bytes)
	}
}

func (p *boltPersister) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	if p.undo != nil {
		err = p.write(p.failure.Load().revision, nil, 0)
	}
	p.undo, p.unmapped = nil, false // nothing may open the file again
	_ = p.lock.Close()              // usually nil
	return errors.Join(err, p.db.Close())
}

// write commits records, or padding that the next write frees, and keeps the outcome for health.
func (p *boltPersister) write(revision int64, records []encodedRecord, padding int) error {
	reached, err := p.transact(revision, records, padding)
	if err == nil {
		p.failure.Store(nil)
		return nil
	}
	if _, hasPath := errors.AsType[*fs.PathError](err); !hasPath {
		err = fmt.Errorf("write to %s: %w", p.path, err)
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
	p.failure.Store(failure)
	return err
}

// transact also reports whether the transaction has reached the file, which a failed one may have.
func (p *boltPersister) transact(revision int64, records []encodedRecord, padding int) (reached bool, err error) {
	if p.unmapped {
		if err := p.reopen(); err != nil {
			return false, err
		}
	}
	tx, err := p.db.Begin(true)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	id, usedBytes := tx.ID(), tx.Size()
	if _, err := putRecords(tx, revision, p.undo); err != nil {
		return false, err
	}
	undo, err := putRecords(tx, revision, records)
	if err != nil {
		return false, err
	}
	if err := tx.Bucket([]byte(metaBucket)).Put([]byte(paddingKey), make([]byte, padding)); err != nil {
		return false, err
	}
	err = p.commit(tx)
	if err == nil {
		p.undo = nil
		return true, nil
	}
	switch p.db.lastTxID() {
	case id:
		p.undo = undo
		return true, err
	case 0: // The map is lost, which happens before anything is written.
		p.unmapped, p.version.txID = true, id-1
		// bbolt allocates ahead, and maps all of a file that it opens. Without that tail the old map's size will do.
		_ = p.db.file.Truncate(usedBytes)
	}
	return false, err
}

func (p *boltPersister) reopen() error {
	_ = p.db.Close() // It has nothing left to write.
	_ = p.lock.Close()
	db, err := openBoltVersion(p.path, p.options, p.version)
	if err == nil {
		p.db, p.unmapped = db, false
		return nil
	}
	if lock, err := os.Open(p.path); err == nil {
		sysutil.TryLock(lock)
		p.lock = lock
	}
	return err
}
