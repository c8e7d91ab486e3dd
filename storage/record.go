package storage

import (
	"cmp"
	"strings"
	"sync/atomic"
)

// Key names a record. Resource and Namespace hold no slash.
// The keys of one resource all have a Namespace, or none has.
type Key struct{ Resource, Namespace, Name string }

// Path is the key as files and etcd hold it.
func (k Key) Path() string { return k.Resource + "/" + k.Namespace + "/" + k.Name }

// ParsePath undoes [Key.Path].
func ParsePath(path string) (key Key, ok bool) {
	key.Resource, path, _ = strings.Cut(path, "/")
	key.Namespace, key.Name, ok = strings.Cut(path, "/")
	return key, ok
}

// compareKeys orders the keys of one resource as "namespace/name" sorts, which is Kubernetes' list order.
func compareKeys(a, b Key) int {
	if a.Namespace == b.Namespace {
		return strings.Compare(a.Name, b.Name)
	}
	if rest, ok := strings.CutPrefix(b.Namespace, a.Namespace); ok && a.Namespace != "" {
		return cmp.Compare('/', rest[0])
	}
	if rest, ok := strings.CutPrefix(a.Namespace, b.Namespace); ok && b.Namespace != "" {
		return cmp.Compare(rest[0], '/')
	}
	return strings.Compare(a.Namespace, b.Namespace)
}

// Record is the value of a key at one revision. It never changes, and may be shared by several stores.
type Record struct {
	Key
	Revision int64
	Value    []byte

	derived atomic.Pointer[cacheEntry]
}

type cacheEntry struct {
	slot, stamp, value any
	next               *cacheEntry
}

// Derive returns something worked out from a record, computing it only if the record's slot does not hold
// a result with this stamp. Slots and stamps must be comparable. The result is shared: do not change it.
func Derive[T any](r *Record, slot, stamp any, compute func() (T, error)) (T, error) {
	for d := r.derived.Load(); d != nil; d = d.next {
		if d.slot == slot && d.stamp == stamp {
			return d.value.(T), nil
		}
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	for {
		head := r.derived.Load()
		if r.derived.CompareAndSwap(head, &cacheEntry{slot, stamp, value, head.without(slot)}) {
			return value, nil
		}
	}
}

func (d *cacheEntry) without(slot any) *cacheEntry {
	if d == nil {
		return nil
	}
	if d.slot == slot {
		return d.next
	}
	if rest := d.next.without(slot); rest != d.next {
		return &cacheEntry{d.slot, d.stamp, d.value, rest}
	}
	return d
}
