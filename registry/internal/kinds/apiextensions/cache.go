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

// keptFamilies is how many families outlive the definitions that they came from, for the next server of the process.
const keptFamilies = 256

type digest = [sha256.Size]byte

// familyCache finds a family by its content for as long as anything uses it, and keeps the latest ones beyond that.
type familyCache struct {
	mu     sync.Mutex
	live   map[digest]weak.Pointer[family]
	latest *lru.Cache
}

var families = sync.OnceValue(func() *familyCache {
	return &familyCache{live: map[digest]weak.Pointer[family]{}, latest: lru.New(keptFamilies)}
})

type familySlot struct{}

// familyOf returns what a stored definition defines.
func familyOf(record *storage.Record) *family {
	f, _ := storage.Derive(record, familySlot{}, nil, func() (*family, error) {
		content := []byte(gjson.GetBytes(record.Value, `{spec,status.acceptedNames}`).Raw)
		return families().get(sha256.Sum256(content), func() *family { return newFamily(record.Key, content) }), nil
	})
	return f
}

func (c *familyCache) get(key digest, create func() *family) *family {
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

func (c *familyCache) forget(key digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.live[key].Value() == nil {
		delete(c.live, key)
	}
}

// mustDecode reads part of a definition that this server encoded.
func mustDecode(data []byte, into any) {
	if err := json.Unmarshal(data, into); err != nil {
		panic(fmt.Sprintf("a stored definition is not a %T: %v", into, err))
	}
}
