package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/storage/etcd"
)

// dataFlags say where a server's data is.
type dataFlags struct {
	dir string
	// defaultDir takes the place of the user's data folder.
	defaultDir string
	inMemory   bool
	etcd       etcdFlags
}

func (d *dataFlags) addFolderTo(command *cobra.Command) {
	command.Flags().StringVar(&d.dir, "data-dir", "",
		"`FOLDER` of the data file (default: mini-apiserver in the user's data folder)")
	_ = command.MarkFlagDirname("data-dir") // fails only for an unknown flag
}

func (d *dataFlags) addDurableTo(command *cobra.Command) {
	d.addFolderTo(command)
	d.etcd.addTo(command)
	command.MarkFlagsMutuallyExclusive("data-dir", "etcd-servers")
}

// addTo adds all the flags, for a server.
func (d *dataFlags) addTo(command *cobra.Command) {
	command.Flags().BoolVar(&d.inMemory, "in-memory", false, "keep nothing on disk")
	d.addDurableTo(command)
	command.Flags().DurationVar(&d.etcd.CompactionInterval, "etcd-compaction-interval", 5*time.Minute,
		"how much history etcd keeps; unless this is given, an etcd with other keys is not compacted; 0 never compacts")
	command.MarkFlagsMutuallyExclusive("data-dir", "in-memory")
	command.MarkFlagsMutuallyExclusive("etcd-servers", "in-memory")
}

// locate returns the path of the data file, or words for where else the data is.
func (d *dataFlags) locate() (where string, inEtcd bool, err error) {
	inEtcd, err = d.etcd.chosen()
	switch {
	case err != nil:
	case inEtcd:
		where = fmt.Sprintf("etcd at %s, under %s", strings.Join(d.etcd.Servers, ","), d.etcd.Prefix)
	case d.inMemory:
		where = "in memory, and gone when the server stops"
	default:
		where, err = d.file()
	}
	return where, inEtcd, err
}

// open returns the backend, which is nil for the server's own memory, and words for where it keeps the data.
func (d *dataFlags) open(log *zap.Logger) (backend storage.Backend, where string, err error) {
	where, inEtcd, err := d.locate()
	switch {
	case err != nil, d.inMemory:
	case inEtcd:
		d.etcd.Log = log
		d.etcd.CompactShared = d.etcd.given("etcd-compaction-interval")
		backend, err = etcd.New(d.etcd.Options)
	default:
		backend, err = storage.OpenBolt(where)
	}
	return backend, where, err
}

func (d *dataFlags) file() (string, error) {
	if dir := cmp.Or(d.dir, d.defaultDir); dir != "" {
		return filepath.Abs(filepath.Join(dir, storage.FileName))
	}
	base, err := sysutil.DataDir()
	if err != nil {
		return "", fmt.Errorf("%w; name one with --data-dir", err)
	}
	return filepath.Join(base, storage.FileName), nil
}
