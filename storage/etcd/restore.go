package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// The size of a restore's transactions, well within etcd's defaults of 128 operations and 1.5 MiB.
const (
	batchRecords = 64
	batchBytes   = 512 << 10
)

var errOvertaken = errors.New("another restore or a new server has taken over the prefix")

// Restore fills the prefix from a snapshot. It gives every record a new revision, far ahead of any that clients
// hold, and returns the last. If the prefix has data, the error is [storage.ErrExists] unless replace is set.
//
// It takes many transactions. Until the last, the head is marked: servers refuse the prefix, and another Restore
// starts over without being asked to replace anything.
func Restore(ctx context.Context, options Options, snapshot storage.Snapshot, replace bool) (revision int64, err error) {
	c, err := connect(options)
	if err != nil {
		return 0, err
	}
	defer c.client.Close()
	if revision, err = c.restore(ctx, snapshot, replace); err != nil {
		return 0, fmt.Errorf("restore to %w", c.describe(err))
	}
	return revision, nil
}

func (c *connection) restore(ctx context.Context, snapshot storage.Snapshot, replace bool) (int64, error) {
	var puts []clientv3.Op
	for _, record := range snapshot.Records {
		puts = append(puts, clientv3.OpPut(c.keyOf(record.Key), encodeValue(record.Value)))
	}
	marker, err := c.beginRestore(ctx, snapshot.Revision, puts, replace)
	if err != nil {
		return 0, err
	}
	write := func(writes ...clientv3.Op) (int64, error) {
		response, err := c.transact(ctx, []clientv3.Cmp{c.headIs(marker.String())}, writes...)
		if err != nil {
			return 0, fmt.Errorf("%w; servers will refuse the prefix until the restore is run again", err)
		}
		if !response.Succeeded {
			return 0, errOvertaken
		}
		return response.Header.Revision + marker.Offset, nil
	}
	for limit := batchRecords; len(puts) > 0; {
		batch := nextBatch(puts, limit)
		_, err := write(batch...)
		switch {
		case err == nil:
			puts = puts[len(batch):]
		case errors.Is(err, storage.ErrTooLarge) && len(batch) > 1: // This etcd has lower limits.
			limit = len(batch) / 2
		default:
			return 0, err
		}
	}
	finished := marker
	finished.Restoring = false
	return write(clientv3.OpPut(c.headKey, finished.String()))
}

// beginRestore empties the prefix and marks its head.
func (c *connection) beginRestore(ctx context.Context, saved int64, puts []clientv3.Op, replace bool) (head, error) {
	state, err := c.awaitHead(ctx)
	if err != nil {
		return head{}, err
	}
	var old head
	unchanged, errChanged := c.prefixIsEmpty(), errForeign
	if state.writtenAt != 0 {
		if old, err = state.parse(); err != nil {
			return head{}, err
		}
		if !old.Restoring && !replace {
			return head{}, storage.ErrExists
		}
		unchanged, errChanged = c.headIs(state.value), errOvertaken
	}
	if err := c.tryLargest(ctx, puts); err != nil {
		return head{}, err
	}
	marker := newHead(storage.RestoredRevision(max(saved, old.Offset+state.readAt)) - state.readAt)
	marker.Restoring = true
	response, err := c.transact(ctx, []clientv3.Cmp{unchanged},
		clientv3.OpPut(c.headKey, marker.String()), clientv3.OpDelete(c.records, clientv3.WithPrefix()))
	if err == nil && !response.Succeeded {
		err = errChanged
	}
	return marker, err
}

// tryLargest finds a record that etcd will not take before anything is deleted, by a write whose condition fails.
func (c *connection) tryLargest(ctx context.Context, puts []clientv3.Op) error {
	if len(puts) == 0 {
		return nil
	}
	largest := slices.MaxFunc(puts, func(a, b clientv3.Op) int { return len(a.ValueBytes()) - len(b.ValueBytes()) })
	if _, err := c.transact(ctx, []clientv3.Cmp{c.headIs(newHead(0).String())}, largest); err != nil {
		return fmt.Errorf("%s, of %d bytes: %w", largest.KeyBytes(), len(largest.ValueBytes()), err)
	}
	return nil
}

// nextBatch returns the first writes: at least one, and as many as fit a transaction.
func nextBatch(puts []clientv3.Op, limit int) []clientv3.Op {
	batch, size := puts[:min(len(puts), limit)], 0
	for i, put := range batch {
		size += len(put.ValueBytes())
		if size > batchBytes && i > 0 {
			return batch[:i]
		}
	}
	return batch
}
