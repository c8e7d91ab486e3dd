// Package watch keeps the recent changes of one resource and fans them out to subscribers.
//
// A subscriber gets every change once and in order, or its stream ends: there is never a gap.
// The package knows nothing of what changed. Start reading at [History].
//
// It is exported for package storage. To watch objects, use a Kubernetes client with package server or servertest.
package watch

import (
	"errors"
	"slices"
	"sort"
	"sync"
)

// ErrExpired means that the changes after a revision are no longer all known.
var ErrExpired = errors.New("the history does not reach back to that revision")

// Change is one step in the life of a value. Previous is zero for a creation and Value for a deletion.
type Change[T any] struct {
	Revision        int64
	Value, Previous T
	// Size is the memory, in bytes, that holding on to this change keeps from being freed.
	Size int
}

// Topic lets a subscriber be passed over for changes that cannot concern it. The zero Topic matches all.
type Topic struct{ By, Value string }

// Limits bound a history, and also the backlog of each of its subscribers.
type Limits struct{ Changes, Bytes int }

func (l Limits) exceeded(changes, bytes int) bool { return changes > l.Changes || bytes > l.Bytes }

// History holds the latest changes of one resource. It is safe for concurrent use.
type History[T any] struct {
	limits Limits

	mu          sync.Mutex
	floor       int64 // every change after this revision is in changes
	changes     []*Change[T]
	bytes       int
	subscribers map[Topic]map[*Subscription[T]]struct{}
}

// NewHistory returns a history that will be told of every change after the given revision.
func NewHistory[T any](revision int64, limits Limits) *History[T] {
	return &History[T]{limits: limits, floor: revision, subscribers: map[Topic]map[*Subscription[T]]struct{}{}}
}

// Publish records a change and queues it for the subscribers of the zero Topic and of the given ones,
// which must be distinct. Revisions must rise from call to call. It never waits for a subscriber.
func (h *History[T]) Publish(change Change[T], topics ...Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changes = append(h.changes, &change)
	h.bytes += change.Size
	for h.limits.exceeded(len(h.changes), h.bytes) {
		h.dropOldest()
	}
	h.deliver(Topic{}, &change)
	for _, topic := range topics {
		h.deliver(topic, &change)
	}
}

// Bytes returns the total size of the changes that are kept.
func (h *History[T]) Bytes() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.bytes
}

// Trim drops the oldest changes until at most the given size is left. Subscribers still get what is queued for them.
func (h *History[T]) Trim(bytes int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for h.bytes > bytes {
		h.dropOldest()
	}
	if len(h.changes) == 0 {
		h.changes = nil // frees the array
	}
}

func (h *History[T]) dropOldest() {
	oldest := h.changes[0]
	h.changes[0] = nil
	h.changes = h.changes[1:]
	h.floor = oldest.Revision
	h.bytes -= oldest.Size
}

func (h *History[T]) deliver(topic Topic, change *Change[T]) {
	for subscription := range h.subscribers[topic] {
		subscription.enqueue(change)
	}
}

// Since returns the changes after a revision, oldest first, or [ErrExpired].
func (h *History[T]) Since(revision int64) ([]*Change[T], error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.since(revision)
}

func (h *History[T]) since(revision int64) ([]*Change[T], error) {
	if revision < h.floor {
		return nil, ErrExpired
	}
	first := sort.Search(len(h.changes), func(i int) bool { return h.changes[i].Revision > revision })
	return slices.Clone(h.changes[first:]), nil
}

// Subscribe follows the changes after a revision, or returns [ErrExpired].
// The topic only saves work: changes of other topics may be delivered too.
func (h *History[T]) Subscribe(revision int64, topic Topic) (*Subscription[T], error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	backlog, err := h.since(revision)
	if err != nil {
		return nil, err
	}
	s := &Subscription[T]{history: h, topic: topic, after: revision, backlog: backlog, ready: make(chan struct{}, 1)}
	if h.subscribers[topic] == nil {
		h.subscribers[topic] = map[*Subscription[T]]struct{}{}
	}
	h.subscribers[topic][s] = struct{}{}
	if len(backlog) > 0 {
		s.wake()
	}
	return s, nil
}

// Expire forgets all changes up to a revision and ends every subscription with [ErrExpired].
func (h *History[T]) Expire(revision int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.floor, h.changes, h.bytes = revision, nil, 0
	for _, subscriptions := range h.subscribers {
		for subscription := range subscriptions {
			subscription.end(ErrExpired)
		}
	}
}
