//go:build !unix

package sysutil

import (
	"io/fs"
	"os"
)

// copyOwner has nothing to do where a new file inherits its access rights from its folder.
func copyOwner(*os.File, fs.FileInfo) error { return nil }

// TryLock does nothing on this system.
func TryLock(*os.File) {}
