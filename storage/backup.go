package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// SaveSnapshot copies an encoded snapshot to path, and returns its contents. The file appears only once it is
// checked and durable. It may replace an earlier snapshot, but no other file.
func SaveSnapshot(path string, encoded io.Reader) (snapshot Snapshot, err error) {
	if sysutil.Exists(path) {
		if err := readFile(path, readMagic); err != nil {
			return Snapshot{}, fmt.Errorf("will not replace %s: %w", path, err)
		}
	}
	err = sysutil.ReplaceFile(path, func(temp *os.File) (err error) {
		snapshot, err = decodeSnapshot(io.TeeReader(encoded, temp))
		return err
	})
	if err != nil {
		return Snapshot{}, fmt.Errorf("save the snapshot to %s: %w", path, err)
	}
	return snapshot, nil
}

// ReadSnapshot checks all of a snapshot, or of a data file that no server is using, and returns its contents.
func ReadSnapshot(path string) (contents Snapshot, err error) {
	err = readFile(path, func(r io.Reader) (err error) {
		contents, err = decodeSnapshot(r)
		return err
	})
	if errors.Is(err, errNotSnapshot) {
		contents, _, err = readBoltFile(path)
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("read %s: %w", path, err)
	}
	return contents, nil
}

func readFile(path string, read func(io.Reader) error) error {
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
func RestoreBolt(path string, snapshot Snapshot, replace bool) (int64, error) {
	revision := RestoredRevision(snapshot.Revision)
	restored := Snapshot{Revision: revision}
	for _, record := range snapshot.Records {
		restored.Records = append(restored.Records, &Record{Key: record.Key, Revision: revision, Value: record.Value})
	}
	if err := restoreBolt(path, restored, replace); err != nil {
		return 0, fmt.Errorf("restore to %s: %w", path, err)
	}
	return revision, nil
}

func restoreBolt(path string, contents Snapshot, replace bool) error {
	if !sysutil.Exists(path) {
		return createBoltFile(path, contents)
	}
	if !replace {
		return ErrExists
	}
	old, err := openBoltReadOnly(path)
	if errors.Is(err, errLocked) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err != nil { // It is damaged, so no server can be using it.
		return replaceBoltFile(path, contents, func() error { return nil })
	}
	return errors.Join(replaceBoltFile(path, contents, old.Close), old.Close())
}

// CompactBolt rewrites a data file that no server is using without its free space. Revisions stay as they are.
func CompactBolt(path string) error {
	if err := compactBolt(path); err != nil {
		return fmt.Errorf("compact %s: %w", path, err)
	}
	return nil
}

func compactBolt(path string) error {
	if readFile(path, readMagic) == nil {
		return errors.New("it is a snapshot, which has no free space; only a data file can be compacted")
	}
	old, err := openBoltReadOnly(path)
	if err != nil {
		return err
	}
	defer old.Close()
	contents, err := old.read()
	if err != nil {
		return err
	}
	return replaceBoltFile(path, contents, old.Close)
}

func createBoltFile(path string, contents Snapshot) error {
	err := sysutil.CreateFile(path, func(temp *os.File) error { return fillBoltFile(temp.Name(), contents) })
	if errors.Is(err, fs.ErrExist) {
		return ErrExists
	}
	return err
}

// replaceBoltFile needs its caller to hold the file's lock, so that no server writes what would be lost.
func replaceBoltFile(path string, contents Snapshot, closeOld func() error) error {
	return sysutil.ReplaceFile(path, func(temp *os.File) error {
		if err := fillBoltFile(temp.Name(), contents); err != nil {
			return err
		}
		if runtime.GOOS == "windows" { // There the rename fails while anyone has the file open.
			return closeOld()
		}
		return nil
	})
}
