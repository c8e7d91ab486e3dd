package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

const dataFileName = "mini-apiserver.db"

// dataFlags say where a server's data is.
type dataFlags struct {
	dir      string
	inMemory bool
}

func (d *dataFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&d.dir, "data-dir", "", "`FOLDER` of the data file (default: mini-apiserver in the user's data folder)")
	command.Flags().BoolVar(&d.inMemory, "in-memory", false, "keep nothing on disk")
	command.MarkFlagsMutuallyExclusive("data-dir", "in-memory")
	_ = command.MarkFlagDirname("data-dir") // fails only for an unknown flag
}

// open returns the backend, and words for where it keeps the data.
func (d *dataFlags) open() (backend storage.Backend, where string, err error) {
	if d.inMemory {
		return storage.NewMemory(storage.Snapshot{}), "in memory, and gone when the server stops", nil
	}
	if where, err = d.file(); err == nil {
		backend, err = storage.OpenBolt(where)
	}
	return backend, where, err
}

func (d *dataFlags) file() (string, error) {
	if d.dir != "" {
		return filepath.Abs(filepath.Join(d.dir, dataFileName))
	}
	base, err := userDataDir()
	if err != nil {
		return "", fmt.Errorf("find the user's data folder: %w; name one with --data-dir", err)
	}
	return filepath.Join(base, "mini-apiserver", dataFileName), nil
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
