//go:build unix

package sysutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func noError(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// wantOnly checks that a file is alone in its folder, private, and has these contents.
func wantOnly(t *testing.T, path, want string) {
	t.Helper()
	got, readErr := os.ReadFile(path)
	info, statErr := os.Lstat(path)
	entries, listErr := os.ReadDir(filepath.Dir(path))
	noError(t, readErr, statErr, listErr)
	if string(got) != want || info.Mode() != 0o600 || len(entries) != 1 {
		t.Errorf("got %q with mode %v among %v, want %q", got, info.Mode(), entries, want)
	}
}

func TestWritesFollowSymlinks(t *testing.T) {
	t.Chdir(t.TempDir())
	noError(t, os.MkdirAll("a/links", 0o700), os.Mkdir("a/disk", 0o700),
		os.Symlink("a/links", "dir"), os.Symlink("../disk/file", "dir/second"), os.Symlink("dir/second", "first"))
	for _, contents := range []string{"the link dangled", "it did not"} {
		noError(t, WritePrivateFile("first", []byte(contents)))
		wantOnly(t, "a/disk/file", contents)
	}
	noError(t, os.WriteFile("a/disk/file"+tempInfix+"1", nil, 0o600))
	RemoveTempFiles("first")
	wantOnly(t, "a/disk/file", "it did not")
}

func TestAReplacedFileKeepsItsOwnerAndBecomesPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	uid, gid := os.Getuid(), os.Getgid()
	if uid == 0 {
		uid, gid = 1234, 5678
	}
	noError(t, os.WriteFile(path, nil, 0o644), os.Chown(path, uid, gid), WritePrivateFile(path, []byte("new")))
	wantOnly(t, path, "new")
	var stat syscall.Stat_t
	noError(t, syscall.Stat(path, &stat))
	if int(stat.Uid) != uid || int(stat.Gid) != gid {
		t.Errorf("the owner is %d:%d, want %d:%d", stat.Uid, stat.Gid, uid, gid)
	}
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "folder", "file")
	noError(t, WritePrivateFile(path, []byte("old")))
	if err := ReplaceFile(path, func(*os.File) error { return syscall.ENOSPC }); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("ReplaceFile: got %v", err)
	}
	if err := CreateFile(path, func(*os.File) error { return nil }); !errors.Is(err, fs.ErrExist) {
		t.Errorf("CreateFile: got %v", err)
	}
	wantOnly(t, path, "old")
}

func TestOnlyRegularFilesAreReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	noError(t, syscall.Mkfifo("pipe", 0o600), os.Symlink("loop", "loop"), os.Symlink("unmounted/file", "link"))
	for path, want := range map[string]string{"pipe": "not a regular file", "loop": "too many", "link": "unmounted"} {
		if err := WritePrivateFile(path, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
