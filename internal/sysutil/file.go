package sysutil

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// tempInfix follows the name of a file in the names of its temporary files.
const tempInfix = ".draft-"

// WritePrivateFile is [ReplaceFile] for contents that are in memory. The mode is always 0600.
func WritePrivateFile(path string, data []byte) error {
	return writeFile(path, 0o600, func(temp *os.File) error {
		_, err := temp.Write(data)
		return err
	}, os.Rename)
}

// ReplaceFile creates or replaces a file atomically and durably: fill writes a temporary file, which is then renamed.
// A symbolic link is followed, and missing folders are created. A replaced file keeps its owner and mode,
// and a new one has mode 0600.
func ReplaceFile(path string, fill func(temp *os.File) error) error {
	return writeFile(path, 0, fill, os.Rename)
}

// CreateFile is [ReplaceFile], but returns [fs.ErrExist] rather than replace a file.
func CreateFile(path string, fill func(temp *os.File) error) error {
	return writeFile(path, 0, fill, func(temp, path string) error {
		if os.Link(temp, path) == nil { // Unlike a rename, a link cannot replace a file.
			return nil
		}
		if Exists(path) {
			return fs.ErrExist
		}
		return os.Rename(temp, path) // The file system has no hard links.
	})
}

// RemoveTempFiles removes what crashes have left beside a file. One that stays does no harm, so errors are ignored.
func RemoveTempFiles(path string) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(path)+tempInfix) {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}

// Exists is false only if the path, or the target of the link there, is known to be absent.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// writeFile keeps the mode of a file that it replaces, unless one is given.
func writeFile(path string, mode fs.FileMode, fill func(temp *os.File) error, rename func(temp, path string) error) error {
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = mkdirAll(filepath.Dir(path))
	case err == nil && !old.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return err
	}
	path, err = followLinks(path)
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+tempInfix+"*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	err = fill(temp)
	if err == nil && old != nil {
		err = errors.Join(copyOwner(temp, old), temp.Chmod(cmp.Or(mode, old.Mode())))
	}
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := rename(temp.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// followLinks is filepath.EvalSymlinks for a file that need not exist yet. Its folder must.
func followLinks(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	dir, name := filepath.Split(path)
	dir, err = filepath.EvalSymlinks(dir + ".")
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, name)
	target, err := os.Readlink(path)
	if err != nil {
		return path, nil // not a link
	}
	if !filepath.IsAbs(target) {
		target = dir + string(filepath.Separator) + target // Join would resolve ".." without regard to links.
	}
	return followLinks(target)
}

// mkdirAll is os.MkdirAll with each new name made durable.
func mkdirAll(dir string) error {
	parent := filepath.Dir(dir)
	if Exists(dir) || parent == dir {
		return nil
	}
	if err := mkdirAll(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a folder.
	}
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}
