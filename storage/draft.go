package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// draftInfix follows the name of a file in the names of its drafts.
const draftInfix = ".draft-"

// writeDurably builds a file of mode 0600 under another name, so that a crash never leaves half of it at path.
// publish gives the finished draft its name.
func writeDurably(path string, fill func(draft *os.File) error, publish func(draft, path string) error) error {
	folder := filepath.Dir(path)
	if err := makeFolder(folder); err != nil {
		return err
	}
	draft, err := os.CreateTemp(folder, filepath.Base(path)+draftInfix+"*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err = fill(draft); err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := publish(draft.Name(), path); err != nil {
		return err
	}
	return syncFolder(folder)
}

// publishNew names a draft unless the name is taken. Unlike a rename, a link cannot replace a file.
func publishNew(draft, path string) error {
	if err := os.Link(draft, path); err == nil {
		return nil
	}
	if exists(path) {
		return ErrExists
	}
	return os.Rename(draft, path) // The file system has no links.
}

// removeDrafts clears what crashes have left. One that stays does no harm, so errors are passed over.
func removeDrafts(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(path)+draftInfix) {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}

// makeFolder is os.MkdirAll with each new name made durable.
func makeFolder(folder string) error {
	parent := filepath.Dir(folder)
	if exists(folder) || parent == folder {
		return nil
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(folder string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a folder.
	}
	handle, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}
