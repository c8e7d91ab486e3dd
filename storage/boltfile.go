package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/mini-apiserver/mini-apiserver/storage/internal/boltcheck"
)

// The layout of a data file.
const (
	recordsBucket = "records"
	metaBucket    = "mini-apiserver"
	formatKey     = "format"
	revisionKey   = "revision"
	// sumKey holds the revision plus the checksums of all records. It reveals a lost or stale record.
	sumKey = "sum"
)

const lockTimeout = 100 * time.Millisecond

var (
	errLocked  = errors.New("it is locked: another server is using this data folder")
	errChanged = errors.New("another process has changed it: start this server again")
)

// boltFile is an open data file, and holds its lock.
type boltFile struct {
	*bbolt.DB
	file *os.File // closed with the DB
}

// openBoltFile opens an existing file. Only one that has passed [boltFile.read] may be opened for writing.
func openBoltFile(path string, options bbolt.Options) (f boltFile, err error) {
	// bbolt follows the pages of a damaged file out of its memory map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Join(fmt.Errorf("it is damaged: %v", cause), f.file.Close())
		}
	}()
	options.Timeout = lockTimeout
	options.NoStatistics = true
	options.NoFreelistSync = true
	options.FreelistType = bbolt.FreelistMapType
	options.OpenFile = func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
		f.file, err = os.OpenFile(name, flag&^os.O_CREATE, mode)
		return f.file, err
	}
	f.DB, err = bbolt.Open(path, 0, &options)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return f, errLocked
	case errors.Is(err, bolterrors.ErrInvalid):
		return f, errForeign
	default:
		return f, err
	}
}

// fileVersion tells whether a data file was written or replaced while it was not locked.
type fileVersion struct {
	info fs.FileInfo
	txID int
}

// openBoltVersion opens a file for writing, provided that it is still at the given version.
func openBoltVersion(path string, options bbolt.Options, want fileVersion) (boltFile, error) {
	f, err := openBoltFile(path, options)
	if err != nil {
		return boltFile{}, err
	}
	info, err := os.Stat(path)
	if err != nil || !os.SameFile(info, want.info) || f.lastTxID() != want.txID {
		return boltFile{}, errors.Join(errChanged, f.Close())
	}
	return f, nil
}

// readBoltFile checks all of a file that no server is using, and returns its contents.
func readBoltFile(path string) (Snapshot, fileVersion, error) {
	f, err := openBoltReadOnly(path)
	if err != nil {
		return Snapshot{}, fileVersion{}, err
	}
	defer f.Close()
	contents, readErr := f.read()
	info, statErr := f.file.Stat()
	return contents, fileVersion{info, f.lastTxID()}, errors.Join(readErr, statErr)
}

// openBoltReadOnly takes a lock that keeps servers out.
func openBoltReadOnly(path string) (boltFile, error) {
	if err := checkHasContent(path); err != nil {
		return boltFile{}, err
	}
	return openBoltFile(path, bbolt.Options{ReadOnly: true})
}

// checkHasContent refuses an empty file, which bbolt would take for a new one, and a pipe, on which it would hang.
func checkHasContent(path string) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() == 0:
		return errors.New("it is empty")
	default:
		return nil
	}
}

// read checks all of the file and returns its contents.
func (f boltFile) read() (contents Snapshot, err error) {
	info, err := f.file.Stat()
	if err != nil {
		return Snapshot{}, err
	}
	if err := boltcheck.Verify(f.file, info.Size(), f.Info().PageSize); err != nil {
		return Snapshot{}, err
	}
	err = f.View(func(tx *bbolt.Tx) error {
		meta, records := tx.Bucket([]byte(metaBucket)), tx.Bucket([]byte(recordsBucket))
		if meta == nil {
			return errForeign
		}
		if err := checkFormat(getNumber(meta, formatKey)); err != nil {
			return err
		}
		errIncomplete := errors.New("it is damaged: its records are not those of its last commit")
		if records == nil {
			return errIncomplete
		}
		contents.Revision = getNumber(meta, revisionKey)
		sum := contents.Revision
		cursor := records.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			encoded := encodedRecord{key, value}
			record, err := encoded.decode()
			if err != nil {
				return err
			}
			contents.Records = append(contents.Records, record)
			sum += int64(encoded.checksum())
		}
		if sum != getNumber(meta, sumKey) {
			return errIncomplete
		}
		return nil
	})
	return contents, err
}

// lastTxID returns a number that rises with each commit that has reached the file, or zero if it is unknown.
func (f boltFile) lastTxID() (id int) {
	_ = f.View(func(tx *bbolt.Tx) error {
		id = tx.ID()
		return nil
	})
	return id
}

// putRecords writes records and the revision. It returns the records that would undo it.
func putRecords(tx *bbolt.Tx, revision int64, records []encodedRecord) (undo []encodedRecord, err error) {
	meta, bucket := tx.Bucket([]byte(metaBucket)), tx.Bucket([]byte(recordsBucket))
	sum := getNumber(meta, sumKey) - getNumber(meta, revisionKey) + revision
	for _, record := range records {
		previous := encodedRecord{record.key, bytes.Clone(bucket.Get(record.key))}
		undo = append(undo, previous)
		sum += int64(record.checksum()) - int64(previous.checksum())
		if record.value == nil {
			err = bucket.Delete(record.key)
		} else {
			err = bucket.Put(record.key, record.value)
		}
		if err != nil {
			return nil, err
		}
	}
	return undo, errors.Join(putNumber(meta, revisionKey, revision), putNumber(meta, sumKey, sum))
}

// fillBoltFile turns an empty file into a data file with the given contents, and leaves the syncing to its caller.
func fillBoltFile(path string, contents Snapshot) error {
	f, err := openBoltFile(path, bbolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	err = f.Update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucket([]byte(metaBucket))
		if err != nil {
			return err
		}
		if _, err := tx.CreateBucket([]byte(recordsBucket)); err != nil {
			return err
		}
		_, err = putRecords(tx, contents.Revision, nil)
		return errors.Join(err, putNumber(meta, formatKey, formatVersion))
	})
	const recordsPerTransaction = 1000 // bounds the memory
	for records := range slices.Chunk(contents.sorted(), recordsPerTransaction) {
		if err != nil {
			break
		}
		err = f.Update(func(tx *bbolt.Tx) error {
			tx.Bucket([]byte(recordsBucket)).FillPercent = 1
			_, err := putRecords(tx, contents.Revision, encodeRecords(slices.Values(records)))
			return err
		})
	}
	return errors.Join(err, f.Close())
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
