package storage_test

import (
	"path/filepath"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/internal/storagecontract"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	storagecontract.Run(t, storagecontract.Subject{NewPlace: func(*testing.T) storagecontract.Place {
		return func() (storage.Backend, error) { return storage.NewMemory(storage.Snapshot{}), nil }
	}})
}

func TestBoltKeepsTheContract(t *testing.T) {
	storagecontract.Run(t, storagecontract.Subject{Durable: true, NewPlace: func(t *testing.T) storagecontract.Place {
		path := filepath.Join(t.TempDir(), "new", "folder", "data.db")
		return func() (storage.Backend, error) { return storage.OpenBolt(path) }
	}})
}
