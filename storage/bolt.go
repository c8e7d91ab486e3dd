package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The layout of the file is described in docs/storage.md.
const (
	formatVersion = 1
	metaBucket    = "mini-apiserver"
	recordsBucket = "records"
	formatKey     = "format"
	revisionKey   = "revision"
	headerSize    = 4 + 8 // checksum and revision
	lockTimeout   = 100 * time.Millisecond
)

// OpenBolt returns a backend on the bbolt file at path, creating the file and its folder if need be.
func OpenBolt(path string) (Backend, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createBolt(path); err != nil {
			return nil, fmt.Errorf("create %s: %w", path, err)
		}
	}
	db, err := openBolt(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is locked: another server is using this data folder", path)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &local{medium: boltFile{db}}, nil
}

func openBolt(path string) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
	})
}

// createBolt builds the file under another name, so that a crash never leaves half a file at path.
func createBolt(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".new-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := draft.Close(); err != nil {
		return err
	}
	db, err := openBolt(draft.Name())
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucket([]byte(metaBucket))
		if err != nil {
			return err
		}
		_, err = tx.CreateBucket([]byte(recordsBucket))
		return errors.Join(err, putNumber(meta, formatKey, formatVersion), putNumber(meta, revisionKey, firstRevision))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace the file of a server that got there first.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return os.Rename(draft.Name(), path)
	}
	return nil
}

type boltFile struct{ db *bbolt.DB }

func (f boltFile) load() (Snapshot, error) {
	var contents Snapshot
	err := f.db.View(func(tx *bbolt.Tx) error {
		meta, records := tx.Bucket([]byte(metaBucket)), tx.Bucket([]byte(recordsBucket))
		if meta == nil {
			return errors.New("it is not a mini-apiserver data file")
		}
		if format := getNumber(meta, formatKey); format != formatVersion || records == nil {
			return fmt.Errorf("it has format %d, and this release reads format %d", format, formatVersion)
		}
		contents.Revision = getNumber(meta, revisionKey)
		return records.ForEach(func(key, value []byte) error {
			record, err := decodeRecord(key, value)
			contents.Records = append(contents.Records, record)
			return err
		})
	})
	if err != nil {
		return Snapshot{}, fmt.Errorf("read %s: %w", f.db.Path(), err)
	}
	return contents, nil
}

func (f boltFile) save(revision int64, records map[Key]*Record) error {
	err := f.db.Update(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte(recordsBucket))
		for _, record := range records {
			if err := putRecord(bucket, record); err != nil {
				return err
			}
		}
		return putNumber(tx.Bucket([]byte(metaBucket)), revisionKey, revision)
	})
	if err != nil {
		return fmt.Errorf("write to %s: %w", f.db.Path(), err)
	}
	return nil
}

func (f boltFile) close() error { return f.db.Close() }

func putRecord(bucket *bbolt.Bucket, record *Record) error {
	key := []byte(record.Resource + "/" + record.Namespace + "/" + record.Name)
	if record.Value == nil {
		return bucket.Delete(key)
	}
	value := make([]byte, headerSize+len(record.Value))
	binary.BigEndian.PutUint64(value[4:], uint64(record.Revision))
	copy(value[headerSize:], record.Value)
	binary.BigEndian.PutUint32(value, checksum(key, value[4:]))
	return bucket.Put(key, value)
}

func decodeRecord(key, value []byte) (*Record, error) {
	parts := strings.SplitN(string(key), "/", 3)
	if len(parts) != 3 || len(value) < headerSize || binary.BigEndian.Uint32(value) != checksum(key, value[4:]) {
		return nil, fmt.Errorf("the record %q is damaged", key)
	}
	return &Record{
		Key:      Key{Resource: parts[0], Namespace: parts[1], Name: parts[2]},
		Revision: int64(binary.BigEndian.Uint64(value[4:])),
		Value:    bytes.Clone(value[headerSize:]),
	}, nil
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}

func putNumber(bucket *bbolt.Bucket, key string, number int64) error {
	return bucket.Put([]byte(key), binary.BigEndian.AppendUint64(nil, uint64(number)))
}

func getNumber(bucket *bbolt.Bucket, key string) int64 {
	if value := bucket.Get([]byte(key)); len(value) == 8 {
		return int64(binary.BigEndian.Uint64(value))
	}
	return 0
}
