package storage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/mini-apiserver/mini-apiserver/storage/internal/convention"
)

// SaveSnapshot copies an encoded snapshot to path, and returns its contents. The file appears, with mode 0600,
// only once it is checked and durable. It may replace an earlier snapshot, but no other file.
func SaveSnapshot(path string, encoded io.Reader) (snapshot Snapshot, err error) {
	if exists(path) {
		if err := withContent(path, readMagic); err != nil {
			return Snapshot{}, fmt.Errorf("will not replace %s: %w", path, err)
		}
	}
	err = writeDurably(path, func(draft *os.File) (err error) {
		snapshot, err = decodeSnapshot(io.TeeReader(encoded, draft))
		return err
	}, os.Rename)
	if err != nil {
		return Snapshot{}, fmt.Errorf("save the snapshot to %s: %w", path, err)
	}
	return snapshot, nil
}

// ReadSnapshot checks all of a snapshot, or of a data file that no server is using, and returns its contents.
func ReadSnapshot(path string) (contents Snapshot, err error) {
	err = withContent(path, func(r io.Reader) (err error) {
		contents, err = decodeSnapshot(r)
		return err
	})
	if errors.Is(err, errNotSnapshot) {
		var file boltFile
		if file, err = inspectBoltFile(path); err == nil {
			contents, err = file.read()
			err = errors.Join(err, file.Close())
		}
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("read %s: %w", path, err)
	}
	return contents, nil
}

func withContent(path string, read func(io.Reader) error) error {
	if err := checkHasContent(path); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(file)
}

// RestoreBolt makes a data file of a snapshot. It gives every record a new revision, far ahead of any that clients
// hold, and returns it. If the file exists, the error is [ErrExists] unless replace is set.
// An interrupted restore changes nothing.
func RestoreBolt(path string, snapshot Snapshot, replace bool) (revision int64, err error) {
	restored := Snapshot{Revision: convention.RestoredRevision(snapshot.Revision)}
	for _, record := range snapshot.Records {
		restored.Records = append(restored.Records, &Record{Key: record.Key, Revision: restored.Revision, Value: record.Value})
	}
	if !exists(path) {
		err = createBoltFile(path, restored)
	} else if !replace {
		err = ErrExists
	} else if old, openErr := inspectBoltFile(path); openErr == nil {
		err = errors.Join(old.replace(restored), old.Close())
	} else if errors.Is(openErr, errLocked) {
		err = openErr
	} else { // No server can be using a file that does not open.
		err = writeBoltFile(path, restored, os.Rename)
	}
	if err != nil {
		return 0, fmt.Errorf("restore to %s: %w", path, err)
	}
	return restored.Revision, nil
}

// CompactBolt rewrites a data file that no server is using without its free space. Revisions stay as they are.
func CompactBolt(path string) error {
	file, err := inspectBoltFile(path)
	if err == nil {
		var contents Snapshot
		if contents, err = file.read(); err == nil {
			err = file.replace(contents)
		}
		err = errors.Join(err, file.Close())
	} else if withContent(path, readMagic) == nil {
		err = errors.New("it is a snapshot, which has no free space; only a data file can be compacted")
	}
	if err != nil {
		return fmt.Errorf("compact %s: %w", path, err)
	}
	return nil
}

func createBoltFile(path string, contents Snapshot) error {
	return writeBoltFile(path, contents, publishNew)
}

// replace puts another file in the place of f, whose lock keeps servers from writing what would be lost.
func (f boltFile) replace(contents Snapshot) error {
	return writeBoltFile(f.Path(), contents, func(draft, path string) error {
		if runtime.GOOS == "windows" { // There the rename fails while anyone has the file open.
			if err := f.Close(); err != nil {
				return err
			}
		}
		return os.Rename(draft, path)
	})
}

func writeBoltFile(path string, contents Snapshot, publish func(draft, path string) error) error {
	return writeDurably(path, func(draft *os.File) error { return fillBoltFile(draft.Name(), contents) }, publish)
}
