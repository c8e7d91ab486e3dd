package sysutil

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// DataDir returns this program's folder in the user's data folder, which package os has no function for.
func DataDir() (string, error) {
	base, err := userDataDir()
	if err != nil {
		return "", fmt.Errorf("find the user's data folder: %w", err)
	}
	return filepath.Join(base, "mini-apiserver"), nil
}

func userDataDir() (string, error) {
	if dir := cmp.Or(os.Getenv("XDG_DATA_HOME"), os.Getenv("LOCALAPPDATA")); filepath.IsAbs(dir) {
		return dir, nil
	}
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}
