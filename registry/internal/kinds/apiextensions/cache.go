package apiextensions

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"runtime"
	"sync"
	"weak"

	"github.com/tidwall/gjson"
	"k8s.io/utils/lru"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// keptVersionSets is how many version sets outlive the CRDs that they came from, for the next server of the process.
const keptVersionSets = 256

type digest = [sha256.Size]byte

// versionSetCache finds a version set by its content for as long as anything uses it, and keeps the latest ones beyond that.
type versionSetCache struct {
	mu     sync.Mutex
	live   map[digest]weak.Pointer[versionSet]
	latest *lru.Cache
}

var versionSets = sync.OnceValue(func() *versionSetCache {
	return &versionSetCache{live: map[digest]weak.Pointer[versionSet]{}, latest: lru.New(keptVersionSets)}
})

type versionSetSlot struct{}

// versionsOf returns what a stored CRD defines.
func versionsOf(record *storage.Record) *versionSet {
	f, _ := storage.Derive(record, versionSetSlot{}, nil, func() (*versionSet, error) {
		content := []byte(gjson.GetBytes(record.Value, `{spec,status.acceptedNames}`).Raw)
		return versionSets().get(sha256.Sum256(content), func() *versionSet { return newVersionSet(record.Key, content) }), nil
	})
	return f
}

func (c *versionSetCache) get(key digest, create func() *versionSet) *versionSet {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.live[key].Value()
	if f == nil {
		f = create()
		c.live[key] = weak.Make(f)
		runtime.AddCleanup(f, c.forget, key)
	}
	c.latest.Add(key, f)
	return f
}

func (c *versionSetCache) forget(key digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.live[key].Value() == nil {
		delete(c.live, key)
	}
}

// mustDecode reads part of a CRD that this server encoded.
func mustDecode(data []byte, into any) {
	if err := json.Unmarshal(data, into); err != nil {
		panic(fmt.Sprintf("a stored definition is not a %T: %v", into, err))
	}
}
