// Package storage keeps keys, bytes and revisions. It knows nothing of kinds.
//
// Its Go API may change: programs should use package server or servertest.
//
// A [Backend] makes transactions durable and reports them, in order, to a [Store]. The Store answers every
// read and watch from memory, and learns of changes from that feed alone, so nothing is visible before it is
// durable and several Stores can share one Backend's data. Start reading at [Backend], then [Store].
// A [Snapshot] carries the contents from one backend to another.
package storage

import (
	"context"
	"errors"
)

// FileName is the name of the data file in a data folder.
const FileName = "mini-apiserver.db"

// Errors that a commit can wrap.
var (
	// ErrConflict means that a condition did not hold, and nothing was written.
	ErrConflict = errors.New("a key changed since it was read")
	// ErrTooLarge means that the backend takes no transaction of this size.
	ErrTooLarge = errors.New("the transaction is too large")
	// ErrNoSpace means that the disk or etcd's quota is full. Nothing was written,
	// unless the error is also [ErrUnknownOutcome].
	ErrNoSpace = errors.New("storage is full")
	// ErrUnavailable means that the backend cannot be reached or cannot write, and nothing was written.
	ErrUnavailable = errors.New("storage is unavailable")
	// ErrUnknownOutcome means that the transaction may or may not have been committed.
	ErrUnknownOutcome = errors.New("the outcome of the write is unknown")
)

// ErrExists means that a restore found data in its place, and was not asked to replace it.
var ErrExists = errors.New("it holds data already")

// Backend is where the data lives: see [NewMemory], [OpenBolt] and the etcd package.
// Package storagetest tests each promise made here.
type Backend interface {
	// Start passes all that is stored to feed.Reset before it returns, and every later commit,
	// whoever made it, to feed.Apply: once, in order, and only when it is durable.
	Start(ctx context.Context, feed Feed) error
	// Commit writes all of a transaction or none of it, and returns its revision. Revisions only rise,
	// and none is given twice, also across deletions and crashes.
	Commit(ctx context.Context, txn Txn) (int64, error)
	// Revision returns the revision of the latest acknowledged commit, or of a later one.
	Revision(ctx context.Context) (int64, error)
	// Health says why commits are failing, or returns nil.
	Health(ctx context.Context) error
	// Close waits for commits under way. The feed is not called afterwards.
	Close() error
}

// Replicas is what a [Backend] that several servers share offers too.
type Replicas interface {
	// Agree, after Start, fails if a running replica has given other terms. Ours stand until Close.
	Agree(ctx context.Context, terms string) error
}

// Feed receives a backend's contents and changes. Its functions are never called concurrently.
type Feed struct {
	// Reset replaces all that is known. Changes before the revision are no longer available.
	Reset func(revision int64, records []*Record)
	// Apply reports one commit. A record without a Value is a deletion.
	Apply func(revision int64, records []*Record)
}

// Txn is a conditional write of a few keys. All of them get one revision, so it may change at most one key
// of each watched resource: a watch resumed from that revision could otherwise miss the second.
type Txn struct {
	// Expect holds the revision that each key must have. Zero means that it must be absent.
	Expect map[Key]int64
	// Write holds the new values. Nil deletes the key, which must exist.
	Write map[Key][]byte
}
