package storage_test

import (
	"path/filepath"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/storage/storagetest"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	storagetest.Run(t, storagetest.Config{NewOpener: func(*testing.T) storagetest.Opener {
		return func() (storage.Backend, error) { return storage.NewMemory(storage.Snapshot{}), nil }
	}})
}

func TestBoltKeepsTheContract(t *testing.T) {
	storagetest.Run(t, storagetest.Config{Durable: true, NewOpener: func(t *testing.T) storagetest.Opener {
		path := filepath.Join(t.TempDir(), "new", "folder", "data.db")
		return func() (storage.Backend, error) { return storage.OpenBolt(path) }
	}})
}
