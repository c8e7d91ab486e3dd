// Package convention holds what all backends do alike: how a key is spelled, and where a restore resumes.
package convention

import (
	"strings"
	"time"
)

// Key has the fields of storage.Key, and converts to and from it.
type Key struct{ Resource, Namespace, Name string }

// Path spells a key as one string.
func (k Key) Path() string { return k.Resource + "/" + k.Namespace + "/" + k.Name }

// ParsePath undoes [Key.Path].
func ParsePath(path string) (key Key, ok bool) {
	key.Resource, path, _ = strings.Cut(path, "/")
	key.Namespace, key.Name, ok = strings.Cut(path, "/")
	return key, ok
}

// RestoredRevision returns the revision at which data saved at the given one starts its new life.
//
// It must exceed whatever a client has seen since the save, also after an earlier restore of the same snapshot,
// which rules out a fixed jump. No store commits once a microsecond, so the clock in microseconds is ahead of
// them all, and it stays below 2^53 for clients that read numbers as floats.
func RestoredRevision(saved int64) int64 {
	if now := time.Now().UnixMicro(); now > saved {
		return now
	}
	const jumpWhenTheClockIsBehind = 1_000_000_000
	return saved + jumpWhenTheClockIsBehind
}
