//go:build unix

package sysutil

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// copyOwner gives a file the user and group of another. Only the group may be lost, to a user who is not in it.
func copyOwner(file *os.File, from fs.FileInfo) error {
	want := from.Sys().(*syscall.Stat_t)
	if file.Chown(int(want.Uid), int(want.Gid)) == nil {
		return nil
	}
	info, err := file.Stat()
	if err == nil && info.Sys().(*syscall.Stat_t).Uid != want.Uid {
		return fmt.Errorf("%s belongs to user %d: only that user or root can replace it", from.Name(), want.Uid)
	}
	return err
}

// TryLock takes the exclusive lock that bbolt takes, if it is free. Closing the file releases it.
func TryLock(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}
