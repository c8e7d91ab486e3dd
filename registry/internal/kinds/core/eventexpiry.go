package core

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	// eventWrites holds when each event was last written. No field of an event says so reliably.
	eventWrites = kind.PrivatePrefix + "eventwrites"
	// expiriesAtOnce is how many removals may share a disk commit.
	expiriesAtOnce = 64
	// retryPause is the wait after background work has failed.
	retryPause = 5 * time.Second
)

func writeTimeKey(event storage.Key) storage.Key {
	event.Resource = eventWrites
	return event
}

func noteEventWrite(w *kind.Write) error {
	if w.Old != nil && codec.Equal(w.Object, w.Old) {
		return nil
	}
	now, err := time.Now().UTC().MarshalJSON()
	w.Stage(writeTimeKey(kind.KeyOf(StoredEvents, w.Object)), now)
	return err
}

func forgetEventWrite(w *kind.Write) error {
	if key := writeTimeKey(kind.KeyOf(StoredEvents, w.Old)); w.Cluster.Store().Get(key) != nil {
		w.Stage(key, nil)
	}
	return nil
}

// expiry is when an event goes, unless it has moved on from this revision by then.
type expiry struct {
	event    storage.Key
	revision int64
	due      time.Time
}

// expireEvents removes events that have not been written for the TTL, until ctx ends.
// Replicas may race: each removal is conditional, and the loser does nothing.
func expireEvents(ctx context.Context, cluster kind.Cluster) {
	for ctx.Err() == nil {
		if err := expirePresentEvents(ctx, cluster.Store(), cluster.Settings().EventTTL); err != nil && ctx.Err() == nil {
			cluster.Settings().Log.Warn("cannot remove expired events", zap.Error(err))
			sysutil.Sleep(ctx, retryPause)
		}
	}
}

// expirePresentEvents sees off the events that exist now or, if there are none, waits for one. What is written
// meanwhile falls due after all of them, so it can be left to the next call.
func expirePresentEvents(ctx context.Context, store *storage.Store, ttl time.Duration) error {
	if err := store.Sync(ctx); err != nil {
		return err
	}
	present, changes := store.Follow(storage.Range{Resource: StoredEvents})
	if present.Len() == 0 {
		select {
		case <-changes.Ready():
		case <-ctx.Done():
		}
	}
	changes.Close()

	var queue []expiry
	for event := range present.All() {
		queue = append(queue, expiry{event.Key, event.Revision, lastWrite(store, event).Add(ttl)})
	}
	slices.SortFunc(queue, func(a, b expiry) int { return a.due.Compare(b.due) })

	removals, ctx := errgroup.WithContext(ctx)
	removals.SetLimit(expiriesAtOnce)
	for _, next := range queue {
		if !sysutil.Sleep(ctx, time.Until(next.due)) {
			break
		}
		removals.Go(func() error { return next.remove(ctx, store) })
	}
	return removals.Wait()
}

func lastWrite(store *storage.Store, event *storage.Record) (written time.Time) {
	if noted := store.Get(writeTimeKey(event.Key)); noted != nil && written.UnmarshalJSON(noted.Value) == nil {
		return written
	}
	return kind.Shared[corev1.Event](event).CreationTimestamp.Time
}

// remove goes straight to storage, like the end of a lease in etcd: no finalizer or admission has a say.
func (e expiry) remove(ctx context.Context, store *storage.Store) error {
	if current := store.Get(e.event); current == nil || current.Revision != e.revision {
		return nil
	}
	txn := storage.Txn{Expect: map[storage.Key]int64{e.event: e.revision}, Write: map[storage.Key][]byte{e.event: nil}}
	if noted := store.Get(writeTimeKey(e.event)); noted != nil {
		txn.Write[noted.Key] = nil
	}
	if _, err := store.Commit(ctx, txn); !errors.Is(err, storage.ErrConflict) {
		return err
	}
	return nil
}
